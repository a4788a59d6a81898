"""Replies from a recording: a JSON Lines file with a line per call, found by the hash of its prompt."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from repairwatch.adapters.base import Adapter, AdapterContext
from repairwatch.adapters.json_values import text_or_none
from repairwatch.adapters.protocols.logprobs import read_logprobs
from repairwatch.config.textfile import MEGABYTE, read_text
from repairwatch.core.errors import InputError
from repairwatch.core.request import Prompt, Request
from repairwatch.core.result import Reply, Unavailable, UnavailableCause, ValidationCause, asides
from repairwatch.core.ticket import TicketResult
from repairwatch.suite.readers.rows import json_rows

MAX_RECORDING_BYTES = 200 * MEGABYTE
_MORE = ("first_token", "tool", "tools_called", "rejections", "logprobs")


class _RecordedCall(BaseModel):
    """A line of a recording, under the plain names that rows have."""

    promptsha256: str
    reply: Any = None  # pydantic's `str` refuses the lone surrogates that a reply may hold
    finishreason: str | None = None
    model: str | None = None
    inputtokens: int | None = None
    outputtokens: int | None = None
    reasoning: Any = None
    refusal: Any = None
    complaint: Any = None
    remark: Any = None
    requestid: str | None = None
    firsttoken: float | None = None
    tool: str | None = None
    toolscalled: tuple[str, ...] = ()
    rejections: tuple[tuple[ValidationCause, str, str], ...] = ()
    logprobs: list[tuple[Any, list[tuple[Any, Any]]]] | None = None  # each token with its candidates
    temperature: float | None = None
    unavailable: UnavailableCause | None = None
    detail: str = ""

    def as_reply(self) -> Reply:
        return Reply(
            self.reply,
            self.finishreason,
            self.model,
            input_tokens=self.inputtokens,
            output_tokens=self.outputtokens,
            reasoning=text_or_none(self.reasoning),
            refusal=text_or_none(self.refusal),
            complaint=text_or_none(self.complaint),
            request_id=self.requestid,
            first_token=self.firsttoken,
            tool=self.tool,
            tools_called=self.toolscalled,
            remark=text_or_none(self.remark),
            rejections=self.rejections,
            logprobs=read_logprobs(
                [
                    {"token": token, "top_logprobs": [{"token": text, "logprob": value} for text, value in top]}
                    for token, top in self.logprobs or ()
                ]
            ),
        )


class Recording:
    """The answers to one prompt are served in turn, over and over. Those at temperature 0 have a turn of their own."""

    def __init__(self, answers: Mapping[tuple[str, bool], list[Reply | Unavailable]]) -> None:
        self._answers = answers
        self._turns: Counter[tuple[str, bool]] = Counter()

    def get(self, prompt_sha256: str, *, at_zero: bool = False) -> Reply | Unavailable | None:
        """Where the recording has only the other kind of answer, that is served."""
        key = (prompt_sha256, at_zero)
        if not (answers := self._answers.get(key) or self._answers.get((prompt_sha256, not at_zero))):
            return None
        self._turns[key] += 1
        return answers[(self._turns[key] - 1) % len(answers)]


class Replay(Adapter):
    def __init__(self, context: AdapterContext) -> None:
        assert context.target.recording
        self._recording = read_recording(context.target.recording)

    async def generate(self, request: Request) -> Reply | Unavailable:
        missing = Unavailable(UnavailableCause.BAD_REQUEST, "this prompt is not in the recording")
        at_zero = request.extras.is_greedy or not request.sampling.temperature
        return self._recording.get(prompt_hash(request.prompt), at_zero=at_zero) or missing


def prompt_hash(prompt: Prompt) -> str:
    text = prompt.text if prompt.is_one_turn else json.dumps(prompt.as_json())
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()


def read_recording(path: Path) -> Recording:
    answers: dict[tuple[str, bool], list[Reply | Unavailable]] = {}
    for row in json_rows(str(path), read_text(path, MAX_RECORDING_BYTES)):
        try:
            call = _RecordedCall.model_validate(row.cells)
        except ValidationError:
            call = None
        if call and call.unavailable:
            answer: Reply | Unavailable = Unavailable(call.unavailable, call.detail, request_id=call.requestid)
        elif call and isinstance(call.reply, str):
            answer = call.as_reply()
        else:
            raise InputError(
                f"{path} line {row.line}: not a recorded call; write these with `export --format recording`"
            )
        answers.setdefault((call.promptsha256, call.temperature == 0), []).append(answer)
    if not answers:
        raise InputError(f"{path}: the recording is empty")
    return Recording(answers)


def recorded_calls(item: TicketResult) -> Iterator[dict[str, Any]]:
    """The lines of a recording that replays this ticket."""
    for attempt in item.result.attempts:
        call: dict[str, Any] = {"prompt_sha256": prompt_hash(item.prompt_of(attempt)), "ticket": item.ticket.id}
        call |= {"attempt": attempt.number} | ({"request_id": attempt.request_id} if attempt.request_id else {})
        call |= {"temperature": 0} if item.is_greedy else {}
        if reply := attempt.reply:
            tokens = {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}
            said = {"reply": reply.text, "finish_reason": reply.finish_reason, "model": reply.model}
            more = {name: value for name in _MORE if (value := getattr(reply, name)) not in (None, ())}
            yield call | said | tokens | asides(reply) | more
        elif attempt.unavailable:
            yield call | {"unavailable": attempt.unavailable.cause, "detail": attempt.unavailable.detail}
