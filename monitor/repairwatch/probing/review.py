"""After each run: gathers its results, updates the drift verdicts, and keeps baselines in step with the config."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from repairwatch.config.model import Target
from repairwatch.core.drift import Watch
from repairwatch.core.reader import READER_VERSION
from repairwatch.core.result import UnavailableCause
from repairwatch.core.signals import Drift, Finding, Signal
from repairwatch.core.standing import Change, Run, Standing
from repairwatch.core.strategies import WORDING_VERSION
from repairwatch.core.tally import SERVED, Tally
from repairwatch.core.ticket import TicketResult
from repairwatch.errors import InputError
from repairwatch.probing.explain import explain
from repairwatch.store.database import Database
from repairwatch.store.history import Baseline, History, Progress
from repairwatch.store.results import Results
from repairwatch.suite.load import Suite, digest

RECENT_TICKETS = 50
RECENT_RUNS = 64


def setup_of(target: Target, suite: Suite) -> dict[str, str]:
    """Our own side of the exchange. A change to any of it is never blamed on the provider."""
    return suite.digests | {
        "sampling": digest(target.request_settings()),
        "requested model": target.model or target.function or "",
        "repair strategy": f"{target.strategy} {WORDING_VERSION}",
        "reader version": str(READER_VERSION),
    }


def changed_parts(baseline: Baseline, setup: dict[str, str]) -> list[str]:
    return [part for part, value in setup.items() if baseline.setup.get(part, value) != value]


class Review:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._history = History(database)
        self._results = Results(database)

    def baseline_for(self, target: Target, suite: Suite, now: float) -> tuple[Baseline, bool]:
        """The baseline that this setup belongs to, and whether it has just replaced another."""
        setup = setup_of(target, suite)
        with self._db.transaction():
            last = self._history.baseline(target.name)
            changed = changed_parts(last, setup) if last else []
            if last and not changed:
                return last, False
            if last:
                self.gather(last)
            note = f"our own side changed: {', '.join(changed)}" if last else "first run"
            baseline = self._history.start_baseline(target.name, now, note, setup)
            watch = Watch(sorted(ticket.id for ticket in suite.tickets))
            self._history.save_progress(baseline, Progress(0, Standing(), {}, watch.to_bytes()))
        return baseline, last is not None

    def gather(self, baseline: Baseline) -> Progress:
        """Make one run of the results that belong to none yet, such as those a killed process left."""
        with self._db.transaction():
            before = self._history.progress(baseline)
            reviewed, items = self._results.unreviewed(baseline.id, before.reviewed)
            if not items:
                return before
            started = min(item.result.attempts[0].started for item in items)
            run = Run(started, max(started, items[-1].finished), False, Tally.of(items))
            earlier = self._history.runs_since(baseline, 0, RECENT_RUNS)
            self._history.add_run(baseline, run)
            changes = _served_changes(run, earlier)
            for change in changes:
                self._history.add_change(baseline.target, change)
            watch = Watch.from_bytes(before.watch)
            watch.add_run(started, items)
            replied = [item.finished for item in items if item.result.attempts[0].reply]
            standing = Standing(
                findings=self._findings(baseline, watch, [run, *earlier]),
                recent_counts=_recent([run, *earlier], len(watch.tickets)) or before.standing.recent_counts,
                last_counts=dict(run.tally.counts),
                last_run=run.finished,
                last_reply=replied[-1] if replied else before.standing.last_reply,
                last_change=started if changes else before.standing.last_change,
                lost_in_a_row=0 if replied else before.standing.lost_in_a_row + len(items),
                blocked=_blocked(items) or (None if replied else before.standing.blocked),
            )
            turns = Counter(before.turns) + Counter(item.ticket.id for item in items)
            after = Progress(reviewed, standing, dict(turns), watch.to_bytes())
            self._history.save_progress(baseline, after)
        return after

    def accept(self, target: str, note: str, now: float) -> None:
        """Make the target's latest behaviour its baseline."""
        with self._db.transaction():
            baseline = self._history.baseline(target)
            progress = self.gather(baseline) if baseline else None
            if not baseline or not progress or not progress.standing.recent.judged:
                raise InputError(f'target "{target}" has no judged results to accept; run it first')
            watch = Watch.from_bytes(progress.watch)
            watch.accept()
            self._history.add_change(target, Change(now, "accepted", ", ".join(progress.standing.drifting), note))
            standing = replace(progress.standing, findings=self._findings(baseline, watch, []))
            self._history.save_progress(baseline, replace(progress, standing=standing, watch=watch.to_bytes()))

    def _findings(self, baseline: Baseline, watch: Watch, runs: Sequence[Run]) -> dict[Signal, Finding]:
        findings = {}
        for signal in Signal:
            finding = watch.finding(signal)
            if finding.verdict is Drift.DRIFTING and finding.since is not None:
                onset = finding.since
                drifted = [run for run in runs if run.started >= onset]
                self._history.mark_drifted(baseline, onset)
                changes = self._history.changes(baseline.target, baseline.started, limit=100)
                # A swap in mid-run may be noticed one run before or after the rise.
                earliest = next((run.started for run in runs if run.started < onset), onset)
                latest = drifted[-2].started if len(drifted) > 1 and drifted[-1].started == onset else onset
                nearby = [change for change in changes if earliest <= change.at <= latest and change.what in SERVED]
                before = self._history.baseline_tally(baseline, onset)
                words = explain(signal, finding, before, Tally.total(run.tally for run in drifted), nearby)
                finding = replace(finding, explanation=words)
            findings[signal] = finding
        return findings


def _recent(runs: Sequence[Run], suite_size: int) -> dict[str, int]:
    """Newest first, enough runs for a rate that means something."""
    wanted = min(RECENT_TICKETS, suite_size)
    total = Tally()
    for run in runs:
        if run.tally.judged:
            total.counts.update(run.tally.counts)
        if total.tickets >= wanted and total.judged >= wanted / 2 and total.exhaustion:
            break
    return dict(total.counts)


def _blocked(items: Sequence[TicketResult]) -> UnavailableCause | None:
    return next(filter(None, (item.result.blocked_by for item in reversed(items))), None)


def _served_changes(run: Run, earlier: Sequence[Run]) -> list[Change]:
    """A provider that mixes backends changes its commonest one by chance; that alone is not a change."""
    changes = []
    for what in SERVED:
        now = run.tally.group(what)
        before = next(filter(None, (other.tally.group(what) for other in earlier)), None) if now else None
        if before:
            old, new = next(iter(before)), next(iter(now))
            if old != new and (new not in before or old not in now):
                changes.append(Change(run.started, what, old, new))
    return changes
