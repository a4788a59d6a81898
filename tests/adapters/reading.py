"""Reads a made-up body or stream in any protocol, without a socket."""

import json

import pytest

from repairwatch import Unavailable
from repairwatch.adapters.chat import read_stream
from repairwatch.adapters.http.wire import MAX_BODY_BYTES, Response
from repairwatch.adapters.protocols.registry import PROTOCOLS
from repairwatch.core.judge import judge
from repairwatch.suite.schemas import load_schema
from tests.protocols import framed
from tests.provider import record

GOOD, SCHEMA = record("T-0"), load_schema(None)
each_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)
each_way = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


def fed(protocol, events):
    """An event is JSON, or bytes that are sent as they are."""
    stream = PROTOCOLS[protocol].stream()
    body = b"".join(e if isinstance(e, bytes) else framed(protocol, [e], whole=False)[-1] for e in events)
    stream.feed(body)
    return stream, Response(200, {}, body[: MAX_BODY_BYTES + 1])


def read(protocol, body, tool=None):
    """A list is a stream's events."""
    if isinstance(body, list):
        return read_stream(PROTOCOLS[protocol], *fed(protocol, body), 0, tool)
    return PROTOCOLS[protocol].read(Response(200, {}, json.dumps(body).encode()), 0, tool)


def verdict(found):
    return found.cause if isinstance(found, Unavailable) else next(iter(judge(found, SCHEMA).causes), "valid")


def changed(value, keys, change):
    if isinstance(value, dict):
        return {key: change(item) if key in keys else changed(item, keys, change) for key, item in value.items()}
    return [changed(item, keys, change) for item in value] if isinstance(value, list) else value


def chunk(reason=None, index=0, generation="a", **delta):
    return {"id": generation, "choices": [{"index": index, "delta": delta, "finish_reason": reason}]}
