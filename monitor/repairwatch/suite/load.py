"""Puts a suite together, and renders each ticket's prompt."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from repairwatch.bundled import bundled
from repairwatch.config.model import SuiteFiles
from repairwatch.core.schema import Schema
from repairwatch.core.ticket import Ticket
from repairwatch.errors import InputError
from repairwatch.suite.rows import JSON, json_problem
from repairwatch.suite.tickets import read_tickets
from repairwatch.textfile import MEGABYTE, read_text

_PLACEHOLDER = re.compile(r"\{(id|text|schema)\}")


@dataclass(frozen=True)
class Suite:
    task: str
    schema: Schema
    tickets: tuple[Ticket, ...]

    def prompt(self, ticket: Ticket) -> str:
        """Placeholders are filled in one pass, so those inside a ticket stay text."""
        values = {"id": ticket.id, "text": ticket.text, "schema": self._schema_text}
        return _PLACEHOLDER.sub(lambda match: values[match[1]], self.task)

    @cached_property
    def _schema_text(self) -> str:
        return json.dumps(self.schema.document, ensure_ascii=False)

    @cached_property
    def digests(self) -> dict[str, str]:
        """Changes to these start a new baseline. The order of the tickets and their tags do not."""
        tickets = [(t.id, t.text, t.expected) for t in sorted(self.tickets, key=lambda ticket: ticket.id)]
        return {"task": digest(self.task), "schema": digest(self.schema.document), "tickets": digest(tickets)}


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def load_suite(files: SuiteFiles) -> Suite:
    bundled_schema = load_schema(None)
    schema = load_schema(files.schema_file) if files.schema_file else bundled_schema
    is_bundled_record = schema.fields.keys() == bundled_schema.fields.keys()
    # The bundled task and answers describe the bundled record; they would mislead about any other.
    task_file = files.task or bundled("probes", "support/task.txt" if is_bundled_record else "any-schema.txt")
    task = read_text(task_file, MEGABYTE).strip()
    if not task:
        raise InputError(f"{task_file}: the task is empty")
    if "{text}" not in task:
        task += "\n\nTicket {id}:\n{text}"
    if files.tickets:
        tickets = read_tickets(files.tickets, schema, files.columns, files.encoding)
    else:
        tickets = read_tickets(bundled("probes", "support", "tickets.jsonl"), bundled_schema)
        if files.schema_file:
            tickets = [Ticket(t.id, t.text, None, t.tags) if schema.violations(t.expected) else t for t in tickets]
    return Suite(task, schema, tuple(tickets))


def load_schema(path: Path | None) -> Schema:
    path = path or bundled("probes", "support", "schema.json")
    text = read_text(path, MEGABYTE)
    try:
        document = JSON.decode(text)
    except (ValueError, RecursionError) as error:
        raise json_problem(str(path), text, 0, error) from None
    try:
        return Schema(document)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
