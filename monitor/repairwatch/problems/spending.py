"""A target's spending this month, and its waits for more money."""

from typing import NamedTuple

from repairwatch.core.words import money


class MonthSpending(NamedTuple):
    month: str  # as 2027-03, in UTC
    limit: float | None
    calls: int
    spent: float
    unconfirmed: float  # the part of `spent` that is the worst case of calls with no reported usage

    def describe(self) -> str:
        words = money(self.spent) + (f" of {money(self.limit)}" if self.limit else ", with no cost_per_month")
        if self.unconfirmed:
            words += f"; {money(self.unconfirmed)} of that is the worst case of calls with no reported usage"
        return words


class MoneyWait(NamedTuple):
    """A time in which scheduled runs are skipped. It is off plan if the cap was cut, or other calls have spent it."""

    since: float
    until: float
    is_on_plan: bool
