"""A runner owns one target: its lock, its schedule, its calls and its recorder."""

import asyncio
import logging
import uuid
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile

from repairwatch.adapters.requests import is_sampled
from repairwatch.config.model import Config, Target
from repairwatch.core.errors import StoreError
from repairwatch.core.log import event
from repairwatch.core.result import Unavailable, UnavailableCause
from repairwatch.core.ticket import Source, TicketResult
from repairwatch.core.words import iso
from repairwatch.detection.changes.panel import Role, needs_panel
from repairwatch.detection.incidents import Kind
from repairwatch.detection.signals import Signal
from repairwatch.detection.state import changed_parts
from repairwatch.detection.tally import Tally
from repairwatch.probing.dispatch import Dispatch, Share, Stop
from repairwatch.probing.limiter import RunLimiter
from repairwatch.probing.pacing import MoneyShare
from repairwatch.probing.quota.allowance import has_daily_limit
from repairwatch.probing.rotation import add_greedy_panel, add_panel, in_turn
from repairwatch.probing.schedule import interval_of, longest_gap, next_start, run_share
from repairwatch.probing.sender import Sender
from repairwatch.probing.status import Statuses
from repairwatch.problems.status import TargetStatus
from repairwatch.problems.traffic import fall_to_probe
from repairwatch.recording.events import Listener, TurnEnded, TurnStarted
from repairwatch.recording.recorder import Recorder, RunRecording
from repairwatch.recording.rejudging import bring_up_to_date
from repairwatch.recording.setups import Intent, RunStart, setup_of, start_run
from repairwatch.suite.load import Suite

STORE_FAULT = "the store cannot be written"
LOCK_POLL = 0.2
# Sleep is timed by a clock that stops when the machine does, so the real time is looked at again this often.
LONGEST_SLEEP = 60.0
# A run out of turn may spend this part of what a day allows its target.
_SHARE_OUT_OF_TURN = 0.2
_ROUTINE_STOPS = (None, Stop.SHARE, Stop.ALLOWANCE, Stop.MONEY)
_LAST_WAIT = 5.0


@dataclass
class RunReport:
    """One target's run, filled in as it goes, so that an interrupted one can still be shown."""

    target: Target
    planned: int
    status: TargetStatus  # before the run, and then after it
    intent: Intent = Intent.ADOPT
    start: RunStart | None = None
    tally: Tally = field(default_factory=Tally)
    stop: Stop | None = None
    last_lost: Unavailable | None = None
    share_spent: float = 0
    money: MoneyShare = field(default_factory=MoneyShare)
    has_panel: bool = True  # if the target has one
    notices: list[str] = field(default_factory=list)  # what the provider was newly found to refuse or ignore

    @property
    def is_trial(self) -> bool:
        return self.start is not None and self.start.run.is_trial


class Runner:
    """Everything that can be refused is refused on construction, before any call is spent."""

    def __init__(self, target: Target, suite: Suite, statuses: Statuses, emit: Listener) -> None:
        self.target = target
        self.suite = suite
        self.fault: str | None = None  # why its schedule is not being kept
        self.status = partial(statuses.of, target)
        self._statuses, self._store, self._clock = statuses, statuses.store, statuses.clock
        self.recorder = Recorder(self._store, target, suite, statuses.notifier(target), emit)
        self.sender = self.sender_for(target)
        self.sender.check_suite_fits()
        self.parts = setup_of(target, suite, self._config.folder)
        self._emit = emit
        self._debt = 0.0  # the share of the day's allowance that earlier runs have overspent
        self._told: set[str] = set()  # notices
        self._task: asyncio.Task[None] | None = None
        self._extra: asyncio.Task[None] | None = None  # a run out of turn
        self._limiter: RunLimiter | None = None  # while it keeps its schedule
        self.is_urgent = False  # its next turn is now, whatever its schedule says
        self._is_retiring = False
        self._probed_for: set[tuple[int, int]] = set()  # see `fall_to_probe`

    @property
    def _config(self) -> Config:
        return self._statuses.config

    @property
    def _sharing(self) -> int:
        return self._statuses.sharing.get(self.target.name, 1)

    @property
    def is_started(self) -> bool:
        return self._task is not None

    def has_something_to_show(self) -> bool:
        """Whether our own side has changed since the last run, or that run was stopped and may have been mended."""
        in_force = self._store.setups.in_force(self.target.name)
        return bool(in_force and changed_parts(in_force.parts, self.parts)) or bool(self.status().open(Kind.BLOCKED))

    def sender_for(self, target: Target) -> Sender:
        return Sender(target, self._config.folder, self.recorder, self._clock)

    def start(self, limiter: RunLimiter) -> None:
        """Probes on schedule until `stop`."""
        self.fault, self._task = None, asyncio.create_task(self._keep_schedule(limiter))
        self._limiter, self._is_retiring = limiter, False

    async def stop(self) -> None:
        """A run that is under way keeps what it has finished."""
        tasks = [task for task in (self._task, self._extra) if task]
        self._task = self._extra = self._limiter = None
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def retire(self) -> None:
        """Sends no further ticket, and stops once those in flight have come back, or have had a few seconds to."""
        self._is_retiring = True
        with suppress(TimeoutError):
            async with asyncio.timeout(_LAST_WAIT):
                while self.sender.in_flight:
                    await asyncio.sleep(LOCK_POLL / 10)
        await self.stop()
        if not self.sender.in_flight:
            await self.sender.endpoint.rest()

    def run_soon(self, reason: str) -> bool:
        """Starts a run out of turn, within the quota. Returns False if one is under way, or the runner is stopped."""
        if not self._limiter or (self._extra and not self._extra.done()):
            return False
        event(logging.INFO, "run out of turn", target=self.target.name, reason=reason)
        self._extra = asyncio.create_task(self._run_out_of_turn(self._limiter))
        return True

    def probe_if_traffic_fell(self) -> None:
        """The fall is read from the store, so `ingest` in another process can have found it."""
        incidents = self._store.incidents.open(self.target.name, is_brief=True)
        if (fall := fall_to_probe(incidents)) and fall not in self._probed_for and self.run_soon("traffic has fallen"):
            self._probed_for.add(fall)

    def plan(self, limit: int | None = None, intent: Intent = Intent.ADOPT) -> RunReport:
        size = len(self.suite.tickets)
        return RunReport(self.target, min(size, limit or self.target.tickets_per_run or size), self.status(), intent)

    async def run_now(
        self, report: RunReport, on_result: Callable[[TicketResult], None] = lambda _: None, *, is_whole: bool = False
    ) -> RunReport:
        """A whole run takes the place of the next on the schedule."""
        async with self._holding("`repairwatch run`"):
            if is_whole and report.intent is Intent.ADOPT:
                self._store.targets.set_last_start(self.target.name, self._clock.now())
            await self._run(report, None, on_result)
        return report

    async def run_next(self, limiter: RunLimiter) -> None:
        """Waits for the target's next turn, and takes it."""
        target, schedule = self.target, self._store.targets
        last = schedule.last_start(target.name)
        due = self._clock.now() if self.is_urgent else await self._wait_for_turn(last)
        self.is_urgent = False
        async with limiter.admitted(), self._holding("`repairwatch serve`"):
            if schedule.last_start(target.name) != last:  # another process has taken this turn
                return
            now = self._clock.now()
            schedule.set_last_start(target.name, due if 0 <= now - due < LONGEST_SLEEP else now)
            self._emit(turn := TurnStarted(target.name, uuid.uuid4().hex, longest_gap(target)))
            await self._run_within_share(report := self.plan(), now)
            self._emit(TurnEnded(turn, not report.status.is_down, max(0.0, self._clock.now() - now)))
            if not target.cron and (overrun := self._clock.now() - now) > (interval := interval_of(target)):
                # The turns that fell inside this run are dropped, not queued.
                schedule.set_last_start(target.name, now + overrun // interval * interval)

    async def _run_out_of_turn(self, limiter: RunLimiter) -> None:
        try:
            async with limiter.admitted(), self._holding("`repairwatch serve`"):
                if not self.sender.ledger.pauses().get(UnavailableCause.QUOTA_EXHAUSTED):
                    size = _SHARE_OUT_OF_TURN / self._sharing
                    share = Share(size, self._clock.now()) if has_daily_limit(self.target) else None
                    report = self.plan()
                    report.money = self.sender.pacer.out_of_turn(self._clock.now(), _SHARE_OUT_OF_TURN)
                    await self._run(report, share, lambda _: None)
                    _log_run(report)
        except Exception as error:
            event(logging.ERROR, "run out of turn failed", target=self.target.name, error=repr(error))

    async def _keep_schedule(self, limiter: RunLimiter) -> None:
        """A store that fails may recover, so that is tried again. A bug ends this target alone, and fails /healthz."""
        while self._task:
            try:
                await self.run_next(limiter)
                self.fault = None
            except StoreError as error:
                self.fault = STORE_FAULT
                event(logging.ERROR, "store failed", target=self.target.name, error=str(error))
                if self._task:  # else it is the review of a cancelled run that has failed
                    await self._clock.sleep(min(longest_gap(self.target), LONGEST_SLEEP))
            except Exception as error:
                self.fault = "a target's scheduler has died; see the log, and restart `serve`"
                event(logging.ERROR, "scheduler died", target=self.target.name, error=repr(error))
                return

    @asynccontextmanager
    async def _holding(self, purpose: str) -> AsyncIterator[None]:
        """Waits until nobody else probes the target."""
        lock = self._store.lock(self.target.name)
        if not lock.take(purpose):
            event(logging.WARNING, "waiting for the target's other run", target=self.target.name, held_by=lock.holder())
            while not lock.take(purpose):
                await asyncio.sleep(LOCK_POLL)
        try:
            yield
        finally:
            lock.release()

    async def _wait_for_turn(self, last_start: float | None) -> float:
        """Returns when the turn was due, by the clock as it is now."""
        target, now = self.target, self._clock.now()
        due = next_start(target, last_start, now)
        while (wait := due - now) > 0:
            nap = min(wait, LONGEST_SLEEP)
            await self._clock.sleep(nap)
            before, now = now, self._clock.now()
            if now < before:  # set back: an interval keeps its rhythm, and a cron expression follows the clock
                due = next_start(target, last_start, now) if target.cron else now + wait - nap
        return due

    async def _run_within_share(self, report: RunReport, now: float) -> None:
        target, ledger, share = self.target, self.sender.ledger, None
        if wait := ledger.pauses().get(UnavailableCause.QUOTA_EXHAUSTED):
            event(logging.DEBUG, "run skipped", target=target.name, reason="quota_exhausted", until=iso(now + wait))
            return
        if has_daily_limit(target):
            # A ticket is indivisible, so a run overspends a little, and the next ones make up for it.
            size, is_last = run_share(target, self._sharing, ledger.spent_today(), now)
            size -= 0 if is_last else self._debt
            self._debt = max(0, -size)
            if size <= 0:
                return
            patience = min(next_start(target, now, now) - now, 86400) / 2
            share = Share(size, now + patience if target.quota_reset == "rolling" else now)
        with self.sender.money_turn(now) as money:
            if money is None:
                return
            report.money = money
            await self._run(report, share, lambda _: None)
        self._debt = max(0, report.share_spent - share.size) if share else 0
        _log_run(report)

    async def _run(self, report: RunReport, share: Share | None, on_result: Callable[[TicketResult], None]) -> None:
        """Cancelling it keeps and reviews what had finished."""
        store, name = self._store, self.target.name
        self.recorder.catch_up(self._clock.now())
        with store.transaction():
            report.start = start = start_run(store, name, self.parts, self.suite, report.intent, self._clock.now())
            bring_up_to_date(store, name, self.suite, self._clock.now())  # a setup may have come back
        if start.note:
            event(logging.INFO, "new baseline", target=name, reason=start.note)
        try:
            with self.recorder.recording(start.run) as recording:
                await self._send(report, recording, share, on_result)
        finally:
            report.status = self.status()
        self.sender.ledger.forget_old()
        while store.texts.prune(self._config.retention, self._clock.now()):
            await asyncio.sleep(0)

    async def _send(
        self, report: RunReport, recording: RunRecording, share: Share | None, on_result: Callable[[TicketResult], None]
    ) -> None:
        def take(item: TicketResult) -> None:
            report.last_lost = item.result.attempts[-1].unavailable or report.last_lost
            on_result(item)

        order, tickets = self._choose_tickets(recording, report, share), self.suite.answer_key.tickets
        report.tally, recording.order = recording.tally, deque((key, role is not Role.ROTATION) for key, role in order)
        dispatch = Dispatch(self.sender, Source.PROBE, recording.run, take, share, report.money)
        try:
            wanted = takewhile(lambda _: not self._is_retiring, (tickets[key] for key, _ in order))
            await dispatch.send_all(wanted, (role for _, role in order))
        except asyncio.CancelledError:
            dispatch.stop = Stop.INTERRUPTED
            raise
        finally:
            report.stop, report.share_spent = dispatch.stop, dispatch.share_spent
            report.notices = [notice for notice in self.sender.refusals.notices if notice not in self._told]
            self._told.update(report.notices)
            for notice in report.notices:
                event(logging.WARNING, "setting not supported", target=self.target.name, detail=notice)
            if report.tally.judged and not report.tally.lost_calls[UnavailableCause.QUOTA_EXHAUSTED]:
                self.sender.ledger.end_quota_pause()

    def _choose_tickets(
        self, recording: RunRecording, report: RunReport, share: Share | None
    ) -> list[tuple[int, Role]]:
        with self._store.transaction():
            rotation = in_turn(self._store, recording.run, self.suite.answer_key.tickets)
        most, size, sender = report.planned, self.target.panel, self.sender
        likely = min(most, sender.affordable(rotation[0], share.size if share else 1, report.money.size))
        if recording.detection and size and report.has_panel:
            sender.refusals.panel = state = recording.detection.changes.state.panel
            if state.takes_zero is not False and is_sampled(self.target, sender.endpoint.request):
                return add_greedy_panel(state, rotation, size, most, likely)
            if needs_panel(len(rotation), likely):
                return add_panel(recording.detection, rotation, size, most)
        return [(ticket.key, Role.ROTATION) for ticket in rotation[:most]]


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
        exhaustion=report.status.state.findings[Signal.EXHAUSTION].verdict,
        stopped=report.stop,
        last_lost=report.last_lost and report.last_lost.cause,
    )
