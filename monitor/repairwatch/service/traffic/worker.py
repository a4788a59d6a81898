"""Decodes, judges and records the exports that `serve` receives. It runs as a process of its own.

A thread would share the interpreter's lock with the probes and the pages. It would slow both, and the probes would
report that as the provider's latency.
"""

import gc
import gzip
import io
import signal
import sys
import traceback
import zlib
from collections import Counter
from contextlib import suppress
from multiprocessing.connection import Connection

from repairwatch.config.importing import forget_imported
from repairwatch.core.clock import Clock
from repairwatch.core.errors import InputError, StoreError
from repairwatch.core.traffic import TrafficCall
from repairwatch.probing.status import Statuses
from repairwatch.recording.events import Event
from repairwatch.service.suites import suites_of
from repairwatch.service.traffic.receiver import MAX_BODY_BYTES, TOO_LARGE, Answer, Export, Order, Report, WorkerSetup
from repairwatch.service.traffic.recorders import traffic_recorders
from repairwatch.store.store import Store
from repairwatch.traffic.assembly import Assembler
from repairwatch.traffic.intake import Intake
from repairwatch.traffic.otlp import decode

PRUNE_EVERY = 60.0
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


class ReceiverWorker:
    def __init__(self, setup: WorkerSetup, clock: Clock) -> None:
        self.store = Store(setup.config.state_dir)
        self._clock = clock
        self._events: list[Event] = []
        self._assembler = Assembler()
        self._calls: list[TrafficCall] = []  # they stay here for as long as the store fails
        self._pruned = 0.0
        self._follow(setup)

    def _follow(self, setup: WorkerSetup) -> None:
        self._config = config = setup.config
        targets = [config.target(name) for name in setup.names]
        forget_imported()
        suites, statuses = suites_of(config, targets), Statuses(config, self.store, self._clock)
        self._intake = Intake(config.targets, traffic_recorders(statuses, targets, suites, self._events.append))

    def handle(self, job: Export | Order | WorkerSetup) -> Report:
        answer, fault = Answer(200), None
        try:
            if isinstance(job, Export):
                answer = self._receive(job)
            elif isinstance(job, WorkerSetup):
                self._follow(job)
            else:
                self._settle(job)
        except StoreError as error:
            answer, fault = Answer(503, "the store cannot be written"), str(error)
        report = Report(answer, list(self._events), self._intake.unmatched, fault)
        self._events.clear()
        self._intake.unmatched = Counter()
        return report

    def _receive(self, export: Export) -> Answer:
        self._take([])
        try:
            body = export.body
            if export.is_gzipped:
                body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BODY_BYTES + 1)
            if len(body) > MAX_BODY_BYTES:
                return TOO_LARGE
            batch = decode(body, export.signal, export.is_json)
        except (OSError, EOFError, zlib.error):
            return Answer(400, "the body is not valid gzip")
        except InputError as error:
            return Answer(400, str(error))
        misdated = self._intake.misdated
        self._take(self._assembler.add(batch, self._clock.now()))
        misdated = self._intake.misdated - misdated
        return Answer(200, "calls with an impossible time were left out" if misdated else "", misdated)

    def _take(self, calls: list[TrafficCall]) -> None:
        self._calls += calls
        self._intake.add(self._calls, self._clock.now())
        self._calls.clear()

    def _settle(self, order: Order) -> None:
        if order is not Order.WAIT and self.store.database.is_displaced() and Store.exists(self._config.state_dir):
            self.store.database.reopen()
        now = self._clock.now()
        until = None if order is Order.STOP else now
        self._take(self._assembler.flush(until))
        self._intake.settle(None if order is Order.FLUSH else until)
        if order is Order.STOP or abs(now - self._pruned) >= PRUNE_EVERY:
            self._pruned = 0 if self.store.texts.prune(self._config.retention, now) else now


def main() -> None:
    """Follows `serve`'s orders. However `serve` ends, this process first records what it holds."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    with Connection(int(sys.argv[1])) as pipe, suppress(EOFError, ConnectionError):
        worker, job = None, None
        try:
            setup = pipe.recv()
            while job is not Order.STOP:
                job = pipe.recv()
                worker = worker or ReceiverWorker(setup, Clock())
                pipe.send(worker.handle(job))
        except (EOFError, ConnectionError):
            pass
        except (InputError, StoreError) as error:
            pipe.send(str(error))
        except Exception as error:  # its message may quote production's text
            place = traceback.extract_tb(error.__traceback__)[-1]
            pipe.send(f"{type(error).__name__} at {place.filename}:{place.lineno}")
        finally:
            if worker:
                with suppress(Exception):
                    worker.handle(Order.STOP)
                worker.store.close()


if __name__ == "__main__":
    main()
