"""Masks keys in production's calls. Most of those keys are not in the config, so they are also found by their look."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar, cast

from repairwatch.adapters.secrets.credentials import KEY_PREFIXES, secret_values
from repairwatch.adapters.secrets.keys import MIN_WORD_LENGTH
from repairwatch.adapters.secrets.redaction import IN_ERRORS, IN_REPLIES, find, masked
from repairwatch.config.model import Target
from repairwatch.core.result import Error, Unavailable

T = TypeVar("T")
_MOST_KEYS = 50
_KEYS = re.compile(
    rf"(?<![A-Za-z0-9])(?P<prefixed>(?:{KEY_PREFIXES})"
    r"[\w-]{12,300}|eyJ[\w-]{10,2000}\.[\w.-]{10,4000})"
    r"|(?i:bearer |basic |(?:key|token|secret|password|authorization)[\\\"']{0,3} ?[:=] ?[\\\"']{0,3})"
    r"(?P<named>[\w.~+/=-]{12,2000})"
    r"|://[^/:@\s]{0,200}:(?P<password>[^/@\s]{6,200})@",
    re.ASCII,
)
_NO_WORD = re.compile(r"\d|[a-z][A-Z]")


class TrafficSecrets:
    def __init__(self, targets: Iterable[Target]) -> None:
        self._known = {value for target in targets for value in secret_values(target) if len(value) >= MIN_WORD_LENGTH}

    def scrub(self, value: T) -> T:
        """Returns a copy of a nest of dataclasses, tuples, lists and dicts, with the keys masked in its texts."""
        whole = "\n".join(set(_texts(value)))
        looks = {key for match in _KEYS.finditer(whole) if _NO_WORD.search(key := match[match.lastgroup or 0])}
        keys = [*self._known, *sorted(looks)[:_MOST_KEYS]]
        if not (looks or find(whole, keys, IN_ERRORS)):
            return value

        def hide(text: str, is_error: bool) -> str:
            text = masked(text, find(text, keys, IN_ERRORS if is_error else IN_REPLIES))
            found = (match for match in _KEYS.finditer(text) if match[match.lastgroup or 0] in looks)
            return masked(text, [match.span(match.lastgroup or 0) for match in found])

        return cast(T, _mapped(value, hide, False))


def _texts(value: Any) -> Iterator[str]:
    waiting = [value]
    while waiting:
        if isinstance(value := waiting.pop(), str):
            yield value
        elif isinstance(value, dict):
            waiting += (*value, *value.values())
        elif isinstance(value, list | tuple):
            waiting += value
        elif is_dataclass(value):
            waiting += (getattr(value, each.name) for each in fields(value))


def _mapped(value: Any, hide: Callable[[str, bool], str], is_error: bool) -> Any:
    if type(value) is str:
        return hide(value, is_error)
    if isinstance(value, dict):
        return {_mapped(key, hide, is_error): _mapped(item, hide, is_error) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))(_mapped(item, hide, is_error) for item in value)
    if is_dataclass(value) and not isinstance(value, type):
        is_error = isinstance(value, Error | Unavailable)
        parts = {each.name: _mapped(getattr(value, each.name), hide, is_error) for each in fields(value)}
        # A mask moves what follows it.
        return replace(value, **parts | ({"position": None} if isinstance(value, Error) else {}))
    return value
