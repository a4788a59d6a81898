"""Checks the rules of `[suite.score]`, and the tickets' answers, against the schema."""

import difflib
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from repairwatch.config.suite_files import ScoreRule, Tolerance
from repairwatch.core.errors import InputError
from repairwatch.core.paths import path_of
from repairwatch.core.result import ValidationCause
from repairwatch.core.schema.validator import Schema
from repairwatch.core.scoring import Rule, Scoring
from repairwatch.core.words import one_line

MAX_DEPTH = 6
MAX_PATHS = 2000


def scoring_of(table: Mapping[str, ScoreRule], schema: Schema) -> Scoring:
    rules = {path: _rule(given) for path, given in table.items()}
    parts, amounts = parts_by_path(schema), {}
    for path, rule in rules.items():
        _check(path, rule, parts, schema)
    for path, part in parts.items():
        # A decimal may be written either way, and "470.50" is 470.5.
        if {"number", "string"} <= schema.types_of(part) and (rule := Scoring(rules).rule(path)).tolerance is None:
            amounts[path] = replace(rule, tolerance=0)
    return Scoring(rules, amounts)


def parts_by_path(schema: Schema) -> dict[str, Any]:
    """Returns each field's subschema by its dotted path, the outer fields first."""
    found: dict[str, Any] = {}
    level = list(schema.fields.items())
    for _ in range(MAX_DEPTH):
        found |= level
        level = [pair for path, part in level for pair in _inside(path, part, schema)][: MAX_PATHS - len(found)]
    return found


def leaves_of(scoring: Scoring, schema: Schema) -> dict[str, Any]:
    """Returns the nested fields that are scored on their own. Each may have its answer in its own column."""
    parts = parts_by_path(schema) if scoring.parents else {}
    objects = {path for path in scoring.parents & parts.keys() if "array" not in schema.types_of(parts[path])}
    return {
        path: part
        for path, part in parts.items()
        if "." in path and all(path[:at] in objects for at, letter in enumerate(path) if letter == ".")
    }


def _inside(path: str, part: Any, schema: Schema) -> Iterator[tuple[str, Any]]:
    return ((f"{path}.{key}", inner) for key, inner in schema.properties_of(schema.items_of(part)).items())


def _rule(given: ScoreRule) -> Rule:
    if isinstance(given, Tolerance):
        return Rule(tolerance=given.tolerance)
    return Rule(ignore=given == "ignore", ignore_case=given == "ignore_case")


def _check(path: str, rule: Rule, parts: dict[str, Any], schema: Schema) -> None:
    name = f'suite.score: "{one_line(path, 80)}"'
    if path in parts:
        types = schema.types_of(schema.items_of(parts[path]))
        if types and rule.tolerance is not None and types <= {"boolean", "null"}:
            raise InputError(f"{name} is not a number, so it cannot have a tolerance")
        return
    parent = max((each for each in parts if path.startswith(f"{each}.")), key=len, default=None)
    part = schema.root if parent is None else schema.items_of(parts[parent])
    types = schema.types_of(part)
    is_open = not schema.properties_of(part) and (not types or "object" in types)
    if not is_open:
        nearest = difflib.get_close_matches(path, parts, n=1, cutoff=0.5)
        hint = f'did you mean "{nearest[0]}"?' if nearest else f"it has {one_line(', '.join(parts), 200)}"
        raise InputError(f"{name} is not a field of the schema; {hint}")


def checked_answer(expected: Any, schema: Schema, scoring: Scoring) -> dict[str, Any] | None:
    """Fields may be left out of an answer, and are then not scored. Those given must fit the schema."""
    if not isinstance(expected, dict):
        raise InputError('"expected" must be a JSON object such as {"field": "answer"}')
    problems = [
        f"{error.path.removeprefix('$.')} {error.message}"
        for cause, error in (schema.document_violations(expected) if expected else ())
        if not _is_unscored(cause, error.path, schema, scoring)
    ]
    if problems:
        raise InputError("expected " + one_line("; ".join(problems), 400))
    return expected or None


def _is_unscored(cause: ValidationCause, path: str, schema: Schema, scoring: Scoring) -> bool:
    field = re.sub(r"\[\d+\]", "", path).removeprefix("$.")
    if scoring.rule(field).ignore:
        return True
    is_top_level = any(path == path_of([name]) for name in schema.fields)
    is_scored_alone = is_top_level or (field.rpartition(".")[0] in scoring.parents and "[" not in path)
    return cause is ValidationCause.REQUIRED and is_scored_alone
