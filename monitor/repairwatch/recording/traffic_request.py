"""One request of production's: its first call, and the re-asks that followed."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from repairwatch.core.judge import judge
from repairwatch.core.request import NO_PROMPT, ChatMessage, Prompt
from repairwatch.core.result import Attempt, Diagnosis, Error, Outcome, Reply, Result, Verdict
from repairwatch.core.schema.validator import Schema
from repairwatch.core.ticket import Source, Ticket, TicketResult
from repairwatch.core.traffic import TrafficCall
from repairwatch.core.words import one_line
from repairwatch.problems.traffic_figures import TrafficCounts
from repairwatch.store.tables.traffic import CallKey

_OUTCOMES = {Verdict.VALID: Outcome.VALID, Verdict.UNAVAILABLE: Outcome.UNAVAILABLE}


@dataclass(slots=True, eq=False)
class TrafficRequest:
    """A call without content leaves no attempt, and nothing can follow it."""

    first: TrafficCall
    prompt: Prompt  # the first call's
    attempts: list[Attempt] = field(default_factory=list)
    record: Any = None
    ends_without_content: bool = False
    keys: list[CallKey] = field(default_factory=list)  # of the calls that the store has not counted yet
    counted: TrafficCounts | None = None  # what the store has of it already
    last_call: float = 0  # when that began
    finished: float = 0
    size: int = 0  # about how many characters it holds

    @classmethod
    def starting_with(cls, call: TrafficCall) -> Self:
        """Starts a request from its first call, which must still be passed to `add`."""
        messages = call.messages or ()
        at = next((at for at in reversed(range(len(messages))) if messages[at].role == "user"), None)
        if at is None:
            return cls(call, Prompt("", messages) if messages else NO_PROMPT)
        return cls(call, Prompt(messages[at].content, messages[:at], messages[at + 1 :]))

    @classmethod
    def restored(cls, item: TicketResult, first: TrafficCall) -> Self:
        """Rebuilds a request from a stored sample, so that a re-ask after a restart can still correct it."""
        request = cls.starting_with(first)
        request.attempts, request.finished = list(item.result.attempts), item.finished
        request.counted = request.counts()
        return request

    def add(self, call: TrafficCall, key: CallKey, schema: Schema) -> None:
        answer, latency = call.answer, call.latency or 0
        self.keys.append(key)
        self.last_call, self.finished = call.started, call.started + latency
        self.size += sum(len(each.content) for each in call.messages or ())
        if answer is None:
            self.ends_without_content = True
            return
        if isinstance(answer, Reply):
            reply, lost, found = answer, None, judge(answer, schema)
            self.size += len(answer.text)
        else:
            reply, lost = None, answer
            found = Diagnosis(Verdict.UNAVAILABLE, (answer.cause,), errors=(Error("$", answer.detail),))
        prompt = self.prompt.text
        if self.attempts:
            added = (each.content for each in self.added_by(call) if each.role != "assistant")
            prompt = "\n\n".join((prompt, *added))
        judgement = (found.verdict, found.causes, found.wrappers, found.errors)
        self.attempts.append(Attempt(len(self.attempts) + 1, prompt, reply, lost, *judgement, call.started, latency))
        self.record = found.record

    def added_by(self, call: TrafficCall) -> list[ChatMessage]:
        """Returns what the call's messages hold beyond those of the first call."""
        own, text = self.first.messages or (), self.prompt.text
        added = (each for at, each in enumerate(call.messages or ()) if at >= len(own) or each != own[at])
        return [
            each._replace(content=each.content.removeprefix(text)) if each.role == "user" else each for each in added
        ]

    @property
    def is_failing(self) -> bool:
        """Whether its last call brought a reply that failed, so that a re-ask may follow."""
        return not self.ends_without_content and self.attempts[-1].verdict not in _OUTCOMES

    def counts(self) -> TrafficCounts:
        return counts_of(self.attempts, self.ends_without_content)

    def result(self, target: str) -> TicketResult:
        """Requests may share a trace, so the result has an id of its own, and its ticket is named for the trace."""
        first, attempts = self.first, tuple(self.attempts)
        name = hashlib.blake2b(f"{target}\0{first.id}".encode(errors="surrogatepass"), digest_size=16).hexdigest()
        return TicketResult(
            name,
            Source.TRAFFIC,
            target,
            Ticket(one_line(first.trace_id, 100) if first.trace_id else name[:16], self.prompt.text),
            Result(_OUTCOMES.get(attempts[-1].verdict, Outcome.EXHAUSTED), self.record, attempts),
            {},
            self.finished,
            turns=self.prompt.saying(""),
        )


def counts_of(attempts: Sequence[Attempt], ends_without_content: bool = False) -> TrafficCounts:
    """Returns what one request adds to the figures."""
    counts = TrafficCounts(without_content=int(ends_without_content))
    for attempt in attempts:
        if attempt.cause:
            counts.causes[attempt.cause.value] += 1
        counts.valid += attempt.verdict is Verdict.VALID
        counts.lost += attempt.verdict is Verdict.UNAVAILABLE
    counts.failed = len(attempts) - counts.valid - counts.lost
    if counts.valid or counts.failed:
        counts.requests, counts.reasked = 1, int(counts.calls > 1)
        counts.undecided = counts.lost + counts.without_content
        counts.without_record = 1 - counts.valid - counts.undecided
    return counts
