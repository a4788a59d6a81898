"""Gathers what each page shows. Every query is bounded, so a page costs the same on a store of any age."""

from dataclasses import dataclass

from markupsafe import Markup

from repairwatch.config.model import Config, Target
from repairwatch.core.advice import Advice, advise
from repairwatch.core.result import CAUSES, Attempt, Cause, Verdict
from repairwatch.core.signals import Signal
from repairwatch.core.standing import Change, Run
from repairwatch.core.tally import Tally
from repairwatch.core.ticket import TicketResult
from repairwatch.probing.review import RECENT_RUNS
from repairwatch.status import TargetStatus, target_status
from repairwatch.store.database import Database
from repairwatch.store.history import History
from repairwatch.store.results import Filter, Results
from repairwatch.web.charts import Chart, sparkline, target_charts

CHARTED_RUNS = 48
FLIPPED_SHOWN = 12


@dataclass(frozen=True)
class Row:
    status: TargetStatus
    trend: Markup | None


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

    @property
    def is_new(self) -> bool:
        return self.usual_rate == 0


@dataclass(frozen=True)
class TargetView:
    status: TargetStatus
    charts: list[Chart]
    runs: list[Run]
    changes: list[Change]
    flipped: list[TicketResult]
    flipped_count: int
    window_start: float | None
    groups: list[Group]


@dataclass(frozen=True)
class ResultView:
    item: TicketResult
    last_good: TicketResult | None
    trace_url: str | None


class Views:
    def __init__(self, database: Database, config: Config, now: float) -> None:
        self.config = config
        self.now = now
        self.results = Results(database)
        self._database = database
        self._history = History(database)

    def overview(self, targets: list[Target]) -> list[Row]:
        """Those in need of attention first."""
        rows = [Row(self._status(t), sparkline(self._history.runs(t.name, CHARTED_RUNS // 2)[::-1])) for t in targets]
        order = ["drifting", "no_data", "stale", "learning", "stable"]
        return sorted(rows, key=lambda row: order.index(row.status.headline))

    def target(self, target: Target, examples: int) -> TargetView:
        status = self._status(target)
        findings = status.standing.findings
        runs = self._history.runs(target.name, CHARTED_RUNS)
        drifting = [findings[signal] for signal in status.standing.drifting]
        onset = min((finding.since for finding in drifting if finding.since), default=None)
        flipped = drifting[0].flipped if drifting else ()
        start, groups = self._groups(status, onset, examples)
        return TargetView(
            status,
            target_charts(runs[::-1], findings[Signal.EXHAUSTION].baseline),
            runs[:10],
            self._history.changes(target.name),
            [item for name in flipped[:FLIPPED_SHOWN] if (item := self.results.latest(name, target.name))],
            len(flipped),
            start,
            groups,
        )

    def result(self, item: TicketResult) -> ResultView:
        pattern = self.config.telemetry.trace_url
        return ResultView(item, self.results.last_good(item), pattern and pattern.replace("{trace_id}", item.trace_id))

    def _status(self, target: Target) -> TargetStatus:
        return target_status(self._database, self.config, target, self.now)

    def _groups(self, status: TargetStatus, onset: float | None, examples: int) -> tuple[float | None, list[Group]]:
        """The failures since the drift began, or else of the runs behind the recent figures."""
        if not status.baseline:
            return None, []
        runs = self._history.runs_since(status.baseline, onset or 0, RECENT_RUNS)
        window, start = Tally(), None
        for run in runs:
            if onset is None and window.judged >= max(1, status.standing.recent.judged):
                break
            window.counts.update(run.tally.counts)
            start = run.started
        usual = self._history.baseline_tally(status.baseline, start or 0)
        groups = []
        for stage in (Verdict.PARSE, Verdict.VALIDATION, Verdict.UNAVAILABLE):
            # An outage must not thin out the rate of a model's failures.
            size, usual_size = (t.tickets if stage is Verdict.UNAVAILABLE else t.judged for t in (window, usual))
            for name, attempts in window.group(stage).items():
                cause = CAUSES[name]
                found = self.results.examples(Filter(since=start), status.target.name, cause, 3 * examples)
                distinct = {item.ticket.id: item for item in reversed(found)}
                latest = [item for item in found if distinct[item.ticket.id] is item][:examples]
                shown = [(item, item.result.attempt_with(cause)) for item in latest]
                usual_rate = 100 * usual.group(stage).get(name, 0) / usual_size if usual_size else None
                advice = advise(cause, shown[0][1].reply if shown else None)
                groups.append(Group(stage, cause, attempts, 100 * attempts / size, usual_rate, advice, shown))
        return start, sorted(groups, key=lambda group: (group.usual_rate or 0) - group.rate)
