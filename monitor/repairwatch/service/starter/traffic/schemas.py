"""Finds a prompt's schema: the one that its calls report, the one in its messages, or one that fits its replies."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from repairwatch.core.errors import InputError
from repairwatch.core.reply.reader import read
from repairwatch.core.request import SYSTEM_ROLES
from repairwatch.core.result import Reply
from repairwatch.core.schema.validator import Schema
from repairwatch.core.traffic import TrafficCall
from repairwatch.service.starter.traffic.masking import masked

RECENT = 25  # what most of this many of the newest calls have is what production sends now
_RARE = 0.05  # a type or an absence that is rarer than this is taken for the model's mistake
_MOST_REPLIES, _MOST_FIELDS, _DEEPEST = 2000, 200, 12
_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}
_SCHEMA_START = re.compile(r'\{\s*"(?:\$defs|\$schema|properties|type|title|description|additionalProperties)"')


def reported_schema(calls: Sequence[TrafficCall]) -> Schema | None:
    """Returns the commonest usable schema that the newest calls report. The calls are oldest first."""
    counts = Counter(json.dumps(call.schema) for call in [call for call in calls if call.schema][-RECENT:][::-1])
    return next(_usable(json.loads(text) for text, _ in counts.most_common()), None)


def schema_in_messages(call: TrafficCall) -> Schema | None:
    def documents(text: str) -> Iterator[Any]:
        for start in list(_SCHEMA_START.finditer(text))[:20]:
            with suppress(ValueError, RecursionError):
                if isinstance((found := json.JSONDecoder().raw_decode(text, start.start())[0]).get("properties"), dict):
                    yield found

    instructions = (turn.content for turn in call.messages or () if turn.role in SYSTEM_ROLES)
    return next(_usable(found for text in instructions for found in documents(text)), None)


def _usable(documents: Iterator[Any]) -> Iterator[Schema]:
    for document in documents:
        with suppress(InputError):
            yield Schema(document)


def inferred_schema(calls: Sequence[TrafficCall]) -> tuple[Schema, int] | None:
    """Returns a schema and the number of replies behind it, or None if most replies are not JSON."""
    replies = [call.answer for call in calls if isinstance(call.answer, Reply)][-_MOST_REPLIES:]
    readings = (
        read(each.text, each.finish_reason, expect_array=each.text.lstrip("`json \n").startswith("["))
        for each in replies
    )
    records = [each.value for each in readings if not each.cause and isinstance(each.value, dict | list)]
    if not records or 2 * len(records) < len(replies):
        return None
    return Schema(_fitting(records, 0)), len(records)


def _fitting(values: Sequence[Any], depth: int) -> dict[str, Any]:
    """Returns a schema of types and keys only, since a few replies cannot show all the allowed values."""
    kinds: dict[str, list[Any]] = defaultdict(list)
    for value in values:
        kinds[_TYPES.get(type(value), "null")].append(value)
    given = len(values) - len(kinds.get("null", ()))
    types = [kind for kind, found in kinds.items() if kind == "null" or len(found) >= _RARE * given]
    if not given or depth == _DEEPEST:
        return {}
    schema: dict[str, Any] = {"type": types[0] if len(types) == 1 else types}
    if "array" in types:
        schema["items"] = _fitting([item for items in kinds["array"] for item in items], depth + 1)
    if "object" in types:
        records = kinds["object"]
        counts = Counter(key for record in records for key in record)
        # Keys can be data, such as addresses. Those are rare, or masking finds them.
        keys = [key for key, count in counts.items() if count >= _RARE * len(records) and masked(key) == key]
        schema["properties"] = {
            key: _fitting([record[key] for record in records if key in record], depth + 1)
            for key in keys[:_MOST_FIELDS]
        }
        schema["required"] = [key for key in keys[:_MOST_FIELDS] if counts[key] >= (1 - _RARE) * len(records)]
    return schema
