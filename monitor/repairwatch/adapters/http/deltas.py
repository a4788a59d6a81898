"""Folds the deltas of a chat message, as chat completions and Ollama stream them, into the whole message."""

from dataclasses import dataclass, field
from typing import Any

from repairwatch.adapters.http.pieces import Pieces
from repairwatch.adapters.http.stream import RESTARTED, Stream
from repairwatch.adapters.json_values import as_text, dig, text_or_none
from repairwatch.adapters.protocols.chat_message import calls_in, texts_in

NAMELESS = "a tool call in the stream has no name"


@dataclass
class _CallPieces:
    arguments: Pieces
    id: str | None = None
    index: str | None = None
    names: list[str] = field(default_factory=list)


class Deltas:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._texts = {key: stream.pieces(is_answer=key == "content") for key in ("reasoning", "refusal", "content")}
        self._calls: list[_CallPieces] = []
        self._by_index: dict[str | None, _CallPieces] = {}
        self._by_id: dict[str | None, _CallPieces] = {}

    def take(self, delta: dict[str, Any]) -> None:
        if isinstance(content := delta.get("content"), dict):
            delta = delta | {"content": [content]}
        elif not isinstance(content, str | list | None):
            self._stream.problem = "the content of a delta is not text"
        texts = texts_in(delta)
        for key, pieces in self._texts.items():
            self._stream.add(pieces, texts[key])
        for call in calls_in(delta):
            self._take_call(call)

    def message(self) -> dict[str, Any]:
        calls = [{"name": "".join(call.names), "arguments": call.arguments.arguments()} for call in self._calls]
        if any(call["arguments"] and not call["name"] for call in calls):
            self._stream.problem = NAMELESS
        texts = {key: pieces.text() for key, pieces in self._texts.items()}
        return texts | {"tool_calls": [{"function": call} for call in calls if call["name"]]}

    def _take_call(self, piece: Any) -> None:
        name, arguments = text_or_none(dig(piece, "function", "name")), dig(piece, "function", "arguments")
        index = as_text(dig(piece, "function", "index") if dig(piece, "index") is None else piece["index"])
        call_id, text = text_or_none(dig(piece, "id")), as_text(arguments) or ""
        call = self._continued(index, call_id, name if text.lstrip()[:1] in ("", "{") else None)
        if not call:
            self._calls.append(call := _CallPieces(self._stream.pieces()))
        if index and index != call.index:
            call.index, self._by_index[index] = index, call
            self._stream.count(index)
        if call_id and not call.id:
            call.id, self._by_id[call_id] = call_id, call
            self._stream.count(call_id)
        if name and name != "".join(call.names):  # some servers repeat the name in each piece
            call.names.append(name)
            self._stream.count(name)
        self._stream.add(call.arguments, arguments if isinstance(arguments, dict) else text)

    def _continued(self, index: str | None, call_id: str | None, name: str | None) -> _CallPieces | None:
        """The call that a piece belongs to; None for a new one. Any piece may lack its index or its id.

        `name` is given only if the piece could open a call.
        Some servers give every call the index 0, some give every call one id, and some give every piece a new one.
        """
        same_index, same_id = self._by_index.get(index), self._by_id.get(call_id)
        if same_id and (not name or index is None or same_id.index in (None, index)):
            return same_index if same_index and same_index.id == call_id else same_id
        call = same_index or (self._calls[-1] if self._calls else None)
        if not call:
            return None
        if not name:
            if not same_index and len(self._calls) > 1 and not self._calls[-2].arguments.is_closed:
                self._stream.problem = "a piece of the stream may belong to either of two tool calls"
            return call
        if call_id and call.id and call_id != call.id:
            if same_index and call.arguments.parts and not call.arguments.is_closed:
                self._stream.problem = RESTARTED
            return None
        is_placeholder = call.arguments.parts == ["{}"] and call.names == [name]
        is_whole = call.arguments.is_closed and not is_placeholder
        is_other = not same_index and (is_whole or None not in (index, call.index))
        return None if is_other else call
