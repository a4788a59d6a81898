"""Spreads `cost_per_month` over the calendar month: what is left is shared equally among the runs that are left.

A ticket is indivisible, so a run overspends a little. That debt comes out of the next runs' shares, and where a share
is less than a ticket, whole turns are skipped. The debt is stored, so a restart buys no extra ticket.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from repairwatch.config.model import Target
from repairwatch.probing.quota.allowance import DAY
from repairwatch.probing.quota.money import KEPT_FROM_COMMANDS, MoneyLedger
from repairwatch.probing.quota.pauses import CLOCK_SLACK
from repairwatch.probing.quota.prices import month_around, month_of
from repairwatch.probing.schedule import cron_times_between, interval_of, runs_between
from repairwatch.problems.spending import MoneyWait
from repairwatch.store.tables.months import Pace


@dataclass
class MoneyShare:
    """What one run may spend, and has spent. `kept` is the part of the cap that it must leave the schedule."""

    size: float = math.inf
    kept: float = KEPT_FROM_COMMANDS
    spent: float = 0


class Pacer:
    def __init__(self, money: MoneyLedger, target: Target) -> None:
        self._money = money
        self._target = target

    @contextmanager
    def turn(self, now: float, reserve: float, one_call: float) -> Iterator[MoneyShare | None]:
        """Gives the share of a scheduled run, or None if its turn is to be skipped.

        No ticket starts unless its worst case fits, so `reserve`, that of the costliest one, is not shared out.
        """
        months, left, runs = self._money.months, self._money.left() - reserve, 1 + len(self._turns_after(now))
        before, debt = months.pace(), 0.0
        if before and self._is_of_this_month(before, now):
            planned = max(runs, len(self._turns_after(before.started)))
            debt = max(0, before.debt - (planned - runs) * max(0, left + before.debt) / planned)
        pace = Pace(now, 0, reserve, before.waited_until if before else 0)
        if (size := (left + debt) / runs - debt) <= 0:
            pace = before._replace(reserve=reserve) if before and self._is_of_this_month(before, now) else pace
            months.save_pace(pace._replace(waited_until=now) if self._is_on_plan(pace) else pace)
            yield None
            return
        months.save_pace(pace._replace(debt=max(0, one_call - size)))  # this stands if the process is killed
        share = MoneyShare(size, kept=0)
        try:
            yield share
        finally:
            months.save_pace(pace._replace(debt=max(0, share.spent - size)))

    def out_of_turn(self, now: float, part: float) -> MoneyShare:
        """A run out of turn gets this part of a day's money."""
        days = max(1, (month_around(now)[1] - now) / DAY)
        return MoneyShare(part * self._money.left() / days)

    def wait(self, now: float) -> MoneyWait | None:
        """The wait for money that is in force, if it skips a turn. It writes nothing."""
        if not (self._target.cost_per_month and (pace := self._money.months.pace())):
            return None
        if not self._is_of_this_month(pace, now):
            return None
        end, turns = month_around(now)[1], self._turns_after(pace.started)
        if not self._is_on_plan(pace):
            return MoneyWait(pace.started, end, is_on_plan=False)
        left = self._money.left() - pace.reserve
        skipped = int(len(turns) * pace.debt / (left + pace.debt)) if left > 0 else len(turns)
        until = turns[skipped] if skipped < len(turns) else end
        return MoneyWait(pace.started, until, is_on_plan=True) if skipped and now < until else None

    def excused_until(self, now: float, wait: MoneyWait | None) -> float:
        """Returns until when the lack of replies is planned, even once the wait is over or the cap is lifted."""
        pace = self._money.months.pace()
        waited = pace.waited_until if pace and pace.waited_until <= now + CLOCK_SLACK else 0
        return max(waited, wait.until if wait and wait.is_on_plan else 0)

    def _is_on_plan(self, pace: Pace) -> bool:
        """The month's last ticket uses up what is left. Anything else that does so leaves days unwatched."""
        left = self._money.left() - pace.reserve
        return left > 0 or left + pace.debt >= 0 or not self._turns_after(pace.started)

    @staticmethod
    def _is_of_this_month(pace: Pace, now: float) -> bool:
        return month_of(pace.started) == month_of(now)

    def _turns_after(self, started: float) -> Sequence[float]:
        """When the runs after this one are due, up to the end of its month."""
        target, (start, end) = self._target, month_around(started)
        if target.cron:
            times = cron_times_between(target.cron, target.timezone, start, end)
            return times[bisect_right(times, started) :]
        step = max(1, round(interval_of(target)))
        first = math.ceil(started) + step
        return range(first, first + step * int(runs_between(target, started, end)), step)
