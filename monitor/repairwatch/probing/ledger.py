"""The quota ledger. It lives in the store, so targets on one account and processes on one store share it."""

from dataclasses import dataclass, field

from repairwatch.clock import Clock
from repairwatch.config.model import Target
from repairwatch.core.loop import MAX_ATTEMPTS
from repairwatch.core.result import Reply, Unavailable, UnavailableCause
from repairwatch.probing.allowance import DAY, Cost, account_of, day_around, has_daily_limit, has_limit, share_of_day
from repairwatch.store.database import Database

# A second more than the provider's minute, since calls take unequal times to arrive.
MINUTE = 61.0
# How long to stay away after `quota_exhausted` when the allowance has no fixed reset.
ROLLING_PAUSE = 3600.0


class AllowanceGone(Exception):
    """A ticket's hold lapsed, as when the machine slept, and others have used what it held."""


@dataclass(slots=True)
class Hold:
    """A ticket's claim on the day's allowance. `unwritten` is spending by minute that the next write will carry."""

    id: int | None = None
    last_call: tuple[int, int] = (0, 0)  # its minute and estimated tokens
    unwritten: list[tuple[int, int, int]] = field(default_factory=list)
    spent: Cost = field(default_factory=lambda: Cost(0, 0))


class Ledger:
    def __init__(self, database: Database, target: Target, clock: Clock) -> None:
        self._db = database
        self._target = target
        self._clock = clock
        self._account = account_of(target)
        # Without a preset or a named account we cannot know that a refusal applies to other targets too.
        self._pause_scope = self._account if target.preset or target.account else f"target {target.name}"

    def spent_today(self) -> Cost:
        sql = "SELECT total(requests), total(tokens) FROM spending WHERE account = ? AND minute >= ?"
        return Cost(*self._db.one(sql, self._account, self._first_minute()))

    def start_ticket(self, worst_tokens: int, first_tokens: int) -> Hold | float | None:
        """Claim a ticket's worst case from the day, and pay for its first call.

        Returns the seconds to wait instead if the minute is full, and None if the day is.
        """
        hold = Hold()
        if not has_daily_limit(self._target):
            return self.debit(hold, first_tokens) or hold
        with self._db.transaction():
            self._db.execute("DELETE FROM holds WHERE expires < ?", self._clock.now())
            held = self._db.one("SELECT total(requests), total(tokens) FROM holds WHERE account = ?", self._account)
            if not self._fits(held[0] + MAX_ATTEMPTS, held[1] + worst_tokens):
                return None
            row = (self._account, MAX_ATTEMPTS, worst_tokens, self._expiry())
            hold.id = self._db.execute("INSERT INTO holds VALUES (NULL, ?, ?, ?, ?)", *row)
            if wait := self.debit(hold, first_tokens):
                self.release(hold)
        return wait or hold

    def debit(self, hold: Hold, tokens: int) -> float:
        """Pay for one call before it is sent and return 0, or return the seconds until the minute has room."""
        now = self._clock.now()
        call = (int(now // 60), 1, tokens)
        if has_limit(self._target):
            with self._db.transaction():
                self._write(hold)
                self._db.execute("UPDATE holds SET expires = ? WHERE id = ?", self._expiry(), hold.id)
                if wait := self._wait_for_room(tokens, now):
                    return wait
                if has_daily_limit(self._target) and not self._fits(1, tokens):
                    raise AllowanceGone
                self._db.execute("INSERT INTO calls VALUES (?, ?, ?)", self._account, now, tokens)
                self._db.execute(
                    "UPDATE holds SET requests = requests - 1, tokens = max(0, tokens - ?) WHERE id = ?",
                    tokens,
                    hold.id,
                )
                hold.unwritten.append(call)
                self._write(hold)
        else:  # nothing to stay under, so the spending can go in with the result
            hold.unwritten.append(call)
        hold.last_call = (call[0], tokens)
        hold.spent = Cost(hold.spent.requests + 1, hold.spent.tokens + tokens)
        return 0

    def settle(self, hold: Hold, answer: Reply | Unavailable) -> int:
        """Correct the day's tokens to the reported usage, and note any wait. Returns the tokens over the estimate."""
        if isinstance(answer, Unavailable):
            self._note_wait(answer)
            return 0
        if answer.input_tokens is None or answer.output_tokens is None:
            return 0
        minute, estimate = hold.last_call
        excess = answer.input_tokens + answer.output_tokens - estimate
        hold.unwritten.append((minute, 0, excess))
        hold.spent = Cost(hold.spent.requests, hold.spent.tokens + excess)
        if excess > 0 and self._target.tokens_per_minute:
            last = "SELECT max(rowid) FROM calls WHERE account = ?"
            self._db.execute(f"UPDATE calls SET tokens = tokens + ? WHERE rowid = ({last})", excess, self._account)
        return max(0, excess)

    def release(self, hold: Hold) -> None:
        if hold.id is None and not hold.unwritten:
            return
        with self._db.transaction():
            self._write(hold)
            if hold.id is not None:
                self._db.execute("DELETE FROM holds WHERE id = ?", hold.id)
                hold.id = None

    def pauses(self) -> dict[UnavailableCause, float]:
        """The seconds left of each wait that the provider has asked for."""
        now = self._clock.now()
        rows = self._db.rows("SELECT cause, until FROM pauses WHERE scope = ? AND until > ?", self._pause_scope, now)
        return {UnavailableCause(cause): until - now for cause, until in rows}

    def end_quota_pause(self) -> None:
        sql = "DELETE FROM pauses WHERE scope = ? AND cause = ?"
        self._db.execute(sql, self._pause_scope, UnavailableCause.QUOTA_EXHAUSTED.value)

    def next_refill(self) -> float:
        """When some of what was spent stops counting."""
        if self._target.quota_reset != "rolling":
            return day_around(self._target, self._clock.now())[1]
        sql = "SELECT min(minute) FROM spending WHERE account = ? AND minute >= ?"
        minute = self._db.one(sql, self._account, self._first_minute())[0]
        return self._clock.now() + MINUTE if minute is None else float((minute + 2) * 60 + DAY)

    def forget_old(self) -> None:
        now = self._clock.now()
        self._db.execute("DELETE FROM spending WHERE account = ? AND minute < ?", self._account, (now - 2 * DAY) // 60)

    def _first_minute(self) -> int:
        """One minute early: a call sent just before the day began may have arrived within it."""
        return int(day_around(self._target, self._clock.now())[0] // 60) - 1

    def _fits(self, requests: float, tokens: float) -> bool:
        spent = self.spent_today()
        return share_of_day(self._target, Cost(spent.requests + requests, spent.tokens + tokens)) <= 1

    def _wait_for_room(self, tokens: int, now: float) -> float:
        target = self._target
        self._db.execute("DELETE FROM calls WHERE account = ? AND at <= ?", self._account, now - MINUTE)
        requests, used, oldest = self._db.one(
            "SELECT count(*), total(tokens), min(at) FROM calls WHERE account = ?", self._account
        )
        is_full = 0 < target.requests_per_minute <= requests or 0 < target.tokens_per_minute < used + tokens
        return min(MINUTE, max(0.001, float(oldest) + MINUTE - now)) if is_full and requests else 0

    def _note_wait(self, answer: Unavailable) -> None:
        now, wait = self._clock.now(), answer.retry_after
        if answer.cause is UnavailableCause.QUOTA_EXHAUSTED:
            # The wait suggested with a daily limit can be under a minute, and buys one call at most.
            is_rolling = self._target.quota_reset == "rolling"
            wait = max(wait or 0, ROLLING_PAUSE) if is_rolling else day_around(self._target, now)[1] - now
        elif answer.cause is UnavailableCause.RATE_LIMITED and wait is None:
            wait = self._target.rate_limit_wait
        if wait:
            self._db.execute(
                "INSERT INTO pauses VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET until = max(until, excluded.until)",
                *(self._pause_scope, answer.cause.value, now + wait),
            )

    def _expiry(self) -> float:
        """A killed process cannot release its holds, so each lasts only as long as one step can take."""
        return self._clock.now() + self._target.timeout + 2 * MINUTE

    def _write(self, hold: Hold) -> None:
        by_minute: dict[int, tuple[int, int]] = {}
        for minute, requests, tokens in hold.unwritten:
            before = by_minute.get(minute, (0, 0))
            by_minute[minute] = (before[0] + requests, before[1] + tokens)
        for minute, (requests, tokens) in by_minute.items():
            self._db.execute(
                "INSERT INTO spending VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE"
                " SET requests = requests + excluded.requests, tokens = tokens + excluded.tokens",
                *(self._account, minute, requests, tokens),
            )
        hold.unwritten.clear()
