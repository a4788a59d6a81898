"""Whether a target's answers have changed: as whole replies, or in any one trait. Together they are one incident."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import starmap

from repairwatch.core.result import Verdict
from repairwatch.detection.changes.comparison import MOST_REPLIES, TraitHistory
from repairwatch.detection.changes.evidence import MAX_MOVES
from repairwatch.detection.changes.history import ReplyHistory
from repairwatch.detection.changes.sensitivity import DECAY, TRAIT_ALARM
from repairwatch.detection.changes.trait_test import (
    DECAY_WITH_DATES,
    MOST_OF_ONE_TICKET,
    TraitCall,
    TraitChange,
    TraitTest,
)
from repairwatch.detection.incidents import ChangedTicket, ChangeEvidence, Incident, Kind, TraitShift
from repairwatch.detection.observation import Observation
from repairwatch.detection.served import ServedCounts
from repairwatch.detection.signals import Aspect
from repairwatch.detection.state import Run
from repairwatch.detection.traits import ABSENT, ORDERED_KINDS, Trait, TraitKind, amount_of

MAX_TRAITS = 500
# A target is blind once no change could have shown for so many runs, and so many replies besides the panel's.
RUNS_TO_LEARN, REPLIES_TO_LEARN = 6, 100
_GREEDY = "greedy "
# The panel's whole replies are one trait on a fifth of the calls, so a lower threshold costs as few false alarms.
_WHOLE_GREEDY, PANEL_ALARM = _GREEDY + Trait(TraitKind.EXACT).key, 12.5


@dataclass
class AnswerTests:
    """Each trait has a test of its own, so that noise in one field hides no change in another.

    Replies at temperature 0 have tests apart, or the sampled replies between them would water them down.
    """

    traits: dict[str, TraitTest] = field(default_factory=dict)
    calls: int = 0
    tickets: int = 0  # that have a history
    served: ServedCounts = field(default_factory=ServedCounts)  # by calls during which no sum was high
    blind_streak: tuple[float, int, int] | None = None  # its start, and the runs and replies since
    open: Incident | None = None  # as it was last told

    @property
    def has_greedy_panel(self) -> bool:
        return _WHOLE_GREEDY in self.traits

    def update(self, observation: Observation, history: ReplyHistory) -> bool:
        """Returns whether a trait has changed, or changed back."""
        self.calls += 1
        # This panel is chosen for its steady past, so its next replies would look new more often than the tests allow.
        if observation.is_panel and not observation.is_greedy and history.traits:
            return False
        self.tickets += not (history.traits or observation.is_greedy)
        values, is_record = observation.traits, observation.calls[0].verdict is Verdict.VALID
        if is_record:
            values = {key: ABSENT[kind] for key in history.traits if (kind := Trait.of(key).kind) in ABSENT} | values
        most = TRAIT_ALARM * max(MOST_OF_ONE_TICKET, 2.5 / max(self.tickets, 2))
        is_news, tests, decay = False, [], DECAY_WITH_DATES if observation.day else DECAY
        for key, value in values.items():
            trait, name = Trait.of(key), _GREEDY * observation.is_greedy + key
            if name not in self.traits and len(self.traits) >= MAX_TRAITS:
                continue
            if key not in history.traits:
                absent = {ABSENT[trait.kind]: history.records} if trait.kind in ABSENT and history.records else {}
                history.traits[key] = TraitHistory(absent)
            alarm = PANEL_ALARM if name == _WHOLE_GREEDY else TRAIT_ALARM
            call = TraitCall(observation, self.calls, trait.field, history.result, alarm, most, decay)
            tests.append(self.traits.setdefault(name, TraitTest()))
            is_news |= tests[-1].update(trait.kind, value, history.traits[key], call)
        if not (self.open or any(each.total > TRAIT_ALARM / 4 for test in tests for each in test.sums.values())):
            self.served.add(observation.calls[0].served)
        history.records = min(history.records + is_record, MOST_REPLIES)
        return is_news

    def blind_since(self, run: Run, *, is_seeing: bool) -> float | None:
        """Takes a run's end. Returns since when no change could have shown, once that is more than time to learn."""
        since, runs, replies = self.blind_streak or (run.started, 0, 0)
        runs, replies = runs + bool(run.tally.judged), replies + run.tally.fair.judged
        self.blind_streak = None if is_seeing else (since, runs, replies)
        return since if not is_seeing and runs >= RUNS_TO_LEARN and replies >= REPLIES_TO_LEARN else None

    def learn(self, observation: Observation, history: ReplyHistory) -> None:
        """Takes a call as usual, whatever it is like."""
        self.update(observation, history)
        for test in self.traits.values():
            test.sums, test.change = {}, None

    def end_changes(self) -> None:
        for test in self.traits.values():
            test.change = None

    def start_day(self, history: ReplyHistory, *, is_whole_changed: bool) -> None:
        """Under another date a prompt gets another text, other logprobs, and other numbers if they count days."""
        numeric = {trait.field for trait in map(Trait.of, history.traits) if trait.kind is TraitKind.AMOUNT}
        changed = {name.removeprefix(_GREEDY) for name, test in self.traits.items() if test.change}
        for key in history.traits.keys() - changed:
            if (trait := Trait.of(key)).kind in (TraitKind.EXACT, TraitKind.LOGPROBS) or trait.field in numeric:
                history.traits[key] = TraitHistory()
        if not is_whole_changed:
            history.trails.pop(Aspect.ANSWERS, None)

    def incident(self, whole: Incident | None, scope: str, now: float) -> Incident | None:
        """The incident as it stands, or its end. `whole` is what the test of whole replies has found."""
        changes = {name: test.change for name, test in self.traits.items() if test.change}
        if not (changes or whole):
            ended, self.open = self.open, None
            return ended and ended.end(now)
        start = self.open or whole or _opened(min(changes.values(), key=lambda each: each.noticed_after), scope)
        change = whole.change if whole else _evidence(list(changes.values()), self.tickets, self.served)
        change = replace(
            change,
            first_result=start.change.first_result,
            noticed_after=start.change.noticed_after,
            traits=shifts_of(changes),
        )
        self.open = replace(start, change=change)
        return self.open

    def power(self) -> dict[str, list[tuple[float, float]]]:
        """For each field, and for "" as the whole reply: what a changed reply and a usual one add to its sums.

        The averages are over all calls, so they allow for tickets with no history and for the panel's share.
        """
        found: dict[str, list[tuple[float, float]]] = {}
        for name, test in self.traits.items():
            trait = Trait.of(name.removeprefix(_GREEDY))
            if trait.kind in (TraitKind.VALUE, TraitKind.EXACT) and not trait.item and test.calls:
                part = test.seen / self.calls / test.calls
                found.setdefault(trait.field, []).extend(
                    (round(gain * part, 3), round(drift * part, 3))
                    for gain, drift in zip(test.potential, test.drift, strict=True)
                )
        return found


def shifts_of(changes: dict[str, TraitChange]) -> tuple[TraitShift, ...]:
    """Returns one shift for each trait, starting with the one that is easiest to explain."""
    shifts = {shift.trait: shift for shift in starmap(_shift, changes.items())}
    return tuple(sorted(shifts.values(), key=lambda each: list(TraitKind).index(each.trait.kind)))


def _opened(change: TraitChange, scope: str) -> Incident:
    first = change.evidence
    evidence = ChangeEvidence(first.result, change.noticed_after)
    return Incident(Kind.CHANGED, Aspect.ANSWERS, first.since, first.run, scope=scope, change=evidence)


def _evidence(changes: Sequence[TraitChange], tickets: int, usual: ServedCounts) -> ChangeEvidence:
    examples: dict[str, ChangedTicket] = {}
    for change in changes:
        for example in change.evidence.examples.values():
            known = examples.setdefault(example.ticket, example._replace(moves=()))
            examples[example.ticket] = known._replace(moves=tuple(dict.fromkeys((*known.moves, *example.moves))))
    moves = Counter(move for example in examples.values() for move in example.moves)
    compared = min(max(change.evidence.calls for change in changes), tickets)
    return ChangeEvidence(
        compared=max(compared, len(examples), 1),
        differing=len(examples),
        moves=tuple(moves.most_common(MAX_MOVES)),
        examples=tuple(sorted(examples.values(), key=lambda example: not example.moves)),
        served=usual.changes_in(ServedCounts.of(max(changes, key=_strength).evidence.served)),
    )


def _strength(change: TraitChange) -> float:
    """Returns the share of a change's unusual replies that chance does not explain."""
    return 1 - change.evidence.expected / max(change.evidence.off, 1)


def _shift(name: str, change: TraitChange) -> TraitShift:
    trait, evidence = Trait.of(name.removeprefix(_GREEDY)), change.evidence
    before, after = evidence.before / evidence.calls, evidence.after / evidence.calls
    if trait.kind in ORDERED_KINDS:
        before, after = amount_of(trait.kind, before), amount_of(trait.kind, after)
    value = change.alternative.split(" ", 2)[2] if change.alternative.startswith("toward") else None
    return TraitShift(trait, value, before, after, len(evidence.examples))
