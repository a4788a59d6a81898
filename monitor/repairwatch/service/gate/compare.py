"""Sends the same tickets to several sides, and holds each against the first."""

import asyncio
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from typing import Any

from repairwatch.config.model import Target
from repairwatch.core.errors import InputError
from repairwatch.core.result import MAX_ATTEMPTS, Verdict
from repairwatch.core.strategies import Strategy
from repairwatch.core.ticket import Source, Ticket, TicketResult
from repairwatch.detection.observation import AnswerKey, Observation, ObservedCall, observe
from repairwatch.detection.paired import Metric, Pairs, first_try_valid, is_right
from repairwatch.detection.tally import Tally
from repairwatch.documents.compare import AgainstFirst, CompareDocument, PairedDifference, SideDocument
from repairwatch.documents.figures import figures
from repairwatch.probing.dispatch import Dispatch, Stop
from repairwatch.probing.quota.prices import Usage
from repairwatch.probing.runner import Runner
from repairwatch.service.gate.agreement import agreement
from repairwatch.stats.paired import Stage, Totals, paired_mean, paired_rate, totals_despite_losses
from repairwatch.suite.load import Suite

# The sides keep in step by this many tickets, so that when one stops the other has wasted little quota.
STEP = 20


_Measured = tuple[int, Totals | None, Totals | None]  # the number of pairs, and each side over them
_CallCost = Callable[[Target, ObservedCall], float | None]


@dataclass
class Contender:
    label: str
    target: Target
    results: dict[str, Observation] = field(default_factory=dict)
    stop: Stop | None = None
    records: dict[str, Any] = field(default_factory=dict)


def choose_sides(targets: Sequence[Target], strategies: Sequence[Strategy] | None) -> list[Contender]:
    if len(targets) > 1 and not strategies:
        if other := next((target for target in targets if target.suite != targets[0].suite), None):
            names = f'"{targets[0].name}" and "{other.name}"'
            raise InputError(f"{names} have different suites; a comparison sends the same tickets to all")
        return [Contender(target.name, target) for target in targets]
    strategies = strategies or list(Strategy)
    if len(targets) != 1 or len(strategies) != 2:
        raise InputError("name two or more targets, or one target and two strategies: `compare A B`, or `compare A`")
    return [
        Contender(f"{targets[0].name}/{each}", targets[0].model_copy(update={"strategy": each})) for each in strategies
    ]


def sample(tickets: Sequence[Ticket], limit: int | None) -> list[Ticket]:
    """Picks the same tickets each time, so that comparisons can be repeated."""
    return random.Random(0).sample(tickets, min(limit or len(tickets), len(tickets)))


async def send_to_all(
    runners: Mapping[str, Runner], sides: Sequence[Contender], tickets: Sequence[Ticket], on_result: Callable[[], None]
) -> None:
    def dispatch_for(side: Contender) -> Dispatch:
        def take(item: TicketResult) -> None:
            side.results[item.ticket.id] = observe(item, AnswerKey())
            side.records[item.ticket.id] = item.result.record
            on_result()

        return Dispatch(runners[side.target.name].sender_for(side.target), Source.COMPARE, None, take)

    dispatches = [dispatch_for(side) for side in sides]
    first, *others = sides
    for start in range(0, len(tickets), STEP):
        step = tickets[start : start + STEP]
        for side, dispatch in zip(sides, dispatches, strict=True):
            if side.stop and side is not first:
                continue
            try:
                await dispatch.send_all(step)
            except asyncio.CancelledError:
                side.stop = Stop.INTERRUPTED
                raise
            side.stop = dispatch.stop
            step = [ticket for ticket in step if ticket.id in first.results]
        if first.stop or all(side.stop for side in others):
            return


def comparison(suite: Suite, first: Contender, *others: Contender) -> CompareDocument:
    fields = sorted({name for side in (first, *others) for each in side.results.values() for name in each.scores})
    sides = [
        SideDocument(
            name=side.label,
            target=side.target.name,
            strategy=side.target.strategy,
            **figures(Tally.of(side.results.values())),
            stopped=side.stop,
            measures={each.measure: each.a for each in _differences(side, side, fields)},
        )
        for side in (first, *others)
    ]
    against = [
        AgainstFirst(
            name=other.label,
            differences=list(_differences(first, other, fields)),
            agreement=agreement(Pairs(first.results, other.results).records(first.records, other.records), suite),
        )
        for other in others
    ]
    return CompareDocument(sides=sides, against_first=against)


def _differences(a: Contender, b: Contender, fields: Sequence[str]) -> Iterator[PairedDifference]:
    pairs, compare = Pairs(a.results, b.results), partial(_compare, a, b)

    def of_one_reply(metric: Metric) -> _Measured:
        values = pairs.values(metric).values()
        first, second = (Totals([pair[side] for pair in values], 1) if values else None for side in (0, 1))
        return len(values), first, second

    def of_whole_loop(cost: _CallCost, total: Callable[[list[list[Stage]]], Totals | None]) -> _Measured:
        """Only a ticket that fails can lose a repair, so to drop those would flatter the side with outages."""
        both = ((_trail(x, a.target, cost), _trail(y, b.target, cost)) for x, y in pairs.both.values())
        trails = [pair for pair in both if all(pair)]
        return len(trails), total([x for x, _ in trails]), total([y for _, y in trails])

    yield compare("exhaustion", of_whole_loop(lambda *_: 0, _exhausted), share=True)
    yield compare("first_try_valid", of_one_reply(first_try_valid), share=True, more=True)
    for name in fields:
        yield compare(f"accuracy.{name}", of_one_reply(is_right(name)), share=True, more=True)
    yield compare("calls_per_ticket", of_whole_loop(lambda *_: 1, _per_ticket))
    yield compare("tokens_per_ticket", of_whole_loop(_tokens, _per_ticket))
    yield compare("latency", of_one_reply(lambda each: each.calls[0].latency if each.answered else None))
    yield compare("tokens_per_valid_record", of_whole_loop(_tokens, _per_valid_record))
    yield compare("cost_per_valid_record", of_whole_loop(_price, _per_valid_record))


def _compare(
    a: Contender, b: Contender, name: str, measured: _Measured, *, share: bool = False, more: bool = False
) -> PairedDifference:
    """`more` is whether more is better."""
    size, first, second = measured
    if not first or not second:
        gap = None
    elif share:
        gap = paired_rate(first, second)
    else:
        gap = paired_mean([y - x for x, y in zip(first.values, second.values, strict=True)])
    better = (b if (gap.value > 0) == more else a) if gap and not gap.low <= 0 <= gap.high else None
    return PairedDifference(
        measure=name,
        is_share=share,
        pairs=size,
        a=sum(first.values) / size if first else None,
        b=sum(second.values) / size if second else None,
        difference=gap,
        better=None if better is None else "a" if better is a else "b",
        conclusion=f"{better.label} is better" if better else "no clear difference" if gap else "unscored",
    )


def _per_ticket(trails: list[list[Stage]]) -> Totals | None:
    return totals_despite_losses(trails, MAX_ATTEMPTS)


def _exhausted(trails: list[list[Stage]]) -> Totals | None:
    return totals_despite_losses([[Stage(0, step.failed) for step in trail] for trail in trails], MAX_ATTEMPTS, 1)


def _per_valid_record(trails: list[list[Stage]]) -> Totals | None:
    """All that was spent, over the records that it bought. Each value is a ticket's pull on that ratio."""
    spent, exhausted = _per_ticket(trails), _exhausted(trails)
    if not spent or not exhausted or (valid := 1 - fmean(exhausted.values)) < 1e-9:
        return None
    ratio = fmean(spent.values) / valid
    pairs = zip(spent.values, exhausted.values, strict=True)
    return Totals([ratio + (cost - ratio * (1 - failed)) / valid for cost, failed in pairs], spent.weight)


def _trail(observation: Observation, target: Target, cost: _CallCost) -> list[Stage]:
    """Returns the cost of each attempt, up to the first one that cannot be measured."""
    stages = []
    for call in observation.calls[: observation.answered]:
        if (amount := cost(target, call)) is None:
            break
        stages.append(Stage(amount, call.verdict is not Verdict.VALID))
    return stages


def _tokens(_: Target, call: ObservedCall) -> int | None:
    if call.input_tokens is None or call.output_tokens is None:
        return None
    return call.input_tokens + call.output_tokens


def _price(target: Target, call: ObservedCall) -> float | None:
    if target.input_price is None or target.output_price is None or not _tokens(target, call):
        return None
    return Usage(call.input_tokens or 0, call.output_tokens or 0).cost(target)
