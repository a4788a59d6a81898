"""Writes JSON paths and values for messages, and compares two records path by path."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

MAX_LEAVES = 500
_PLAIN_KEY = re.compile(r"[^\W\d]\w{0,59}")


def path_of(keys: Iterable[str | int]) -> str:
    return "$" + "".join(f".{k}" if isinstance(k, str) and _PLAIN_KEY.fullmatch(k) else f"[{show(k)}]" for k in keys)


def pointer_keys(pointer: str) -> list[str]:
    """Splits a JSON pointer such as `/result/text` or `#/$defs/Item` into its keys."""
    return [key.replace("~1", "/").replace("~0", "~") for key in pointer.split("/")[1:]]


def show(value: Any, limit: int = 60) -> str:
    """Writes a value as short JSON text, for a message."""
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def words_in(part: Any) -> frozenset[str]:
    """Returns every string in a JSON value, including its keys."""
    if isinstance(part, dict | list):
        return frozenset().union(*map(words_in, [*part, *part.values()] if isinstance(part, dict) else part))
    return frozenset([part] if isinstance(part, str) else ())


class FieldDifference(NamedTuple):
    """One path in two records. Each value is JSON text, or None if that record lacks the path."""

    path: str
    before: str | None
    after: str | None

    @property
    def differs(self) -> bool:
        return self.before != self.after


def differences(before: Any, after: Any) -> list[FieldDifference]:
    """Lists the fields of both records, those that differ first. A list of scalars counts as one field."""
    old, new = (dict(_leaves(record, [])) for record in (before, after))
    rows = (FieldDifference(path, old.get(path), new.get(path)) for path in old | new)
    return sorted(rows, key=lambda row: not row.differs)[:MAX_LEAVES]


def _leaves(value: Any, keys: list[str | int]) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _leaves(item, [*keys, key])
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        for index, item in enumerate(value):
            yield from _leaves(item, [*keys, index])
    else:
        yield path_of(keys), json.dumps(value, ensure_ascii=False)
