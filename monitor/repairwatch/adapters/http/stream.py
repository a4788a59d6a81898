"""Reads a stream as it comes, and folds its events into the body that would have come whole."""

import codecs
import math
import re
from abc import ABC, abstractmethod
from collections import Counter
from typing import Any

from repairwatch.adapters.errors import signs
from repairwatch.adapters.errors.faults import error_in, message_of
from repairwatch.adapters.http.pieces import Pieces, parsed
from repairwatch.adapters.http.wire import MAX_BODY_BYTES
from repairwatch.adapters.json_values import as_text
from repairwatch.core.reply.finish_reasons import is_ordinary, later_reason

# The seconds for which the rest is waited for. Only the close follows the end marker, and usage follows a stop reason.
# Some servers give a stop reason too early, so one that follows no whole answer gets much longer.
AFTER_END, AFTER_STOP, AFTER_DOUBTFUL_STOP = 0.1, 2.0, 15.0
# More changes of id than this are a server's habit, and no sign of a restart.
MAX_SEAMS = 3
RESTARTED = "the generation started over within the stream"
_BYTES_PER_TEXT = 32
_LINE_END = re.compile(rb"\r\n|\n|\r")
_BLANK_LINES = re.compile(rb"[\r\n]{3,}")
_OTHER_FIELDS = (b":", b"id:", b"retry:")


class Stream(ABC):
    """Server-sent events. httpx-sse has no size cap, and drops the bare error that Gemini puts among them.

    A protocol's subclass passes each piece of text to `add`, each stop reason to `stop`, and whatever else it keeps to
    `count`. It sets `problem` if the reply cannot be put together with confidence.
    """

    is_json_lines = False
    max_event_bytes = MAX_BODY_BYTES  # more where one event may hold the logprobs of the whole reply

    def __init__(self) -> None:
        self.events = 0
        self.has_token = False
        self.has_ended = False  # the end marker has come
        self.is_oversized = False
        self.problem: str | None = None
        self.error: Any = None
        self.reason: str | None = None
        self._is_stop_last = False  # no token has followed the latest stop reason
        self._has_gone_on = False  # a token has followed some stop reason
        self._is_closed = False  # the latest token finished a record
        self._notice: Any = None  # what may be an error, though nothing marks it as one
        self._id: Any = None
        self._seams = 0
        self._texts: list[Pieces] = []
        self._sizes: Counter[str] = Counter()
        self._line = bytearray()
        self._ended_in_return = False
        self._name = b""
        self._data: list[bytes] = []
        self._strays: list[bytes] = []

    @abstractmethod
    def take(self, event: dict[str, Any]) -> None: ...

    @abstractmethod
    def body(self) -> dict[str, Any]: ...

    @property
    def is_finished(self) -> bool:
        return bool(self.has_ended or self.error or self._is_stop_last or (self.reason and self._is_closed))

    @property
    def patience(self) -> float | None:
        """The seconds for which more is waited; None until there may be an answer."""
        if self.has_ended or self.error or self.is_oversized:
            return AFTER_END
        if not self.reason:
            return None
        if self._is_stop_last and (self._is_closed or not is_ordinary(self.reason)):
            return AFTER_STOP
        return math.inf if self._has_gone_on and not self._is_closed else AFTER_DOUBTFUL_STOP

    def feed(self, chunk: bytes) -> None:
        if not chunk or self.is_oversized:
            return
        is_split_line_end = self._ended_in_return and chunk.startswith(b"\n")
        self._ended_in_return = chunk.endswith(b"\r")
        *ends, rest = _LINE_END.split(_BLANK_LINES.sub(b"\n\n", chunk[is_split_line_end:]))
        for end in ends:
            line, self._line = bytes(self._line + end), bytearray()
            self.is_oversized |= len(line) > self.max_event_bytes
            self._take_line(line.removeprefix(codecs.BOM_UTF8))
        self._line += rest
        self.is_oversized |= len(self._line) > self.max_event_bytes

    def close(self) -> None:
        """An event that the end cuts short is dropped."""
        events, problem, notice = self.events, self.problem, self._notice
        self.feed(b"\r\r")
        if self.events == events:
            self.problem, self._notice = problem, notice
        stray = parsed(b"\n".join(self._strays)) if self.events else None
        if _is_notice(stray):
            self._note(stray)
        is_sound = self.reason and (self._is_closed or not is_ordinary(self.reason))
        self.error = self.error or error_in(stray) or (None if is_sound else self._notice)
        if self._seams <= MAX_SEAMS and any(text.starts_over() for text in self._texts):
            self.problem = RESTARTED

    def pieces(self, *, is_answer: bool = True) -> Pieces:
        """A new, empty text."""
        self._grow("content", _BYTES_PER_TEXT)
        self._texts.append(Pieces(is_answer))
        return self._texts[-1]

    def add(self, pieces: Pieces, piece: Any) -> None:
        """Adds a piece of text, or an object written out as JSON."""
        if not isinstance(piece, str | dict) or not (text := as_text(piece)):
            return
        self.count(text)
        pieces.add(text)
        pieces.decoded = piece if isinstance(piece, dict) else None
        self._has_gone_on |= self._is_stop_last
        self.has_token, self._is_stop_last, self._notice = True, False, None
        self._is_closed = pieces.is_answer and pieces.is_closed

    def count(self, value: Any, kind: str = "content") -> None:
        """Holds what is kept against the cap. A copy of the content is counted as a `kind` of its own."""
        self._grow(kind, len((as_text(value) or "").encode(errors="surrogatepass")))

    def stop(self, reason: Any) -> None:
        if isinstance(reason, str) and reason:
            self.reason, self._is_stop_last = later_reason(self.reason, reason), True

    def identify(self, generation: Any, *, is_opening: bool = False) -> None:
        """Takes an event's id. A new one, or a second opening, may mean that a proxy began the generation again."""
        if self.has_token and (is_opening or (generation and self._id and generation != self._id)):
            self._seams += 1
            for text in self._texts if self._seams <= MAX_SEAMS else ():
                text.seams.append(len(text.parts))
        self._id = generation or self._id

    def _grow(self, kind: str, size: int) -> None:
        self._sizes[kind] += size
        self.is_oversized |= self._sizes[kind] > (MAX_BODY_BYTES if kind == "content" else self.max_event_bytes)

    def _take_line(self, line: bytes) -> None:
        if self.is_json_lines:
            self._take_data(line, parsed(line))
        elif not line:
            self._end_event()
        elif line.startswith(b"data:"):
            data = line[5:].strip()
            # An event is taken as soon as it is whole, because some servers leave out the blank line after it.
            if not self._data and (isinstance(event := parsed(data), dict) or data == b"[DONE]"):
                self._take_data(data, event)
            else:
                self._data.append(data)
                self._grow("event", len(line))
        elif line.startswith(b"event:"):
            self._name = line[6:].strip().lower()
        elif line.startswith(b"error:"):  # llama.cpp
            self._name = b"error"
            self._take_data(line[6:], parsed(line[6:]))
        elif not line.startswith(_OTHER_FIELDS):
            self._strays.append(line)
            self._grow("strays", len(line))

    def _end_event(self) -> None:
        lines, self._data, self._sizes["event"] = self._data, [], 0
        if lines and (event := parsed(data := b"\n".join(lines))) is not None:
            self._take_data(data, event)
        else:
            for line in lines:
                self._take_data(line, parsed(line))
        self._name = b""

    def _take_data(self, data: bytes, event: Any) -> None:
        if self.has_ended or self.error or self.is_oversized or not (data := data.strip()):
            return
        if data == b"[DONE]":
            self.has_ended = True
        elif isinstance(event, dict):
            self.events += 1
            self.error = error_in(event) or (event if self._name == b"error" else None)
            if _is_notice(event):
                self._note(event)
            self.take(event)
        elif self._name == b"error":
            self.error = error_in(event) or data.decode(errors="replace")
        elif data.startswith(b"{"):
            self.problem = "an event of the stream is not JSON"
        elif data != b"null":
            self._note(error_in(event) or data.decode(errors="replace"))

    def _note(self, notice: Any) -> None:
        """It counts as an error if the reply goes no further and is not whole."""
        kind = notice.get("type") if isinstance(notice, dict) else None
        labels = (self._name.decode(errors="replace"), str(kind), message_of(notice))
        if not self._is_stop_last and not any(signs.KEEP_ALIVE.fullmatch(label.lower()) for label in labels):
            self._notice = notice


def _is_notice(event: Any) -> bool:
    if not isinstance(event, dict) or event.get("choices") or event.get("candidates"):
        return False
    return bool(message_of(event) or event.get("detail"))
