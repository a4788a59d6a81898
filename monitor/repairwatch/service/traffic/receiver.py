"""Hands OTLP exports to the worker process one at a time, and passes on what that reports."""

import logging
import queue
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from enum import Enum, auto
from multiprocessing.connection import Connection, Pipe
from typing import Literal, NamedTuple

from repairwatch.config.model import Config
from repairwatch.core.log import event
from repairwatch.core.words import one_line
from repairwatch.recording.events import Event
from repairwatch.telemetry.hub import Telemetry

MAX_BODY_BYTES = 16 * 2**20
SETTLE_EVERY = 0.5
RESTART_AFTER = 5.0
_SERVICES_LOGGED = 20


class Export(NamedTuple):
    body: bytes
    signal: Literal["traces", "logs"]
    is_json: bool
    is_gzipped: bool = False


class Order(Enum):
    SETTLE = auto()
    WAIT = auto()  # the same, but a store that has been replaced is not to be opened yet
    FLUSH = auto()  # record all that waits
    STOP = auto()


class WorkerSetup(NamedTuple):
    config: Config
    names: Sequence[str]  # the targets that this process serves


class Answer(NamedTuple):
    status: int
    message: str = ""
    rejected: int = 0


class Report(NamedTuple):
    answer: Answer
    events: Sequence[Event] = ()
    unmatched: Counter[str | None] | None = None  # by service
    fault: str | None = None


TOO_LARGE = Answer(413, f"the body is larger than {MAX_BODY_BYTES // 2**20} MiB unpacked; send smaller batches")
_NO_WORKER = Answer(503, "traffic cannot be taken just now; try again later")


class Receiver:
    """It starts with the first export, unless it is started before. Whoever submits exports limits how many wait."""

    def __init__(
        self, config: Config, names: Sequence[str], telemetry: Telemetry, is_store_displaced: Callable[[], bool]
    ) -> None:
        self.fault: str | None = None
        self._setup = self._sent = WorkerSetup(config, names)
        self._turn = threading.Lock()  # with the worker
        self._telemetry = telemetry
        self._is_store_displaced = is_store_displaced
        self._jobs: queue.SimpleQueue[tuple[Export, Future[Answer]] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="traffic", daemon=True)
        self._is_stopping = False
        self._worker: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._next_start = 0.0
        self._logged: set[str | None] = set()

    def start(self) -> None:
        if self._thread.ident is None:
            self._thread.start()

    def submit(self, export: Export) -> Future[Answer]:
        self.start()
        answer: Future[Answer] = Future()
        self._jobs.put((export, answer))
        return answer

    def hold(self) -> None:
        """Returns when all that was acknowledged has been recorded. Further exports wait until `resume`."""
        self._turn.acquire()
        if self._worker:
            self._exchange(Order.FLUSH)

    def resume(self, config: Config, names: Sequence[str]) -> None:
        self._setup = WorkerSetup(config, names)
        self._turn.release()

    def close(self) -> None:
        """Returns when all that was acknowledged has been recorded."""
        if self._thread.is_alive():
            self._is_stopping = True
            self._jobs.put(None)
            self._thread.join()

    def _work(self) -> None:
        due = 0.0
        while not self._is_stopping:
            if time.monotonic() >= due:
                self._ask(Order.WAIT if self._is_store_displaced() else Order.SETTLE)
                due = time.monotonic() + SETTLE_EVERY
            with suppress(queue.Empty):
                if job := self._jobs.get(timeout=max(0, due - time.monotonic())):
                    export, answer = job
                    if answer.set_running_or_notify_cancel():
                        answer.set_result(_NO_WORKER if self.fault else self._ask(export))
        if self._worker:
            self._ask(Order.STOP)
        self._end_worker()

    def _ask(self, job: Export | Order) -> Answer:
        with self._turn:
            if self._worker and self._sent is not self._setup:
                self._sent = self._setup
                self._exchange(self._setup)
            return self._exchange(job)

    def _exchange(self, job: Export | Order | WorkerSetup) -> Answer:
        if not self._worker and time.monotonic() < self._next_start:
            return _NO_WORKER
        try:
            pipe = self._worker[1] if self._worker else self._start_worker()
            pipe.send(job)
            report: Report | str = pipe.recv()
        except (OSError, EOFError) as error:
            report = f"the worker process has ended, or cannot start ({type(error).__name__})"
        if isinstance(report, str):
            self._end_worker()
            self._next_start, report = time.monotonic() + RESTART_AFTER, Report(_NO_WORKER, fault=report)
        if report.fault and not self.fault:
            event(logging.ERROR, "traffic cannot be recorded", error=report.fault)
        self.fault = report.fault and "traffic cannot be recorded; the log says why"
        for news in report.events:
            self._telemetry.emit(news)
        for service, calls in (report.unmatched or {}).items():
            self._telemetry.counters.unmatched_calls.inc(calls)
            if (name := service and one_line(service, 80)) not in self._logged and len(self._logged) < _SERVICES_LOGGED:
                self._logged.add(name)
                event(logging.INFO, "calls match no target's `traffic`, and are left out", service=name)
        return report.answer

    def _start_worker(self) -> Connection:
        ours, theirs = Pipe()
        with theirs:
            command = [sys.executable, "-P", "-m", "repairwatch.service.traffic.worker", str(theirs.fileno())]
            # In a session of its own, it outlives a Ctrl-C for long enough to record what it holds.
            child = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()], start_new_session=True
            )
        self._worker = child, ours
        self._sent = self._setup
        ours.send(self._setup)
        return ours

    def _end_worker(self) -> None:
        if self._worker:
            (child, pipe), self._worker = self._worker, None
            pipe.close()
            child.wait()
