"""Runs work that Ctrl-C or SIGTERM may end early, without losing what it has finished."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any

INTERRUPTED = 130


def run_all(*jobs: Coroutine[Any, Any, object]) -> bool:
    """Returns False if it was interrupted. The first job to fail stops the others, and its error is raised."""

    async def together() -> bool:
        tasks = [asyncio.ensure_future(job) for job in jobs]
        gathered = asyncio.gather(*tasks)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, gathered.cancel)
        try:
            await gathered
        except asyncio.CancelledError:
            return False
        finally:
            for task in tasks:
                if not task.cancelling():
                    task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        return True

    return asyncio.run(together())
