"""Works out which column holds what, and makes a ticket of a row."""

import difflib
import hashlib
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from repairwatch.config.suite_files import Columns
from repairwatch.core.errors import InputError
from repairwatch.core.schema.validator import Schema
from repairwatch.core.scoring import Scoring
from repairwatch.core.ticket import Ticket
from repairwatch.core.words import one_line
from repairwatch.suite.readers.rows import LISTS, FileRow, RepeatedCells, by_name, normalized
from repairwatch.suite.readers.tables import TEXT_ONLY
from repairwatch.suite.readers.values import ABSENT, as_field, as_json, as_tags, as_text, cell_value, find
from repairwatch.suite.scores import checked_answer, leaves_of

MAX_TEXT_LENGTH = 20_000
MAX_ID_LENGTH = 200
# Two of these in one row are ambiguous, unless one is the role's own name.
_USUAL_NAMES = {
    "id": ("id", "ticketid", "ticketnumber", "issuekey"),
    "text": ("text", "tickettext", "description", "body", "message"),
    "tags": ("tags", "labels"),
    "expected": ("expected",),
}
# Without a usual name, the first of these that a row has.
_OTHER_NAMES = {
    "id": ("key", "number", "issuenumber", "casenumber", "ticketno", "issueid", "caseid", "displayid", "sysid"),
    "text": ("descriptiontext", "fields.description", "ticketdescription", "issuedescription", "bodytext", "content"),
    "tags": ("fields.labels",),
    "expected": (),
}
_PAGE_KEYS = LISTS | {"content"}
_CONNECTIONS = ("issues", "tickets", "pullrequests", "discussions")  # GraphQL's, inside a repository or a team
# An API's error has one of these keys, and none but these and the next.
_ERROR_KEYS = {"error", "errors", "errormessages", "documentationurl", "code"}
_BESIDE_ERROR = {"message", "description", "status", "detail", "warningmessages"}
_NOT_AN_ANSWER = (
    " (a column named like a field is read as its expected answer; "
    "if it is not one, list the answer columns in suite.columns.fields, or set that to {})"
)
_NUMBERED_TAG = re.compile(r"(?:tag|label)s?\d+")


@dataclass(frozen=True)
class ColumnRoles:
    """Says which of a row's columns hold the id, the text, the tags and the answers."""

    id: str | None
    text: Sequence[str]
    tags: Sequence[str]
    expected: str | None
    answers: dict[str, str]  # by the schema's field


class ColumnLayout:
    def __init__(
        self, columns: Columns, schema: Schema, wanted: Collection[str] = (), scoring: Scoring | None = None
    ) -> None:
        self.columns = columns
        self.text_columns = [columns.text] if isinstance(columns.text, str) else columns.text or []
        self.wanted = tuple(dict.fromkeys(wanted))
        self.never_seen = dict.fromkeys(self.text_columns)
        self._schema = schema
        self._scoring = scoring or Scoring()
        self._leaves = leaves_of(self._scoring, schema)
        self._fields = schema.fields | self._leaves
        self._generated_ids: Counter[str] = Counter()

    def rank_header(self, names: Sequence[str]) -> int:
        cells = dict.fromkeys(names, "")
        if not self._has_text(cells):
            return 0
        if not self._has_id(cells):
            return TEXT_ONLY
        named = (role for role in ("id", "text") if not getattr(self.columns, role))
        return TEXT_ONLY + 1 + all(not cells.keys().isdisjoint(_USUAL_NAMES[role]) for role in named)

    def is_ticket(self, cells: dict[str, Any]) -> bool:
        """A page may have an id or a description of its own, and a ticket may hold lists of comments or items."""
        for name in _CONNECTIONS:
            if isinstance(cell := cells.get(name), dict) and ("nodes" in cell or "edges" in cell):
                return False
        has_id = self._has_id(cells)
        for name in _PAGE_KEYS.intersection(cells):
            if isinstance(cell := cells[name], list) and cell and isinstance(cell[0], dict):
                first = by_name(cell[0], cell[0].values())
                has_own_text = self._has_text({key: cells[key] for key in cells if key not in (name, "message")})
                is_whole = has_id and (has_own_text or "message" in cells)
                is_part = not self._has_id(first) and (name == "content" or (name == "items" and has_own_text))
                if self._has_text(first) and (name == "tickets" or not (is_whole or is_part)):
                    return False
        if not has_id and "message" in cells and not _PAGE_KEYS.isdisjoint(cells):  # such as "ok"
            cells = {name: cell for name, cell in cells.items() if name != "message"}
        return has_id or self._has_text(cells)

    def is_api_error(self, cells: dict[str, Any]) -> bool:
        if _ERROR_KEYS.isdisjoint(cells) or not cells.keys() <= _ERROR_KEYS | _BESIDE_ERROR:
            return False
        return not (self._has_id(cells) or (self.text_columns and self._has_text(cells)))

    def _has_id(self, cells: dict[str, Any]) -> bool:
        return self._has(cells, "id", [self.columns.id] if self.columns.id else [])

    def _has_text(self, cells: dict[str, Any]) -> bool:
        return self._has(cells, "text", self.text_columns)

    @staticmethod
    def _has(cells: dict[str, Any], role: str, given: Sequence[str]) -> bool:
        return any(find(cells, name) is not ABSENT for name in given or _USUAL_NAMES[role] + _OTHER_NAMES[role])

    def ticket(self, row: FileRow) -> Ticket:
        roles = self.roles(row)
        fields = tuple((column, _field(row, column)) for column in self.wanted)
        text = self._text(row, roles)
        name = self._id(row, roles.id) if roles.id else self._generated_id(text)
        tags = tuple(one_line(tag) for column in roles.tags for tag in as_tags(find(row.cells, column)))
        expected = _single(row, roles.expected) if roles.expected else None
        advice = ""
        if expected in (None, ""):
            expected = self._fields_in(row, roles)
            if row.is_table and self.columns.fields is None:  # a help desk has a "Severity" of its own
                advice = _NOT_AN_ANSWER
        elif isinstance(expected, str):
            expected = as_json(expected)
        try:
            return Ticket(name, text, checked_answer(expected, self._schema, self._scoring), tags, fields)
        except InputError as error:
            raise InputError(f"{error}{advice}") from None

    def roles(self, row: FileRow) -> ColumnRoles:
        given = self.columns
        if given.fields is not None:
            answers = dict(given.fields)
        else:
            prefixes = ("", "expected") if row.is_table else ("expected",)
            names = ((field, prefix + normalized(field)) for field in self._fields for prefix in prefixes)
            answers = {field: name for field, name in names if name in row.cells}
        tags = self._column(row, "tags", given.tags)
        return ColumnRoles(
            self._column(row, "id", given.id),
            [name for each in self.text_columns or [""] if (name := self._column(row, "text", each))],
            [tags] if tags else [name for name in row.cells if _NUMBERED_TAG.fullmatch(name)],
            self._column(row, "expected", given.expected),
            answers,
        )

    def _column(self, row: FileRow, role: str, given: str | None) -> str | None:
        if given:
            if row.is_table and normalized(given) not in row.cells:
                raise InputError(f'there is no column "{given}", which suite.columns names')
            return given
        found = [name for name in _USUAL_NAMES[role] if name in row.cells]
        if len(found) > 1 and role not in found:
            raise InputError(f'both "{found[0]}" and "{found[1]}" could be the {role}; set suite.columns.{role}')
        if not found and role == "expected" and not row.is_table:
            for near in difflib.get_close_matches(role, row.cells, n=1, cutoff=0.85):
                raise InputError(f'unknown key "{one_line(near)}"; did you mean "expected"?')
        others = (name for name in _OTHER_NAMES[role] if find(row.cells, name) is not ABSENT)
        return found[0] if found else next(others, None)

    def _id(self, row: FileRow, column: str) -> str:
        name = _single(row, column)
        if isinstance(name, dict):  # ServiceNow gives each value with its display form
            name = name.get("value", name.get("display_value"))
        if not isinstance(name, str | int) or isinstance(name, bool) or not str(name).strip():
            raise InputError("the id is missing, or is not text or a whole number")
        if len(str(name)) > MAX_ID_LENGTH:
            raise InputError(f"the id is longer than the limit of {MAX_ID_LENGTH} characters")
        return one_line(str(name).strip(), 2000)

    def _generated_id(self, text: str) -> str:
        """Makes an id from the text and not the line number, so that adding a row changes no other id."""
        name = "T-" + hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:10]
        self._generated_ids[name] += 1
        return name if self._generated_ids[name] == 1 else f"{name}-{self._generated_ids[name]}"

    def _text(self, row: FileRow, roles: ColumnRoles) -> str:
        parts = []
        for column in roles.text:
            if (value := find(row.cells, column)) is not ABSENT:
                self.never_seen.pop(column, None)
            if isinstance(value, RepeatedCells) and all(cell == value[0] for cell in value) and not row.is_table:
                value = value[0]
            if isinstance(value, RepeatedCells) and not self.text_columns:
                raise InputError(f'two columns are named "{column}"; rename one, or join them with suite.columns.text')
            try:
                parts.append(as_field(value) if column in self.wanted else as_text(value))
            except InputError as error:
                raise InputError(f'"{column}" {error}') from None
        text = "\n".join(part for part in parts if part is not None).replace("\r\n", "\n").strip()
        if not text:
            names = one_line(", ".join(row.names), 200)
            raise InputError(f"the text is missing or empty; fill it in, or set suite.columns.text to any of: {names}")
        if len(text) > MAX_TEXT_LENGTH:
            raise InputError(f"the text has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}")
        return text

    def _fields_in(self, row: FileRow, roles: ColumnRoles) -> dict[str, Any]:
        """Puts together an answer that is spread over columns such as `severity` or `expected.severity`."""
        cells = {field: self._answer_cell(row, field, name) for field, name in roles.answers.items()}
        given = {field: cell for field, cell in cells.items() if cell not in (None, "")}
        if all(normalized(roles.answers[field]) == normalized(roles.id or "") for field in given):
            return {}
        # In a row that has an answer, an empty cell for a list is the empty list.
        given |= {field: [] for field, cell in cells.items() if cell == "" and self._is_list(field)}
        answer: dict[str, Any] = {}
        for field, cell in given.items():
            *parents, key = field.split(".") if field in self._leaves else [field]
            inner: Any = reduce(
                lambda outer, name: isinstance(outer, dict) and outer.setdefault(name, {}), parents, answer
            )
            if not isinstance(inner, dict):
                raise InputError(f'both "{field}" and the field that contains it have a column; keep one of them')
            inner[key] = cell_value(cell, self._fields.get(field), self._schema) if isinstance(cell, str) else cell
        return answer

    def _answer_cell(self, row: FileRow, field: str, column: str) -> Any:
        cell = row.cells.get(normalized(column))
        if isinstance(cell, str):
            return cell
        if row.is_table and isinstance(cell, RepeatedCells) and self._is_list(field):
            return as_field(cell)
        return _single(row, self._column(row, "expected", column) or column)

    def _is_list(self, field: str) -> bool:
        return "array" in self._schema.types_of(self._fields.get(field))


def _single(row: FileRow, column: str) -> Any:
    value = find(row.cells, column)
    if not isinstance(value, RepeatedCells):
        return None if value is ABSENT else value
    if row.is_table and len(set(value) - {""}) > 1:
        raise InputError(f'two columns are named "{one_line(column, 40)}"; rename one')
    return max(value) if row.is_table else value[-1]  # JSON may have both "_id" and "id"


def _field(row: FileRow, column: str) -> str:
    if (value := find(row.cells, column)) is ABSENT:
        missing = f'there is no {"column" if row.is_table else "key"} "{column}", which the messages ask for'
        raise InputError(missing + "; to send the braces themselves, write {{" + column + "}}")
    if len(text := as_field(value)) > MAX_TEXT_LENGTH:
        raise InputError(f'"{column}" has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}')
    return text
