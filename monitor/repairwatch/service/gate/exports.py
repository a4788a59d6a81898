"""Reads an export back, of this release or an earlier one."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from repairwatch.config.textfile import MEGABYTE, read_text
from repairwatch.core.errors import InputError
from repairwatch.core.result import CAUSES, MAX_ATTEMPTS, Outcome, Verdict
from repairwatch.core.ticket import Source
from repairwatch.core.words import one_line
from repairwatch.detection.observation import Observation, ObservedCall
from repairwatch.suite.load import Suite
from repairwatch.suite.readers.rows import json_rows, looks_like_json

MAX_EXPORT_BYTES = 256 * MEGABYTE
_HOW = "write it with `repairwatch export -o main.jsonl`"


class _Attempt(BaseModel):
    verdict: Verdict
    causes: list[str] = []


class Exported(BaseModel):
    """What the gate needs of a line. pydantic's `str` refuses the lone surrogates that a text may hold."""

    target: str
    ticket: str
    source: Source = Source.PROBE
    trial: bool = False
    panel: bool = False
    greedy: bool = False
    outcome: Outcome
    text: Any = None
    record: Any = None
    scores: dict[str, bool] | None = Field(default=None, alias="fieldsright")  # a row's keys come folded
    attempts: list[_Attempt] = Field(min_length=1, max_length=MAX_ATTEMPTS)


def read_export(path: Path) -> list[Exported]:
    """Returns the export's probes, oldest first, without the panel's probes at temperature 0."""
    text = read_text(path, MAX_EXPORT_BYTES)
    if text.strip() and not looks_like_json(text):
        raise InputError(f"{path}: not an export in JSON Lines; {_HOW}")
    found = []
    for row in json_rows(str(path), text, lambda cells: "attempts" in cells):
        try:
            found.append(Exported.model_validate(row.cells))
        except ValidationError as error:
            [first, *_] = error.errors()
            place = one_line(".".join(map(str, first["loc"])), 60)
            raise InputError(
                f"{path} line {row.line}: not an exported result ({place}: {first['msg']}); {_HOW}"
            ) from None
    return [each for each in found if each.source is Source.PROBE and not each.greedy]


def results_for(path: Path, exported: list[Exported], target: str) -> list[Exported]:
    """Returns the target's results, or those of the file's only target. Trials count only as a last resort."""
    names = list(dict.fromkeys(each.target for each in exported))
    if target not in names and len(names) > 1:
        listed = one_line(", ".join(names), 200)
        raise InputError(
            f'{path}: it has no target "{target}", but several others ({listed}); export one with --target'
        )
    own = [each for each in exported if each.target == target or len(names) == 1]
    return [each for each in own if not each.trial] or own


def latest_of(results: list[Exported], suite: Suite) -> tuple[dict[str, Observation], dict[str, Any]]:
    """Returns each ticket's latest that was judged or refused, scored by today's answers, and its record.

    A reworded ticket has none. A result of the panel is used only for a ticket that has no other.
    """
    tickets, found, records = {ticket.id: ticket for ticket in suite.tickets}, {}, {}
    for each in sorted(results, key=lambda each: not each.panel):
        if (ticket := tickets.get(each.ticket)) and each.text in (None, ticket.text):
            calls = tuple(ObservedCall(a.verdict, CAUSES.get(a.causes[0]) if a.causes else None) for a in each.attempts)
            scores = suite.score(each.record, ticket) if each.record is not None else each.scores or {}
            observation = Observation(ticket.key, calls, scores=scores)
            if observation.answered or observation.is_refused:
                found[each.ticket], records[each.ticket] = observation, each.record
    return found, records
