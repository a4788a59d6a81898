"""A target's present state, as `status`, the pages and the gauges all show it."""

from dataclasses import dataclass

from repairwatch.config.model import Config, Target
from repairwatch.core.signals import Drift
from repairwatch.core.standing import Standing
from repairwatch.probing.schedule import stale_after
from repairwatch.store.database import Database
from repairwatch.store.history import Baseline, History

STALE = "stale"
HEADLINES = (*Drift, STALE)  # `repairwatch_target_state` exports the position


@dataclass(frozen=True)
class TargetStatus:
    target: Target
    baseline: Baseline | None
    standing: Standing
    last_reply: float | None
    fresh_until: float | None
    is_stale: bool

    @property
    def headline(self) -> str:
        """One word for the whole target. An old `stable` is not shown as if it still held."""
        verdict = self.standing.verdict
        return STALE if self.is_stale and verdict in (Drift.STABLE, Drift.LEARNING) else verdict.value


def target_status(database: Database, config: Config, target: Target, now: float) -> TargetStatus:
    history = History(database)
    baseline, standing = history.baseline(target.name), history.standing(target.name)
    last_reply = history.last_reply_in_open_run(target.name) or standing.last_reply
    since = last_reply or (baseline.started if baseline else None)
    fresh_until = None if since is None else since + stale_after(target, config.targets)
    return TargetStatus(target, baseline, standing, last_reply, fresh_until, bool(fresh_until and now > fresh_until))
