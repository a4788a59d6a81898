"""Says where the request that a written config sends differs from the captured one."""

import json
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from repairwatch.adapters.json_values import Json
from repairwatch.core.paths import path_of, show
from repairwatch.core.words import encodable
from repairwatch.service.starter.fields import TURN_FIELDS

_ABSENT = object()
_SHOWN = 80


def differences(captured: Json, ours: Json) -> list[str]:
    return list(map(encodable, _compare(captured, ours, [])))


def _compare(theirs: Any, ours: Any, keys: list[str | int]) -> Iterator[str]:
    is_in_turns = bool(keys) and keys[0] in TURN_FIELDS
    if theirs == ours or (is_in_turns and theirs is None and ours is _ABSENT):
        return
    if isinstance(theirs, dict) and isinstance(ours, dict):
        for key in theirs | ours:
            yield from _compare(theirs.get(key, _ABSENT), ours.get(key, _ABSENT), [*keys, key])
    elif isinstance(theirs, list) and isinstance(ours, list):
        yield from _compare_lists(theirs, ours, keys)
    elif isinstance(theirs, list) and isinstance(ours, str):
        # The start of a long text would look the same on both sides, and hide a key such as cache_control.
        lost = sorted({key for part in theirs if isinstance(part, dict) for key in part} - {"type", "text"})
        without = f", without {show(lost, _SHOWN)}" if lost else ""
        yield f"{path_of(keys)}: production sends a list of parts; we send their words as one text{without}"
    else:
        yield f"{path_of(keys)}: production sends {_shown(theirs)}; we send {_shown(ours)}"


def _compare_lists(theirs: list[Any], ours: list[Any], keys: list[str | int]) -> Iterator[str]:
    """Lines up the equal items first, so that one added turn is one difference."""
    their_items, our_items = ([json.dumps(item, sort_keys=True) for item in side] for side in (theirs, ours))
    for _, start, end, our_start, our_end in SequenceMatcher(None, their_items, our_items).get_opcodes():
        # A run is paired from its end, since a system prompt is what moves in or out at the start.
        for back in range(max(end - start, our_end - our_start), 0, -1):
            at, our_at = end - back, our_end - back
            pair = theirs[at] if at >= start else _ABSENT, ours[our_at] if our_at >= our_start else _ABSENT
            yield from _compare(*pair, [*keys, at if at >= start else our_at])


def _shown(value: Any) -> str:
    return "nothing" if value is _ABSENT else show(value, _SHOWN)
