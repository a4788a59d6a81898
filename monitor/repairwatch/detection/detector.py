"""The interface that all detectors share, and the review in which they give their findings."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from repairwatch.detection.incidents import Incident, Kind
from repairwatch.detection.observation import AnswerKey, Observation
from repairwatch.detection.signals import RunSpan
from repairwatch.detection.state import Run, Setup, TargetState, TimelineEntry
from repairwatch.detection.tally import Tally

if TYPE_CHECKING:  # numpy is slow to import, and the commands that only read do without it
    from repairwatch.detection.rates.history import TicketHistories

# A review reads the run's own tickets and the latest others up to this many, so its cost follows the run.
TICKETS_IN_VIEW = 1000
RUNS_IN_VIEW = 512
RECENT_RUNS = 64
RECENT_TICKETS = 50


class KnownTicket(NamedTuple):
    """A ticket of the target, past or present. Its cohort is the run before which it joined the suite."""

    key: int
    name: str
    cohort: int


@dataclass
class Review:
    """All that detectors read when a run ends or an incident is accepted. The store loads it once, and saves it once.

    Detectors may change its state, its setup and its histories, and add to its timeline.
    """

    suite: AnswerKey
    state: TargetState
    setup: Setup  # the one in force
    tickets: list[KnownTicket]  # those in view, in the order of the histories' rows
    setups: dict[int, Setup]  # the one in force, and those that its runs are held against
    histories: dict[int, "TicketHistories"]  # by setup
    starts: dict[int, float] = field(default_factory=dict)  # of the latest runs, by id
    runs: list[Run] = field(default_factory=list)  # the latest of those, newest first
    timeline: list[TimelineEntry] = field(default_factory=list)  # the latest entries, newest first
    incidents: list[Incident] = field(default_factory=list)  # the open ones
    spans: list[RunSpan] = field(default_factory=list)  # of every drift, open or ended
    new_entries: list[TimelineEntry] = field(default_factory=list)
    # The stored results under this setup, from a run on. An acceptance learns from them.
    observations_from: Callable[[int], Iterable[Observation]] = lambda _: ()
    is_accepting_all: bool = False  # all present behaviour, and not only some incidents

    @property
    def run(self) -> Run:
        return self.runs[0]

    @property
    def own_runs(self) -> list[Run]:
        """The runs under the setup in force that judged any ticket, newest first."""
        return [run for run in self.runs if run.setup == self.setup.id and run.tally.judged]

    def open_incident(self, kind: Kind, signal: str, scope: str = "") -> Incident | None:
        return next((each for each in self.incidents if each.key == (kind, signal, None, scope)), None)

    def add_entry(self, entry: TimelineEntry) -> None:
        self.timeline.insert(0, entry)
        self.new_entries.append(entry)

    def set_baseline(self, **changes: Any) -> None:
        self.setup = self.setups[self.setup.id] = replace(self.setup, baseline=replace(self.setup.baseline, **changes))

    def add_run(self, run: Run) -> None:
        """Brings the figures up to date that every detector may read."""
        self.runs.insert(0, run)
        self.starts[run.id] = run.started
        baseline, recent = self.setup.baseline, Tally()
        self.set_baseline(runs=baseline.runs + bool(run.tally.judged), judged=baseline.judged + run.tally.judged)
        wanted = min(RECENT_TICKETS, len(self.suite.tickets))
        for each in self.own_runs:
            recent.include(each.tally)
            if (fair := recent.fair).tickets >= wanted and fair.judged >= wanted / 2 and fair.exhaustion:
                break
        if not recent.judged and self.state.setup == run.setup:
            recent = self.state.recent
        self.state = replace(self.state, recent=recent, last=run.tally, last_run=run.finished)


class TrafficReview(NamedTuple):
    """What traffic's detectors read in place of a review, when some calls have come or an incident is accepted."""

    now: float
    incidents: Sequence[Incident]  # the open ones


Context = TypeVar("Context", Review, TrafficReview)


class Detector(Generic[Context]):
    """Takes observations, and returns the incidents that it has opened, updated or ended. It stores nothing itself."""

    def update(self, observation: Observation) -> Sequence[Incident]:
        """Takes one result. What it returns is saved and told at once, without waiting for the run to end."""
        return ()

    def conclude(self, review: Context) -> Sequence[Incident]:
        """Is called when a run or a batch of traffic has ended. The run is `review.run`."""
        raise NotImplementedError

    def accept(self, review: Context, accepted: Sequence[Incident]) -> None:
        """A person has accepted these incidents, so what they show is usual now. They are no longer in the review."""


def followed(before: Incident | None, now: Incident | None, review: Review) -> list[Incident]:
    """For a detector that works out afresh whether something holds: opens its incident, updates it, or ends it."""
    if now:
        return [replace(now, since=before.since, first_run=before.first_run) if before else now]
    return [before.end(review.run.finished)] if before else []
