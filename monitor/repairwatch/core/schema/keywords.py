"""Replaces the keywords on which jsonschema differs from what an author means, or can take exponential time."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from fractions import Fraction
from functools import cache
from itertools import islice
from typing import Any

from jsonschema import Draft3Validator, ValidationError
from jsonschema.validators import extend
from referencing import Registry

from repairwatch.core.schema.formats import FORMATS, fits_format
from repairwatch.core.schema.parts import Subschemas
from repairwatch.core.schema.patterns import PatternMatcher
from repairwatch.core.schema.unions import Branch, errors_of_best_branch

MAX_ERRORS = 100
FITS_NONE, FITS_SEVERAL = "it fits none of the allowed forms", "it fits more than one of the allowed forms"
# These keywords look only at the value itself. They follow no reference, and hold no subschema.
_PLAIN_KEYWORDS = frozenset(
    """type enum const format pattern minLength maxLength minimum maximum exclusiveMinimum exclusiveMaximum
    multipleOf""".split()  # noqa: SIM905
)

Errors = Iterable[ValidationError]
Keyword = Callable[[Any, Any, Any, dict[str, Any]], Errors | None]  # validator, its own value, instance, schema


class _ValidationState:
    """Holds the time limit for patterns, and the results of references, while one value is validated."""

    def __init__(self, parts: Subschemas, plain_validators: dict[int, Any]) -> None:
        self.parts = parts
        self.plain_validators = plain_validators
        self.matches = PatternMatcher().matches
        self.known: dict[tuple[str, int, int], list[ValidationError]] = {}


_state: ContextVar[_ValidationState] = ContextVar("validation_state")


class SchemaValidator:
    def __init__(self, parts: Subschemas, *, formats: bool) -> None:
        self._parts = parts
        has_nullable = any(map(is_nullable, parts.nodes))
        self._validator = _extended(parts.dialect, formats, has_nullable)(parts.root, registry=Registry())
        self._plain_validators = {
            id(node): self._validator.evolve(schema=node)
            for node in parts.nodes
            if node.keys() & self._validator.VALIDATORS.keys() <= _PLAIN_KEYWORDS
        }

    def errors(self, value: Any) -> list[ValidationError]:
        token = _state.set(_ValidationState(self._parts, self._plain_validators))
        try:
            return list(islice(self._validator.iter_errors(value), MAX_ERRORS))
        finally:
            _state.reset(token)


def is_nullable(schema: Any) -> bool:
    return isinstance(schema, dict) and (schema.get("nullable") is True or schema.get("x-nullable") is True)


@cache
def _extended(dialect: Any, formats: bool, has_nullable: bool) -> Any:
    own: dict[str, Keyword] = {
        "required": _required,
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
        "unevaluatedProperties": _unevaluated_properties,
        "multipleOf": _multiple_of,
        "divisibleBy": _multiple_of,
        "anyOf": _any_of,
        "oneOf": _one_of,
        "format": _format if formats else lambda *_: None,
    }
    if dialect is not Draft3Validator:  # there, `properties` also checks which keys are required
        own["properties"] = _properties
    keywords = {name: own.get(name, keyword) for name, keyword in dialect.VALIDATORS.items()}
    for name in keywords.keys() & {"$ref", "$dynamicRef", "$recursiveRef"}:
        keywords[name] = _memoized(name, keywords[name])
    if has_nullable:
        keywords = {name: _unless_null(keyword) for name, keyword in keywords.items()}
    return extend(dialect, keywords)  # type: ignore[no-untyped-call]


def _unless_null(keyword: Keyword) -> Keyword:
    return lambda validator, rule, value, schema: (
        None if value is None and is_nullable(schema) else keyword(validator, rule, value, schema)
    )


def _memoized(name: str, keyword: Keyword) -> Keyword:
    """Every branch of a recursive union descends into the same children. Each is checked once."""

    def check(validator: Any, reference: Any, value: Any, schema: dict[str, Any]) -> Errors:
        known, key = _state.get().known, (name, id(schema), id(value))
        if key not in known:
            known[key] = list(islice(keyword(validator, reference, value, schema) or (), MAX_ERRORS))
        return map(_copy, known[key])

    return check


def _copy(error: Any) -> ValidationError:
    """Copies a memoized error, because jsonschema extends an error's path in place."""
    details = {name: getattr(error, name) for name in ("validator", "path", "validator_value", "instance", "schema")}
    return ValidationError(error.message, **details)


def _properties(validator: Any, properties: dict[str, Any], value: Any, _: Any) -> Errors:
    """jsonschema builds a validator for each field of each value, which takes longer than checking a plain field."""
    if not isinstance(value, dict):
        return
    plain_validators = _state.get().plain_validators
    for key, part in properties.items():
        if key not in value:
            continue
        if plain := plain_validators.get(id(part)):
            for error in plain.iter_errors(value[key]):
                error.path.appendleft(key)
                yield error
        else:
            yield from validator.descend(value[key], part, path=key)


def _required(_: Any, keys: list[str], value: Any, __: Any) -> Errors:
    return [ValidationError("", path=[key]) for key in keys if key not in value] if isinstance(value, dict) else ()


def _pattern(_: Any, pattern: str, value: Any, __: Any) -> Errors:
    if isinstance(value, str) and not _state.get().matches(pattern, value):
        yield ValidationError(pattern)


def _pattern_properties(validator: Any, patterns: dict[str, Any], value: Any, _: Any) -> Errors:
    for pattern, part in patterns.items():
        for key in value if isinstance(value, dict) else ():
            if _state.get().matches(pattern, key):
                yield from validator.descend(value[key], part, path=key)


def _is_described(key: str, schema: dict[str, Any]) -> bool:
    return key in schema.get("properties", ()) or any(
        _state.get().matches(pattern, key) for pattern in schema.get("patternProperties", ())
    )


def _other_keys(validator: Any, rule: Any, value: dict[str, Any], keys: Iterable[str]) -> Errors:
    for key in keys:
        if rule is False:
            yield ValidationError("", "additionalProperties", [key], instance=value[key])
        else:
            yield from validator.descend(value[key], rule, path=key)


def _additional_properties(validator: Any, rule: Any, value: Any, schema: dict[str, Any]) -> Errors | None:
    if not isinstance(value, dict):
        return None
    return _other_keys(validator, rule, value, [key for key in value if not _is_described(key, schema)])


def _unevaluated_properties(validator: Any, rule: Any, value: Any, schema: dict[str, Any]) -> Errors | None:
    if not isinstance(value, dict):
        return None
    applied = list(_applied(validator, value, schema, None))
    if any("additionalProperties" in p or (p is not schema and "unevaluatedProperties" in p) for p in applied):
        return None
    return _other_keys(validator, rule, value, [k for k in value if not any(_is_described(k, p) for p in applied)])


def _applied(validator: Any, value: Any, schema: Any, resolver: Any) -> Iterator[dict[str, Any]]:
    """Yields the subschemas that apply to the value itself, including mandatory ones that it fails."""

    def fits(part: Any) -> bool:
        return next(validator.descend(value, part, resolver=resolver), None) is None

    if not isinstance(schema, dict):
        return
    yield schema
    if target := _state.get().parts.target(schema):
        yield from _applied(validator, value, target.contents, target.resolver)
    parts = [*schema.get("allOf", ()), *(p for key, p in schema.get("dependentSchemas", {}).items() if key in value)]
    for choices in (schema.get("anyOf", ()), schema.get("oneOf", ())):
        parts += list(filter(fits, choices)) or choices
    if "if" in schema:
        parts += [schema["if"], schema.get("then")] if fits(schema["if"]) else [schema.get("else")]
    for part in parts:
        yield from _applied(validator, value, part, resolver)


def _multiple_of(validator: Any, step: float, value: Any, _: Any) -> Errors:
    """Divides in decimals, because in binary 19.99 is not a multiple of 0.01."""
    try:
        is_off = validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step))
    except ValueError:  # NaN, from a caller that has not been through the reader
        is_off = True
    if is_off:
        yield ValidationError(str(step))


def _any_of(validator: Any, parts: list[Any], value: Any, schema: dict[str, Any]) -> Errors:
    failures = []
    for part in parts:
        if not (errors := list(islice(validator.descend(value, part), MAX_ERRORS))):
            return ()
        failures.append(errors)
    return _none_fits(failures, parts, value, schema)


def _one_of(validator: Any, parts: list[Any], value: Any, schema: dict[str, Any]) -> Errors:
    failures = []
    for part in parts:  # a comprehension would cost a stack frame for each level of a recursive schema
        failures.append(list(islice(validator.descend(value, part), MAX_ERRORS)))
    if all(failures):
        return _none_fits(failures, parts, value, schema)
    return [ValidationError(FITS_SEVERAL)] if failures.count([]) > 1 else ()


def _none_fits(failures: list[list[ValidationError]], parts: list[Any], value: Any, schema: dict[str, Any]) -> Errors:
    def keys_known(part: Any) -> int:
        forms = _state.get().parts.forms(part) if isinstance(value, dict) else ()
        return len({key for form in forms for key in form.get("properties", ()) if key in value})

    tag = schema["discriminator"].get("propertyName") if isinstance(schema.get("discriminator"), dict) else None
    branches = list(map(Branch, failures, map(keys_known, parts)))
    return errors_of_best_branch(branches, value, tag) or [ValidationError(FITS_NONE)]


def _format(_: Any, name: str, value: Any, __: Any) -> Errors:
    if isinstance(value, str) and name in FORMATS and not fits_format(value, name):
        yield ValidationError(name)
