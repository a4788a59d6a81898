"""Chooses a varied sample of production's inputs, and writes it as tickets."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from repairwatch.config.suite_files import Columns
from repairwatch.core.words import encodable
from repairwatch.service.starter.traffic.masking import masked
from repairwatch.service.starter.traffic.templates import SeenRequest, values_in
from repairwatch.suite.messages import Template
from repairwatch.suite.readers.layout import MAX_ID_LENGTH, MAX_TEXT_LENGTH

TICKETS = 200
FAILED = "failed"  # the tag of a ticket whose first reply failed in production


class Input(NamedTuple):
    example: SeenRequest
    cause: str | None  # of its first reply's failure


def varied(inputs: Sequence[Input], limit: int) -> list[Input]:
    """Takes the failures first, up to half of the sample if others can fill the rest. The result is oldest first."""
    distinct = list({tuple(each.example.messages): each for each in sorted(inputs, key=_has_failed)}.values())
    failed = _spread([each for each in distinct if each.cause])
    others = _spread([each for each in distinct if not each.cause])
    failed = failed[: max((limit + 1) // 2, limit - len(others))]
    return sorted([*failed, *others][:limit], key=lambda each: each.example.time)


def _has_failed(each: Input) -> bool:
    return each.cause is not None


def _spread(inputs: Sequence[Input]) -> list[Input]:
    """Takes from each cause, size and script in turn. Inputs that differ only in their numbers come last."""
    kinds: dict[Any, list[Input]] = defaultdict(list)
    repeats: Counter[str] = Counter()
    later = []
    for each in sorted(inputs, key=lambda each: _digest(_said(each))):  # a fixed shuffle, so no hour is favoured
        text = _said(each)
        repeats[wording := re.sub(r"\d+", "", text)] += 1
        if repeats[wording] > 1:
            later.append((repeats[wording], each))
        else:
            script = ord(max(filter(str.isalpha, set(text)), default="a")) >> 8
            kinds[each.cause, len(text).bit_length(), script.bit_length()].append(each)
    first = [each for turn in zip_longest(*kinds.values()) for each in turn if each]
    return first + [each for _, each in sorted(later, key=lambda pair: pair[0])]


def _said(each: Input) -> str:
    return "\n".join(turn.content for turn in each.example.messages if turn.role == "user")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:10]


def tickets_of(template: Template, inputs: Sequence[Input], mask: bool) -> list[dict[str, Any]]:
    """Leaves out an input that the template does not fit, or that no tickets file may hold."""
    tickets: dict[str, dict[str, Any]] = {}
    ids: Counter[str] = Counter()
    for each in inputs:
        if not (values := values_in(template, each.example)) or max(map(len, values.values())) > MAX_TEXT_LENGTH:
            continue
        values = {name: masked(value) for name, value in values.items()} if mask else values
        name = " ".join(values.pop("id", "").split())[: MAX_ID_LENGTH - 10]
        key = _digest(json.dumps(values))
        if values.get("text", "".join(values.values())).strip() and (name + key not in tickets or each.cause):
            ids[name := name or f"T-{key}"] += 1
            tags = {"tags": [FAILED, each.cause]} if each.cause else {}
            tickets[name.removeprefix(f"T-{key}") + key] = (
                {"id": name if ids[name] == 1 else f"{name}-{key}"} | values | tags
            )
    return list(tickets.values())


def as_lines(tickets: Sequence[Mapping[str, Any]], columns: Columns | None = None) -> str:
    """Returns the tickets as JSON Lines, under the names that the suite's `columns` give."""
    columns = columns or Columns()
    text, *blank = [columns.text or "text"] if not isinstance(columns.text, list) else columns.text
    names = {"id": columns.id or "id", "text": text, "tags": columns.tags or "tags"}
    rows = ({names.get(key, key): value for key, value in ticket.items()} for ticket in tickets)
    rows = (row | {name: "" for name in blank if name not in row} for row in rows)
    return "".join(encodable(json.dumps(row, ensure_ascii=False)) + "\n" for row in rows)
