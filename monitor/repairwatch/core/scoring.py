"""Holds a record against its expected answer, by hashes that can be kept when the text is gone."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any

_DECIMAL = re.compile(r"[+-]?[0-9]{1,100}(?:\.[0-9]{1,100})?")


def short_hash(text: str) -> int:
    """Returns a hash of 48 bits, which a float holds exactly."""
    return int.from_bytes(hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=6).digest())


def value_hash(value: Any) -> int:
    """Hashes a value for scoring. The order of a list does not matter, and a null equals an absent key."""
    if isinstance(value, str) and len(value) > 100:
        return short_hash(json.dumps(value))
    if isinstance(value, dict):
        members = sorted((key, value_hash(item)) for key, item in value.items() if item is not None)
        return short_hash(f"object {json.dumps(members)}")
    if isinstance(value, list):
        return short_hash(f"array {sorted(map(value_hash, value))}")
    return _scalar_hash(value)


@lru_cache(maxsize=4096, typed=True)
def _scalar_hash(value: Any) -> int:
    return short_hash(json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value))


def value_at(value: Any, field: str) -> Any:
    """A field by its key or its dotted path. Through a list, the list of what each item has there."""
    if isinstance(value, list):
        return [value_at(item, field) for item in value]
    if not isinstance(value, dict):
        return None
    if field in value or "." not in field:
        return value.get(field)
    heads = (key for key in value if field.startswith(f"{key}."))
    return next((value_at(value[key], field[len(key) + 1 :]) for key in heads), None)


@dataclass(frozen=True, slots=True)
class Rule:
    """How a field, and all inside it, is held against its answer."""

    ignore: bool = False
    ignore_case: bool = False
    tolerance: float | None = None


class Scoring:
    """Rules are by dotted path. Those `implied` by the schema give no field a figure of its own."""

    def __init__(self, rules: Mapping[str, Rule] | None = None, implied: Mapping[str, Rule] | None = None) -> None:
        self.rules = dict(rules or {})
        self.parents = _parents(self.rules)
        self._all = self.rules | dict(implied or {})
        self._reached_into = _parents(self._all)

    def fields_of(self, expected: Mapping[str, Any] | None, inside: str = "") -> list[str]:
        """An object that a rule reaches into is scored key by key. A list is scored whole, and by the paths named."""
        fields = []
        for key, value in (expected or {}).items():
            if self.rule(path := inside + key).ignore:
                continue
            if path in self.parents and isinstance(value, dict) and value:
                fields += self.fields_of(value, f"{path}.")
                continue
            fields.append(path)
            if path in self.parents and isinstance(value, list):
                fields += [name for name, rule in self.rules.items() if name.startswith(f"{path}.") and not rule.ignore]
        return fields

    def score(self, record: Any, expected: dict[str, Any] | None) -> dict[str, bool]:
        """For each expected field, whether the record has it right."""
        if not isinstance(record, dict):
            return {}
        return {
            field: self._is_right(value_at(record, field), value_at(expected, field), field)
            for field in self.fields_of(expected)
        }

    def hash_of(self, record: Any, field: str) -> int:
        """Hashes a field so that values which score alike are equal, wherever `needs_answer` is false."""
        value = value_at(record, field)
        return value_hash(_folded(value) if self.rule(field).ignore_case else value)

    def needs_answer(self, field: str) -> bool:
        """Whether only the values themselves, and no hash, can tell if the field is right."""
        return self.rule(field).tolerance is not None or field in self._reached_into

    def rule(self, path: str) -> Rule:
        while self._all and path:
            if path in self._all:
                return self._all[path]
            path = path.rpartition(".")[0]
        return _EXACT

    def _is_right(self, got: Any, answer: Any, path: str) -> bool:
        rule = self.rule(path)
        if rule.ignore or value_hash(got) == value_hash(answer):
            return True
        if rule == _EXACT and path not in self._reached_into:
            return False
        if isinstance(got, dict) and isinstance(answer, dict):
            return all(self._is_right(got.get(key), answer.get(key), f"{path}.{key}") for key in got | answer)
        if isinstance(got, list) and isinstance(answer, list):
            return len(got) == len(answer) and self._pair_off(got, answer, path)
        if rule.tolerance is not None and (one := _number(got)) is not None and (other := _number(answer)) is not None:
            return abs(one - other) <= Fraction(str(rule.tolerance))
        is_text = isinstance(got, str) and isinstance(answer, str)
        return rule.ignore_case and is_text and _folded(got) == _folded(answer)

    def _pair_off(self, got: list[Any], answers: list[Any], path: str) -> bool:
        """Whether each answer can have an item of its own. Within a tolerance, one item may suit several."""
        suits = [[at for at, item in enumerate(got) if self._is_right(item, answer, path)] for answer in answers]
        owners: dict[int, int] = {}

        def place(answer: int, tried: set[int]) -> bool:
            for item in sorted(suits[answer], key=owners.__contains__):
                if item not in tried:
                    tried.add(item)
                    if item not in owners or place(owners[item], tried):
                        owners[item] = answer
                        return True
            return False

        return all(place(answer, set()) for answer in range(len(answers)))


_EXACT = Rule()


def _parents(paths: Iterable[str]) -> set[str]:
    return {path[:at] for path in paths for at, letter in enumerate(path) if letter == "."}


def _number(value: Any) -> Fraction | None:
    """Reads a number exactly as written. In binary, 470.51 is more than 0.01 from 470.5."""
    is_number = type(value) in (int, float) or (isinstance(value, str) and _DECIMAL.fullmatch(value))
    return Fraction(str(value)) if is_number else None


def _folded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _folded(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_folded, value))
    return unicodedata.normalize("NFC", value.casefold()) if isinstance(value, str) else value
