"""The turns that are sent for a ticket: a task, or a messages file, with placeholders to fill in."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

from repairwatch.core.errors import InputError
from repairwatch.core.reply.turns import read_turns
from repairwatch.core.request import ChatMessage, Prompt
from repairwatch.suite.readers.rows import read_json
from repairwatch.suite.today import ISO, format_day

OWN_NAMES = ("id", "text", "schema")
_NAME = r"[^\W\d](?:[\w .-]{0,80}\w)?"
_FORMATTED_DATE = r"today:(?=[^{}\n]{0,80}%)[^{}\n]{1,80}"
_PLACEHOLDER = f"(?:{_FORMATTED_DATE}|{_NAME})"
_IN_TASK = re.compile(rf"\{{(id|text|schema|(?<!\{{\{{)(?:today|{_FORMATTED_DATE}))\}}")
_IN_MESSAGES = re.compile(rf"\{{({_PLACEHOLDER}|\{{{_PLACEHOLDER}\}})\}}")  # `{{name}}` stands for the text `{name}`


@dataclass(frozen=True)
class Template:
    turns: tuple[ChatMessage, ...]
    is_task: bool = False
    has_today_column: bool = False  # the tickets have a `today` of their own, which then fills `{today}`

    @classmethod
    def of_task(cls, task: str) -> "Template":
        return cls((ChatMessage("user", task),), is_task=True)

    @cached_property
    def names(self) -> list[str]:
        found = (name for turn in self.turns for name in self._pattern.findall(turn.content))
        return [name for name in dict.fromkeys(found) if not name.startswith("{")]

    @cached_property
    def date_formats(self) -> dict[str, str]:
        """The format of each placeholder that the clock fills, by its name."""
        names = (name for name in self.names if name != "today" or not self.has_today_column)
        return {name: name.partition(":")[2] or ISO for name in names if name.partition(":")[0] == "today"}

    @property
    def fields(self) -> list[str]:
        """The keys or columns that each ticket must have."""
        return [name for name in self.names if name not in OWN_NAMES and name not in self.date_formats]

    @property
    def content(self) -> Any:
        return self.turns[0].content if self.is_task else [turn.as_json() for turn in self.turns]

    def filled(self, values: Mapping[str, str], day: date) -> Prompt:
        """Fills the placeholders in one pass, so that any inside a ticket stay text."""

        def fill(match: re.Match[str]) -> str:
            form = self.date_formats.get(match[1])
            return format_day(day, form) if form else values.get(match[1], match[1])

        if self.is_task:
            return Prompt(_IN_TASK.sub(fill, self.turns[0].content))
        turns = [turn._replace(content=_IN_MESSAGES.sub(fill, turn.content)) for turn in self.turns]
        last = last_user_turn(turns)
        return Prompt(turns[last].content, tuple(turns[:last]), tuple(turns[last + 1 :]))

    def split(self, text: str) -> list[str]:
        """Returns the fixed texts between the placeholders in one of the turns."""
        parts = [""]
        for at, piece in enumerate(self._pattern.split(text)):
            if at % 2 and not piece.startswith("{"):  # `{{name}}` is the text `{name}`
                parts.append("")
            else:
                parts[-1] += piece
        return parts

    @property
    def _pattern(self) -> re.Pattern[str]:
        return _IN_TASK if self.is_task else _IN_MESSAGES


def last_user_turn(turns: Sequence[ChatMessage]) -> int:
    if not (places := [at for at, turn in enumerate(turns) if turn.role == "user"]):
        raise InputError('no message has the role "user"')
    return places[-1]


def escaped(text: str) -> str:
    """Doubles the braces of anything that a messages file would take for a placeholder."""
    return re.sub(rf"\{{{_PLACEHOLDER}\}}", r"{\g<0>}", text)


def read_template(path: Path) -> Template:
    document = read_json(path)
    if isinstance(document, dict) and document.keys() == {"messages"}:
        document = document["messages"]
    try:
        if isinstance(document, dict):
            raise InputError("must be a list of messages; for a whole request, use `repairwatch init --from-request`")
        template = Template(tuple(read_turns(document)))
        last_user_turn(template.turns)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return template


def check_template(template: Template, path: Path | None) -> None:
    try:
        if "text" not in template.names and not template.fields:
            raise InputError("no message holds {text} or another key of the ticket, so every ticket would be the same")
        for form in template.date_formats.values():
            format_day(date(2000, 1, 1), form)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
