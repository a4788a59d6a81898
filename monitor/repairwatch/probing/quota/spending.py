"""An account's spending over the day, read so that a clock set back neither blocks it nor refills it."""

from repairwatch.config.model import Target
from repairwatch.probing.quota.allowance import DAY, Cost, day_around
from repairwatch.store.tables.accounts import Account, Spent

# Minutes with spending that are kept whatever their date, since the clock that calls them old may be wrong.
KEPT_MINUTES = 2 * DAY // 60


class Spending:
    def __init__(self, account: Account, target: Target) -> None:
        self._account = account
        self._target = target

    def today(self, now: float) -> Cost:
        if self.is_ahead_of(now):
            rows = self.minutes_today(now)
            return Cost(sum(row.requests for row in rows), sum(row.tokens for row in rows))
        return Cost(*self._account.spent_since(self.first_minute(now)))

    def minutes_today(self, now: float) -> list[Spent]:
        """Returns today's spending by the minute, oldest first."""
        first = self.first_minute(now)
        rows = self._redated(now) if self.is_ahead_of(now) else self._account.spending_since(first)
        return [row for row in rows if row.minute >= first]

    def first_minute(self, now: float) -> int:
        """Returns the minute before the day began, since a call sent then may have arrived within the day."""
        return int(day_around(self._target, now)[0] // 60) - 1

    def is_ahead_of(self, now: float) -> bool:
        """Whether the clock has been set back. Another process may rightly be in the next minute."""
        return self._account.last_minute() > now // 60 + 1

    def move_back_to(self, now: float) -> None:
        """Moves spending that is dated in the future back to now. Call it in a transaction."""
        if self.is_ahead_of(now):
            self._account.replace_spending(self._redated(now))

    def forget_old(self, now: float) -> None:
        self._account.forget_before(int(now - 2 * DAY) // 60, KEPT_MINUTES)

    def _redated(self, now: float) -> list[Spent]:
        """What is dated ahead has been spent all the same, so it moves back to end now.

        Earlier spending moves only as far as keeps it earlier: it stays put if the clock had leapt ahead since, and
        follows if the clock had run steadily. What counted as today's before still does.
        """
        rows, minute = self._account.spending_since(0), int(now // 60)
        ahead, behind = [row for row in rows if row.minute > minute], [row for row in rows if row.minute <= minute]
        if not ahead:  # another process has just moved it
            return rows
        step = ahead[-1].minute - minute
        push = max(0, behind[-1].minute - (ahead[0].minute - step)) if behind else 0
        was_today, today = self.first_minute(ahead[-1].minute * 60), self.first_minute(now)
        return sorted(
            row._replace(minute=max(row.minute - by, today if row.minute >= was_today else 0))
            for part, by in ((behind, push), (ahead, step))
            for row in part
        )
