"""What is known of a target: its setups, its runs, and its state after the latest of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from repairwatch.core.result import UnavailableCause
from repairwatch.detection.signals import CHANGE_SIGNALS, ChangeFinding, Drift, Finding, Measure, Signal
from repairwatch.detection.tally import Tally


@dataclass(frozen=True)
class Run:
    """One pass over some tickets under one setup. A trial is stored, and enters no verdict."""

    id: int
    target: str
    setup: int
    started: float
    is_trial: bool = False
    finished: float = 0  # until it is reviewed
    drifted: bool = False
    tally: Tally = field(default_factory=Tally)


class Acceptance(NamedTuple):
    """For this measure, the baseline starts at `first_run`, and runs are tested from `watched_from` on."""

    measure: Measure
    first_run: int
    watched_from: int


@dataclass(frozen=True)
class Baseline:
    """Which of a setup's runs the next one is held against. Runs are named by their ids, which rise."""

    runs: int = 0  # that judged anything
    judged: int = 0
    fields: tuple[str, ...] = ()  # the columns of the tickets' histories; only ever added to
    first_run: int = 0  # an acceptance moves these two
    watched_from: int = 0
    accepted_at: float | None = None
    accepted_note: str = ""
    acceptances: tuple[Acceptance, ...] = ()  # of single incidents, since then
    versions: dict[str, int] = field(default_factory=dict)  # of our reader and our repair wording
    scored_by: dict[str, str] = field(default_factory=dict)  # see `Suite.scored_by`
    scope: str = ""  # setups that send the same first request share one, and so their reply histories

    def start_of(self, measure: Measure) -> int:
        """The first run that this measure's baseline may hold."""
        return max([self.first_run, *(each.first_run for each in self.acceptances if each.measure == measure)])


@dataclass(frozen=True)
class Setup:
    """`parts` holds a digest or a name for each thing of ours that shapes a reply."""

    id: int
    parts: dict[str, str]
    baseline: Baseline = field(default_factory=Baseline)

    def is_baseline(self, run: Run) -> bool:
        """Whether the run shows what is usual: nothing drifted in it, or its drift was accepted."""
        is_usual = not run.drifted or run.id < self.baseline.watched_from
        return run.setup == self.id and run.id >= self.baseline.first_run and is_usual


@dataclass(frozen=True)
class SetupChange:
    """A setup was put in force. The newest one is in force now."""

    at: float
    note: str
    setup: int
    parts: dict[str, str]  # with a digest of the tickets as they then were


def changed_parts(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """A part that an earlier release did not record is taken to be the same."""
    changed = [part for part, value in after.items() if before.get(part, value) != value]
    return [part for part in changed if part != "key order" or "schema" not in changed]


# What a person can do to a target that has no bearing on its replies.
SILENCED, UNSILENCED, RUN_ASKED = ACTIONS = ("silenced", "silence_ended", "run_asked")


class Silence(NamedTuple):
    since: float
    until: float
    note: str


@dataclass(frozen=True)
class TimelineEntry:
    """`what` changed from `old` to `new`: the served `model`, the `provider`, the `fingerprint`, or by an `upgrade`
    repairwatch itself. For `accepted`, `old` names the signals that were drifting, and `new` is the note. For the
    other `ACTIONS`, `new` is the note too, and `old` is when a silence was to end."""

    at: float
    what: str
    old: str
    new: str


@dataclass(frozen=True)
class Edit:
    """A change of setup, or of nearly all tickets, whose runs are still being held against those from before it."""

    before: int  # the setup
    first_run: int
    since: float
    judged: int = 0
    has_new_tickets: bool = False


@dataclass(frozen=True, slots=True)
class Pause:
    """A wait that the provider has asked for."""

    cause: UnavailableCause
    since: float
    until: float


class CallCounts(NamedTuple):
    """The calls of one run or more: how many were made, and how many of those were lost."""

    made: int = 0
    lost: int = 0


@dataclass(frozen=True)
class AvailabilityState:
    lost_in_a_row: int = 0  # tickets
    silent_from: tuple[float, int] | None = None  # the time and the run at which that streak began
    calls: tuple[CallCounts, ...] = ()  # of the latest runs, newest first
    refusals: tuple[CallCounts, ...] = ()  # the same for tickets that were refused; the last sums all older runs
    # For each ticket that was lost last time, the chance that random losses would have given its streak.
    streaks: dict[int, float] = field(default_factory=dict)
    fresh: int = 0  # replies since a cache last answered


@dataclass(frozen=True)
class TrafficState:
    """How production's calls have been arriving. The times are the calls' own."""

    requests: int = 0
    judged: int = 0  # calls that the detectors have taken
    last_call: float | None = None
    last_batch: float = 0  # by our own clock
    longest_gap: float = 0  # it fades
    stopped_after: float | None = None  # unless another call comes first
    without_content: tuple[float, float] = (0, 0)  # the latest calls, and those of them that had none; both fade
    without_content_since: float | None = None  # while that is most of them


@dataclass(frozen=True)
class TargetState:
    """A target's verdicts and figures, as stored after each run. Its open incidents are stored apart.

    `recent` tallies the latest run that judged anything, with those before it if it was small.
    """

    setup: int | None = None
    findings: dict[Signal, Finding] = field(default_factory=lambda: dict.fromkeys(Signal, Finding()))
    changes: dict[str, ChangeFinding] = field(default_factory=lambda: dict.fromkeys(CHANGE_SIGNALS, ChangeFinding()))
    recent: Tally = field(default_factory=Tally)
    last: Tally = field(default_factory=Tally)
    last_run: float | None = None
    last_reply: float | None = None
    last_change: float | None = None  # of what is served
    availability: AvailabilityState = field(default_factory=AvailabilityState)
    edit: Edit | None = None
    suite_size: int = 0
    blind_since: float | None = None
    power: dict[str, list[tuple[float, float]]] = field(default_factory=dict)  # see `AnswerTests.power`
    traffic: TrafficState = TrafficState()

    @property
    def drifting(self) -> list[Signal]:
        return [signal for signal, finding in self.findings.items() if finding.verdict is Drift.DRIFTING]

    @property
    def verdict(self) -> Drift:
        verdicts = {finding.verdict for finding in self.findings.values()}
        worst = (each for each in (Drift.DRIFTING, Drift.REGRESSED) if each in verdicts)
        return next(worst, self.findings[Signal.EXHAUSTION].verdict)
