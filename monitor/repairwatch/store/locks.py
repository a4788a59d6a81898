"""The locks on a target and on writing. The system frees a lock when its holder dies, however it dies."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from repairwatch.core.errors import StoreError
from repairwatch.core.scoring import short_hash

LONGEST_WAIT = 30.0
POLL = 0.001


class TargetLock:
    """Lets one holder at a time probe a target. `flock` belongs to the open file, so it parts threads too."""

    def __init__(self, folder: Path, target: str) -> None:
        self._path = folder / f"target-{short_hash(target):012x}.lock"
        self._descriptor: int | None = None

    def take(self, purpose: str) -> bool:
        """Takes the lock without waiting. Returns False if it is held."""
        try:
            descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as error:
            raise StoreError(f"{self._path}: {error.strerror}; fix that, or set state_dir") from None
        if not try_lock(descriptor, str(self._path)):
            os.close(descriptor)
            return False
        self._descriptor = descriptor
        with suppress(OSError):  # it is only a courtesy to whoever waits
            os.write(descriptor, f"{purpose} in process {os.getpid()}".ljust(80).encode())
        return True

    def release(self) -> None:
        if self._descriptor is not None:
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)  # closing is not enough if a Python adapter has forked
            os.close(self._descriptor)
            self._descriptor = None

    @contextmanager
    def if_free(self, purpose: str) -> Iterator[bool]:
        is_taken = self.take(purpose)
        try:
            yield is_taken
        finally:
            if is_taken:
                self.release()

    def holder(self) -> str:
        with suppress(OSError):
            return self._path.read_text().strip() or "another process"
        return "another process"


@contextmanager
def write_lock(path: str) -> Iterator[None]:
    """Lets one connection at a time write, among all threads and processes.

    SQLite runs a commit's checkpoint after it has let go of its own lock. Before 3.51.3, another connection that writes
    and checkpoints just then can damage the database.
    """
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
    except OSError as error:
        raise StoreError(f"{path}: the store is not writable: {error.strerror}; fix that, or set state_dir") from None
    try:
        deadline = time.monotonic() + LONGEST_WAIT
        while not try_lock(descriptor, path):
            if time.monotonic() > deadline:
                problem = f"another process has held the store locked for {LONGEST_WAIT:g} s"
                raise StoreError(f"{path}: {problem}; stop that process, or try again")
            time.sleep(POLL)
        try:
            yield
        finally:
            fcntl.flock(descriptor, fcntl.LOCK_UN)
    finally:
        os.close(descriptor)


def try_lock(descriptor: int, path: str) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        raise StoreError(f"{path}: cannot be locked: {error.strerror}; set state_dir to a local disk") from None
    return True
