"""Splits a raw reply into stretches to show: wrappers, the error's position and invisible characters."""

import json
import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from repairwatch.core.paths import path_of
from repairwatch.core.reply.reader import read
from repairwatch.core.result import Attempt
from repairwatch.core.words import escaped, is_invisible

MAX_SHOWN = 20_000
LONG_REPLY, MANY_LINES = 300, 10
_CONTEXT = 80
_BETWEEN = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class Stretch(NamedTuple):
    text: str
    wrapper: str = ""
    is_error: bool = False
    is_escape: bool = False


_RIGHT_TO_LEFT = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff]"
_MARKUP_OR_PHRASE = re.compile(
    r"<(title|option|style|script)\b.*?</\1>|<[^>]*>|"
    rf"(?P<phrase>{_RIGHT_TO_LEFT}(?:[ 0-9.,!?-]{{0,20}}{_RIGHT_TO_LEFT})*)",
    re.DOTALL,
)
_END = Stretch("ends here", is_error=True, is_escape=True)


def with_isolated_phrases(html: str) -> str:
    """Wraps each Hebrew or Arabic phrase of a rendered page in `<bdi>`, so that it cannot reorder the JSON around it.

    Every value in the page has been escaped, so each `<` starts a tag of our own.
    """
    if not re.search(_RIGHT_TO_LEFT, html):
        return html
    return _MARKUP_OR_PHRASE.sub(lambda found: f"<bdi>{found[0]}</bdi>" if found["phrase"] else found[0], html)


def shell_variables(command: str) -> list[str]:
    """The variables that a shell would fill in. A name inside single quotes is only text."""
    return list(dict.fromkeys(filter(None, re.findall(r''''[^']*'|"'"|"\$(\w+)"''', command))))


def plain_stretches(text: str, wrapper: str = "", is_error: bool = False) -> Iterator[Stretch]:
    for is_escape, chars in groupby(text, is_invisible):
        yield Stretch("".join(escaped(char) if is_escape else char for char in chars), wrapper, is_error, is_escape)


def reply_stretches(attempt: Attempt, most: int = MAX_SHOWN) -> Iterator[Stretch]:
    if not attempt.reply:
        return
    whole = attempt.reply.text
    text = whole[:most]
    reading = read(whole, attempt.reply.finish_reason)
    marks = [mark for mark in reading.marks if mark.start < len(text)][:200]
    members = _members(whole, reading.start) if reading.start is not None and whole == text else {}
    errors = [
        (error.position, error.position + 1) if error.position is not None else members.get(error.path, (0, 0))
        for error in attempt.errors
    ]
    spans = [*((mark.start, mark.end) for mark in marks), *errors]
    edges = {0, len(text), *(min(edge, len(text)) for span in spans for edge in span)}
    for start, end in pairwise(sorted(edges)):
        wrapper = next((mark.wrapper.value for mark in marks if mark.start <= start < mark.end), "")
        yield from plain_stretches(text[start:end], wrapper, any(first <= start < last for first, last in errors))
    if len(whole) > len(text):
        yield Stretch(f"… {len(whole) - len(text):,} more characters; `repairwatch export` has them", is_escape=True)
    elif any(error.position == len(text) for error in attempt.errors):
        yield _END


def excerpts(attempt: Attempt) -> Iterator[tuple[str, list[Stretch]]]:
    """For a reply that is too long to take in at once: where each error is, in words, and the text around it."""
    text = attempt.reply.text if attempt.reply else ""
    places = [error.position for error in attempt.errors if error.position is not None]
    for at in places[:3] if len(text) > LONG_REPLY or text.count("\n") > MANY_LINES else ():
        start = max(0, at - _CONTEXT, _nth_break_before(text, at))
        after = "\n".join(text[at + 1 : at + 1 + _CONTEXT].split("\n")[:2])
        here = list(plain_stretches(text[at : at + 1].replace("\n", "↵\n"), is_error=True))
        stretches = [*plain_stretches("…" * bool(start) + text[start:at]), *(here or [_END]), *plain_stretches(after)]
        yield f"line {text.count(chr(10), 0, at) + 1:,}, column {at - text.rfind(chr(10), 0, at):,}", stretches


def _nth_break_before(text: str, at: int, lines: int = 3) -> int:
    for _ in range(lines):
        at = max(0, text.rfind("\n", 0, at))
    return at


def _members(text: str, start: int) -> dict[str, tuple[int, int]]:
    """Where each member of the well-formed value at `start` stands, by its path."""
    spans = {}

    def skip(position: int) -> int:
        return position + len(_BETWEEN.match(text, position)[0])  # type: ignore[index]  # it always matches

    def walk(position: int, keys: list[str | int]) -> int:
        opener = text[position]
        if opener not in "{[":
            return _DECODER.raw_decode(text, position)[1]
        position, index = skip(position + 1), 0
        while text[position] not in "}]":
            key, value_at = _DECODER.raw_decode(text, position) if opener == "{" else (index, position)
            end = walk(skip(value_at), [*keys, key])
            spans[path_of([*keys, key])] = (position, end)
            position, index = skip(end), index + 1
        return position + 1

    walk(start, [])
    return spans
