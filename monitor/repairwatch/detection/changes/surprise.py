"""Holds one value against its ticket's past: is it a surprise, and how likely was that if nothing has changed?"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from repairwatch.detection.signals import Aspect
from repairwatch.stats.intervals import wilson

# For each kind of past, how many values have been held against one, and how many of those were new.
NoveltyCounts = dict[int, tuple[float, float]]
_LENGTHS = (1, 2, 3, 5, 9, 17)  # a past of one value is of a kind by its length; these are kinds 0 to 5
_LONE_SHARES = (0.01, 0.15, 0.3, 0.5, 0.75, 0.99)  # any other is by the share of its values that came only once
_MIXED = len(_LENGTHS)
_CAUTION = 2.3  # standard errors
_REMEMBERED = 2000
UNINFORMATIVE = 0.8
# Held calls do not correct an estimate, so one that is too low by chance would raise an alarm in the end. It is
# therefore trusted for only so many calls for each that it rests on.
_TRUSTED_FOR = 3


class Surprise(NamedTuple):
    """`side` is 0 for no surprise, -1 for a smaller amount, and else 1. `chance` is an upper bound."""

    side: int
    chance: float
    kind: int = -1


# The calls that are not learnt yet, because they may be the start of a change: whether each is of the same ticket as
# the present call, and its surprise.
Held = Iterable[tuple[bool, Surprise]]


@dataclass(frozen=True)
class Novelty:
    """A surprise is a value that the ticket has not had. Its chance is learnt from tickets with a like past."""

    depth: int
    floor: float
    slack: float  # on the odds: a hosted endpoint has calm days and restless ones
    alternatives: tuple[tuple[int, float], ...] = ((1, 0.2), (1, 0.5), (1, 0.9))

    def surprise(self, value: int, trail: Sequence[int], record: NoveltyCounts, held: Held) -> Surprise:
        kind, alike, repeats = kind_of(trail), 0, 0
        for is_own, each in held:
            alike += each.kind == kind
            repeats += is_own and bool(each.side)  # one more surprise of the same ticket proves little
        chance = max(self.chance(kind, record, alike), repeats / (len(trail) + repeats))
        return Surprise(value not in trail, chance, kind)

    def is_still_off(self, value: int, trail: Sequence[int], side: int) -> bool:
        return value not in trail

    def chance(self, kind: int, record: NoveltyCounts, held: int = 0) -> float:
        """A longer steady past is no likelier to end than a shorter one, so it may lean on those."""
        seen, new, least = 0.0, 0.0, 1.0
        for each in range(kind, -1, -1) if kind < _MIXED else (kind,):
            if each in record:
                seen, new = seen + record[each][0], new + record[each][1]
                if held <= _TRUSTED_FOR * seen:
                    least = min(least, wilson(new / seen, seen, _CAUTION).high)
        return max(self.floor, self.slack * least / (self.slack * least + 1 - least))


@dataclass(frozen=True)
class Amount:
    """A surprise is `factor` times the ticket's median, or as far below it, and at least `gap` away."""

    factor: float
    gap: int
    depth: int = 7
    alternatives: tuple[tuple[int, float], ...] = ((1, 0.65), (-1, 0.65))
    usual_chance: float = 0.4

    def surprise(self, value: int, trail: Sequence[int], record: NoveltyCounts, held: Held) -> Surprise:
        if max(trail) - self.gap <= value <= min(trail) + self.gap:
            return Surprise(0, self.usual_chance)
        # A first call is often a slow one, so it alone cannot show that later ones are quick.
        sides = (1, -1) if len(trail) > 1 else (1,)
        return Surprise(next((side for side in sides if self._is_off(value, trail, side, 1)), 0), self.usual_chance)

    def is_still_off(self, value: int, trail: Sequence[int], side: int) -> bool:
        """It has to come half of the way back, so that a level near the threshold does not flap."""
        return self._is_off(value, trail, side, 0.5)

    def _is_off(self, value: int, trail: Sequence[int], side: int, part: float) -> bool:
        ordered = sorted(trail)  # of two middle values, the one that is nearer to this side
        small, large = (ordered[len(trail) // 2], value) if side > 0 else (value, ordered[(len(trail) - 1) // 2])
        return bool(large > small * self.factor**part and large - small > self.gap * part)


ANSWERS = Novelty(depth=24, floor=0.015, slack=1.5)
ASPECT_RULES: dict[Aspect, Novelty | Amount] = {
    Aspect.ANSWERS: ANSWERS,
    Aspect.INPUT_TOKENS: Novelty(depth=12, floor=0.002, slack=1),
    Aspect.OUTPUT_TOKENS: Amount(factor=1.5, gap=8),
    Aspect.LATENCY: Amount(factor=2, gap=150),
}


def kind_of(trail: Sequence[int]) -> int:
    if trail.count(trail[0]) == len(trail):
        return bisect_right(_LENGTHS, len(trail)) - 1
    lone = sum(times == 1 for times in Counter(trail).values())
    return _MIXED + bisect_right(_LONE_SHARES, lone / len(trail))


def note(record: NoveltyCounts, surprise: Surprise) -> None:
    """Old outcomes fade, so the chances follow an endpoint that slowly calms down or stirs."""
    if surprise.kind >= 0:
        seen, new = record.get(surprise.kind, (0, 0))
        kept = 0.5 if seen >= _REMEMBERED else 1
        record[surprise.kind] = (seen * kept + 1, new * kept + surprise.side)
