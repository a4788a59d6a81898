"""`export` and `report`: stored results, for other programs and for other people."""

import csv
import json
import time
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal, TextIO

from typer import Option

from repairwatch.adapters.replay import recorded_calls
from repairwatch.cli.options import (
    AsJson,
    CauseName,
    ConfigFile,
    Since,
    Tag,
    TargetName,
    TargetNames,
    Until,
    make_filter,
    pick,
    reading,
)
from repairwatch.cli.output import print_json, say, writing
from repairwatch.cli.show import find_result
from repairwatch.core.tally import ATTEMPTS
from repairwatch.core.ticket import Source, TicketResult
from repairwatch.documents import result_document
from repairwatch.errors import InputError
from repairwatch.store.results import Results
from repairwatch.words import visible

_COLUMNS = ("id", "time", "source", "target", "ticket", "tags", "outcome", "cause", "text", "record", "fields_right")
_ATTEMPT_COLUMNS = ("verdict", "causes", "wrappers", "finish_reason", "served_model", "reply")
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


class Format(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"
    RECORDING = "recording"


def export(
    config_file: ConfigFile = None,
    output: Annotated[Path | None, Option("-o", "--output", help="Write here instead of stdout.")] = None,
    form: Annotated[
        Format | None,
        Option("--format", help="Default: jsonl, or csv for -o *.csv. A recording is for the replay adapter."),
    ] = None,
    ids: Annotated[
        list[str] | None, Option("--id", help="Only this result, named as for `show`. May be repeated.")
    ] = None,
    target: TargetName = None,
    cause: CauseName = None,
    tag: Tag = None,
    since: Since = None,
    until: Until = None,
    source: Annotated[Literal["probe", "extract", "compare", "all"], Option(help="Whose tickets.")] = "probe",
    as_json: Annotated[bool, Option("--json", help="The same as --format jsonl.")] = False,
) -> None:
    """Write stored results with their trails: a line per ticket sent."""
    form = form or (Format.CSV if output and output.suffix.lower() == ".csv" and not as_json else Format.JSONL)
    with reading(config_file) as (config, database):
        results, wanted = Results(database), make_filter(config, database, target, cause, tag, since, until)
        items: Iterable[TicketResult] = results.stream(wanted, None if source == "all" else Source(source))
        if ids:
            items = [find_result(results, name, target) for name in ids]
            if form is Format.RECORDING and (pruned := next((item for item in items if item.pruned), None)):
                raise InputError(f"the text of result {pruned.id} has been pruned, so it cannot be replayed")
        # Excel reads UTF-8 only after a byte order mark.
        with writing(output, "utf-8-sig" if form is Format.CSV else "utf-8") as file:
            if form is Format.CSV:
                _write_csv(items, file)
            elif form is Format.RECORDING:
                calls = (call for item in items if not item.pruned for call in recorded_calls(item))
                file.writelines(json.dumps(call) + "\n" for call in calls)
            else:
                file.writelines(json.dumps(result_document(item)) + "\n" for item in items)


def _write_csv(items: Iterable[TicketResult], file: TextIO) -> None:
    # Every cell is quoted, so that a spreadsheet set to split at semicolons cannot start a formula in mid-cell.
    writer = csv.writer(file, quoting=csv.QUOTE_ALL)
    writer.writerow([*_COLUMNS, "attempts", *(f"{name}_{number}" for number in ATTEMPTS for name in _ATTEMPT_COLUMNS)])
    for document in map(result_document, items):
        attempts = document["attempts"]
        cells = [*(document[name] for name in _COLUMNS), len(attempts)]
        for number in ATTEMPTS:
            cells += [attempts[number - 1][name] if number <= len(attempts) else None for name in _ATTEMPT_COLUMNS]
        writer.writerow(map(_cell, cells))


def _cell(value: object) -> str:
    if isinstance(value, tuple):
        value = " ".join(value)
    cell = visible("" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_STARTS) else cell


def report(
    output: Annotated[Path, Option("-o", "--output", help="The HTML file to write.")],
    config_file: ConfigFile = None,
    target: TargetNames = None,
    as_json: AsJson = False,
) -> None:
    """Write one self-contained HTML file, to send to a provider or a colleague."""
    # The templates and the chart library take a while to import, which the other commands need not pay.
    from repairwatch.web.render import render_report
    from repairwatch.web.views import Views

    with reading(config_file) as (config, database):
        page = render_report(Views(database, config, time.time()), pick(config, target))
    with writing(output) as file:
        file.write(page)
    if as_json:
        print_json({"report": str(output)})
    elif str(output) != "-":
        say(f"Wrote {output}. It quotes tickets and replies: read it before you send it.")
