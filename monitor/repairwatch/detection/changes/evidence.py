"""The evidence of one open change, gathered call by call, and the test of whether the old replies are back."""

import math
import statistics
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from repairwatch.detection.changes.history import ReplyHistory, value_of
from repairwatch.detection.incidents import ChangedTicket, Incident, Move
from repairwatch.detection.observation import Labels, Observation, Served
from repairwatch.detection.served import ServedCounts
from repairwatch.detection.signals import Aspect

MAX_TICKETS = 1000
MAX_MOVES = 30
_LATEST = 51
# The log-likelihood ratio at which a change has ended.
_RECOVERY_THRESHOLD = 11.0
# Bounds on the share of calls that are taken to be changed. The upper one makes an ending take twelve calls or more.
_SHARES = (0.05, 0.6)


@dataclass
class OpenChange:
    incident: Incident  # as it opened
    side: int
    calls: int = 0
    surprises: int = 0
    expected: float = 0
    back: float = 0
    tickets: dict[int, ChangedTicket | None] = field(default_factory=dict)  # None for one that has shown no change
    amounts: list[tuple[float, int]] = field(default_factory=list)  # of the latest surprises: usual, and found
    served: list[Served] = field(default_factory=list)

    @property
    def is_over(self) -> bool:
        return self.back >= _RECOVERY_THRESHOLD

    def add(self, observation: Observation, history: ReplyHistory, is_off: bool, chance: float) -> None:
        self._weigh_return(is_off, chance)
        self.calls, self.surprises, self.expected = self.calls + 1, self.surprises + is_off, self.expected + chance
        aspect, ticket = Aspect(self.incident.signal), observation.history_key
        if is_off:
            self.served = [*self.served[1 - _LATEST :], observation.calls[0].served]
            if aspect is not Aspect.ANSWERS:
                pair = (statistics.median(history.trails[aspect]), value_of(observation, aspect) or 0)
                self.amounts = [*self.amounts[1 - _LATEST :], pair]
        if len(self.tickets) < MAX_TICKETS or ticket in self.tickets:
            known, found = self.tickets.get(ticket), self._example(observation, history) if is_off else None
            self.tickets[ticket] = found if not known or (found and not set(found.moves) <= set(known.moves)) else known

    def summary(self, usual: ServedCounts) -> Incident:
        examples = sorted(filter(None, self.tickets.values()), key=lambda example: not example.moves)
        moves = Counter(move for example in examples for move in example.moves)
        medians = [statistics.median(column) for column in zip(*self.amounts, strict=True)]
        change = replace(
            self.incident.change,
            compared=len(self.tickets),
            differing=len(examples),
            amounts=(medians[0], medians[1]) if medians else None,
            moves=tuple(moves.most_common(MAX_MOVES)),
            examples=tuple(examples),
            served=usual.changes_in(ServedCounts.of(self.served)),
        )
        return replace(self.incident, change=change)

    def _weigh_return(self, is_off: bool, chance: float) -> None:
        """Adds to the CUSUM of the old state against the changed one, whose share is lowered by a standard error."""
        surely = self.surprises - math.sqrt(self.surprises)
        share = min(max((surely - self.expected) / max(1, self.calls - self.expected), _SHARES[0]), _SHARES[1])
        odds = chance / (chance + (1 - chance) * share) if is_off else 1 / (1 - share)
        self.back = max(0, self.back + math.log(odds))

    def _example(self, observation: Observation, history: ReplyHistory) -> ChangedTicket:
        if self.incident.signal != Aspect.ANSWERS:
            return ChangedTicket(observation.name, "", observation.result)
        moves = tuple(_moves(history.fields, observation.labels))
        return ChangedTicket(observation.name, history.result, observation.result, moves)


def _moves(before: Labels, after: Labels) -> Iterator[Move]:
    for name in before | after if before and after else ():
        old, new = before.get(name, "null"), after.get(name, "null")
        if old != new:
            yield Move(name, old, new) if isinstance(old, str) and isinstance(new, str) else Move(name, None, None)
