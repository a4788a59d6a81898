"""Reads the time of a call from a log."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from repairwatch.core.errors import InputError
from repairwatch.core.words import one_line

_FIRST_TIME, LAST_TIME = 946_684_800, 4_102_444_800  # the years 2000 and 2100


def read_time(value: Any, key: str) -> float:
    """Takes ISO 8601, which is in UTC unless it names an offset, or the time since 1970 in s, ms, µs or ns."""
    if value in (None, ""):
        raise InputError(f'"{key}" is missing')
    text = str(value).strip()
    with suppress(ValueError):
        for unit in (1, 1e3, 1e6, 1e9):
            if _FIRST_TIME <= (seconds := float(text) / unit) < LAST_TIME:
                return seconds
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text.strip('"').upper().removesuffix(" UTC"))
        if _FIRST_TIME <= (seconds := moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()) < LAST_TIME:
            return seconds
    raise InputError(f'"{key}" is "{one_line(text, 40)}"; write it as 2026-01-31T09:30:00Z or as seconds since 1970')
