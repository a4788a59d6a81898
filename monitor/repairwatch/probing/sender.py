"""Takes one ticket through the repair loop against one target: paid for, paced and recorded."""

import asyncio
import math
import secrets
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from repairwatch.adapters.curl import recipe_of
from repairwatch.adapters.endpoint import Endpoint
from repairwatch.adapters.http.caches import unless_cached
from repairwatch.adapters.http.wire import StaleConnection
from repairwatch.config.model import Target
from repairwatch.core.clock import Clock
from repairwatch.core.errors import InputError
from repairwatch.core.loop import RepairLoop
from repairwatch.core.request import Extras, Prompt
from repairwatch.core.result import MAX_ATTEMPTS, Reply, Result, Unavailable, UnavailableCause
from repairwatch.core.strategies import longest_block
from repairwatch.core.ticket import Source, Ticket, TicketResult
from repairwatch.core.words import money
from repairwatch.detection.changes.panel import Role
from repairwatch.detection.state import Run
from repairwatch.probing.pacing import MoneyShare, Pacer
from repairwatch.probing.quota.allowance import Cost, billed_text, call_tokens, share_of_day, ticket_tokens
from repairwatch.probing.quota.ledger import MINUTE, AllowanceGone, Hold, Ledger
from repairwatch.probing.quota.money import KEPT_FROM_COMMANDS, KEPT_FROM_EXTRACT, MoneyGone, MoneyLedger
from repairwatch.probing.quota.prices import worst_call, worst_ticket
from repairwatch.probing.refusals import Refusals, is_refusal
from repairwatch.recording.recorder import Recorder
from repairwatch.suite.load import digest

MAX_UNFORESEEN_TOKENS = 1000
TURN_WAIT = 1.0
_NOT_RESENT = "a reused connection had died, and the quota or the money has no room to send the call again"


class Sent(NamedTuple):
    """What a call brought. The times are those of its last send, so a wait for quota is in no latency."""

    answer: Reply | Unavailable
    started: float
    latency: float
    resent: bool
    extras: Extras


class Sender:
    def __init__(self, target: Target, folder: Path, recorder: Recorder, clock: Clock) -> None:
        suite = recorder.suite
        self.target = target
        self.clock = clock
        self.ledger = Ledger(recorder.store, target, clock)
        self.money = MoneyLedger(recorder.store, target, clock)
        self.pacer = Pacer(self.money, target)
        self.endpoint = Endpoint(target, suite.schema, folder, clock)
        self.suite = suite
        self.refusals = Refusals(target.logprobs)
        # Probes and `/extract` each hold one while a ticket is in flight. It serves its waiters in order.
        self.slots = asyncio.Semaphore(target.concurrency)
        # So few of `/extract`'s queue for those at once that a run soon has its turn among them.
        self.extract_queue = asyncio.Semaphore(target.concurrency)
        self.in_flight = 0  # tickets
        self.is_run_waiting = False  # for room in the minute
        self._was_last_extract = False
        self._recorder = recorder
        self._longest_block = longest_block(suite.schema, target.strategy)
        self._make_recipe = partial(recipe_of, target, self.endpoint.request.output)
        self._recipe_names: dict[Extras, str | None] = {}  # of those that have been stored
        self._unforeseen_tokens = 0  # such as a hidden system prompt, or reasoning outside the cap

    def call_like(self, other: "Sender") -> None:
        """From now on, calls go where the other's do."""
        self.endpoint, self._make_recipe, self._recipe_names = other.endpoint, other._make_recipe, {}

    def billed(self, prompt: Prompt) -> str:
        return billed_text(prompt, self.endpoint.request.output)

    def call_tokens(self, prompt: Prompt) -> int:
        return call_tokens(self.target, self.billed(prompt)) + self._unforeseen_tokens

    def affordable(self, ticket: Ticket, share: float, money: float) -> float:
        """About how many such tickets this share of the day's allowance, and this much money, pay for."""
        prompt, month = self.suite.prompt(ticket), self.money.this_month()
        each = share_of_day(self.target, Cost(1, self.call_tokens(prompt)))
        cost = month.spent / month.calls if month and month.calls else self.call_cost(prompt)
        return min(share / each if each else math.inf, min(money, self.money.left()) / cost if cost else math.inf)

    def call_cost(self, prompt: Prompt) -> float:
        """Returns the most that one call may cost in money."""
        return self.money.at_worst(worst_call(self.target, self.billed(prompt)))

    def money_turn(self, now: float) -> AbstractContextManager[MoneyShare | None]:
        """Gives a scheduled run its share of the month's money, or None if it has to wait."""
        if not self.target.cost_per_month:
            return nullcontext(MoneyShare())
        ticket = worst_ticket(self.target, self.billed(self._longest_prompt), self._longest_block)
        return self.pacer.turn(now, self.money.at_worst(ticket, MAX_ATTEMPTS), self.call_cost(self._longest_prompt))

    def try_start(
        self, prompt: Prompt, *, is_extract: bool = False, kept: float = KEPT_FROM_COMMANDS
    ) -> Hold | float | None:
        """A hold with the first call paid for; or the seconds to wait; or None if the day has no room for a ticket.

        Raises `MoneyGone` if the month has none, beside the part of the cap that is `kept` for the schedule.
        """
        if wait := self._asked_wait():
            return wait
        if is_extract and self._was_last_extract and self.is_run_waiting:
            return TURN_WAIT
        text, more = self.billed(prompt), self._unforeseen_tokens
        worst = ticket_tokens(self.target, text, self._longest_block) + MAX_ATTEMPTS * more
        first = call_tokens(self.target, text) + more
        # Reported usage must not swell a ticket until no day has room for it.
        worst, first = (min(n, self.target.tokens_per_day or n) for n in (worst, first))
        with self._paying():
            ticket = worst_ticket(self.target, text, self._longest_block)
            bill = self.money.open(ticket, KEPT_FROM_EXTRACT if is_extract else kept)
            admitted = self.ledger.start_ticket(worst, first, is_extract=is_extract)
            if isinstance(admitted, Hold):
                self._was_last_extract, admitted.bill = is_extract, bill
                self.money.debit(bill, text)
        return admitted

    def release(self, hold: Hold) -> None:
        with self._recorder.store.transaction():
            self.ledger.release(hold)
            self.money.release(hold.bill)

    def check_suite_fits(self) -> None:
        if self.target.tokens_per_minute or self.target.tokens_per_day:
            self.check_fits(max(map(self.suite.prompt, self.suite.tickets), key=self.call_tokens))
        if self.target.cost_per_month:
            self.check_fits(self._longest_prompt)

    def check_fits(self, prompt: Prompt) -> None:
        """Refuse a ticket that no amount of waiting would make room for."""
        target, text = self.target, self.billed(prompt)
        needs = (
            ("tokens_per_minute", target.tokens_per_minute, call_tokens(target, text), "one call"),
            ("tokens_per_day", target.tokens_per_day, ticket_tokens(target, text, self._longest_block), "one ticket"),
        )
        for key, limit, tokens, what in needs:
            if 0 < limit < tokens:
                raise InputError(
                    f'target "{target.name}": {what} may take {tokens:,} tokens, but {key} is {limit:,}; '
                    "raise it, lower max_tokens or shorten the ticket"
                )
        cost = worst_ticket(target, text, self._longest_block).cost(target)
        if target.cost_per_month and cost >= target.cost_per_month:
            raise InputError(
                f'target "{target.name}": one ticket may cost {money(cost)}, but cost_per_month is '
                f"{money(target.cost_per_month)}; raise it, lower max_tokens or shorten the ticket"
            )

    @cached_property
    def _longest_prompt(self) -> Prompt:
        prompts = (self.suite.prompt(ticket) for ticket in self.suite.tickets)
        return max(prompts, key=lambda prompt: worst_call(self.target, self.billed(prompt)).input)

    def _paying(self) -> AbstractContextManager[None]:
        """Under a cap, no other process may spend between the test that a call fits and its debit."""
        return self._recorder.store.transaction() if self.target.cost_per_month else nullcontext()

    def _asked_wait(self) -> float:
        """The seconds left of a wait that the provider asked for, short of an empty quota."""
        pauses = self.ledger.pauses()
        return max((wait for cause, wait in pauses.items() if cause is not UnavailableCause.QUOTA_EXHAUSTED), default=0)

    async def send(
        self,
        ticket: Ticket,
        prompt: Prompt,
        written: float,
        hold: Hold,
        source: Source,
        run: Run | None,
        role: Role = Role.ROTATION,
    ) -> TicketResult:
        """`written` is when the prompt got its date. The hold, from `try_start`, is released, whatever happens."""
        self.in_flight += 1
        try:
            extras = self.refusals.extras(is_greedy=role is Role.GREEDY)
            result, extras = await self._repair(prompt, hold, source, extras)
            item = TicketResult(
                secrets.token_hex(16),
                source,
                self.target.name,
                ticket,
                self.endpoint.without_secrets(result),
                self.suite.score(result.record, ticket),
                self.clock.now(),
                run=run.id if run else None,
                is_trial=run is not None and run.is_trial,
                turns=prompt.saying(""),
                is_panel=role is not Role.ROTATION,
                recipe=self._recipe_name(extras),
                is_greedy=extras.is_greedy,
                day=self.suite.day(written),
            )
        finally:
            self.release(hold)
            self.in_flight -= 1
        self._recorder.record(item)
        return item

    def _recipe_name(self, extras: Extras) -> str | None:
        """Stores the recipe, the first time that it is used."""
        if extras not in self._recipe_names:
            name = None
            if recipe := self._make_recipe(extras):
                self._recorder.store.results.add_recipe(name := digest(recipe)[:12], recipe)
            self._recipe_names[extras] = name
        return self._recipe_names[extras]

    async def call(self, prompt: Prompt, hold: Hold, extras: Extras, *, is_repair: bool = False) -> Sent:
        """Makes a call that has been paid for. If the extras may have been refused, it pays again and goes without."""
        sent = first = await self._post(prompt, hold, extras)
        for fewer in self.refusals.fallbacks(prompt, extras, first.answer, is_repair=is_repair):
            await self._pay(prompt, hold)
            if not is_refusal((sent := await self._post(prompt, hold, fewer)).answer):
                break
        if sent is not first and is_refusal(sent.answer):
            self.refusals.note_refused_anyway(prompt)
        elif isinstance(sent.answer, Reply):
            self.refusals.note_reply(sent.answer, sent.extras)
            if isinstance(first.answer, Unavailable):
                self.refusals.note_refusal(first.answer, extras, sent.extras)
        return sent

    async def _post(self, prompt: Prompt, hold: Hold, extras: Extras) -> Sent:
        """If the connection proves stale, it pays again and sends once more."""
        started, resent = self.clock.now(), False
        answer = await self.endpoint.generate(prompt, extras)
        ended = self.clock.now()
        self.money.settle(hold.bill, self.billed(prompt), answer)
        if isinstance(answer, StaleConnection):
            try:
                await self._pay(prompt, hold)
            except (AllowanceGone, MoneyGone):
                answer = replace(answer, detail=f"{_NOT_RESENT} ({answer.detail})")
            else:
                started, resent = self.clock.now(), True
                answer = await self.endpoint.generate_on_new_connection(prompt, extras)
                ended = self.clock.now()
                self.money.settle(hold.bill, self.billed(prompt), answer)
        return Sent(answer, started, max(0.0, ended - started), resent, extras)

    async def _repair(self, prompt: Prompt, hold: Hold, source: Source, extras: Extras) -> tuple[Result, Extras]:
        """Returns the result, and the extras that its first attempt went with in the end."""
        loop = RepairLoop(prompt.text, self.suite.schema, self.target.strategy)
        first = sent = await self.call(prompt, hold, extras)
        while True:
            # To whoever asked for a record, a cached one is as good as any.
            answer = sent.answer if source is Source.EXTRACT else unless_cached(sent.answer)
            excess = self.ledger.settle(hold, self.billed(prompt), answer)
            self._unforeseen_tokens = min(self._unforeseen_tokens + excess, MAX_UNFORESEEN_TOKENS)
            if result := loop.step(answer, sent.started, sent.latency, sent.resent):
                return result, first.extras
            prompt = prompt.saying(loop.prompt)
            await self._pay(prompt, hold)
            sent = await self.call(prompt, hold, sent.extras, is_repair=True)

    async def _pay(self, prompt: Prompt, hold: Hold) -> None:
        """Waits until a further call for the ticket may be sent, and debits it."""
        if 0 < (wait := self._asked_wait()) <= MINUTE:
            await self.clock.sleep(wait)
        while wait := self._debit(prompt, hold):
            await self.clock.sleep(wait)

    def _debit(self, prompt: Prompt, hold: Hold) -> float:
        with self._paying():
            self.money.check(hold.bill, text := self.billed(prompt))
            if not (wait := self.ledger.debit(hold, self.call_tokens(prompt))):
                self.money.debit(hold.bill, text)
        return wait
