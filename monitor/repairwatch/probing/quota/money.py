"""Counts what a target costs, and holds it under `cost_per_month`. The sums are in the store, for all processes."""

import math
from dataclasses import dataclass, field

from repairwatch.config.model import Target
from repairwatch.core.clock import Clock
from repairwatch.core.result import MAX_ATTEMPTS, Reply, Unavailable
from repairwatch.probing.quota.prices import Usage, known_usage, month_around, month_of, worst_call
from repairwatch.problems.spending import MonthSpending
from repairwatch.store.store import Store
from repairwatch.store.tables.months import Charge

# So that the month's end is still watched, other calls must leave the schedule this part of the cap, in proportion to
# how much of the month is left.
KEPT_FROM_COMMANDS = 0.1
KEPT_FROM_EXTRACT = 0.5
# Holds are whole numbers, so they count millionths of the currency.
_HOLD_UNIT = 1e-6
# A hold lasts this much longer than a call may take, to cover a wait for the minute's quota.
_HOLD_SLACK = 180.0


class MoneyGone(Exception):
    """What is left of `cost_per_month` does not cover the worst case."""


@dataclass(slots=True)
class Bill:
    """One ticket's money. `held` is what its further calls may need, and `hold` is the row that claims it."""

    held: float = 0
    spent: float = 0
    hold: int | None = None
    last_call: tuple[str, Usage, float] = ("", Usage(0, 0), 0)  # its month, and its worst case in tokens and in money
    unwritten: list[tuple[str, Charge, float]] = field(default_factory=list)


class MoneyLedger:
    """Call `open` or `check` in one transaction with the `debit` that follows it."""

    def __init__(self, store: Store, target: Target, clock: Clock) -> None:
        self.months = store.months(target.name, target.model or "")
        self._holds = store.account(f"{target.name}\nmoney", "")
        self._target = target
        self._clock = clock

    def this_month(self) -> MonthSpending | None:
        """Returns this month's spending, or None if the target has no prices."""
        if self._target.input_price is None:
            return None
        total, _ = self.months.total(month := month_of(self._clock.now()))
        spent = total.cost + Usage(total.unpriced_input, total.unpriced_output).cost(self._target)
        amounts = (max(0.0, round(amount, 9)) for amount in (spent, total.unconfirmed))
        return MonthSpending(month, self._target.cost_per_month, int(total.calls), *amounts)

    def left(self) -> float:
        month = self.this_month()
        return month.limit - month.spent if month and month.limit else math.inf

    def at_worst(self, usage: Usage, calls: int = 1) -> float:
        """A provider that has billed a call for more than its worst case, as for a hidden prompt, may do so again."""
        overrun = self.months.total(month_of(self._clock.now()))[1] if self._target.cost_per_month else 0
        return usage.cost(self._target) + calls * overrun

    def open(self, ticket: Usage, kept: float) -> Bill:
        """Raises `MoneyGone` unless the ticket's worst case fits. `kept` is a part of the cap, as above."""
        if not (cap := self._target.cost_per_month):
            return Bill()
        start, end = month_around(now := self._clock.now())
        bill = Bill(self.at_worst(ticket, MAX_ATTEMPTS))
        self._require(bill.held + kept * cap * (end - now) / (end - start))
        return bill

    def check(self, bill: Bill, prompt: str) -> None:
        """Raises `MoneyGone` unless a further call fits. It always does while the ticket's hold covers it."""
        if self._target.cost_per_month:
            self._require(self.at_worst(worst_call(self._target, prompt)), bill.hold)

    def debit(self, bill: Bill, prompt: str) -> None:
        """Pays a call's worst case before it is sent. If the process is killed, that is what the call has cost."""
        usage = worst_call(self._target, prompt)
        bill.last_call = month, _, cost = month_of(self._clock.now()), usage, self.at_worst(usage)
        self._charge(bill, month, Charge(1, cost, cost, *self._unpriced(usage)))
        if self._target.cost_per_month:
            bill.held = max(0, bill.held - cost)
            self._renew_hold(bill)

    def settle(self, bill: Bill, prompt: str, answer: Reply | Unavailable) -> None:
        """Corrects the last debit to the reported usage, in the month in which it was made."""
        if (usage := known_usage(self._target, prompt, answer)) is None:
            return
        month, worst, debited = bill.last_call
        cost, change = usage.cost(self._target), Usage(usage.input - worst.input, usage.output - worst.output)
        overrun = max(0, change.cost(self._target))
        self._charge(bill, month, Charge(0, cost - debited, -debited, *self._unpriced(change)), overrun)

    def release(self, bill: Bill) -> None:
        self._write(bill)
        self._drop_hold(bill)

    def _require(self, amount: float, own_hold: int | None = None) -> None:
        if amount + self._holds.held(self._clock.now(), but=own_hold)[1] * _HOLD_UNIT > self.left():
            raise MoneyGone

    def _unpriced(self, usage: Usage) -> tuple[int, int]:
        return (int(usage.input), int(usage.output)) if self._target.input_price is None else (0, 0)

    def _charge(self, bill: Bill, month: str, charge: Charge, overrun: float = 0) -> None:
        """With no cap to stay under, the charge is written when the ticket ends."""
        bill.spent += charge.cost
        bill.unwritten.append((month, charge, overrun))
        if self._target.cost_per_month:
            self._write(bill)

    def _write(self, bill: Bill) -> None:
        charges, bill.unwritten = bill.unwritten, []
        for month, charge, overrun in charges:
            self.months.add(month, charge, overrun)

    def _renew_hold(self, bill: Bill) -> None:
        self._drop_hold(bill)
        expires = self._clock.now() + self._target.timeout + _HOLD_SLACK
        bill.hold = self._holds.add_hold(0, math.ceil(bill.held / _HOLD_UNIT), expires)

    def _drop_hold(self, bill: Bill) -> None:
        if bill.hold is not None:
            self._holds.drop_hold(bill.hold)
            bill.hold = None
