"""Probing and telemetry, put together for the use cases that make calls."""

import asyncio
import resource
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Self

from repairwatch.config.model import Config, Target
from repairwatch.core.clock import Clock
from repairwatch.core.errors import StoreError
from repairwatch.core.ticket import Source, TicketResult
from repairwatch.core.words import iso
from repairwatch.probing.runner import STORE_FAULT, Runner
from repairwatch.probing.status import Statuses
from repairwatch.problems.monitor import MonitorKind
from repairwatch.recording.events import Event, NotificationsQueued
from repairwatch.recording.health import OwnHealth
from repairwatch.recording.traffic import TrafficRecorder
from repairwatch.service.archive import Archive
from repairwatch.service.ownership import check_owner, follow_config, follow_renames
from repairwatch.service.shards import Shard
from repairwatch.service.suites import suites_of
from repairwatch.service.traffic.receiver import Receiver
from repairwatch.service.traffic.recorders import traffic_recorders
from repairwatch.store.store import Store
from repairwatch.store.tables.targets import KnownStates
from repairwatch.suite.load import Suite
from repairwatch.telemetry.gauges import Scrape
from repairwatch.telemetry.hub import Telemetry

OPEN_FILES = 10_240
WATCH_EVERY = 2.0
TEST_WRITE_EVERY = 30.0
TARGETS_WATCHED_A_SECOND = 20


class Monitor:
    def __init__(
        self,
        config: Config,
        targets: Sequence[Target] | None = None,
        clock: Clock | None = None,
        shard: Shard | None = None,
    ) -> None:
        """`targets` are some of the config's. It probes only those of its shard, and its pages list only those."""
        self.shard = shard or Shard()
        self.config = config
        self.clock = clock or Clock()
        self.targets = self.shard.of(config.targets if targets is None else targets)
        self.suites = suites_of(config, self.targets)
        self.health = OwnHealth(self.clock)
        self._listed = self._as_listed(config)
        self._next_test_write = 0.0
        self._scraped: KnownStates = {}
        self._extracts: dict[str, list[TicketResult]] = {}  # by target; they are still to be counted as traffic
        self._traffic_recorders: dict[str, TrafficRecorder] = {}
        _allow_many_connections()
        with ExitStack() as stack:
            self.store = stack.enter_context(Store(config.state_dir))
            check_owner(self.store, config)
            follow_renames(self.store, config)
            stack.callback(self._save_health)
            self.telemetry = Telemetry(config, self.targets, self.store, self.scrape, self.health)
            stack.callback(self.telemetry.close)
            self._statuses = Statuses(config, self.store, self.clock)
            self.receiver = Receiver(config, self.listeners, self.telemetry, self.store.database.is_displaced)
            stack.callback(self.receiver.close)
            stack.callback(self.record_extracts)
            self.runners = {
                each.name: self.runner_for(each, self.suites[each.name]) for each in self.targets if each.is_probed
            }
            self.close = stack.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def listeners(self) -> list[str]:
        return [each.name for each in self.targets if each.traffic]

    def runner_for(self, target: Target, suite: Suite) -> Runner:
        return Runner(target, suite, self._statuses, self._emit)

    def archive(self) -> Archive:
        """Opens an archive with a connection of its own, so any thread may call this."""
        return Archive(self._listed, self.clock, self.health)

    def follow(
        self, config: Config, targets: list[Target], suites: dict[str, Suite], runners: dict[str, Runner]
    ) -> None:
        """Puts another config in force. The runners that it leaves out must have stopped."""
        self.record_extracts()
        self.config, self.targets, self.suites, self._listed = config, targets, suites, self._as_listed(config)
        self._scraped, self._traffic_recorders = {}, {}
        self._statuses.follow(config)
        self.telemetry.follow(config, targets)
        # In place, since the supervisor and the routes hold this very mapping.
        self.runners.update(runners)
        for name in self.runners.keys() - runners.keys():
            del self.runners[name]
        for name in runners if list(runners) != list(self.runners) else ():  # `/extract` defaults to the first
            self.runners[name] = self.runners.pop(name)
        self.start()

    def _as_listed(self, config: Config) -> Config:
        return config.model_copy(update={"targets": self.shard.of(config.targets)})

    def scrape(self) -> Scrape:
        config, targets = self.config, self.targets
        with self.archive() as archive:
            statuses = Statuses(config, archive.store, self.clock)
            return Scrape(config, [statuses.of(each, self._scraped) for each in targets], archive.monitor_problems())

    def start(self) -> None:
        """For `run` and `serve`: takes up the config's targets, and sends what waits in the outbox."""
        for queued in follow_config(self._statuses):
            self.telemetry.emit(queued)
        with self.store.transaction():
            for target in self.targets:
                if target.paused:
                    self.store.targets.mark_paused(target.name)
                else:
                    self.store.targets.mark_scheduled(target.name, self.clock.now())
        self.telemetry.clear_unused()
        if self.telemetry.outbox_sender:
            self.telemetry.outbox_sender.start()

    def finish_delivering(self) -> None:
        if self.telemetry.outbox_sender:
            self.telemetry.outbox_sender.drain()

    def record_extracts(self) -> None:
        """Counts the calls to `/extract` as traffic. It is done in batches, so that no caller waits for it."""
        # A call may end after a reload has removed its target.
        self._extracts = {name: items for name, items in self._extracts.items() if name in self.runners}
        for name in list(self._extracts):
            if name not in self._traffic_recorders:
                targets = [self.runners[name].target]
                [self._traffic_recorders[name]] = traffic_recorders(
                    self._statuses, targets, self.suites, self.telemetry.emit
                )
            with suppress(StoreError):  # it is tried again
                self._traffic_recorders[name].record_extracts(self._extracts[name])
                del self._extracts[name]

    def _save_health(self) -> None:
        with suppress(StoreError):  # whoever writes next reports it
            if messages := self.health.save(self.store, has_webhook=self.config.webhook is not None):
                self.telemetry.emit(NotificationsQueued("repairwatch", tuple(messages)))

    def _check_health(self) -> None:
        self.health.report(MonitorKind.STORE_FAILING, self._store_fault())
        if sender := self.telemetry.outbox_sender:
            self.health.tell_without_store(sender.send_directly)
        self._save_health()

    def _store_fault(self) -> str | None:
        """Between runs nothing else is written, so a full disk would go unseen without a write of our own."""
        has_failed = any(runner.fault == STORE_FAULT for runner in self.runners.values())
        if has_failed or self.store.database.is_displaced() or time.monotonic() >= self._next_test_write:
            try:
                self.store.database.set_note("last watched", iso(self.clock.now()))
            except StoreError as error:
                return str(error)
            self._next_test_write = time.monotonic() + (0 if has_failed else TEST_WRITE_EVERY)
        return "the latest run could not be saved" if has_failed else None

    def _emit(self, news: Event) -> None:
        if isinstance(news, TicketResult) and news.source is Source.EXTRACT:
            self._extracts.setdefault(news.target, []).append(news)
        self.telemetry.emit(news)

    async def keep_watch(self) -> None:
        """For `serve`: tells of the problems that time alone opens or ends, such as `stale` and `paused`."""
        while True:
            await asyncio.sleep(max(WATCH_EVERY, len(self.targets) / TARGETS_WATCHED_A_SECOND))
            self.record_extracts()
            self._check_health()
            for target in self.targets:
                if target.name not in self.suites:  # a reload has just removed it
                    continue
                notifier = self._statuses.notifier(target)
                with suppress(StoreError):  # whoever writes next reports it
                    if notifier.has_news():
                        self.telemetry.emit(notifier.notify())
                await asyncio.sleep(0)


def _allow_many_connections() -> None:
    """The usual soft limit is 1,024 or less. Past it, our own failure to connect would pass for an outage."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < OPEN_FILES:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, OPEN_FILES) if hard > 0 else OPEN_FILES, hard))
