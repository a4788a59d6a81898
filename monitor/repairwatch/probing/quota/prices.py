"""What a call costs in money: at worst before it is sent, and by the provider's own count afterwards."""

from datetime import UTC, datetime
from typing import NamedTuple

from repairwatch.config.model import Target
from repairwatch.core.result import MAX_ATTEMPTS, Reply, Unavailable
from repairwatch.detection.tally import Tally
from repairwatch.probing.quota.allowance import CHAT_TEMPLATE_TOKENS, believed_tokens

# The length of a month in forecasts.
MONTH_DAYS = 30
# For a reader that has no suite at hand.
ASSUMED_PROMPT_BYTES = 3000
# With these the provider has turned the call away. After any other failure the model may have run, and been billed.
_TURNED_AWAY = {*range(400, 500), 503, 529} - {408, 499}


class Usage(NamedTuple):
    input: float
    output: float

    def cost(self, target: Target) -> float:
        """Returns the cost at the target's prices, or zero if it has none."""
        return (self.input * (target.input_price or 0) + self.output * (target.output_price or 0)) / 1e6


def month_of(now: float) -> str:
    return datetime.fromtimestamp(now, UTC).strftime("%Y-%m")


def month_around(now: float) -> tuple[float, float]:
    """The start and the end of the calendar month, in UTC."""
    day = datetime.fromtimestamp(now, UTC)
    start = datetime(day.year, day.month, 1, tzinfo=UTC)
    return start.timestamp(), start.replace(year=day.year + day.month // 12, month=day.month % 12 + 1).timestamp()


def worst_call(target: Target, prompt: str) -> Usage:
    """No token is shorter than a byte, and the reply may use its whole cap."""
    return Usage(CHAT_TEMPLATE_TOKENS + len(prompt.encode(errors="replace")), target.output_cap or target.max_tokens)


def worst_ticket(target: Target, prompt: str, longest_block: int) -> Usage:
    """Returns the worst case of a ticket that needs every attempt."""
    call = worst_call(target, prompt)
    return Usage(MAX_ATTEMPTS * call.input + (MAX_ATTEMPTS - 1) * longest_block, MAX_ATTEMPTS * call.output)


def ticket_cost(target: Target, recent: Tally) -> float:
    """What the ledger has counted for a recent ticket. Where usage is not reported, the prompt's size is a guess."""
    unreported = Usage(ASSUMED_PROMPT_BYTES, target.output_cap or target.max_tokens).cost(target)
    reported = Usage(recent.input_tokens, recent.output_tokens).cost(target)
    return (reported + recent.replies_without_usage * unreported) / max(1, recent.judged)


def known_usage(target: Target, prompt: str, answer: Reply | Unavailable) -> Usage | None:
    """What the call will be billed for. None if the provider has not said, or what it says is beyond belief."""
    if isinstance(answer, Unavailable):
        return Usage(0, 0) if answer.status in _TURNED_AWAY else None
    if believed_tokens(target, prompt, answer) is None:
        return None
    return Usage(answer.input_tokens or 0, answer.output_tokens or 0)
