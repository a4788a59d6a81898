"""A pydantic class as the schema: it is sent as JSON Schema, and it judges, with its own validators."""

import ast
import inspect
import json
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from types import CodeType
from typing import Any

from pydantic import BaseModel, PydanticUserError, ValidationError
from pydantic_core import ErrorDetails

from repairwatch.core.errors import InputError
from repairwatch.core.paths import path_of, show
from repairwatch.core.result import Error, ValidationCause
from repairwatch.core.schema.keywords import MAX_ERRORS
from repairwatch.core.schema.validator import Schema, Violation
from repairwatch.core.words import one_line

_CAUSES = {
    **dict.fromkeys(("missing", "missing_argument", "union_tag_not_found"), ValidationCause.REQUIRED),
    **dict.fromkeys(("extra_forbidden", "unexpected_keyword_argument"), ValidationCause.ADDITIONAL_PROPERTY),
    **dict.fromkeys(("enum", "literal_error", "union_tag_invalid"), ValidationCause.ENUM),
    **dict.fromkeys(
        ("int_parsing", "float_parsing", "bool_parsing", "decimal_parsing", "int_from_float", "none_required"),
        ValidationCause.TYPE,
    ),
}


class ClassSchema(Schema):
    def __init__(self, model: Any) -> None:
        if not (isinstance(model, type) and issubclass(model, BaseModel)):
            raise InputError("not a class that derives from pydantic's BaseModel")
        try:
            document = model.model_json_schema()
        except (PydanticUserError, NameError) as error:
            raise InputError(f"the class has no JSON Schema: {one_line(str(error), 300)}") from None
        self._model = model
        super().__init__(document)
        self.name, self.description = model.__name__, document.get("description")

    @property
    def warnings(self) -> list[str]:
        """A class checks its own formats, so only an empty record is warned of."""
        return [] if self.violations({}) else ["The class accepts {}, since each of its fields has a default."]

    @cached_property
    def code(self) -> list[str]:
        found: dict[int, str] = {}
        for part in _code_in(self._model.__pydantic_core_schema__):
            _read_source(part, found)
        return sorted(found.values())

    def as_used(self, record: Any) -> Any:
        with suppress(Exception):
            return self._model.model_validate_json(json.dumps(record)).model_dump(mode="json", by_alias=True)
        return record

    def violations(self, value: Any) -> list[Violation]:
        try:
            self._model.model_validate_json(json.dumps(value))
        except ValidationError as error:
            return self._summarized(value, violations_in(error, value))
        except Exception as error:  # the program that owns the class would have failed on this reply too
            message = f"made a validator of the class raise {one_line(repr(error), 300)}"
            return [Violation(ValidationCause.CONSTRAINT, Error("$", message))]
        return self._summarized(value, [])


def violations_in(error: ValidationError, value: Any = None) -> list[Violation]:
    """`value` is what was validated, if that is known."""
    return [_violation(detail, value) for detail in error.errors(include_url=False)[:MAX_ERRORS]]


def _violation(detail: ErrorDetails, value: Any) -> Violation:
    kind = detail["type"]
    cause = _CAUSES.get(kind, ValidationCause.TYPE if kind.endswith("_type") else ValidationCause.CONSTRAINT)
    path = _without_branches(detail["loc"], value, is_missing=kind.startswith("missing"))
    said = one_line(detail["msg"].removeprefix("Value error, ").removeprefix("Assertion failed, "), 300)
    if kind.startswith("union_tag"):
        path.append(str(detail.get("ctx", {}).get("discriminator", "")).split(" | ")[-1].strip("'"))
    if cause is ValidationCause.REQUIRED:
        return Violation(cause, Error(path_of(path), "is missing; the schema requires it"))
    if cause is ValidationCause.ADDITIONAL_PROPERTY:
        said = "this key is not allowed"
    is_plain = isinstance(detail["input"], str | int | float | None)
    return Violation(cause, Error(path_of(path), f"is {show(detail['input']) if is_plain else 'rejected'}; {said}"))


def _without_branches(location: tuple[int | str, ...], value: Any, *, is_missing: bool) -> list[int | str]:
    """pydantic names a union's branch as if it were a key."""
    if value is None:
        return list(location)
    path = []
    for number, step in enumerate(location, 1):
        in_list = isinstance(value, list) and isinstance(step, int) and step < len(value)
        if in_list or (isinstance(value, dict) and step in value):
            path.append(step)
            value = value[step]
        elif is_missing and number == len(location):
            path.append(step)
    return path


def _code_in(part: Any) -> Iterator[Any]:
    if isinstance(part, dict):
        part = [inner for key, inner in part.items() if key not in ("metadata", "serialization")]
    if isinstance(part, list | tuple):
        for inner in part:
            yield from _code_in(inner)
    elif inspect.isclass(part) or inspect.isroutine(part):
        yield getattr(part, "__func__", part)


def _read_source(part: Any, found: dict[int, str]) -> None:
    """Adds the source of a class or function to `found`, with the helpers and constants of its module that it uses."""
    if id(part) in found or str(getattr(part, "__module__", "")).startswith("pydantic"):
        return
    try:
        found[id(part)] = ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(part))))
    except (OSError, TypeError, SyntaxError):
        return
    for name in _names_in(part.__code__) if inspect.isfunction(part) else ():
        used = part.__globals__.get(name)
        if inspect.isfunction(used) and used.__module__ == part.__module__:
            _read_source(used, found)
        elif name.lstrip("_").isupper():
            with suppress(TypeError, ValueError):
                found[id(part)] += json.dumps(used, default=lambda other: getattr(other, "pattern", 0) or sorted(other))


def _names_in(code: CodeType) -> list[str]:
    inner = (name for each in code.co_consts if isinstance(each, CodeType) for name in _names_in(each))
    return [*code.co_names, *inner]
