"""Puts a suite together, and renders each ticket's prompt."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from repairwatch.config.bundled import bundled
from repairwatch.config.model import Config, Target
from repairwatch.config.suite_files import Columns, SuiteFiles
from repairwatch.config.textfile import MEGABYTE, read_text
from repairwatch.core.clock import Clock
from repairwatch.core.errors import InputError
from repairwatch.core.paths import words_in
from repairwatch.core.request import Prompt
from repairwatch.core.schema.validator import Schema
from repairwatch.core.scoring import Scoring, value_at
from repairwatch.core.ticket import Ticket
from repairwatch.detection.observation import AnswerKey
from repairwatch.suite.messages import Template, check_template, read_template
from repairwatch.suite.readers.layout import ColumnLayout
from repairwatch.suite.readers.tickets import MAX_TICKETS, read_rows, read_tickets
from repairwatch.suite.readers.values import ABSENT, find
from repairwatch.suite.schemas import load_schema
from repairwatch.suite.scores import scoring_of
from repairwatch.suite.today import day_at

MAX_UNSCORED_FIELDS = 100


@dataclass(frozen=True)
class Suite:
    template: Template
    schema: Schema
    tickets: tuple[Ticket, ...]
    scoring: Scoring = field(default_factory=Scoring)

    def prompt(self, ticket: Ticket, now: float | None = None) -> Prompt:
        """`now` gives the date for `{today}`. Without it, the system's clock does."""
        values = dict(ticket.fields, id=ticket.id, text=ticket.text, schema=self._schema_text)
        return self.template.filled(values, day_at(Clock().now() if now is None else now))

    def day(self, now: float) -> str | None:
        """The date that a prompt holds at that time, as 2026-12-24, or None if the template has no date."""
        return day_at(now).isoformat() if self.template.date_formats else None

    def score(self, record: Any, ticket: Ticket) -> dict[str, bool]:
        """A field is right as it was written, or as the schema's class hands it on."""
        scores = self.scoring.score(record, ticket.expected)
        if all(scores.values()) or (used := self.schema.as_used(record)) is record:
            return scores
        again = self.scoring.score(used, ticket.expected)
        return {name: is_right or again.get(name, False) for name, is_right in scores.items()}

    @cached_property
    def _schema_text(self) -> str:
        return json.dumps(self.schema.document, ensure_ascii=False)

    @cached_property
    def answer_key(self) -> AnswerKey:
        """Fields with no answer yet are hashed too, so that one added later scores their past."""
        answered = dict.fromkeys(name for ticket in self.tickets for name in self.scoring.fields_of(ticket.expected))
        unanswered = self.scoring.fields_of(dict.fromkeys(islice(self.schema.fields, MAX_UNSCORED_FIELDS)))
        fields = tuple(answered | dict.fromkeys(unanswered))
        return AnswerKey(
            {ticket.key: ticket for ticket in self.tickets}, fields, self.scoring, words_in(self.schema.document)
        )

    @cached_property
    def scored_by(self) -> dict[str, str]:
        """For each field that is not scored exactly, what its stored hashes depend on."""
        found, rules = {}, {path: astuple(rule) for path, rule in self.scoring.rules.items()}
        for name in self.answer_key.fields:
            if self.schema.code or self.scoring.needs_answer(name):
                answers = {each.key: value_at(each.expected, name) for each in self.tickets if each.expected}
                found[name] = digest([rules, answers])
            elif self.scoring.rule(name).ignore_case:
                found[name] = "ignore_case"
        return found

    @cached_property
    def digests(self) -> dict[str, str]:
        """Hashes the suite's parts of a setup. The order of the schema's keys is one, since models follow it."""
        beside = [*(["formats"] if self.schema.formats else []), *self.schema.code]
        task = self.template.content
        return {
            # The same words make another prompt where `{today}` was sent as it stood, or came from a column.
            "task": digest([task, "dated"] if self.template.date_formats else task),
            "schema": digest([self.schema.document, *beside] if beside else self.schema.document),
            "key order": digest(self._schema_text),
        }

    @cached_property
    def tickets_digest(self) -> str:
        return digest([(t.id, t.text, t.expected) for t in sorted(self.tickets, key=lambda ticket: ticket.id)])


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def load_suites(config: Config, targets: Iterable[Target]) -> dict[str, Suite]:
    """Returns each target's suite by the target's name. A suite that several targets share is read once."""
    loaded: dict[str | None, Suite] = {}
    suites = {}
    for target in targets:
        if target.suite not in loaded:
            loaded[target.suite] = load_suite(config.suite_of(target))
        suites[target.name] = loaded[target.suite]
    return suites


def load_suite(files: SuiteFiles) -> Suite:
    bundled_schema = load_schema(None)
    schema = load_schema(files.schema_file, formats=files.formats) if files.schema_file else bundled_schema
    is_bundled_record = schema.fields.keys() == bundled_schema.fields.keys()
    template = read_template(files.messages) if files.messages else _read_task(files.task, is_bundled_record)
    if _has_today_column(files, template, schema):
        template = replace(template, has_today_column=True)
    check_template(template, files.messages or files.task)
    scoring = scoring_of(files.score, schema)
    if files.tickets:
        columns = columns_of(files, template)
        tickets = read_tickets(files.tickets, schema, columns, files.encoding, wanted=template.fields, scoring=scoring)
    else:
        tickets = read_tickets(bundled("probes", "support", "tickets.jsonl"), bundled_schema, wanted=template.fields)
        if files.schema_file:
            tickets = [replace(t, expected=None) if schema.violations(t.expected) else t for t in tickets]
    return Suite(template, schema, tuple(tickets), scoring)


def columns_of(files: SuiteFiles, template: Template) -> Columns:
    """Where the messages have no `{text}`, a ticket needs none: its text is what they do ask for."""
    if "text" in template.names or files.columns.text:
        return files.columns
    return files.columns.model_copy(update={"text": template.fields})


def _has_today_column(files: SuiteFiles, template: Template, schema: Schema) -> bool:
    if template.is_task or "today" not in template.names or not files.tickets:
        return False
    layout = ColumnLayout(columns_of(files, replace(template, has_today_column=True)), schema)
    rows = islice(read_rows(files.tickets, layout, files.encoding, []), MAX_TICKETS)
    return any(find(row.cells, "today") is not ABSENT for row in rows)


def _read_task(path: Path | None, is_bundled_record: bool) -> Template:
    # The bundled task and answers describe the bundled record; they would mislead about any other.
    path = path or bundled("probes", "support/task.txt" if is_bundled_record else "any-schema.txt")
    if not (task := read_text(path, MEGABYTE).strip()):
        raise InputError(f"{path}: the task is empty")
    return Template.of_task(task if "{text}" in task else task + "\n\nTicket {id}:\n{text}")
