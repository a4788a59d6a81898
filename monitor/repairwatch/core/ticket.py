"""A ticket, and what came of sending it to a target."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from repairwatch.core.result import Outcome, Result


@dataclass(frozen=True, slots=True)
class Ticket:
    id: str
    text: str
    expected: dict[str, Any] | None = None
    tags: tuple[str, ...] = ()

    def score(self, result: Result) -> dict[str, bool]:
        """For each expected field, whether the record has it right. Only a valid record is scored."""
        if result.outcome is not Outcome.VALID or not self.expected or not isinstance(result.record, dict):
            return {}
        return {field: _same(result.record.get(field), value) for field, value in self.expected.items()}


class Source(StrEnum):
    """Why a ticket was sent. Only probes enter figures and baselines."""

    PROBE = "probe"
    EXTRACT = "extract"
    COMPARE = "compare"


@dataclass(frozen=True, slots=True)
class TicketResult:
    """A result with its context: what is stored, and what every telemetry backend receives.

    Once `pruned`, the ticket's text, the prompts, the replies, the errors and the record are gone.
    """

    trace_id: str
    source: Source
    target: str
    ticket: Ticket
    result: Result
    scores: dict[str, bool]
    finished: float
    pruned: bool = False

    @property
    def id(self) -> str:
        """The first half of the trace id, and the id of the trace's root span."""
        return self.trace_id[:16]


def _same(found: Any, expected: Any) -> bool:
    return bool(_unordered(found) == _unordered(expected))


def _unordered(value: Any) -> Any:
    """A form in which the order of a list does not matter, and a null equals an absent key."""
    if isinstance(value, dict):
        return "object", frozenset((key, _unordered(item)) for key, item in value.items() if item is not None)
    if isinstance(value, list):
        return "array", frozenset(Counter(map(_unordered, value)).items())
    return isinstance(value, bool), value
