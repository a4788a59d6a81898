"""Writes to the terminal. Nothing printed is ever read as markup or as an escape sequence."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import typer

from repairwatch.core.words import visible

if TYPE_CHECKING:
    from repairwatch.config.model import Target
    from repairwatch.documents.base import Document

_STYLES = {
    **dict.fromkeys(("stable", "steady", "valid"), "green"),
    **dict.fromkeys(("drifting", "worse", "failing", "validation_budget_exhausted", "parse", "validation"), "bold red"),
    "learning": "blue",
}
EXHAUSTION_LEGEND = "Exhaustion is the share of tickets whose first reply and two repairs all failed to fit the schema."
_EFFECTS = ("bold", "dim", "underline")


class Styled(NamedTuple):
    words: str
    style: str  # effects and at most one colour, such as "bold red"


Cell = str | Styled


def text(value: Cell, style: str = "") -> Styled:
    return value if isinstance(value, Styled) else Styled(visible(value), style)


def coloured(word: str) -> Styled:
    return Styled(word, _STYLES.get(word, "yellow"))


def say(*parts: Cell, style: str = "", err: bool = False) -> None:
    """Prints one line, in colour only on a terminal."""
    line = "".join(_painted(words, f"{style} {own}".split()) for words, own in map(text, parts))
    typer.echo(line, err=err, color=False if os.environ.get("NO_COLOR") else None)


def _painted(words: str, style: list[str]) -> str:
    if not style:
        return words
    colour = next((each for each in reversed(style) if each not in _EFFECTS), None)
    bold, dim, underline = (each in style or None for each in _EFFECTS)
    return typer.style(words, colour, bold=bold, dim=dim, underline=underline)


def listing(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {number:,}" for name, number in counts.most_common()) or "none"


def replay_notice(targets: Sequence["Target"]) -> str:
    """Says which targets replay a recording. It is empty if every target is live."""
    names = ", ".join(f'"{target.name}"' for target in targets if target.recording)
    return names and f"The replies of {names} are recorded, and are replayed: no model is called."


def print_json(document: "Document") -> None:
    print(document.to_json(indent=2))
