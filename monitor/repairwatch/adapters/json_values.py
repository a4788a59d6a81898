"""Takes values out of JSON that may have any shape. A value of the wrong type counts as absent."""

import json
from typing import Any

Json = dict[str, Any]


def dig(value: Any, *keys: str | int) -> Any:
    """`value[a][b]...`, or None as soon as the shape is not as hoped."""
    for key in keys:
        if isinstance(value, dict):
            value = value.get(key)
        elif isinstance(value, list) and str(key).isdecimal() and int(key) < len(value):
            value = value[int(key)]
        else:
            return None
    return value


def table(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def text_or_none(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def as_text(value: Any) -> str | None:
    """A string as it is, and any other value as JSON. None for null, or for what is nested too deep to write."""
    try:
        return value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)
    except RecursionError:
        return None


def count_or_none(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 10**9 else None


def sum_of(*counts: Any) -> int | None:
    known = [count for count in map(count_or_none, counts) if count is not None]
    return sum(known) if known else None
