"""What production's traffic costs: CPU a call, memory and the store's size over many calls, and refusals.

    python -m benchmarks.traffic [CALLS]

CPU is process time, so other work on the machine matters little. Memory is read from /proc, so this needs Linux.
"""

import argparse
import gc
import json
import random
import re
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from repairwatch.config.load import load_config
from repairwatch.config.suite_files import SuiteFiles
from repairwatch.core.clock import Clock
from repairwatch.core.judge import judge
from repairwatch.core.result import Reply
from repairwatch.service.traffic.receiver import MAX_BODY_BYTES, Export, Order, WorkerSetup
from repairwatch.service.traffic.worker import ReceiverWorker
from repairwatch.suite.load import load_suite
from repairwatch.traffic.assembly import Assembler
from repairwatch.traffic.otlp import decode

SUITE = load_suite(SuiteFiles())
CONFIG = '[[targets]]\nname = "triage"\ntraffic = { service = "triage", contains = "You triage" }\n'
BATCH = 512  # the SDKs' default
TIMED_CALLS = 20_480
FAILING = 0.02
CALLS_A_SECOND = 20  # of the simulated service
PROTOBUF = {"content-type": "application/x-protobuf"}


def exports(calls: int) -> Iterator[bytes]:
    """Spans in OpenTelemetry's own form, with the bundled tickets. Most failures are re-asked."""
    draw, began = random.Random(1), time.time() - calls / CALLS_A_SECOND
    messages: list[tuple[str, str]] = []
    for first in range(0, calls, BATCH):
        export = ExportTraceServiceRequest()
        group = export.resource_spans.add()
        group.resource.attributes.add(key="service.name").value.string_value = "triage"
        spans = group.scope_spans.add().spans
        for number in range(first, min(first + BATCH, calls)):
            if not messages:
                ticket, trace = draw.choice(SUITE.tickets), draw.randbytes(16)
                messages = [("system", "You triage support tickets."), ("user", f"Ticket {number}:\n{ticket.text}")]
            fails = draw.random() < FAILING
            reply = json.dumps((ticket.expected or {}) | ({"severity": "urgent"} if fails else {}))
            start = int((began + number / CALLS_A_SECOND) * 1e9)
            span = spans.add(trace_id=trace, span_id=draw.randbytes(8), name="chat small")
            span.start_time_unix_nano, span.end_time_unix_nano = start, start + 40_000_000
            for key, text in {
                "operation.name": "chat",
                "request.model": "small",
                "response.model": "small-1",
                "response.id": f"chatcmpl-{number}",
                "input.messages": _messages(messages),
                "output.messages": _messages([("assistant", reply)]),
            }.items():
                span.attributes.add(key=f"gen_ai.{key}").value.string_value = text
            for key, tokens in {"input_tokens": 120, "output_tokens": 30}.items():
                span.attributes.add(key=f"gen_ai.usage.{key}").value.int_value = tokens
            is_reasked = fails and draw.random() < 0.8
            messages = [*messages, ("assistant", reply), ("user", "Fix the severity.")] if is_reasked else []
        yield export.SerializeToString()


def _messages(turns: list[tuple[str, str]]) -> str:
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]} for role, text in turns])


def cpu(folder: Path) -> None:
    """The two sides take each export in turn, so that both meet the same load on the machine."""
    worker, assembler = (
        ReceiverWorker(WorkerSetup(load_config(folder / "repairwatch.toml"), ["triage"]), Clock()),
        Assembler(),
    )
    floor = whole = 0.0
    gc.set_threshold(50_000)  # as in the worker's process
    for body in exports(TIMED_CALLS):
        began = time.process_time()
        for call in assembler.add(decode(body, "traces", False), 0):
            assert isinstance(call.answer, Reply)
            judge(call.answer, SUITE.schema)
        middle = time.process_time()
        assert worker.handle(Export(body, "traces", False)).answer.status == 200
        floor, whole = floor + middle - began, whole + time.process_time() - middle
    began = time.process_time()
    worker.handle(Order.STOP)
    whole += time.process_time() - began
    worker.store.close()
    print(f"only decoding and validating: {floor / TIMED_CALLS * 1e6:.0f} µs a call")
    print(f"the whole intake: {whole / TIMED_CALLS * 1e6:.0f} µs a call, {TIMED_CALLS / whole:,.0f} calls a second,")
    print(f"  which is {whole / floor:.2f} times the CPU")


@contextmanager
def serving(folder: Path) -> Iterator[tuple[httpx.Client, list[int]]]:
    """Gives a client, and the ids of the processes of `serve` and its worker."""
    log = folder / "serve.log"
    with log.open("w") as file:
        child = subprocess.Popen([sys.executable, "-m", "repairwatch", "serve", "--port", "0"], cwd=folder, stderr=file)
    try:
        while not (found := re.search(r"url=(\S+)", log.read_text())):
            assert child.poll() is None, log.read_text()
            time.sleep(0.1)
        with httpx.Client(base_url=found[1], timeout=120, trust_env=False) as client:
            client.post("/v1/traces", headers=PROTOBUF).raise_for_status()
            children = (path.read_text().split() for path in Path(f"/proc/{child.pid}/task").glob("*/children"))
            yield client, [child.pid, *(int(each) for ids in children for each in ids)]
    finally:
        child.terminate()
        child.wait()


def peak_memory(processes: list[int]) -> str:
    found = (re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{each}/status").read_text())[0] for each in processes)
    sizes = [int(kilobytes) / 1024 for kilobytes in found]
    return f"peak memory {sum(sizes):.0f} MB ({' + '.join(f'{size:.0f}' for size in sizes)})"


def store_size(folder: Path) -> str:
    return f"store {sum(path.stat().st_size for path in (folder / 'state').iterdir()) / 2**20:.1f} MB"


def volume(folder: Path, calls: int) -> None:
    with serving(folder) as (client, processes):
        for number, body in enumerate(exports(calls), 1):
            client.post("/v1/traces", content=body, headers=PROTOBUF).raise_for_status()
            if number % max(1, calls // BATCH // 4) == 0:
                print(f"after {number * BATCH:,} calls: {peak_memory(processes)}, {store_size(folder)}", flush=True)
        ticks = sum(int(n) for each in processes for n in Path(f"/proc/{each}/stat").read_text().split()[13:15])
        memory = peak_memory(processes)
    print(f"{calls:,} calls through `serve`: {memory}, {store_size(folder)}, {ticks / 100:.1f} s of CPU with its start")


def refusals(folder: Path) -> None:
    packer, megabyte = zlib.compressobj(wbits=31), bytes(2**20)
    bomb = b"".join(packer.compress(megabyte) for _ in range(64)) + packer.flush()
    cases: dict[str, tuple[bytes | Iterable[bytes], dict[str, str]]] = {
        "a body one byte past the limit": (bytes(MAX_BODY_BYTES + 1), {}),
        "a chunked body of 256 MB": ((megabyte for _ in range(256)), {}),
        "a gzip that unpacks to 4 GB": (bomb * 64, {"content-encoding": "gzip"}),
    }
    with serving(folder) as (client, processes):
        print(f"at rest: {peak_memory(processes)}")
        for name, (body, headers) in cases.items():
            began = time.perf_counter()
            status = client.post("/v1/traces", content=body, headers=PROTOBUF | headers).status_code
            print(f"{name}: {status} in {time.perf_counter() - began:.2f} s, {peak_memory(processes)}")


@contextmanager
def project() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "repairwatch.toml").write_text(CONFIG)
        yield Path(name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calls", type=int, nargs="?", default=100_000, help="how many to send through `serve`")
    calls = parser.parse_args().calls
    with project() as first, project() as second, project() as third:
        cpu(first)
        volume(second, calls)
        refusals(third)
