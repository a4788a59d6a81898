"""Finds the request bodies in a file: one body, a record of a proxy's log, or the lines of a batch."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from repairwatch.adapters.json_values import Json
from repairwatch.config.textfile import MEGABYTE, read_text
from repairwatch.core.errors import InputError
from repairwatch.suite.readers.rows import JSON, json_problem

MAX_REQUESTS = 1000
MAX_FILE_BYTES = 200 * MEGABYTE  # the size of OpenAI's largest batch
# The keys around a body in the batches of OpenAI, Anthropic, Gemini and Bedrock, in that order.
_WRAPPERS = ("body", "params", "request", "modelInput")
_TURNS = {"messages", "input", "contents"}
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*+")
_NOT_A_BODY = {
    r"(?:[^\n]{0,80}[$>%|] )?curl(?:\.exe)?\s": (
        "this is a curl command. Save only the JSON after -d, --data, --data-raw or --json, without the shell's "
        "quotes, and give the command's address as --base-url"
    ),
    r"POST \S+": (
        "this is a whole HTTP request. Save only the JSON after the empty line, and give its address as --base-url"
    ),
}


class Captured(NamedTuple):
    """`url` is the address that the file itself gives for the body, or is empty."""

    body: Json
    url: str


def read_requests(path: Path) -> list[Captured]:
    """Returns at least one request, and at most the first `MAX_REQUESTS`."""
    values = _values(path, read_text(path, MAX_FILE_BYTES))
    records = (record for value in values for record in _records(value))
    return [_unwrapped(record) for record in islice(records, MAX_REQUESTS)] or [Captured({}, "")]


def _values(path: Path, text: str) -> Iterator[Any]:
    position = 0
    while (gap := _BETWEEN_VALUES.match(text, position)) and gap.end() < len(text):
        try:
            value, position = JSON.raw_decode(text, gap.end())
        except (ValueError, RecursionError) as error:
            for start, advice in _NOT_A_BODY.items():
                if re.search(rf"^[ \t]*+{start}", text[:10_000], re.MULTILINE):
                    raise InputError(f"{path}: {advice}") from None
            raise json_problem(str(path), text, gap.end(), error) from None
        if position - gap.end() > 20 * MEGABYTE:
            raise InputError(f"{path}: one JSON value is larger than the limit of 20 MB; save a single request")
        yield value


def _records(value: Any) -> list[Any]:
    """Anthropic's batch is one object, with its lines under `requests`."""
    lines = value.get("requests") if isinstance(value, dict) else value
    return lines if isinstance(lines, list) else [value]


def _unwrapped(record: Any) -> Captured:
    """A null is left out, since to an API it is an absent key."""
    url = ""
    while isinstance(record, dict) and _TURNS.isdisjoint(record):
        if not (wrapper := next((key for key in _WRAPPERS if record.get(key)), None)):
            break
        url, record = str(record.get("url") or url), record[wrapper]
        if isinstance(record, str):
            with suppress(ValueError, RecursionError):
                record = JSON.decode(record)
    fields = record.items() if isinstance(record, dict) else ()
    return Captured({key: value for key, value in fields if value is not None}, url)
