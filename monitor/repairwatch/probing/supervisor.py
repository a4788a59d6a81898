"""Keeps every runner going under `serve`, and says when one is not."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from repairwatch.core.errors import StoreError
from repairwatch.core.log import event
from repairwatch.detection.incidents import Kind
from repairwatch.probing.limiter import RunLimiter
from repairwatch.probing.runner import Runner
from repairwatch.store.store import Store

HEARTBEAT = 1.0
# Whoever took the store away may be about to put another in its place.
HEARTBEATS_BEFORE_REOPENING = 10
STUCK_AFTER = 120.0


class Supervisor:
    def __init__(
        self, store: Store, runners: Mapping[str, Runner], steady_time: Callable[[], float] = time.monotonic
    ) -> None:
        self.limiter = RunLimiter()
        self._store = store
        self._database = store.database
        self._runners = runners
        self._steady_time = steady_time
        self._heartbeat = steady_time()
        self._is_running = False

    def start_runners(self) -> None:
        """Starts those that are new, and not paused."""
        for runner in self._runners.values() if self._is_running else ():
            if not (runner.is_started or runner.target.paused):
                runner.start(self.limiter)

    def problem(self) -> str | None:
        """Why the scheduler is not doing its job; None if it is. Safe to call from another thread."""
        if self._steady_time() - self._heartbeat > STUCK_AFTER:
            return "the scheduler is stuck; restart `serve`"
        if self._database.is_displaced():
            return "the store in state_dir has been deleted, moved or replaced; probing waits until it is open again"
        return next((runner.fault for runner in list(self._runners.values()) if runner.fault), None)

    async def run_forever(self, on_reopen: Callable[[], None] = lambda: None) -> None:
        """`on_reopen` is called when another store may have taken the place of the first."""
        while True:
            self._is_running = True
            self.start_runners()
            try:
                while not self._database.is_displaced():
                    await self._beat()
                    self._probe_falls()
                event(logging.ERROR, "the store has been deleted, moved or replaced", path=str(self._database.path))
            finally:
                self._is_running = False
                await asyncio.gather(*(runner.stop() for runner in self._runners.values()))
            await self._regain_store()
            on_reopen()

    def _probe_falls(self) -> None:
        with suppress(StoreError):  # whoever writes next reports it
            for name in self._store.incidents.targets_with(Kind.TRAFFIC_WORSE) & set(self._runners):
                self._runners[name].probe_if_traffic_fell()

    async def _beat(self) -> None:
        self._heartbeat = self._steady_time()
        await asyncio.sleep(HEARTBEAT)

    async def _regain_store(self) -> None:
        while self._database.is_displaced():
            for _ in range(HEARTBEATS_BEFORE_REOPENING):
                await self._beat()
                if not self._database.is_displaced():  # it has been moved back
                    return
            try:
                self._database.reopen()
                event(
                    logging.WARNING, "the store has been opened again; probing resumes", path=str(self._database.path)
                )
            except StoreError as error:
                event(logging.ERROR, "store failed", error=str(error))
