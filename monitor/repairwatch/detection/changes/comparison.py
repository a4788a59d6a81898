"""Holds one trait of a reply against the same ticket's earlier replies, under several alternatives at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from repairwatch.detection.traits import ORDERED_KINDS, TraitKind
from repairwatch.stats.evalues import rarity, standardized, toward

# Only hashes are ever dropped from a history. A label that had been dropped would pass for a new one.
MOST_HASHES = 12
# A history of counts never forgets, and is complete at so many replies. From then on it is a fixed reference.
MOST_REPLIES = 200
# Of wording and logprobs, a history keeps the first so many replies for good, and as many of the latest.
ANCHORS = 8
_UNDOABLE = 4
_RARE_SHARE = 0.2
# A history that has no room for all its values keeps the lucky ones, so a usual reply looks a little rarer than it is.
_SLACK_OF_A_FULL_HISTORY = 0.08
# Each pair has a bold alternative, for a large change, and a cautious one, for a small change in noisy replies.
_RARITY_POWERS = (2.5, 0.6)
_TOWARD_WEIGHTS = (3.5, 1.5)
_SHIFT_WEIGHTS = (1.5, 0.5)
_UNLIKE_WEIGHTS = (3.0, 0.8)
# The weight of the wording's lean, and how much of that lean is kept at each call.
_LEANS = ((1.8, 0.85), (0.6, 0.98))


class Comparison(NamedTuple):
    """What one alternative makes of a reply.

    `is_off` says whether the reply is of the sort that the alternative expects more of, and `chance` how many of the
    earlier ones were. `before` and `after` are what a person is shown: a share of replies, or a step of an amount.
    """

    log_e: float
    is_off: bool
    chance: float
    before: float
    after: float


@dataclass
class TraitHistory:
    """One ticket's usual values of one trait. `latest` has the numbers of the calls too, so that they can be undone."""

    counts: dict[str, int] = field(default_factory=dict)
    singles: int = 0  # values that came once, and for which there is no room
    latest: list[tuple[int, str]] = field(default_factory=list)

    @property
    def size(self) -> int:
        return sum(self.counts.values()) + self.singles if self.counts else len(self.latest)

    @property
    def usual(self) -> str | None:
        return max(self.counts, key=self.counts.__getitem__, default=None)

    def has_only(self, value: str) -> bool:
        if self.counts:
            return len(self.counts) == 1 and value in self.counts and not self.singles
        return all(each == value for _, each in self.latest)

    def add(self, kind: TraitKind, call: int, value: str, most: int = MOST_REPLIES) -> None:
        if kind in (TraitKind.WORDING, TraitKind.LOGPROBS):
            self.latest.append((call, value))
            del self.latest[ANCHORS:-ANCHORS]
        elif self.size < most:
            if value not in self.counts and len(self.counts) >= MOST_HASHES and kind is TraitKind.EXACT:
                self.singles += self.counts.pop(min(self.counts, key=self.counts.__getitem__))
            self.counts[value] = self.counts.get(value, 0) + 1
            self.latest = [*self.latest[1 - _UNDOABLE :], (call, value)]

    def undo_from(self, first_call: int) -> None:
        """Takes out the replies that came after a change began, and before it was noticed."""
        while self.latest and self.latest[-1][0] >= first_call:
            value = self.latest.pop()[1]
            if (count := self.counts.pop(value, 0)) > 1:
                self.counts[value] = count - 1


def compare(kind: TraitKind, value: str, history: TraitHistory, leans: list[list[float]]) -> dict[str, Comparison]:
    """Returns each alternative's comparison, by name. `leans` are the directions in which recent wording has moved."""
    if kind in (TraitKind.WORDING, TraitKind.LOGPROBS):
        return dict(_of_vector(kind, value, history, leans))
    return dict(_of_amount(value, history) if kind in ORDERED_KINDS else _of_label(kind, value, history))


def potential(history: TraitHistory) -> list[float]:
    """What a value that the ticket has never had would add to each sum of rarity."""
    return _potential(tuple(history.counts.values()), history.singles)


@lru_cache(maxsize=1024)
def _potential(counts: tuple[int, ...], singles: int) -> list[float]:
    return [rarity([*counts, 1], 1, power, singles) for power in _RARITY_POWERS]


def lean_after(value: str, history: TraitHistory, leans: list[list[float]]) -> list[list[float]]:
    from repairwatch.detection.changes import vectors

    return vectors.leans_after([*(each for _, each in history.latest), value], leans, [kept for _, kept in _LEANS])


NOTHING = Comparison(0, False, 0, 0, 0)


def _of_label(kind: TraitKind, value: str, history: TraitHistory) -> Iterator[tuple[str, Comparison]]:
    before, size = history.counts, history.size
    counts = before | {value: before.get(value, 0) + 1}
    # A value is rare for a reply if few of the *other* replies have it. Where most values are new, only new ones are.
    rare = 0 if kind is TraitKind.EXACT else _RARE_SHARE
    chances = {each: count / size for each, count in before.items() if count - 1 <= rare * (size - 1) and size > 1}
    is_rare, chance = before.get(value, 0) <= rare * size, sum(chances.values()) + history.singles / size
    slack = _SLACK_OF_A_FULL_HISTORY if history.singles and size - history.singles > len(before) else 0
    for power in _RARITY_POWERS:
        log_e = rarity(list(counts.values()), counts[value], power, history.singles) - slack
        yield f"rare {power}", Comparison(log_e, is_rare, chance, chance, is_rare)
    for each in counts if kind is not TraitKind.EXACT else ():
        is_hit = each == value
        for weight in _TOWARD_WEIGHTS:
            log_e = toward(counts[each] / (size + 1), is_hit, weight)
            found = Comparison(log_e, is_hit and is_rare, chances.get(each, 0), before.get(each, 0) / size, is_hit)
            yield f"toward {weight} {each}", found


def _of_amount(value: str, history: TraitHistory) -> Iterator[tuple[str, Comparison]]:
    steps, counts = [*map(int, history.counts), int(value)], [*history.counts.values(), 1]
    mean = sum(int(step) * count for step, count in history.counts.items()) / history.size
    for side in (1, -1):
        chance = sum(count for step, count in history.counts.items() if side * (int(step) - mean) > 0) / history.size
        for weight in _SHIFT_WEIGHTS:
            log_e = standardized(steps, side * weight, counts)
            yield f"shift {side * weight}", Comparison(log_e, side * (steps[-1] - mean) > 0, chance, mean, steps[-1])


def _of_vector(
    kind: TraitKind, value: str, history: TraitHistory, leans: list[list[float]]
) -> Iterator[tuple[str, Comparison]]:
    from repairwatch.detection.changes import vectors  # numpy is slow to import, and reading the store needs none

    replies = [*(each for _, each in history.latest), value]
    is_wording = kind is TraitKind.WORDING
    unlikeness, *leaning = vectors.wording_scores(replies, leans) if is_wording else [vectors.logprob_scores(replies)]
    for weight in _UNLIKE_WEIGHTS:
        yield f"unlike {weight}", _by_rank(unlikeness, weight)
    for scores, (weight, _) in zip(leaning, _LEANS, strict=False):
        yield f"lean {weight}", _by_rank(scores, weight)


def _by_rank(scores: Sequence[float], weight: float) -> Comparison:
    """A reply is off if it is in the top quarter or so."""
    places = max(1, len(scores) // 4)
    is_off, chance = sum(score >= scores[-1] - 1e-9 for score in scores) <= places, places / len(scores)
    return Comparison(standardized(scores, weight), is_off, chance, chance, is_off)
