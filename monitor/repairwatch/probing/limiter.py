"""Limits how many runs go at once."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

ALWAYS_ADMITTED = 16
# A run of 300 tickets holds about a megabyte.
MOST_RUNS = 200
# Past this share of a core, replies wait to be read, and our own delay would pass for the provider's latency.
BUSY = 0.7
CPU_SAMPLE_SECONDS = 0.05


class RunLimiter:
    """Holds a run back while the process is full. With a few targets it never does."""

    def __init__(self, cpu_time: Callable[[], float] = time.process_time) -> None:
        self._cpu_time = cpu_time
        self._running = 0
        self._room = asyncio.Semaphore(MOST_RUNS)
        self._queue = asyncio.Lock()

    @asynccontextmanager
    async def admitted(self) -> AsyncIterator[None]:
        """Waits until there is room for a run. Runs are admitted in the order of arrival."""
        async with self._room:
            async with self._queue:
                while self._running >= ALWAYS_ADMITTED and await self._is_busy():
                    pass
            self._running += 1
            try:
                yield
            finally:
                self._running -= 1

    async def _is_busy(self) -> bool:
        began, used = time.monotonic(), self._cpu_time()
        await asyncio.sleep(CPU_SAMPLE_SECONDS)
        return self._cpu_time() - used > BUSY * (time.monotonic() - began)
