"""Runs targets: the one place where config, suite, store, quota and telemetry meet."""

import asyncio
import hashlib
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Self

from repairwatch.clock import Clock
from repairwatch.config.model import Config, Target
from repairwatch.core.result import Unavailable, UnavailableCause
from repairwatch.core.standing import Standing
from repairwatch.core.tally import Tally
from repairwatch.core.ticket import Source, Ticket, TicketResult
from repairwatch.logs import event
from repairwatch.probing.allowance import call_tokens
from repairwatch.probing.dispatch import Budget, Dispatch, Stop
from repairwatch.probing.review import Review
from repairwatch.probing.sender import Sender
from repairwatch.store.database import Database
from repairwatch.store.history import History
from repairwatch.store.results import Results
from repairwatch.suite.load import Suite, load_suite
from repairwatch.telemetry.gauges import Gauges
from repairwatch.telemetry.hub import Telemetry


@dataclass
class RunReport:
    """One target's run, filled in as it goes, so that an interrupted one can still be shown."""

    target: Target
    planned: int
    tally: Tally = field(default_factory=Tally)
    standing: Standing = field(default_factory=Standing)
    stop: Stop | None = None
    new_baseline: str | None = None
    last_lost: Unavailable | None = None
    share_spent: float = 0


class Prober:
    """Everything that can be refused is refused on construction, before any call is spent."""

    def __init__(self, config: Config, targets: Sequence[Target] | None = None, clock: Clock | None = None) -> None:
        self.config = config
        self.clock = clock or Clock()
        self.targets = list(config.targets if targets is None else targets)
        self.suite: Suite = load_suite(config.suite)
        self.database = Database(config.state_dir)
        self.history = History(self.database)
        self.review = Review(self.database)
        try:
            self.telemetry = Telemetry(config, self.targets, self.database)
        except BaseException:
            self.database.close()
            raise
        self.metrics = self.telemetry.counters.registry
        self.metrics.register(Gauges(config, self.targets, self.clock))
        try:
            self.senders = {target.name: self.sender_for(target) for target in self.targets}
            for sender in self.senders.values():
                if sender.target.tokens_per_minute or sender.target.tokens_per_day:
                    prompts = map(self.suite.prompt, self.suite.tickets)
                    sender.check_fits(max(prompts, key=lambda prompt: call_tokens(sender.target, prompt)))
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.telemetry.close()
        self.database.close()

    def sender_for(self, target: Target) -> Sender:
        return Sender(target, self.config, self.suite, self.database, self.telemetry, self.clock)

    def plan(self, target: Target, limit: int | None = None) -> RunReport:
        size = len(self.suite.tickets)
        return RunReport(target, min(size, limit or target.tickets_per_run or size))

    async def run(
        self, report: RunReport, budget: Budget | None = None, on_result: Callable[[], None] = lambda: None
    ) -> RunReport:
        """Send the planned tickets, then review them. Cancelling it keeps and reviews what had finished."""
        target, sender = report.target, self.senders[report.target.name]
        baseline, is_new = self.review.baseline_for(target, self.suite, self.clock.now())
        if is_new:
            report.new_baseline = baseline.note
            event(logging.INFO, "new baseline", target=target.name, reason=baseline.note)
        before = self.history.standing(target.name)
        tickets = self._in_turn(target, self.review.gather(baseline).turns)[: report.planned]

        def take(item: TicketResult) -> None:
            report.tally.add(item)
            report.last_lost = item.result.attempts[-1].unavailable or report.last_lost
            on_result()

        dispatch = Dispatch(sender, Source.PROBE, baseline.id, take, budget)
        try:
            await dispatch.send_all((ticket, self.suite.prompt(ticket)) for ticket in tickets)
        except asyncio.CancelledError:
            dispatch.stop = Stop.INTERRUPTED
            raise
        finally:
            report.stop, report.share_spent = dispatch.stop, dispatch.share_spent
            report.standing = self.review.gather(baseline).standing
            self.telemetry.verdicts(target, before, report.standing)
        if report.tally.judged and report.standing.blocked is not UnavailableCause.QUOTA_EXHAUSTED:
            sender.ledger.end_quota_pause()
        sender.ledger.forget_old()
        while Results(self.database).prune(self.config.retention, self.clock.now()):
            await asyncio.sleep(0)
        return report

    def _in_turn(self, target: Target, turns: dict[str, int]) -> list[Ticket]:
        """Least sent first, so a run resumes where the last stopped; each pass has a shuffle of its own."""

        def place(ticket: Ticket) -> tuple[int, bytes]:
            turn = turns.get(ticket.id, 0)
            return turn, hashlib.sha256(f"{target.name} {turn} {ticket.id}".encode()).digest()

        return sorted(self.suite.tickets, key=place)
