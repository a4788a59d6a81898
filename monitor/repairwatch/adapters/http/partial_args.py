"""Puts together the function calls that Gemini on Vertex sends in pieces."""

import re
from typing import Any

from repairwatch.adapters.http.pieces import is_within
from repairwatch.adapters.json_values import Json, listed, table
from repairwatch.core.reply.scanner import MAX_DEPTH

_STEP = re.compile(r"""\[(\d{1,9})\]|\.([^.\[]++)|\['([^'\\]*)'\]|\["([^"\\]*)"\]""")
_VALUES = ("stringValue", "numberValue", "boolValue")


def whole_calls(pieces: list[Json], *, may_be_cut: bool) -> list[tuple[Any, Any]] | None:
    """The name and the arguments of each call. None if the pieces do not fit together."""
    calls: list[Json] = []
    is_open = False
    for piece in pieces:
        has_same_id = calls and piece.get("id") and piece["id"] == calls[-1].get("id")
        is_same = has_same_id and is_within(calls[-1]["args"], piece.get("args", calls[-1]["args"]))
        if piece.get("name") and not is_same and not (is_open and piece["name"] == calls[-1]["name"]):
            calls.append(piece | {"args": {}})
        elif not calls:
            if piece:
                return None
            continue
        call = calls[-1]
        call["args"] = piece.get("args") or call["args"]
        if not all(_put(call["args"], table(partial)) for partial in listed(piece.get("partialArgs"))):
            return None
        is_open = bool(piece.get("willContinue"))
    return None if is_open and not may_be_cut else [(call["name"], call["args"]) for call in calls]


def _put(place: Any, partial: Json) -> bool:
    """Sets the value at the partial's JSON path, or adds to the string that is there. False if it cannot."""
    path = str(partial.get("jsonPath"))
    steps: list[Any] = [int(index) if index else "".join(names) for index, *names in _STEP.findall(path)]
    if _STEP.sub("", path) != "$" or not 0 < len(steps) <= MAX_DEPTH:
        return False
    values = [partial[key] for key in _VALUES if partial.get(key) is not None] or [None] * ("nullValue" in partial)
    if not values:
        return True
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        if isinstance(place, list) and step == len(place):
            place.append(None)
        elif isinstance(place, dict) and isinstance(step, str):
            place.setdefault(step, None)
        elif not (isinstance(place, list) and isinstance(step, int) and step < len(place)):
            return False
        old = place[step]
        if following is None:
            place[step] = old + values[0] if isinstance(old, str) and isinstance(values[0], str) else values[0]
        elif old is None:
            place[step] = [] if isinstance(following, int) else {}
        place = place[step]
    return True
