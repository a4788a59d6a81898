"""The smallest change that a target's quota and its noise let the change tests see."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

# A target has some tens of sums that can move, and together they may raise one false alarm in 500,000 calls.
TRAIT_ALARM = 15.5
# Each call takes this off every sum, so that a stray reply now and then never adds up to an alarm.
DECAY = 0.01

# A change that goes unnoticed for longer than so many passes has become part of its tickets' histories.
_PASSES = 2
_FEWEST_TICKETS = 4


class Sensitivity(NamedTuple):
    """If `field` takes a value that is new for its ticket on this `share` of the tickets, that shows within `days`.

    It does so about half of the time, and a larger change nearly always. An empty `field` is the whole reply.
    """

    field: str
    share: float
    days: int


def sensitivities(
    power: Mapping[str, Sequence[tuple[float, float]]], suite_size: int, tickets_a_day: float
) -> list[Sensitivity]:
    """Returns the smallest change first. `power` has what a changed reply and a usual one add to each sum."""
    found = []
    for name, pairs in power.items():
        for days in (1, 7):
            if (share := _smallest_share(pairs, min(days * tickets_a_day, _PASSES * suite_size))) <= 1:
                found.append(Sensitivity(name, round(min(1, max(share, _FEWEST_TICKETS / suite_size)), 3), days))
                break
    return sorted(found, key=lambda each: (each.days, each.share))


def describe_sensitivity(found: Sequence[Sensitivity]) -> str:
    if not found:
        return "no change of a field's value would show within a week"
    name, share, days = found[0]
    what = f"`{name}`" if name else "the reply"
    return f"a change of {what} on {share:.0%} of the tickets would show within {'a day' if days == 1 else 'a week'}"


def _smallest_share(pairs: Sequence[tuple[float, float]], calls: float) -> float:
    """The share at which a sum's expected gain over so many calls reaches the alarm."""
    needed = TRAIT_ALARM / calls + DECAY if calls else math.inf
    return min(
        ((needed - min(drift, 0)) / (gain - min(drift, 0)) for gain, drift in pairs if gain > 0), default=math.inf
    )
