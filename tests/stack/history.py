"""Six hours in the life of six targets, lived by a real monitor on a fake clock, and put into a real Prometheus."""

import asyncio
import json
from collections import defaultdict
from contextlib import contextmanager

import httpx
from prometheus_client import generate_latest

from repairwatch.service.actions import Actions
from repairwatch.service.traffic.receiver import Export, Order, WorkerSetup
from repairwatch.service.traffic.worker import ReceiverWorker
from tests.project import FakeClock, Project
from tests.provider import Raw, Server, completion, error, record
from tests.stack.services import free_port, output_of, service
from tests.traffic import sending

STEP, STEPS, SWAP = 1200, 18, 12
END = 1_790_000_400
START = END - STEP * STEPS
PRICED = {"input_price": 10, "output_price": 40, "cost_per_month": 500, "requests_per_day": 10_000}
TARGETS = [
    {"name": "triage", "model": "swapped", "traffic": {"service": "triage"}, **PRICED},
    {"name": "4", "model": "steady", "tickets_per_run": 20},
    {"name": "a+b c/d", "model": "overloaded", "tickets_per_run": 20},
    {"name": "migrating", "model": "overloaded", "tickets_per_run": 5},
    {"name": "retired", "paused": True},
    {"name": "checkout", "base_url": None, "model": None, "traffic": {"service": "checkout"}},
]
TARGETS = [{"every": "20m"} | each for each in TARGETS]


class World:
    """At step SWAP, one model gets worse for probes and production alike, and another stops answering."""

    step = 0

    def answer(self, call):
        model, number, good = call.json["model"], call.number, record(call.ticket)
        if self.step >= SWAP and model == "overloaded":
            return error(503)
        if self.step >= SWAP and model == "swapped":
            is_repair = len(call.json["messages"]) > 1 or call.prompt.count("urgent")
            replies = ["Sorry.", good[:-9], good if is_repair else record(call.ticket, severity="urgent")]
            other = f"```json\n{record(call.ticket, severity='high')}\n```"
            return completion([*replies, other, other, other, good, good][number % 8], model="smaller")
        return error(429) if (number, self.step) == (3, 4) else good

    def calls(self, service, now):
        every = 6 if self.step >= SWAP and service == "triage" else 50
        for number in range(60):
            is_bad = (self.step * 60 + number) % every == 0
            at = now - sending.START - STEP + number * STEP / 60
            yield sending.span(sending.BAD if is_bad else sending.GOOD, at=at)


def scrapes(folder):
    """Yields each step's time and what `/metrics` would have answered."""
    world, clock = World(), FakeClock(START)
    with Server(world.answer) as provider, Server(lambda call: Raw()) as hook:
        project = Project(folder, provider.url)
        project.setup(40, {"webhook": {"url": hook.url}}, TARGETS[1:], **TARGETS[0])
        with project.monitor(clock) as monitor, asyncio.Runner() as loop:
            monitor.start()
            worker = ReceiverWorker(WorkerSetup(monitor.config, monitor.listeners), clock)
            for world.step in range(STEPS + 1):
                clock.time = now = START + world.step * STEP
                jobs = [sending.export(world.calls(name, now), name) for name in ("triage", "checkout")]
                for job in (*(Export(json.dumps(each).encode(), "traces", True) for each in jobs), Order.STOP):
                    for news in worker.handle(job).events:
                        monitor.telemetry.emit(news)
                for runner in monitor.runners.values():
                    if not runner.target.paused:
                        loop.run(runner.run_now(runner.plan(runner.target.tickets_per_run)))
                if world.step == SWAP:
                    with monitor.archive() as archive:
                        Actions(archive).silence(["migrating"], "1d", "moving to another host")
                yield now, generate_latest(monitor.telemetry.registry).decode()
            worker.store.close()


def as_fleets(text, is_copied):
    """One scrape, as that of three probers: with the first target, with all six, and with 200 copies of them."""
    for line in text.splitlines():
        if line.startswith("#"):
            continue
        series, _, value = line.rpartition(" ")
        name, _, labels = series.removesuffix("}").partition("{")
        owner = next((each["name"] for each in TARGETS if f'target="{each["name"]}"' in labels), None)
        fleets = [("six", labels)]
        if owner in (None, "triage"):
            fleets.append(("one", labels))
        if is_copied(name):
            names = (f'"team-{n}/llama-3.3-70b"' for n in range(194) if _original(n) == owner)
            copies = [labels.replace(f'"{owner}"', each) for each in names]
            fleets += [("many", each) for each in (labels, *copies)]
        for prober, each in fleets:
            yield f'{name}{{instance="{prober}:9464"{each and ","}{each}}}', value


def _original(copy):
    """Most of a large fleet is well."""
    return {0: "triage", 1: "a+b c/d"}.get(copy % 40, "4")


@contextmanager
def prometheus(folder, is_copied):
    """Its API. `is_copied` says which metrics the fleet of 200 needs."""
    samples = defaultdict(list)
    for now, text in scrapes(folder):
        for series, value in as_fleets(text, is_copied):
            samples[series].append(f"{series} {value} {now}\n")
    (folder / "samples").write_text("".join(line for lines in samples.values() for line in lines) + "# EOF\n")
    blocks = ["tsdb", "create-blocks-from", "--max-block-duration=200h", "openmetrics"]
    output_of("promtool", *blocks, folder / "samples", folder / "blocks")
    (folder / "empty.yml").touch()
    address = f"127.0.0.1:{free_port()}"
    flags = [f"--config.file={folder}/empty.yml", f"--storage.tsdb.path={folder}/blocks"]
    with (
        service(["prometheus", *flags, f"--web.listen-address={address}"], folder / "log", f"http://{address}/-/ready"),
        httpx.Client(base_url=f"http://{address}/api/v1/", timeout=60) as client,
    ):

        def ask(route, **values):
            answer = client.post(route, data=values)
            assert answer.is_success, (values, answer.text)
            return answer.json()["data"]["result"]

        yield ask
