"""The quota ledger. It lives in the store, so targets on one account and processes on one store share it."""

from dataclasses import dataclass, field

from repairwatch.config.model import Target
from repairwatch.core.clock import Clock
from repairwatch.core.result import MAX_ATTEMPTS, Reply, Unavailable, UnavailableCause
from repairwatch.detection.state import Pause
from repairwatch.probing.quota.allowance import (
    DAY,
    EXTRACT_SHARE,
    Cost,
    account_of,
    assumed_ticket,
    believed_tokens,
    day_around,
    has_daily_limit,
    has_limit,
    share_of_day,
)
from repairwatch.probing.quota.money import Bill
from repairwatch.probing.quota.pauses import Pauses
from repairwatch.probing.quota.spending import Spending
from repairwatch.store.store import Store

# A second more than the provider's minute, since calls take unequal times to arrive.
MINUTE = 61.0
# How long to stay away after `quota_exhausted` when the allowance has no fixed reset.
ROLLING_PAUSE = 3600.0


class AllowanceGone(Exception):
    """The day has no room for a ticket's next call. Its hold lapsed, as when the machine slept, or is used up."""


@dataclass(slots=True)
class Hold:
    """A ticket's claim on the day's allowance. `unwritten` is spending by minute that the next write will carry."""

    id: int | None = None
    last_call: tuple[int, int] = (0, 0)  # its minute and estimated tokens
    unwritten: list[tuple[int, int, int]] = field(default_factory=list)
    spent: Cost = field(default_factory=lambda: Cost(0, 0))
    extract_charge: tuple[int, int] | None = None  # its minute and tokens
    bill: Bill = field(default_factory=Bill)


class Ledger:
    def __init__(self, store: Store, target: Target, clock: Clock) -> None:
        self._transaction = store.transaction
        self._target = target
        self._clock = clock
        account = account_of(target)
        # Without a preset or a named account we cannot know that a refusal applies to other targets too.
        self._account = store.account(account, account if target.preset or target.account else f"target {target.name}")
        self._pauses = Pauses(self._account, target)
        self._spending = Spending(self._account, target)
        # The part of the account's spending that was for `/extract`.
        self._extract_account = store.account(f"{account}\n/extract", self._account.pause_scope)
        self._extract_spending = Spending(self._extract_account, target)

    def spent_today(self) -> Cost:
        return self._spending.today(self._clock.now())

    def start_ticket(self, worst_tokens: int, first_tokens: int, *, is_extract: bool = False) -> Hold | float | None:
        """Claim a ticket's worst case from the day, and pay for its first call.

        Returns the seconds to wait instead if the minute is full, and None if the day is.
        """
        hold = Hold()
        if not has_daily_limit(self._target):
            return self.debit(hold, first_tokens) or hold
        with self._transaction():
            held = self._account.held(self._clock.now())
            if not self._fits(held[0] + MAX_ATTEMPTS, held[1] + worst_tokens):
                return None
            if is_extract and not self._charge_extract(hold, worst_tokens):
                return None
            hold.id = self._account.add_hold(MAX_ATTEMPTS, worst_tokens, self._expiry())
            if wait := self.debit(hold, first_tokens):
                self.release(hold)
        return wait or hold

    def debit(self, hold: Hold, tokens: int) -> float:
        """Pay for one call before it is sent and return 0, or return the seconds until the minute has room."""
        now = self._clock.now()
        call = (int(now // 60), 1, tokens)
        if has_limit(self._target):
            with self._transaction():
                self._follow_clock()
                self._write(hold)
                if hold.id:
                    self._account.extend_hold(hold.id, self._expiry())
                if wait := self._wait_for_room(tokens, now):
                    return wait
                # After a second send a ticket may need more than it holds, and must not take what others hold.
                is_held = hold.spent.requests < MAX_ATTEMPTS
                held = (0, 0) if is_held else self._account.held(now)
                if has_daily_limit(self._target) and not self._fits(held[0] + 1, held[1] + tokens):
                    raise AllowanceGone
                self._account.add_call(now, tokens)
                if hold.id and is_held:
                    self._account.draw_on_hold(hold.id, tokens)
                hold.unwritten.append(call)
                self._write(hold)
        else:  # nothing to stay under, so the spending can go in with the result
            hold.unwritten.append(call)
        hold.last_call = (call[0], tokens)
        hold.spent = Cost(hold.spent.requests + 1, hold.spent.tokens + tokens)
        return 0

    def settle(self, hold: Hold, prompt: str, answer: Reply | Unavailable) -> int:
        """Correct the day's tokens to credible usage, and note any wait. Returns the tokens over the estimate."""
        if isinstance(answer, Unavailable):
            self._note_wait(answer)
            return 0
        if (used := believed_tokens(self._target, prompt, answer)) is None:
            return 0
        minute, estimate = hold.last_call
        excess = used - estimate
        hold.unwritten.append((minute, 0, excess))
        hold.spent = Cost(hold.spent.requests, hold.spent.tokens + excess)
        if excess > 0 and self._target.tokens_per_minute:
            self._account.add_to_last_call(excess)
        return max(0, excess)

    def release(self, hold: Hold) -> None:
        if hold.id is None and not hold.unwritten:
            return
        with self._transaction():
            self._write(hold)
            if hold.id is not None:
                self._account.drop_hold(hold.id)
                hold.id = None
            if hold.extract_charge:
                minute, tokens = hold.extract_charge
                unused = (MAX_ATTEMPTS - int(hold.spent.requests), tokens - int(hold.spent.tokens))
                self._extract_account.spend(min(minute, self._minute()), -unused[0], -unused[1])
                hold.extract_charge = None

    def pauses(self) -> dict[UnavailableCause, float]:
        """The seconds left of each wait that the provider has asked for.

        Whoever means to send asks this first, so it also writes off what a new key or a clock set back has outdated.
        """
        if has_limit(self._target):
            self._follow_clock()
        now = self._clock.now()
        return {pause.cause: pause.until - now for pause in self._pauses.in_force(now, drop_void=True)}

    def pause(self) -> Pause | None:
        """Returns the provider's wait that ends last. It writes nothing."""
        return max(self._pauses.in_force(self._clock.now()), key=lambda pause: pause.until, default=None)

    def allowance_gone_until(self) -> float | None:
        """When a ticket's three calls will fit the day again; None if they fit now. It writes nothing."""
        target = self._target
        if not has_daily_limit(target):
            return None
        # No ticket is larger than the day, or it would have been refused at the start.
        tokens = min(assumed_ticket(target).tokens, target.tokens_per_day)
        if self._fits(MAX_ATTEMPTS, tokens):
            return None
        if target.quota_reset != "rolling":
            return self.next_refill()
        needed = Cost(MAX_ATTEMPTS, tokens)
        for minute, *spent in reversed(self._spending.minutes_today(self._clock.now())):
            needed = Cost(needed.requests + spent[0], needed.tokens + spent[1])
            if share_of_day(target, needed) > 1:
                return _lapse_of(minute)
        return None

    def end_quota_pause(self) -> None:
        self._account.end_pause(UnavailableCause.QUOTA_EXHAUSTED)

    def next_refill(self) -> float:
        """When some of what was spent stops counting."""
        if self._target.quota_reset != "rolling":
            return day_around(self._target, self._clock.now())[1]
        minute = self._account.first_minute_since(self._spending.first_minute(self._clock.now()))
        return self._clock.now() + MINUTE if minute is None else _lapse_of(minute)

    def forget_old(self) -> None:
        self._spending.forget_old(self._clock.now())
        self._extract_spending.forget_old(self._clock.now())

    def _minute(self) -> int:
        return int(self._clock.now() // 60)

    def _follow_clock(self) -> None:
        """Calls and holds are written with spending, so that alone shows whether any is dated ahead."""
        if not self._spending.is_ahead_of(self._clock.now()):
            return
        with self._transaction():
            now = self._clock.now()
            self._spending.move_back_to(now)
            self._extract_spending.move_back_to(now)
            self._account.cap_dates(now, self._expiry())

    def _charge_extract(self, hold: Hold, tokens: int) -> bool:
        """Charge the worst case to `/extract`'s share, if it fits. `release` gives back what was not used."""
        spent = self._extract_spending.today(self._clock.now())
        after = share_of_day(self._target, Cost(spent.requests + MAX_ATTEMPTS, spent.tokens + tokens))
        if after > EXTRACT_SHARE and spent.requests > 0:  # even the smallest allowance serves one
            return False
        hold.extract_charge = (self._minute(), tokens)
        self._extract_account.spend(hold.extract_charge[0], MAX_ATTEMPTS, tokens)
        return True

    def _fits(self, requests: float, tokens: float) -> bool:
        spent = self.spent_today()
        return share_of_day(self._target, Cost(spent.requests + requests, spent.tokens + tokens)) <= 1

    def _wait_for_room(self, tokens: int, now: float) -> float:
        target = self._target
        requests, used, oldest = self._account.calls_since(now - MINUTE)
        is_full = 0 < target.requests_per_minute <= requests or 0 < target.tokens_per_minute < used + tokens
        return min(MINUTE, max(0.001, oldest + MINUTE - now)) if is_full and oldest is not None else 0

    def _note_wait(self, answer: Unavailable) -> None:
        now, wait = self._clock.now(), answer.retry_after
        if answer.cause is UnavailableCause.QUOTA_EXHAUSTED:
            # The wait suggested with a daily limit can be under a minute, and buys one call at most.
            is_rolling = self._target.quota_reset == "rolling"
            wait = max(wait or 0, ROLLING_PAUSE) if is_rolling else day_around(self._target, now)[1] - now
        elif answer.cause is UnavailableCause.RATE_LIMITED and wait is None:
            wait = self._target.rate_limit_wait
        if wait:
            self._pauses.add(answer.cause, now, wait)

    def _expiry(self) -> float:
        """A killed process cannot release its holds, so each lasts only as long as one step can take."""
        return self._clock.now() + self._target.timeout + 2 * MINUTE

    def _write(self, hold: Hold) -> None:
        by_minute: dict[int, tuple[int, int]] = {}
        for minute, requests, tokens in hold.unwritten:
            before = by_minute.get(minute, (0, 0))
            by_minute[minute] = (before[0] + requests, before[1] + tokens)
        for minute, (requests, tokens) in by_minute.items():
            self._account.spend(min(minute, self._minute()), requests, tokens)
        hold.unwritten.clear()


def _lapse_of(minute: int) -> float:
    """When a minute's spending leaves a rolling day."""
    return float((minute + 2) * 60 + DAY)
