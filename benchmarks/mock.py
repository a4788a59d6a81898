"""A fast provider in a process of its own, so that its CPU is not charged to what is measured.

It also takes OTLP spans and Sentry envelopes. Of every 50 tickets, 4 need one repair and 1 exhausts.
"""

import asyncio
import json
import multiprocessing
import re
import socket
from collections import Counter
from contextlib import contextmanager

import httpx

_TICKET = re.compile(rb"Ticket T-(\d+):")
_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
# Every library's repair names the value it was given, which no ticket holds.
WRONG = "middling"


class _Provider(asyncio.Protocol):
    def __init__(self, counts, delay, outages):
        self.counts, self.delay, self.outages, self.buffer = counts, delay, outages, b""

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.buffer += data
        head, found, body = self.buffer.partition(b"\r\n\r\n")
        length = _LENGTH.search(head)
        if found and len(body) >= (int(length[1]) if length else 0):
            self.buffer = b""
            path = head.split()[1]
            is_chat = path.endswith(b"/chat/completions")
            status, answer = self._chat(body) if is_chat else (200, self.counts if path == b"/counts" else {})
            self.counts["other"] += not is_chat
            content = json.dumps(answer).encode()
            response = b"HTTP/1.1 %d X\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%s"
            response %= (status, len(content), content)
            asyncio.get_running_loop().call_later(self.delay * is_chat, self.transport.write, response)

    def _chat(self, body):
        number, is_repair = int(_TICKET.search(body)[1]), WRONG.encode() in body
        self.counts["calls"] += 1
        self.counts["tickets"] += not is_repair
        if self.outages and self.counts["calls"] % 20_000 < 1000:
            return 503, {"error": {"message": "overloaded"}}
        fails = number % 50 == 0 or (number % 10 == 0 and not is_repair)
        record = {"ticket_id": f"T-{number:03}", "severity": WRONG if fails else "low"}
        content = json.dumps(record | {"components": ["api"], "customer_impact": True})
        choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": "stop"}
        usage = {"prompt_tokens": 200, "completion_tokens": 30, "total_tokens": 230}
        return 200, {
            "id": "x",
            "object": "chat.completion",
            "created": 1,
            "model": "m",
            "choices": [choice],
            "usage": usage,
        }


def _serve(listener, delay, outages):
    async def forever():
        counts = Counter()
        loop = asyncio.get_running_loop()
        await (
            await loop.create_server(lambda: _Provider(counts, delay, outages), sock=listener, backlog=2048)
        ).serve_forever()

    asyncio.run(forever())


@contextmanager
def mock_provider(delay=0.0, outages=False):
    """Yields its URL. With `outages`, 1,000 calls in every 20,000 are lost in a row."""
    with socket.create_server(("127.0.0.1", 0), backlog=2048) as listener:
        process = multiprocessing.Process(target=_serve, args=(listener, delay, outages), daemon=True)
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            process.terminate()


def counts(url):
    return httpx.get(f"{url}/counts").json()


def telemetry_to(url):
    return {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "SENTRY_DSN": url.replace("//", "//key@") + "/1"}
