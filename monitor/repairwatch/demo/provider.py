"""A chat completions endpoint on loopback that answers from the recordings."""

import json
import threading
from enum import StrEnum
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

from repairwatch.adapters.json_values import dig
from repairwatch.adapters.replay import prompt_hash, read_recording
from repairwatch.config.bundled import bundled
from repairwatch.core.request import Prompt
from repairwatch.core.result import Reply

MAX_REQUEST_BYTES = 2**20


class Serving(StrEnum):
    GOOD = "Q8_0"
    SWAPPED = "Q2_K"
    OUTAGE = "outage"


def recording_of(serving: Serving) -> Path:
    return bundled("fixtures", "recorded", f"smollm2-360M-{serving}.jsonl")


def completion_of(reply: Reply) -> dict[str, Any]:
    choice = {"message": {"role": "assistant", "content": reply.text}, "finish_reason": reply.finish_reason}
    usage = {"prompt_tokens": reply.input_tokens, "completion_tokens": reply.output_tokens}
    return {"model": reply.model, "choices": [choice], "usage": usage}


class RecordedProvider(ThreadingHTTPServer):
    def __init__(self) -> None:
        self._recordings = {name: read_recording(recording_of(name)) for name in Serving if name is not Serving.OUTAGE}
        super().__init__(("127.0.0.1", 0), _Handler)
        self.serving = Serving.GOOD
        self.base_url = f"http://127.0.0.1:{self.server_address[1]}/v1"

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, *_: object) -> None:
        """A prober that is stopped hangs up in mid-call."""

    def answer(self, prompt: str) -> tuple[int, dict[str, Any]]:
        if self.serving is Serving.OUTAGE:
            return 503, {"error": {"message": "Service unavailable (an outage simulated by the demo)"}}
        reply = self._recordings[self.serving].get(prompt_hash(Prompt(prompt)))
        if not isinstance(reply, Reply):
            return 400, {"error": {"message": "The demo has recorded replies for the bundled tickets only"}}
        return 200, completion_of(reply)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: RecordedProvider

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(min(int(self.headers["content-length"]), MAX_REQUEST_BYTES)))
        status, answer = self.server.answer(str(dig(request, "messages", 0, "content")))
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass
