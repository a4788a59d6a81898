"""`tickets --answers`: writes the suite with each ticket's usual answers filled in, for a person to review."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from repairwatch.config.bundled import bundled
from repairwatch.config.model import Target
from repairwatch.config.suite_files import Columns, SuiteFiles
from repairwatch.core.errors import InputError
from repairwatch.core.result import Outcome
from repairwatch.core.ticket import Source, Ticket
from repairwatch.core.words import count, encodable, moment
from repairwatch.detection.incidents import Kind
from repairwatch.documents.files import AnswersDocument
from repairwatch.service.archive import Archive
from repairwatch.service.files import check_tickets_output, write_private
from repairwatch.store.tables.filters import ResultFilter
from repairwatch.suite.load import Suite, columns_of, load_suite
from repairwatch.suite.readers.layout import ColumnLayout
from repairwatch.suite.readers.rows import FileRow, RepeatedCells, normalized
from repairwatch.suite.readers.summary import MODEL_LABELLED
from repairwatch.suite.readers.tickets import read_rows
from repairwatch.suite.readers.values import as_field, as_tags
from repairwatch.suite.usual_answers import Record, UsualAnswer, free_text_paths, usual_answer

REPLIES_READ = 15  # of each ticket
_RUNS_READ = 10_000
_NOTE = "A model made these labels. They are its usual answers, and may be wrong. Review them, then delete this key."


def write_answers(archive: Archive, name: str | None, output: Path, *, force: bool) -> AnswersDocument:
    target = _chosen(archive, name)
    files = archive.config.suite_of(target)
    if output.suffix.lower() in (".csv", ".tsv", ".xlsx"):
        raise InputError(f"{output}: the answers are written as JSON Lines; choose a name that ends in .jsonl")
    check_tickets_output(output, archive.config, files.tickets)
    suite, notes = load_suite(files), list[str]()
    records, model = _stored_records(archive, target, suite, notes)
    free_text = free_text_paths(suite, (record for each in records for record in each))
    answers = [usual_answer(suite, *pair, free_text) for pair in zip(suite.tickets, records, strict=True)]

    columns = columns_of(files, suite.template) if files.tickets else Columns()
    layout = ColumnLayout(columns, suite.schema, suite.template.fields, suite.scoring)
    path = files.tickets or bundled("probes", "support", "tickets.jsonl")
    rows = read_rows(path, layout, files.encoding if files.tickets else None, notes)
    lines = (
        encodable(json.dumps(_labelled(row, layout, answer, model, len(replies)), ensure_ascii=False)) + "\n"
        for row, answer, replies in zip(rows, answers, records, strict=True)
    )
    text = ("\ufeff" if files.encoding else "") + "".join(lines)  # a byte order mark overrides suite.encoding
    _check_loads(text, files, [replace(t, expected=a.expected) for t, a in zip(suite.tickets, answers, strict=True)])
    write_private({output: text}, force)

    if free_text:
        notes.append(
            f"Left out as free text: {', '.join(free_text[:20])}. To fill one in, give it a rule in suite.score."
        )
    if once := sum(len(replies) == 1 for replies, answer in zip(records, answers, strict=True) if answer.filled):
        notes.append(
            f"There is only one reply for {count(once, 'ticket')}, so it is not known whether those answers vary."
        )
    return AnswersDocument(
        file=str(output),
        target=target.name,
        tickets=len(answers),
        labelled=sum(bool(answer.filled) for answer in answers),
        wavering=sum(bool(answer.wavers) for answer in answers),
        without_replies=sum(not replies for replies in records),
        free_text=free_text,
        notes=notes,
    )


def _chosen(archive: Archive, name: str | None) -> Target:
    targets = archive.pick([name]) if name else archive.config.targets
    probed = [each for each in targets if each.is_probed and archive.store.setups.in_force(each.name)]
    if len(probed) > 1:
        raise InputError(
            f"several targets have answers; choose with --target: {', '.join(t.name for t in probed[:20])}"
        )
    if not probed:
        raise InputError("no probe results are stored; send the suite a few times with `repairwatch run`")
    return probed[0]


def _stored_records(archive: Archive, target: Target, suite: Suite, notes: list[str]) -> tuple[list[list[Record]], str]:
    """Each ticket's latest valid records under the setup in force, newest first, and the model that gave them."""
    store = archive.store
    setup = store.setups.in_force(target.name)
    runs = {run.id for run in store.runs.under(setup.id, _RUNS_READ)} if setup else set()
    unusual = [each for each in store.incidents.open(target.name) if each.kind in (Kind.DRIFTING, Kind.CHANGED)]
    until = min((each.since for each in unusual), default=None)
    if until is not None:
        notes.append(
            f"Replies since {moment(until)} are left out, because a drift or a change has been open since then."
        )
    wanted = ResultFilter(target.name, outcome=Outcome.VALID, source=Source.PROBE, has_trials=False, until=until)
    found = [
        [
            item.result.record
            for item in store.results.page(replace(wanted, ticket=ticket.id, ticket_key=ticket.key), REPLIES_READ).items
            if item.run in runs and not item.is_greedy and isinstance(item.result.record, dict)
        ]
        for ticket in suite.tickets
    ]
    if not (setup and any(found)):
        problem = f'target "{target.name}" has no stored valid record for the tickets as they are worded now'
        raise InputError(
            " ".join([f"{problem}; send them with `repairwatch run`, and keep retention.valid_days above 0.", *notes])
        )
    return found, setup.parts["requested model"] or target.name


def _labelled(row: FileRow, layout: ColumnLayout, answer: UsualAnswer, model: str, replies: int) -> Record:
    """The row with all its columns. The marks of an earlier pass stay, until a person deletes them."""
    roles = layout.roles(row)
    key = layout.columns.expected or "expected"
    cells = {
        name: cell
        for name, cell in _cells(row, set(map(normalized, roles.tags))).items()
        if normalized(name) != normalized(key)
    }
    if answer.expected:
        cells[key] = answer.expected
    if answer.filled:
        earlier = cells.pop(MODEL_LABELLED, None)
        wavers = {
            name: [{"value": value, "replies": n} for value, n in values] for name, values in answer.wavers.items()
        }
        mark = {"note": _NOTE, "model": model, "replies": replies, "fields": answer.filled, "wavers": wavers}
        cells[MODEL_LABELLED] = mark | ({"earlier": earlier} if earlier else {})
    return cells


def _cells(row: FileRow, tag_columns: set[str]) -> Record:
    """By the names that the file has. A JSON object cannot repeat a key, so columns of the same name are merged."""
    cells: dict[str, Any] = {}
    seen: Counter[str] = Counter()
    for name in row.names:
        cell = row.cells[key := normalized(name)]
        if isinstance(cell, RepeatedCells) and not row.is_table:
            cell = cell[seen[key]]
        elif isinstance(cell, RepeatedCells):
            cell = as_tags(cell) if key in tag_columns else as_field(cell)
        if not (row.is_table and seen[key]):
            cells[name] = cell
        seen[key] += 1
    return cells


def _check_loads(text: str, files: SuiteFiles, tickets: list[Ticket]) -> None:
    """Raises unless the same config would read these very tickets from the text."""
    with TemporaryDirectory() as folder:
        (draft := Path(folder, "answers.jsonl")).write_text(text, encoding="utf-8")
        try:
            loaded = load_suite(files.model_copy(update={"tickets": draft})).tickets
        except InputError as error:
            problem = str(error).replace(f"{draft}", "the new file")
            raise InputError(f"nothing is written, since the suite could not load it:\n{problem}") from None
    for ticket, again in zip(tickets, loaded, strict=False):
        if ticket != again or len(tickets) != len(loaded):
            raise InputError(f'nothing is written, since ticket "{ticket.id}" would change if saved as JSON Lines')
