"""Gathers the overview and a target's page. Every query is bounded, so a page costs the same on a store of any age."""

from collections import Counter
from dataclasses import dataclass

from repairwatch.config.model import Target
from repairwatch.core.advice import Advice, advise
from repairwatch.core.result import CAUSES, Attempt, Cause, Verdict
from repairwatch.core.ticket import TicketResult
from repairwatch.detection.detector import RECENT_RUNS
from repairwatch.detection.incidents import Kind
from repairwatch.detection.signals import Drift
from repairwatch.detection.state import Run
from repairwatch.detection.tally import Tally
from repairwatch.documents.failures import TrafficFailureGroup
from repairwatch.problems.status import TargetStatus
from repairwatch.service.archive import Archive
from repairwatch.service.queries.failures import STAGES, traffic_failures
from repairwatch.service.queries.timeline import Happening, Timeline, happenings, timeline
from repairwatch.store.tables.filters import ResultFilter

CHARTED_RUNS = 48
# The overview shows up to so many targets in full. Of a longer list it shows only the worst in full.
FEW_TARGETS, WORST_IN_FULL = 6, 3
ANY_PROBLEM, SILENCED = "any", "silenced"
PROBLEM_CHOICES = (ANY_PROBLEM, *Kind, SILENCED, Drift.STABLE, Drift.LEARNING, Drift.NO_DATA)


@dataclass(frozen=True)
class Row:
    target: Target
    status: TargetStatus
    is_in_full: bool
    runs: list[Run]  # oldest first; only of a row that is shown in full


@dataclass(frozen=True)
class Overview:
    """The counts are of all targets, and the rows of those that fit the filters."""

    size: int
    counts: Counter[str]  # of the targets that each value of the filter `problem` finds
    rows: list[Row]
    name: str
    problem: str


def _words_of(status: TargetStatus) -> list[str]:
    """The values of the filter `problem` that find this target."""
    words = [ANY_PROBLEM if status.trouble else status.headline, *(each.kind.value for each in status.problems)]
    return list(dict.fromkeys([*words, *([SILENCED] if status.silence else [])]))


@dataclass(frozen=True)
class Group:
    """The failures of one cause. Rates are attempts per 100 tickets."""

    stage: Verdict
    cause: Cause
    attempts: int
    rate: float
    usual_rate: float | None
    advice: Advice
    examples: list[tuple[TicketResult, Attempt]]
    beside: int  # further attempts, which are counted under another cause

    @property
    def is_new(self) -> bool:
        return self.usual_rate == 0 and self.attempts > 0


@dataclass(frozen=True)
class TargetView:
    target: Target
    status: TargetStatus
    runs: list[Run]  # oldest first
    timeline: Timeline
    happenings: list[Happening]
    window_start: float | None
    groups: list[Group]
    window: Tally
    traffic_failures: list[TrafficFailureGroup]


class Views:
    def __init__(self, archive: Archive) -> None:
        self.now = archive.clock.now()
        self.archive = archive
        self._store = archive.store

    def overview(self, targets: list[Target], name: str = "", problem: str = "") -> Overview:
        """Lists the targets, the most urgent first. `name` may be any part of a target's name, in any case."""
        pairs = sorted(zip(targets, self.archive.statuses(targets), strict=True), key=lambda pair: pair[1].urgency)
        counts = Counter(word for _, status in pairs for word in _words_of(status))
        pairs = [
            (target, status)
            for target, status in pairs
            if name.strip().casefold() in target.name.casefold() and problem in ("", *_words_of(status))
        ]
        rows = []
        for place, (target, status) in enumerate(pairs):
            is_in_full = len(pairs) <= FEW_TARGETS or (place < WORST_IN_FULL and status.trouble is not None)
            runs = self._store.runs.latest(target.name, CHARTED_RUNS // 2) if is_in_full else []
            rows.append(Row(target, status, is_in_full, runs[::-1]))
        return Overview(len(targets), counts, rows, name, problem)

    def target(self, target: Target, examples: int) -> TargetView:
        [status] = self.archive.statuses([target])
        runs = self._store.runs.latest(target.name, RECENT_RUNS)
        recent = ResultFilter(target.name, since=status.traffic.since) if status.traffic else None
        return TargetView(
            target,
            status,
            runs[:CHARTED_RUNS][::-1],
            timeline(self.archive, target.name),
            happenings(self.archive, target.name),
            *self._groups(status, runs, examples),
            list(traffic_failures(self.archive, recent, examples)) if recent else [],
        )

    def _groups(self, status: TargetStatus, runs: list[Run], examples: int) -> tuple[float | None, list[Group], Tally]:
        """The failures since the drift began, or else of the runs behind the recent figures."""
        if status.state.setup is None:
            return None, [], Tally()
        incident = min(status.open(Kind.DRIFTING), key=lambda each: each.first_run, default=None)
        window, start, first_run = Tally(), None, 0
        for run in runs:
            if run.id < incident.first_run if incident else window.judged >= max(1, status.state.recent.judged):
                break
            window.include(run.tally)
            start, first_run = run.started, run.id
        setup = self._store.setups.get(status.state.setup)
        earlier = (run.tally for run in runs if run.id < first_run and setup.is_baseline(run))
        usual = incident.rates.usual if incident else Tally.total(earlier)
        window, usual = window.fair, usual.fair
        groups, beside = [], self._store.results.later_causes(status.name, start or 0)
        for kind, stage in STAGES.items():
            # An outage must not thin out the rate of a model's failures.
            size, usual_size = (t.tickets if stage is Verdict.UNAVAILABLE else t.judged for t in (window, usual))
            counted = window.failures(stage)
            only_beside = [each for each in beside if each not in counted and isinstance(CAUSES[each], kind)]
            for name in [*counted, *only_beside]:
                cause, attempts = CAUSES[name], counted[name]
                shown = self._examples(status.name, cause, start, examples)
                rate = 100 * attempts / max(size, 1)
                usual_rate = 100 * usual.failures(stage)[name] / usual_size if usual_size else None
                advice = advise(cause, shown[0][1].answer if shown else None)
                groups.append(Group(stage, cause, attempts, rate, usual_rate, advice, shown, beside.get(name, 0)))
        return start, sorted(groups, key=lambda group: (group.usual_rate or 0) - group.rate), window

    def _examples(
        self, target: str, cause: Cause, since: float | None, size: int
    ) -> list[tuple[TicketResult, Attempt]]:
        """Returns the latest failures with this cause. For variety, no two have the same ticket id."""
        latest: dict[str, TicketResult] = {}
        wanted = ResultFilter(target, cause, since=since, has_trials=False)
        for item in self._store.results.examples(wanted, cause, 3 * size):
            latest.setdefault(item.ticket.id, item)
        return [(item, item.result.attempt_with(cause)) for item in latest.values()][:size]
