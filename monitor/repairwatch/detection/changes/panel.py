"""Spends a small quota where it tells most: a few steady tickets go again and again beside the rotation.

The panel only makes up a shortfall. Once enough of the rotation's own tickets have a steady past, it is not sent.
A target that samples has a greedy panel instead, which goes at temperature 0 in every run.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from repairwatch.core.result import MAX_ATTEMPTS
from repairwatch.detection.changes.history import ReplyHistory
from repairwatch.detection.changes.surprise import ANSWERS, NoveltyCounts, kind_of
from repairwatch.detection.signals import Aspect

SHARE = 5 / 12  # of the calls should be able to show a change
FEWEST_RUNS_A_PASS = 4
FEWEST_TICKETS = 100
_TELLING_CHANCE = 0.5
_HOPELESS = 0.85
_FEWEST_TRIED = 20
GREEDY_EVERY = 5  # at most one call in so many goes at temperature 0
_GREEDY_PRICE = GREEDY_EVERY - 1  # in other calls
_FEWEST_GREEDY = 5


class Role(Enum):
    """Why a run sends a ticket."""

    ROTATION = auto()
    PANEL = auto()
    GREEDY = auto()


def needs_panel(suite_size: int, run_size: float) -> bool:
    return suite_size >= FEWEST_TICKETS and suite_size > FEWEST_RUNS_A_PASS * run_size


@dataclass
class PanelState:
    """What the panel has sent and is owed. It is kept between runs, since a run may have only one ticket."""

    calls: int = 0
    credit: float = 0  # the calls that are owed to the panel
    greedy_tickets: int = 0
    greedy_credit: int = 0  # other calls that have not yet paid for a greedy one; repairs may leave a debt
    takes_zero: bool | None = None  # whether the provider takes temperature 0, if that is known

    def count_calls(self, calls: int, *, is_greedy: bool) -> None:
        self.greedy_tickets += is_greedy
        earned = -_GREEDY_PRICE * calls if is_greedy else calls
        self.greedy_credit = min(self.greedy_credit + earned, _GREEDY_PRICE * MAX_ATTEMPTS)

    def count(self, is_panel: bool, is_telling: bool) -> None:
        self.calls += is_panel
        self.credit = min(max(self.credit + SHARE - (is_panel or is_telling), -3), 1)


def choose_panel(record: NoveltyCounts, steadiest: Mapping[int, ReplyHistory], size: int) -> list[int]:
    """Returns the keys of the panel's tickets. `steadiest` must have the steadiest ticket first."""

    def has_hope(history: ReplyHistory) -> bool:
        seen, new = record.get(kind_of(history.trails[Aspect.ANSWERS]), (0, 0))
        return seen < _FEWEST_TRIED or new / seen < _HOPELESS

    return sorted([key for key, history in steadiest.items() if has_hope(history)][:size])


def with_panel(
    state: PanelState, rotation: Iterable[int], panel: Sequence[int], is_telling: Callable[[int], bool]
) -> Iterator[tuple[int, Role]]:
    """Each ticket to send, and why. None goes twice."""
    waiting, gone, state = deque(panel), set(), replace(state)
    waiting.rotate(-state.calls)
    for key in rotation:
        if key in gone:
            continue
        gone.add(key)
        while waiting and not is_telling(key) and state.credit + SHARE >= 1:
            if (member := waiting.popleft()) not in gone:
                gone.add(member)
                state.count(True, True)
                yield member, Role.PANEL
        state.count(False, is_telling(key))
        yield key, Role.ROTATION


def with_greedy_panel(
    state: PanelState, rotation: Iterable[int], panel: Sequence[int], most: int, likely: float
) -> Iterator[tuple[int, Role]]:
    """Each ticket of a run that sends at `most` so many, and that its quota is `likely` to end after so many.

    Every run starts from the panel's first ticket. Runs too small to hold one take turns among its first few instead.
    """
    wanted, state, others = min(len(panel), max(1, most // GREEDY_EVERY)), replace(state), iter(rotation)
    first = state.greedy_tickets % min(len(panel), _FEWEST_GREEDY) if likely < GREEDY_EVERY else 0
    spacing, sent = max(GREEDY_EVERY, likely / wanted), 0
    for place in range(most):
        is_due = sent < wanted and place >= sent * spacing and state.greedy_credit >= _GREEDY_PRICE
        yield (panel[(first + sent) % len(panel)], Role.GREEDY) if is_due else (next(others), Role.ROTATION)
        state.count_calls(1, is_greedy=is_due)
        sent += is_due


def can_tell(record: NoveltyCounts, history: ReplyHistory) -> bool:
    """Whether the ticket's replies are so steady that a new one would be a sign of a change."""
    trail = history.trails.get(Aspect.ANSWERS)
    return bool(trail and ANSWERS.chance(kind_of(trail), record) < _TELLING_CHANCE)
