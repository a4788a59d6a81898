"""Single tickets from outside the schedule: `POST /extract`, and the one call of `check --live`."""

from repairwatch.core.request import Prompt
from repairwatch.core.result import Reply, Unavailable, UnavailableCause
from repairwatch.core.ticket import Source, Ticket, TicketResult
from repairwatch.probing.quota.ledger import AllowanceGone, Hold
from repairwatch.probing.quota.money import MoneyGone
from repairwatch.probing.sender import Sender

# A caller is waiting, so a longer wait for quota is refused instead of sat out.
MAX_QUOTA_WAIT = 5.0
_NO_ALLOWANCE = Unavailable(
    UnavailableCause.QUOTA_EXHAUSTED, "not sent: too little of the day's quota is left for a ticket"
)
_NO_SHARE = Unavailable(
    UnavailableCause.QUOTA_EXHAUSTED,
    "not sent: too little of the day's quota is left for a ticket; half of it is kept for probes",
)
_NO_MONEY = Unavailable(
    UnavailableCause.QUOTA_EXHAUSTED,
    "not sent: too little of cost_per_month is left for a ticket; a part of it is kept for scheduled runs",
)


async def extract(sender: Sender, ticket: Ticket) -> TicketResult | Unavailable:
    """`Unavailable` means that nothing was sent. Cancelling it drops the call in flight, and sends no more."""
    prompt = sender.suite.prompt(ticket, now := sender.clock.now())
    sender.check_fits(prompt)
    async with sender.extract_queue, sender.slots:
        if wait := sender.ledger.pauses().get(UnavailableCause.QUOTA_EXHAUSTED):
            return Unavailable(UnavailableCause.QUOTA_EXHAUSTED, "not sent: the quota is used up", None, wait)
        if isinstance(hold := await _admit(sender, prompt, is_extract=True), Unavailable):
            return hold
        try:
            return await sender.send(ticket, prompt, now, hold, Source.EXTRACT, None)
        except AllowanceGone:
            return _NO_ALLOWANCE
        except MoneyGone:
            return _NO_MONEY


async def one_call(sender: Sender, ticket: Ticket) -> Reply | Unavailable:
    """Makes one call, which is counted against the quota but is neither repaired nor stored."""
    prompt = sender.suite.prompt(ticket, sender.clock.now())
    if isinstance(hold := await _admit(sender, prompt), Unavailable):
        return hold
    try:
        answer = (await sender.call(prompt, hold, sender.refusals.extras())).answer
        sender.ledger.settle(hold, sender.billed(prompt), answer)
        return answer
    except AllowanceGone:
        return _NO_ALLOWANCE
    except MoneyGone:
        return _NO_MONEY
    finally:
        sender.release(hold)
        await sender.endpoint.rest()


async def _admit(sender: Sender, prompt: Prompt, *, is_extract: bool = False) -> Hold | Unavailable:
    patience = MAX_QUOTA_WAIT
    while True:
        try:
            admitted = sender.try_start(prompt, is_extract=is_extract)
        except MoneyGone:
            return _NO_MONEY
        if admitted is None or isinstance(admitted, Hold):
            return admitted or (_NO_SHARE if is_extract else _NO_ALLOWANCE)
        if (patience := patience - admitted) < 0:
            return Unavailable(UnavailableCause.RATE_LIMITED, "not sent: a rate limit is in force", None, admitted)
        await sender.clock.sleep(admitted)
