"""What a target's schedule and quota buy: tickets, calls, tokens, and the smallest change that would be seen."""

import math
from dataclasses import dataclass

from repairwatch.adapters.requests import request_of
from repairwatch.config.model import Target
from repairwatch.core.result import MAX_ATTEMPTS
from repairwatch.core.strategies import longest_block
from repairwatch.detection.rates.power import detectable_rate
from repairwatch.detection.rates.rise import MIN_BLOCK_TICKETS, WINDOWS
from repairwatch.detection.tally import Tally
from repairwatch.probing.quota.allowance import DAY, Cost, billed_text, call_tokens, share_of_day, ticket_tokens
from repairwatch.probing.quota.ledger import MINUTE
from repairwatch.probing.quota.prices import MONTH_DAYS, Usage, worst_call, worst_ticket
from repairwatch.probing.schedule import runs_a_day
from repairwatch.suite.load import Suite

ASSUMED_EXHAUSTION = 0.02
# Beyond the prompt, for a target with no history: the chat template, the record and a little reasoning.
ASSUMED_EXTRA_TOKENS = 150
ASSUMED_TEMPLATE_TOKENS = 30  # the part of those that is input


@dataclass(frozen=True)
class Forecast:
    """A month of scheduled runs. The costs are None if the target has no prices."""

    days: int
    tickets: float
    calls: float
    input_tokens: float
    output_tokens: float
    cost: float | None
    worst_case_cost: float | None
    limit: float | None
    detectable: float | None


@dataclass(frozen=True)
class Plan:
    runs_per_day: float
    tickets_per_day: float
    worst_case_tickets_per_day: float
    worst_case_calls_per_day: float
    worst_case_tokens_per_day: float
    days_to_full_pass: float
    limited_by: str
    measured: bool  # whether a ticket's cost and the rate come from recent runs
    exhaustion_rate: float
    detectable_in_a_day: float | None
    detectable_in_a_week: float | None
    month: Forecast


def make_plan(target: Target, sharing: int, suite: Suite, recent: Tally) -> Plan:
    request = request_of(target, suite.schema)
    prompts = [billed_text(suite.prompt(ticket), request.output) for ticket in suite.tickets]
    block = longest_block(suite.schema, target.strategy)
    worst = Cost(MAX_ATTEMPTS, sum(ticket_tokens(target, prompt, block) for prompt in prompts) / len(prompts))
    admitted = sum(call_tokens(target, prompt) for prompt in prompts) / len(prompts)
    usual = Cost(1, min(admitted, sum(map(len, prompts)) / len(prompts) / 4 + ASSUMED_EXTRA_TOKENS))
    if recent.judged:
        calls = recent.calls / recent.tickets
        usual = Cost(calls, sum(recent.tokens) / recent.judged if recent.tokens else calls * admitted)

    runs, usage = runs_a_day(target), _usual_usage(target, prompts, recent)
    worst_prices = [worst_ticket(target, prompt, block).cost(target) for prompt in prompts]
    worst_price = sum(worst_prices) / len(prompts)

    def ceilings(cost: Cost, price: float) -> dict[str, float]:
        minutes = DAY / MINUTE / sharing
        # The day's last ticket starts only if its worst case fits.
        each = share_of_day(target, cost)
        day = int((1 - share_of_day(target, worst)) / sharing / each + 1 + 1e-9) if each else math.inf
        daily_limit = "requests_per_day" if share_of_day(target, Cost(cost.requests, 0)) >= each else "tokens_per_day"
        # The month's last ticket, too, starts only if its worst case fits.
        month = ((target.cost_per_month or math.inf) - max(worst_prices)) / price + 1 if price else math.inf
        return {
            "schedule": runs * min(len(prompts), target.tickets_per_run or len(prompts)),
            daily_limit: day,
            "requests_per_minute": minutes * (target.requests_per_minute or math.inf) / cost.requests,
            "tokens_per_minute": minutes * (target.tokens_per_minute or math.inf) / (cost.requests * admitted),
            "cost_per_month": month / MONTH_DAYS,
        }

    limited_by, tickets = min(ceilings(usual, usage.cost(target)).items(), key=lambda pair: pair[1])
    fewest = min(ceilings(worst, worst_price).values())
    rate = recent.exhaustion.value if recent.exhaustion else ASSUMED_EXHAUSTION
    longest_window = WINDOWS[-1] * max(tickets / runs, MIN_BLOCK_TICKETS)
    day, week, month = (detectable_rate(rate, int(min(days * tickets, longest_window))) for days in (1, 7, MONTH_DAYS))
    costs = (fewest * worst.requests, fewest * worst.tokens)
    passing = len(prompts) / max(tickets, 1e-9)
    sent, has_prices = MONTH_DAYS * tickets, target.input_price is not None
    dearest = max(sent * usage.cost(target), MONTH_DAYS * fewest * worst_price)
    forecast = Forecast(
        days=MONTH_DAYS,
        tickets=sent,
        calls=sent * usual.requests,
        input_tokens=sent * usage.input,
        output_tokens=sent * usage.output,
        cost=sent * usage.cost(target) if has_prices else None,
        worst_case_cost=min(dearest, target.cost_per_month or math.inf) if has_prices else None,
        limit=target.cost_per_month,
        detectable=month,
    )
    return Plan(runs, tickets, fewest, *costs, passing, limited_by, bool(recent.judged), rate, day, week, forecast)


def _usual_usage(target: Target, prompts: list[str], recent: Tally) -> Usage:
    """A ticket's tokens as the month's ledger counts them, so a reply with no reported usage is at its worst case."""
    if not recent.judged:
        written = min(target.max_tokens, ASSUMED_EXTRA_TOKENS - ASSUMED_TEMPLATE_TOKENS)
        return Usage(sum(map(len, prompts)) / len(prompts) / 4 + ASSUMED_TEMPLATE_TOKENS, written)
    calls = [worst_call(target, prompt) for prompt in prompts]
    read = recent.input_tokens + recent.replies_without_usage * sum(call.input for call in calls) / len(calls)
    return Usage(
        read / recent.judged, (recent.output_tokens + recent.replies_without_usage * calls[0].output) / recent.judged
    )
