"""Splits a table into rows, from the header on."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from repairwatch.core.errors import InputError
from repairwatch.core.words import count, one_line
from repairwatch.suite.readers.rows import FileRow, by_name, normalized

HEADER_WITHIN_ROWS = 30
TEXT_ONLY = 1
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[ \t,;]*\n', re.IGNORECASE)

# Scores normalized names as a header: 0 without a text column, TEXT_ONLY with one, and more with an id column too.
HeaderRanker = Callable[[Sequence[str]], int]


def find_header(lines: Sequence[Sequence[str]], rank: HeaderRanker) -> tuple[int, int, int]:
    """Returns the best header's rank, width and negated index, so that `max` picks the best of several results."""
    best, widest = (0, 0, 0), 0
    for index, cells in enumerate(lines):
        found, width = rank([normalized(cell) for cell in cells]), sum(bool(cell.strip()) for cell in cells)
        if found > TEXT_ONLY:
            best = max(best, (found, 0, -index))
        elif found and width > widest:  # else it is a ticket with a cell such as "message", under an unknown header
            best = max(best, (found, width, -index))
        widest = max(widest, width)
    return best


def no_header(name: str, wanted: str, lines: Iterable[str]) -> InputError:
    first = one_line(next((line for line in lines if line.strip()), ""), 80)
    return InputError(
        f"{name}: no header with {wanted} in the first {HEADER_WITHIN_ROWS} lines (the file starts: {first}); "
        'name the column that holds the text under [suite.columns], as in text = "Description"'
    )


def table_rows(name: str, text: str, rank: HeaderRanker, wanted: str, notes: list[str]) -> Iterator[FileRow]:
    """Finds the delimiter that gives the best header, and returns the rows below that header."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    delimiters = ",;\t|"
    if declared := _SEPARATOR_LINE.match(text):
        delimiters, text = declared[1], text[declared.end() - 1 :]
    lines = text.split("\n", HEADER_WITHIN_ROWS)
    heads = {
        mark: [next(csv.reader([line], delimiter=mark), []) for line in lines[:HEADER_WITHIN_ROWS]]
        for mark in delimiters
    }
    found = {mark: find_header(head, rank) for mark, head in heads.items()}
    delimiter = max(found, key=found.__getitem__)
    if not found[delimiter][0]:
        raise no_header(name, wanted, lines)
    skipped = -found[delimiter][2]
    note_skipped(heads[delimiter][:skipped], notes)
    records = _records(name, "\n".join(lines[skipped + 1 :]), delimiter, skipped + 1)
    return rows_below(name, heads[delimiter][skipped], records)


def note_skipped(above: Sequence[Sequence[str]], notes: list[str]) -> None:
    if skipped := sum(any(map(str.strip, cells)) for cells in above):
        notes.append(f"Skipped {count(skipped, 'line')} above the header.")


def rows_below(
    name: str, header: Sequence[str], records: Iterable[tuple[int, list[str]]], sheet: str | None = None
) -> Iterator[FileRow]:
    names = tuple(cell.strip() for cell in header)
    keys = [normalized(cell) for cell in names]
    for line, record in records:
        cells = [cell.strip() for cell in record]
        if not any(cells) or (normalized(cells[0]) == keys[0] and [normalized(cell) for cell in cells] == keys):
            continue
        if any(cells[len(names) :]):
            problem = f"{len(cells)} cells under a header of {len(names)}; quote any cell that holds the delimiter"
            raise InputError(f"{name} line {line}: {problem}")
        yield FileRow(line, by_name(names, (cells + [""] * len(names))[: len(names)]), True, names, sheet)


def _records(name: str, text: str, delimiter: str, above: int) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True, skipinitialspace=True)
    line = above + 1
    try:
        for record in reader:
            yield line, record
            line = above + reader.line_num + 1
    except csv.Error as error:
        problem = 'a quoted cell is not closed properly; a " inside one must be doubled'
        raise InputError(f"{name} line {line}: {problem} ({one_line(str(error))})") from None
