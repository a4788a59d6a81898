"""Sends a list of tickets to one target, several at a time, until they are done or it is time to stop."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain, repeat

from repairwatch.core.request import Prompt
from repairwatch.core.result import UnavailableCause
from repairwatch.core.ticket import Source, Ticket, TicketResult
from repairwatch.detection.changes.panel import Role
from repairwatch.detection.state import Run
from repairwatch.probing.pacing import MoneyShare
from repairwatch.probing.quota.allowance import Cost, share_of_day
from repairwatch.probing.quota.ledger import MINUTE, AllowanceGone, Hold
from repairwatch.probing.quota.money import MoneyGone
from repairwatch.probing.sender import Sender

MAX_LOST_IN_A_ROW = 20
# A longer wait is still honoured, but by ending the run: the next one resumes where it stopped.
MAX_WAIT = 900.0


class Stop(StrEnum):
    """Why a run ended before its last ticket."""

    AUTH = "auth"
    MODEL_NOT_FOUND = "model_not_found"
    QUOTA_EXHAUSTED = "quota_exhausted"
    LOST_CALLS = "lost_calls"
    ALLOWANCE = "allowance"
    SHARE = "share"
    MONEY = "cost_per_month"
    CACHED = "cached"
    WAIT = "wait"
    INTERRUPTED = "interrupted"


STOP_REASONS = {
    Stop.AUTH: "the key was refused",
    Stop.MODEL_NOT_FOUND: "the model was not found",
    Stop.QUOTA_EXHAUSTED: "the provider says the quota is used up",
    Stop.LOST_CALLS: f"{MAX_LOST_IN_A_ROW} calls in a row were lost",
    Stop.CACHED: f"{MAX_LOST_IN_A_ROW} calls in a row were answered from a cache",
    Stop.ALLOWANCE: "too little of the day's quota is left for a ticket, which may need three calls",
    Stop.SHARE: "this run's share of the day's quota or the month's money is spent",
    Stop.MONEY: "too little of cost_per_month is left for a ticket; a part of it is kept for scheduled runs",
    Stop.WAIT: f"the provider asked for a wait of over {MAX_WAIT / 60:.0f} minutes",
    Stop.INTERRUPTED: "interrupted; what had finished is kept",
}


@dataclass(frozen=True)
class Share:
    """A scheduled run's share of the day's allowance, and until when it may wait for a rolling one to refill."""

    size: float
    wait_until: float


class Dispatch:
    def __init__(
        self,
        sender: Sender,
        source: Source,
        run: Run | None,
        on_result: Callable[[TicketResult], None],
        share: Share | None = None,
        money: MoneyShare | None = None,
    ) -> None:
        self.stop: Stop | None = None
        self.share_spent = 0.0
        self._sender = sender
        self._source = source
        self._run = run
        self._on_result = on_result
        self._share = share
        self._money = money or MoneyShare()
        self._in_flight = 0
        self._lost_in_a_row = 0
        self._ticket_ended = asyncio.Event()

    async def send_all(self, tickets: Iterable[Ticket], roles: Iterable[Role] = ()) -> None:
        """`roles` says in turn why each ticket goes, where some go for the panel."""
        try:
            async with asyncio.TaskGroup() as group:
                for ticket, role in zip(tickets, chain(roles, repeat(Role.ROTATION)), strict=False):
                    prompt = self._sender.suite.prompt(ticket, now := self._sender.clock.now())
                    if (hold := await self._admit(prompt)) is None:
                        break
                    self._in_flight += 1
                    group.create_task(self._send(ticket, prompt, now, hold, role))
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        finally:
            while self._in_flight:  # cancelled before they began
                self._leave()
            await self._sender.endpoint.rest()

    async def _admit(self, prompt: Prompt) -> Hold | None:
        """Wait until this ticket may start, and pay for its first call. None if the run is over."""
        while not self.stop:
            if self._is_crowded(prompt):
                await self._rest(None)
            elif (self._share and self.share_spent >= self._share.size) or self._money.spent >= self._money.size:
                self.stop = Stop.SHARE
            elif isinstance(admitted := await self._try_start(prompt), Hold):
                return admitted
            elif self.stop:
                break
            elif isinstance(admitted, MoneyGone):
                await self._wait_for_money()
            elif admitted is None:
                await self._wait_for_allowance()
            elif admitted > MAX_WAIT:
                self.stop = Stop.WAIT
            else:
                await self._wait_for_minute(admitted)
        return None

    async def _try_start(self, prompt: Prompt) -> Hold | MoneyGone | float | None:
        """Tries to start a ticket. If it returns a hold, it has also taken one of the target's slots."""
        await self._sender.slots.acquire()
        admitted = None
        try:
            admitted = None if self.stop else self._sender.try_start(prompt, kept=self._money.kept)
            return admitted
        except MoneyGone as refusal:
            return refusal
        finally:
            if not isinstance(admitted, Hold):
                self._sender.slots.release()

    def _leave(self) -> None:
        self._in_flight -= 1
        self._sender.slots.release()

    async def _wait_for_minute(self, seconds: float) -> None:
        self._sender.is_run_waiting = True
        try:
            await self._rest(seconds)
        finally:
            self._sender.is_run_waiting = False

    def _is_crowded(self, prompt: Prompt) -> bool:
        """Whether the tickets in flight may be all that is wanted, so that one must end before another starts."""
        target, in_flight = self._sender.target, self._in_flight
        if in_flight and self._share:
            each = share_of_day(target, Cost(1, self._sender.call_tokens(prompt)))
            if self.share_spent + in_flight * each >= self._share.size:
                return True
        money_in_flight = in_flight * self._sender.call_cost(prompt) if target.cost_per_month else 0
        if in_flight and self._money.spent + money_in_flight >= self._money.size:
            return True
        return in_flight >= target.concurrency or MAX_LOST_IN_A_ROW - in_flight <= self._lost_in_a_row > 0

    async def _wait_for_money(self) -> None:
        if self._in_flight:  # those in flight hold their worst case, and mostly need far less
            await self._rest(None)
        else:
            self.stop = Stop.MONEY

    async def _wait_for_allowance(self) -> None:
        now = self._sender.clock.now()
        if self._in_flight:  # those in flight hold three calls each, and mostly need one
            await self._rest(None)
        elif self._share and (refill := self._sender.ledger.next_refill()) < self._share.wait_until:
            await self._rest(max(refill - now, MINUTE))
        else:
            self.stop = Stop.ALLOWANCE

    async def _rest(self, seconds: float | None) -> None:
        """Waits until a ticket ends or the time is up."""
        self._ticket_ended.clear()
        if seconds is None:
            await self._ticket_ended.wait()
            return

        async def ring() -> None:
            await self._sender.clock.sleep(seconds)
            self._ticket_ended.set()

        alarm = asyncio.create_task(ring())
        try:
            await self._ticket_ended.wait()
        finally:
            alarm.cancel()

    async def _send(self, ticket: Ticket, prompt: Prompt, written: float, hold: Hold, role: Role) -> None:
        try:
            item = await self._sender.send(ticket, prompt, written, hold, self._source, self._run, role)
        except (AllowanceGone, MoneyGone) as gone:
            self.stop = self.stop or (Stop.MONEY if isinstance(gone, MoneyGone) else Stop.ALLOWANCE)
            return
        finally:
            self._leave()
            self.share_spent += share_of_day(self._sender.target, hold.spent)
            self._money.spent += hold.bill.spent
            self._ticket_ended.set()
        self._on_result(item)
        for attempt in item.result.attempts:
            self._lost_in_a_row = self._lost_in_a_row + 1 if attempt.unavailable else 0
        if cause := item.result.blocked_by:
            self.stop = Stop(cause)
        elif self._lost_in_a_row >= MAX_LOST_IN_A_ROW:
            self.stop = self.stop or (Stop.CACHED if item.result.cause is UnavailableCause.CACHED else Stop.LOST_CALLS)
