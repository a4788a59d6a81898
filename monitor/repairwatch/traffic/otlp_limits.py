"""Refuses an OTLP export that holds far more items than a real one.

An empty span takes two bytes, so 16 MiB can hold eight million. Decoding them would take a minute and gigabytes.
"""

import json
from collections.abc import Iterator
from itertools import count
from typing import Any

from repairwatch.core.errors import InputError

MAX_RECORDS = 100_000  # spans or log records; SDKs send 512 at a time, and the Collector 8,192
MAX_PARTS = 1_000_000  # attributes and events in protobuf, and objects in JSON
# The tags that lead from an export to its resources, their scopes, and the scopes' records.
_PATH_TO_RECORDS = (0x0A, 0x12, 0x12)
_VARINT, _LENGTH_PREFIXED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}  # by wire type


def check_records(number: int) -> None:
    if number > MAX_RECORDS:
        raise InputError(f"the export holds more than {MAX_RECORDS:,} spans or log records; send smaller batches")


def check_parts(number: int) -> None:
    if number > MAX_PARTS:
        raise InputError(
            f"the export holds more than {MAX_PARTS:,} attributes, events or objects; send smaller batches"
        )


def parse_json(body: bytes) -> Any:
    """Parses JSON, and stops at the limit. Objects are counted only if the body has enough braces to pass it."""
    numbers = count(1)

    def counted(found: dict[str, Any]) -> dict[str, Any]:
        check_parts(next(numbers))
        return found

    return json.loads(body, object_hook=counted if body.count(b"{") > MAX_PARTS else None)


def check_protobuf(body: bytes) -> None:
    """Counts the records before protobuf's parser sees them, since that allocates 170 bytes for each."""
    if len(body) <= 2 * MAX_RECORDS:
        return
    messages, fields = [(0, len(body))], 0
    for wanted in _PATH_TO_RECORDS:
        outer, messages = messages, []
        for start, end in outer:
            for tag, place in _fields(body, start, end):
                check_parts(fields := fields + 1)
                if tag == wanted:
                    messages.append(place)
                    check_records(len(messages))


def _fields(body: bytes, at: int, end: int) -> Iterator[tuple[int, tuple[int, int]]]:
    """Yields the tag of each field of a message, with its content's start and end. The parser reports any damage."""
    while at < end:
        tag, at = _varint(body, at, end)
        wire_type = tag & 7
        if wire_type == _LENGTH_PREFIXED:
            size, at = _varint(body, at, end)
        elif wire_type == _VARINT:
            size = _varint(body, at, end)[1] - at
        else:
            size = _FIXED_SIZES.get(wire_type, 0)
        if at + size > end:
            return
        yield tag, (at, at + size)
        at += size


def _varint(body: bytes, at: int, end: int) -> tuple[int, int]:
    """Returns the number at a position, and the position after it."""
    number = shift = 0
    while at < end and shift < 64:
        byte, at = body[at], at + 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
        shift += 7
    return number, at
