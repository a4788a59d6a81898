"""Runs each target on its own schedule, one run at a time, independently of the others."""

import asyncio
import logging
import math
import uuid
from typing import Any

from repairwatch.config.model import Target
from repairwatch.core.result import UnavailableCause
from repairwatch.core.signals import Signal
from repairwatch.errors import StoreError
from repairwatch.logs import event
from repairwatch.probing.allowance import has_daily_limit
from repairwatch.probing.dispatch import Budget, Stop
from repairwatch.probing.prober import Prober, RunReport
from repairwatch.probing.schedule import interval_of, longest_gap, next_start, run_share
from repairwatch.words import iso

# Sleep is timed by a clock that stops when the machine does, so the real time is looked at again this often.
LONGEST_SLEEP = 60.0
HEARTBEAT = 5.0
SILENCE_THAT_MEANS_STUCK = 120.0
_ROUTINE_STOPS = (None, Stop.SHARE, Stop.ALLOWANCE)


class Scheduler:
    def __init__(self, prober: Prober) -> None:
        self._prober = prober
        self._clock = prober.clock
        self._faults: dict[str, str] = {}
        self._debts: dict[str, float] = {}
        self._heartbeat = self._clock.now()

    def problem(self) -> str | None:
        """Why the scheduler is not doing its job; None if it is. Safe to call from another thread."""
        if self._clock.now() - self._heartbeat > SILENCE_THAT_MEANS_STUCK:
            return "the scheduler is stuck"
        return next(iter(list(self._faults.values())), None)

    async def run_forever(self) -> None:
        async with asyncio.TaskGroup() as group:
            for target in self._prober.targets:
                group.create_task(self._supervise(target))
            while True:
                self._heartbeat = self._clock.now()
                await asyncio.sleep(HEARTBEAT)

    async def _supervise(self, target: Target) -> None:
        """A store that fails may recover, so that is tried again. A bug ends this target alone, and fails /healthz."""
        while True:
            try:
                await self.run_next(target)
                self._faults.pop(target.name, None)
            except StoreError as error:
                self._faults[target.name] = "the store cannot be written"
                event(logging.ERROR, "store failed", target=target.name, error=str(error))
                await self._clock.sleep(min(longest_gap(target), LONGEST_SLEEP))
            except Exception as error:
                self._faults[target.name] = "a target's scheduler has died"
                event(logging.ERROR, "scheduler died", target=target.name, error=repr(error))
                return

    async def run_next(self, target: Target) -> RunReport | None:
        """Wait for the target's next turn and take it. None if the turn passed without a run."""
        prober = self._prober
        last = prober.history.last_start(target.name)
        due = next_start(target, last, self._clock.now())
        while (wait := due - self._clock.now()) > 0:
            await self._clock.sleep(min(wait, LONGEST_SLEEP))
        now = self._clock.now()
        with prober.database.transaction():
            if prober.history.last_start(target.name) != last:  # another process has taken this turn
                return None
            prober.history.set_last_start(target.name, due if now - due < LONGEST_SLEEP else now)

        check_in = self._check_in(target, None, "in_progress")
        report = await self._run(target, now)
        is_well = not report.standing.is_down
        self._check_in(target, check_in, "ok" if is_well else "error", self._clock.now() - now)
        if not target.cron and (overrun := self._clock.now() - now) > (interval := interval_of(target)):
            # The turns that fell inside this run are dropped, not queued.
            prober.history.set_last_start(target.name, now + overrun // interval * interval)
        return report if report.tally.tickets else None

    async def _run(self, target: Target, now: float) -> RunReport:
        prober, report = self._prober, self._prober.plan(target)
        ledger = prober.senders[target.name].ledger
        report.standing = prober.history.standing(target.name)
        if wait := ledger.pauses().get(UnavailableCause.QUOTA_EXHAUSTED):
            event(logging.DEBUG, "run skipped", target=target.name, reason="quota_exhausted", until=iso(now + wait))
            return report
        budget = None
        if has_daily_limit(target):
            # A ticket is indivisible, so a run overspends a little, and the next ones make up for it.
            share, is_last = run_share(target, prober.config.targets, ledger.spent_today(), now)
            share -= 0 if is_last else self._debts.get(target.name, 0)
            self._debts[target.name] = max(0, -share)
            if share <= 0:
                return report
            patience = min(next_start(target, now, now) - now, 86400) / 2
            budget = Budget(share, now + patience if target.quota_reset == "rolling" else now)
        await prober.run(report, budget)
        if budget:
            self._debts[target.name] = max(0, report.share_spent - budget.share)
        _log_run(report)
        return report

    def _check_in(self, target: Target, known: str | None, status: str, duration: float | None = None) -> str:
        check_in, telemetry = known or uuid.uuid4().hex, self._prober.telemetry
        if (sentry := telemetry.sentry) and self._prober.config.telemetry.sentry_check_ins:
            telemetry.guarded("sentry", lambda: sentry.check_in(target, check_in, status, _monitor(target), duration))
        return check_in


def _monitor(target: Target) -> dict[str, Any]:
    minutes = math.ceil(longest_gap(target) / 60)
    every = {"type": "interval", "value": minutes, "unit": "minute"}
    schedule = {"type": "crontab", "value": target.cron} if target.cron else every
    return {"schedule": schedule, "timezone": target.timezone, "checkin_margin": 10, "max_runtime": max(minutes, 30)}


def _log_run(report: RunReport) -> None:
    tally = report.tally
    event(
        (logging.INFO if tally.tickets else logging.DEBUG) if report.stop in _ROUTINE_STOPS else logging.WARNING,
        "run finished",
        target=report.target.name,
        tickets=tally.tickets,
        valid=tally.valid,
        exhausted=tally.exhausted,
        unavailable=tally.unavailable,
        exhaustion=report.standing.findings[Signal.EXHAUSTION].verdict,
        stopped=report.stop,
        last_lost=report.last_lost and report.last_lost.cause,
    )
