"""What a target may spend, on whose account, and over which day."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from repairwatch.config.model import Target
from repairwatch.core.request import Output, Prompt
from repairwatch.core.result import MAX_ATTEMPTS, Reply

DAY = 86400
CHAT_TEMPLATE_TOKENS = 80
TURN_PADDING = 18
# The most of the day's allowance that `/extract` may take. The rest is kept for probes.
EXTRACT_SHARE = 0.5
MAX_CHARACTERS_PER_TOKEN = 10
# What a call may cost beyond its text and its cap: a hidden system prompt, or reasoning outside the cap.
MAX_HIDDEN_TOKENS = 4000
# Usage this many times the plausible says nothing about the call, not even that it was costly.
ABSURD = 10
ASSUMED_PROMPT_TOKENS = 1000


@dataclass(frozen=True, slots=True)
class Cost:
    requests: float
    tokens: float


def account_of(target: Target) -> str:
    """Targets with the same address and key variable draw on one allowance, unless limits are per model."""
    if target.account:
        return target.account
    parts = [
        (target.base_url or target.name).partition("?")[0].rstrip("/"),
        str(target.api_key_env or (target.api_key_file or Path()).name),
    ]
    return " ".join([*parts, target.model or ""] if target.quota_per_model else parts)


def sharers(targets: Iterable[Target]) -> dict[str, int]:
    """For each target's name, how many targets draw on its account."""
    accounts = {target.name: account_of(target) for target in targets}
    sizes = Counter(accounts.values())
    return {name: sizes[account] for name, account in accounts.items()}


def has_daily_limit(target: Target) -> bool:
    return bool(target.requests_per_day or target.tokens_per_day)


def has_limit(target: Target) -> bool:
    return has_daily_limit(target) or bool(target.requests_per_minute or target.tokens_per_minute)


def day_around(target: Target, now: float) -> tuple[float, float]:
    """The last reset and the next. A rolling allowance has the 24 hours behind and the 24 ahead."""
    if target.quota_reset == "rolling":
        return now - DAY, now + DAY
    zone = ZoneInfo(target.quota_reset)
    today = datetime.fromtimestamp(now, zone).date()
    start, end = (datetime.combine(day, time(), zone).timestamp() for day in (today, today + timedelta(1)))
    return start, end


def share_of_day(target: Target, cost: Cost) -> float:
    """The part of the day's allowance that a cost takes, under whichever limit binds."""
    pairs = ((cost.requests, target.requests_per_day), (cost.tokens, target.tokens_per_day))
    return max((amount / limit for amount, limit in pairs if limit), default=0.0)


def billed_text(prompt: Prompt, output: Output) -> str:
    """All that a provider counts as input. The padding stands for the template's tokens around each further turn."""
    text = prompt.as_text + " " * TURN_PADDING * (len(prompt.before) + len(prompt.after))
    return f"{text}{output.description or ''}{json.dumps(output.schema)}" if output.sends_schema else text


def call_tokens(target: Target, prompt: str) -> int:
    """A high estimate, made before sending. Groq admits a call by its prompt plus its whole token cap."""
    plain = len(prompt.encode("ascii", "ignore"))
    return CHAT_TEMPLATE_TOKENS + plain // 3 + (len(prompt) - plain) * 3 // 2 + target.max_tokens


def ticket_tokens(target: Target, prompt: str, longest_block: int) -> int:
    """Estimates the tokens of a ticket that needs every attempt."""
    return MAX_ATTEMPTS * call_tokens(target, prompt) + (MAX_ATTEMPTS - 1) * (longest_block // 3)


def assumed_ticket(target: Target) -> Cost:
    """Returns a ticket's worst case for a caller that has no suite at hand."""
    return Cost(MAX_ATTEMPTS, MAX_ATTEMPTS * (ASSUMED_PROMPT_TOKENS + target.max_tokens))


def believed_tokens(target: Target, prompt: str, reply: Reply) -> int | None:
    """The reported usage, within what the call can have cost. None if it is missing or beyond belief."""
    if reply.input_tokens is None or reply.output_tokens is None:
        return None
    reported, text = reply.input_tokens + reply.output_tokens, prompt + reply.text
    # No token is shorter than a byte.
    most = len(text.encode(errors="replace")) + target.max_tokens + MAX_HIDDEN_TOKENS
    return min(reported, most) if len(text) / MAX_CHARACTERS_PER_TOKEN <= reported <= ABSURD * most else None
