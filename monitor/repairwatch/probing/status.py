"""Gathers each target's present state from the store, its schedule and its quota."""

from collections.abc import Iterator
from functools import partial

from repairwatch.config.model import Config, Target
from repairwatch.core.clock import Clock
from repairwatch.detection.state import Baseline, TargetState
from repairwatch.probing.pacing import Pacer
from repairwatch.probing.quota.allowance import Cost, has_daily_limit, share_of_day, sharers
from repairwatch.probing.quota.ledger import Ledger
from repairwatch.probing.quota.money import MoneyLedger
from repairwatch.probing.quota.pauses import CLOCK_SLACK
from repairwatch.probing.quota.prices import MONTH_DAYS, ticket_cost
from repairwatch.probing.schedule import next_start, runs_a_day, stale_after
from repairwatch.problems.status import Allowance, Backlog, TargetStatus
from repairwatch.recording.notifier import Notifier
from repairwatch.store.store import Store
from repairwatch.store.tables.targets import KnownStates


class Statuses:
    def __init__(self, config: Config, store: Store, clock: Clock) -> None:
        self.store = store
        self.clock = clock
        self.follow(config)

    def follow(self, config: Config) -> None:
        self.config = config
        self.sharing = sharers(config.targets)

    def notifier(self, target: Target) -> Notifier:
        return Notifier(self.store, partial(self.of, target), lambda: self.config.webhook is not None)

    def of(self, target: Target, known: KnownStates | None = None) -> TargetStatus:
        store, name, now = self.store, target.name, self.clock.now()
        setup_change, state = store.setups.last_change(name), store.targets.state(name, known)
        ledger, sharing = Ledger(store, target, self.clock), self.sharing.get(name, 1)
        pacer = Pacer(money := MoneyLedger(store, target, self.clock), target)
        money_wait = pacer.wait(now)
        is_due = target.is_probed and not target.paused
        last_reply = store.runs.last_unreviewed_reply(name) or state.last_reply
        fresh_until = since = last_reply or (setup_change.at if setup_change else None)
        if since is not None:  # a time in the future was read off a wrong clock, and proves nothing
            allowed = stale_after(target, sharing)
            excused = pacer.excused_until(now, money_wait)
            resumed = min(store.targets.scheduled_since(name) or 0, now)  # it may have been paused until then
            fresh_until = max(since, excused, resumed) + allowed if since <= now + CLOCK_SLACK else now - 1
        return TargetStatus(
            now=now,
            state=state,
            incidents=tuple(store.incidents.open(name, is_brief=True)),
            max_exhaustion=target.max_exhaustion,
            is_paused=target.paused,
            silence=store.targets.silence(name, now),
            is_listening=target.traffic is not None,
            last_reply=last_reply,
            fresh_until=fresh_until if is_due else None,
            wait=ledger.pause(),
            allowance_gone_until=ledger.allowance_gone_until(),
            money_wait=money_wait,
            spending=money.this_month(),
            name=name,
            setup_change=setup_change,
            baseline=store.setups.get(setup_change.setup).baseline if setup_change else Baseline(),
            allowances=tuple(_allowances(ledger, target)),
            backlog=store.outbox.backlog(name) if self.config.webhook else Backlog(),
            tickets_a_day=_tickets_a_day(target, sharing, state),
            first_run_overdue=None if setup_change or not is_due else self._first_run_overdue(target, sharing, now),
            is_removed=name not in self.sharing,
            is_probed=target.is_probed,
            traffic=store.traffic.recent(name, now),
        )

    def _first_run_overdue(self, target: Target, sharing: int, now: float) -> float | None:
        """A runner that has taken it up gets as long for the first run as for any other."""
        scheduled = self.store.targets.scheduled_since(target.name)
        written = self.config.file.stat().st_mtime if self.config.file and self.config.file.exists() else now
        due = next_start(target, None, scheduled or min(written, now))
        return due if now >= due + (stale_after(target, sharing) if scheduled else 0) else None


def _tickets_a_day(target: Target, sharing: int, state: TargetState) -> float:
    recent, size = state.recent, state.suite_size
    scheduled = runs_a_day(target) * min(size, target.tickets_per_run or size)
    if not recent.tickets:
        return scheduled
    if target.cost_per_month and (cost := ticket_cost(target, recent)):
        scheduled = min(scheduled, target.cost_per_month / cost / MONTH_DAYS)
    each = share_of_day(target, Cost(recent.calls / recent.tickets, sum(recent.tokens or ()) / recent.tickets))
    return min(scheduled, 1 / each / sharing) if each else scheduled


def _allowances(ledger: Ledger, target: Target) -> Iterator[Allowance]:
    if has_daily_limit(target):
        spent = ledger.spent_today()
        pairs = {"requests": (target.requests_per_day, spent.requests), "tokens": (target.tokens_per_day, spent.tokens)}
        yield from (Allowance(unit, limit, max(0, limit - used)) for unit, (limit, used) in pairs.items() if limit)
