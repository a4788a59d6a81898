"""`POST /v1/traces` and `POST /v1/logs`: production's calls, by OTLP/HTTP."""

import asyncio
from collections.abc import Callable
from typing import Literal

from fastapi import APIRouter, Request, Response
from starlette.requests import ClientDisconnect

from repairwatch.service.traffic.receiver import MAX_BODY_BYTES, TOO_LARGE, Answer, Export, Receiver
from repairwatch.traffic import otlp
from repairwatch.web.api import media_type

JSON, PROTOBUF = "application/json", "application/x-protobuf"
# The exports that are being read or wait for the worker come to a few seconds of work at most.
MAX_WAITING, MAX_WAITING_BYTES = 256, 2 * MAX_BODY_BYTES
GZIP_RATIO = 8
READ_TIMEOUT = 30.0
# Python's exporter drops a batch if the wait is longer than its own timeout of ten seconds.
RETRY_AFTER = 1
_BUSY = Answer(429, "traffic comes faster than it can be judged; retry, sample it, or add shards")


def traffic_router(receiver: Receiver, count_answer: Callable[[int], None]) -> APIRouter:
    router = APIRouter()
    waiting: dict[int, int] = {}  # the weight in bytes of each request, by its id

    async def take(request: Request, signal: Literal["traces", "logs"], kind: str) -> Answer:
        encoding = request.headers.get("content-encoding", "").strip().lower()
        # A form on another site can post plain text to loopback, but neither of these types.
        if kind not in (JSON, PROTOBUF):
            return Answer(415, f"send the header Content-Type: {PROTOBUF} or {JSON}")
        if encoding not in ("", "identity", "gzip"):
            return Answer(415, "the only Content-Encoding that is taken is gzip")
        if (declared := request.headers.get("content-length", "")).isdecimal() and int(declared) > MAX_BODY_BYTES:
            return TOO_LARGE
        if len(waiting) > MAX_WAITING:
            return _BUSY
        body = bytearray()
        async with asyncio.timeout(READ_TIMEOUT):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    return TOO_LARGE
                waiting[id(request)] = min(len(body) * (GZIP_RATIO if encoding == "gzip" else 1), MAX_BODY_BYTES)
                if sum(waiting.values()) > MAX_WAITING_BYTES:
                    return _BUSY
        export = Export(bytes(body), signal, kind == JSON, encoding == "gzip")
        body.clear()
        return await asyncio.wrap_future(receiver.submit(export))

    async def receive(request: Request, signal: Literal["traces", "logs"]) -> Response:
        kind = media_type(request)
        waiting[id(request)] = 0
        try:
            status, message, rejected = await take(request, signal, kind)
        except (ClientDisconnect, TimeoutError):
            status, message, rejected = Answer(503, "the body did not arrive in time")
        finally:
            del waiting[id(request)]
        count_answer(status)
        is_json = kind != PROTOBUF
        body = otlp.answer(signal, is_json, rejected, message) if status == 200 else otlp.error_status(is_json, message)
        headers = {"retry-after": str(RETRY_AFTER)} if status in (429, 503) else None
        return Response(body, status, headers, JSON if is_json else PROTOBUF)

    @router.post("/v1/traces", summary="Take spans of production's calls, by OTLP/HTTP")
    async def traces(request: Request) -> Response:
        return await receive(request, "traces")

    @router.post("/v1/logs", summary="Take the log records that hold their content, by OTLP/HTTP")
    async def logs(request: Request) -> Response:
        return await receive(request, "logs")

    return router
