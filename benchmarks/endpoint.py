"""A chat endpoint on loopback that keeps every call, so that each library is measured on the wire and alike."""

import hashlib
import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import httpx

Body = dict[str, Any]
Answerer = Callable[[Body], Body]


@dataclass(frozen=True)
class Call:
    request_bytes: int
    tokens: int
    finish_reason: str


@contextmanager
def endpoint(answer: Answerer) -> Iterator[tuple[str, list[Call]]]:
    """Yields the base URL and the calls so far. What `answer` raises is raised here, lest it count as a bad reply."""
    calls: list[Call] = []
    failures: list[Exception] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = self.rfile.read(int(self.headers["Content-Length"]))
            try:
                body = answer(json.loads(request))
                calls.append(Call(len(request), body["usage"]["total_tokens"], body["choices"][0]["finish_reason"]))
            except Exception as error:
                failures.append(error)
                self.send_error(502)
                return
            content = json.dumps(body).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", calls
        finally:
            server.shutdown()
            if failures:
                raise failures[0]


def always(text: str, finish_reason: str = "stop") -> Answerer:
    """Gives the same reply to every request."""
    return lambda request: {
        "id": "mock",
        "object": "chat.completion",
        "created": 0,
        "model": request["model"],
        "choices": [{"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
    }


def relay(base_url: str, cache: Path) -> Answerer:
    """Passes each request on to a real model, once: the answer is kept in `cache`."""
    cache.mkdir(parents=True, exist_ok=True)

    def answer(request: Body) -> Body:
        kept = cache / f"{hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()}.json"
        if not kept.exists():
            began = time.perf_counter()
            response = httpx.post(f"{base_url.rstrip('/')}/chat/completions", json=request, timeout=600)
            call = {"request": request, "response": response.raise_for_status().json()}
            partial = kept.with_suffix(".partial")
            partial.write_text(json.dumps(call | {"latency": time.perf_counter() - began}))
            partial.replace(kept)
        return dict(json.loads(kept.read_text())["response"])

    return answer
