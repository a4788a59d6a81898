"""Reports, for `check`, which columns of a ticket file were read and which were not."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from repairwatch.config.bundled import bundled
from repairwatch.config.suite_files import Columns, SuiteFiles
from repairwatch.core.clock import Clock
from repairwatch.core.schema.validator import Schema
from repairwatch.core.scoring import Scoring
from repairwatch.core.words import count, one_line
from repairwatch.suite.load import Suite, columns_of
from repairwatch.suite.readers.layout import ColumnLayout
from repairwatch.suite.readers.rows import FileRow, RepeatedCells, normalized
from repairwatch.suite.readers.tickets import read_rows
from repairwatch.suite.readers.values import ABSENT, find, is_rich_text
from repairwatch.suite.today import fixed_todays

MAX_DEPTH = 5
# The key under which `tickets --answers` says that a model made a ticket's labels.
MODEL_LABELLED = "model_labelled"
_TEXT_NAMES = re.compile(r"subject|title|summary|(?:description|body|comment|note|message|content|detail)s?(?:text)?$")
# Four words, or eight characters of a script that is written without spaces.
_PROSE = re.compile(r"(?:\b[^\W\d]{2,}+\W++){3}[^\W\d]{2}|[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]{8}")


@dataclass(frozen=True)
class TicketFileSummary:
    columns: dict[str, list[str]]  # by role
    left_out: list[str]
    notes: list[str]


def summarize_suite(files: SuiteFiles, suite: Suite) -> TicketFileSummary:
    wanted, columns = suite.template.fields, columns_of(files, suite.template)
    if files.tickets:
        summary = summarize_file(files.tickets, suite.schema, columns, files.encoding, wanted, suite.scoring)
    else:
        summary = summarize_file(bundled("probes", "support", "tickets.jsonl"), suite.schema, wanted=wanted)
    fixed = [] if suite.template.date_formats else fixed_todays(suite.template.turns, Clock().now())
    summary.notes.extend(
        f'The prompt holds "{written}", which looks like today\'s date. Write {placeholder} in its place: '
        "that is filled in each day, while each edit of a fixed date starts a new baseline."
        for written, placeholder in {each.written: each.placeholder for each in fixed}.items()
    )
    return summary


def summarize_file(
    path: Path,
    schema: Schema,
    columns: Columns | None = None,
    encoding: str | None = None,
    wanted: Collection[str] = (),
    scoring: Scoring | None = None,
) -> TicketFileSummary:
    """The file must be one that `read_tickets` accepts."""
    layout = ColumnLayout(columns or Columns(), schema, wanted, scoring)
    used: dict[str, dict[str, None]] = {}
    left_out: dict[str, None] = {}
    notes: list[str] = []
    absent: dict[str, int] = {}
    rows = without_id = unreviewed = 0
    for row in read_rows(path, layout, encoding, notes):
        rows += 1
        roles = layout.roles(row)
        without_id += not roles.id
        has_object = roles.expected and find(row.cells, roles.expected) not in (None, "", ABSENT)
        named: dict[str, Iterable[str | None]] = {
            "id": [roles.id],
            "text": roles.text,
            "tags": roles.tags,
            "expected": [roles.expected, *(() if has_object else roles.answers.values())],
            "fields": layout.wanted,
        }
        spelled = {normalized(name): name for name in reversed(row.names)}
        read = {normalized(MODEL_LABELLED)}
        unreviewed += normalized(MODEL_LABELLED) in row.cells
        for role, names in named.items():
            found = used.setdefault(role, {})
            for name in filter(None, names):
                if find(row.cells, name) is ABSENT:
                    absent[name] = absent.get(name, 0) + 1
                else:
                    found[one_line(spelled.get(normalized(name), name))] = None
                    read.add(normalized(name))
        left_out |= dict.fromkeys(map(one_line, _unread_text(row, spelled, read)))
    notes += [f'"{name}" is missing from {count(number, "ticket")} of {rows:,}.' for name, number in absent.items()]
    if unreviewed:
        tickets = count(unreviewed, "ticket")
        notes.append(f'A model made the answers of {tickets}. Review each, then delete its "{MODEL_LABELLED}" key.')
    if 0 < without_id < rows:
        notes.append(f"The id is missing from {count(without_id, 'ticket')} of {rows:,}, and is made from the text.")
    return TicketFileSummary(
        {role: list(names) for role, names in used.items()}, list(left_out), list(dict.fromkeys(notes))
    )


def _unread_text(row: FileRow, spelled: dict[str, str], read: set[str]) -> Iterator[str]:
    for name, cell in row.cells.items():
        yield from _text_in(spelled[name] or "(no name)", cell, read, MAX_DEPTH)


def _text_in(path: str, value: Any, read: set[str], depth: int) -> Iterator[str]:
    if not value or not depth or normalized(path) in read:
        return
    if isinstance(value, dict) and "display_value" in value:
        value = value["display_value"]
    if is_rich_text(value):
        yield path
    elif isinstance(value, str):
        if _TEXT_NAMES.search(normalized(path.rpartition(".")[2])) or _PROSE.search(value, 0, 500):
            yield path
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _text_in(f"{path}.{key}", item, read, depth - 1)
    elif isinstance(value, list | RepeatedCells):
        for item in value:
            yield from _text_in(path, item, read, depth - 1)
