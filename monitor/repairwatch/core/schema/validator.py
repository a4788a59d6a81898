"""Checks a value against a JSON Schema, and names each thing wrong with it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from jsonschema import ValidationError

from repairwatch.core.errors import InputError
from repairwatch.core.paths import path_of, show
from repairwatch.core.result import Error, ValidationCause
from repairwatch.core.schema.formats import FORMATS
from repairwatch.core.schema.forms import JSON_TYPES, unwrap
from repairwatch.core.schema.keywords import MAX_ERRORS, SchemaValidator, is_nullable
from repairwatch.core.schema.parts import Subschemas
from repairwatch.core.schema.patterns import PatternTimeout

_LOOP = "its $refs lead round in a circle without describing a value"
_UNIONS = ("allOf", "anyOf", "oneOf")
_UNRELATED_RECORD = {"a key that no schema names": 1}
_ANY_VALUES: tuple[Any, ...] = (_UNRELATED_RECORD, {}, [], [_UNRELATED_RECORD], "", 0.5, None)


class Violation(NamedTuple):
    cause: ValidationCause
    error: Error


class Schema:
    """A checked JSON Schema, bare or in an API's wrapper. References must point inside it: nothing is ever fetched."""

    def __init__(self, document: Mapping[str, Any], *, formats: bool = False) -> None:
        try:
            self.document, self.name, self.description, _ = unwrap(document)
            self.formats = formats
            self._parts = Subschemas(self.document)
            self._checker = SchemaValidator(self._parts, formats=formats)
            self.fields = self.properties_of(self._parts.root)
            self._checker.errors(dict.fromkeys(self.fields))
        except RecursionError:
            raise InputError(f"the schema is nested too deeply, or {_LOOP}") from None
        except PatternTimeout as slow:
            raise InputError(f"the pattern {show(slow.args[0])} is too slow on the schema's own keys") from None
        types = self.types_of(self._parts.root)
        self.expects_array = "array" in types and "object" not in types

    @property
    def root(self) -> dict[str, Any]:
        """The top subschema, which can be passed to the methods that take a `part`."""
        return self._parts.root

    @property
    def nodes(self) -> list[dict[str, Any]]:
        """Every subschema other than `true` and `false`."""
        return self._parts.nodes

    def resolve(self, part: Any) -> dict[str, Any]:
        """Returns the subschema that a part stands for, once its `$ref` is followed."""
        forms = self._parts.forms(self.root if part is self.document else part, ())
        return next((form for form in forms if "type" in form or not self._parts.target(form)), {})

    def forms_of(self, part: Any) -> list[dict[str, Any]]:
        """Returns the part, and every subschema that it reaches through references and unions."""
        return list(self._parts.forms(part, _UNIONS))

    def properties_of(self, part: Any) -> dict[str, Any]:
        """Returns the subschema of each property that the part describes."""
        found: dict[str, Any] = {}
        for form in self.forms_of(part):
            found |= {key: inner for key, inner in form.get("properties", {}).items() if key not in found}
        return found

    def items_of(self, part: Any) -> Any:
        """Returns the subschema of a list's items, or the part itself if it describes no items."""
        return next((form["items"] for form in self.forms_of(part) if isinstance(form.get("items"), dict)), part)

    def types_of(self, part: Any) -> set[str]:
        declared = [form.get("type") for form in self.forms_of(part)]
        types = {name for kind in declared for name in _listed(kind) if isinstance(name, str)}
        return types | ({"null"} if any(map(is_nullable, self.forms_of(part))) else set())

    @property
    def warnings(self) -> list[str]:
        """Lists the ways in which the schema checks less than its author may think."""
        found = []
        if not any(map(self.violations, _ANY_VALUES)):
            found.append('The schema accepts anything. Give it a "type", "properties" and "required".')
        elif not self.violations(_UNRELATED_RECORD):
            found.append('The schema accepts any object that has none of its keys, even {}. List them in "required".')
        used = {name for node in self.nodes if isinstance(name := node.get("format"), str)}
        if not self.formats and (known := sorted(used & FORMATS)):
            found.append(
                f"The schema's formats ({', '.join(known)}) are not checked, so any string passes as one. "
                "Set formats = true under [suite] to check them."
            )
        if self.formats and (unknown := sorted(used - FORMATS)):
            found.append(f"These formats are not known, and are not checked: {', '.join(unknown)[:200]}.")
        return found

    @property
    def code(self) -> list[str]:
        """Identifies any Python code that also validates a value. A plain JSON Schema has none."""
        return []

    def as_used(self, record: Any) -> Any:
        """Returns a valid record as the user's program would see it. A model class may convert values."""
        return record

    def violations(self, value: Any) -> list[Violation]:
        return self.document_violations(value)

    def document_violations(self, value: Any) -> list[Violation]:
        try:
            errors = self._checker.errors(value)
        except RecursionError:
            return [Violation(ValidationCause.CONSTRAINT, Error("$", f"is nested too deeply to check, or {_LOOP}"))]
        except PatternTimeout as slow:
            pattern, text = map(show, slow.args)
            message = f"holds {text}, which could not be shown in time to fit the pattern {pattern}"
            return [Violation(ValidationCause.CONSTRAINT, Error("$", message))]
        return self._summarized(value, list(map(_violation_of, errors)))

    def _summarized(self, value: Any, violations: list[Violation]) -> list[Violation]:
        if (violations or value == self.document) and self._is_echo(value):
            return [Violation(ValidationCause.SCHEMA_ECHO, Error("$", "is the schema; expected a record that fits it"))]
        found = dict.fromkeys(violations)
        enums = {error.path for cause, error in found if cause is ValidationCause.ENUM}
        return [v for v in found if not (v.cause is ValidationCause.TYPE and v.error.path in enums)][:MAX_ERRORS]

    def _is_echo(self, value: Any) -> bool:
        if not isinstance(value, dict) or not value:
            return False
        fields = self.fields
        inner = value.get("properties")
        if "properties" not in fields and isinstance(inner, dict) and fields.keys() & inner.keys():
            return True
        described = [key for key, item in value.items() if key in fields and _describes(item, fields[key])]
        return value == self.document or 2 * len(described) > len(value)


def _describes(item: Any, field: Any) -> bool:
    """Whether `item` is a copy of the field's own description, perhaps with a value put inside it."""
    if not isinstance(item, dict) or not isinstance(field, dict):
        return False
    return item == field or (item.get("type") in JSON_TYPES and item["type"] == field.get("type"))


def _violation_of(error: ValidationError) -> Violation:
    keyword, value = error.validator, error.instance
    allowed: Any = error.validator_value

    def violation(cause: ValidationCause, message: str) -> Violation:
        return Violation(cause, Error(path_of(list(error.path)), message))

    if keyword == "type":
        types = [*map(str, _listed(allowed)), *(["null"] if is_nullable(error.schema) else [])]
        return violation(ValidationCause.TYPE, f"is {show(value)}; the schema allows {' or '.join(types)}")
    if keyword == "enum":
        choices = ", ".join(show(choice) for choice in allowed[:30]) + (", …" if len(allowed) > 30 else "")
        return violation(ValidationCause.ENUM, f"is {show(value)}; the schema allows {choices}")
    if keyword == "required":
        return violation(ValidationCause.REQUIRED, "is missing; the schema requires it")
    if keyword == "additionalProperties":
        return violation(ValidationCause.ADDITIONAL_PROPERTY, f"is {show(value)}; this key is not allowed")
    if keyword in ("anyOf", "oneOf"):
        return violation(ValidationCause.CONSTRAINT, f"is {show(value)}; {error.message}")
    rule = f"requires {keyword} {show(allowed)}" if keyword else "allows nothing here"
    return violation(ValidationCause.CONSTRAINT, f"is {show(value)}; the schema {rule}")


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
