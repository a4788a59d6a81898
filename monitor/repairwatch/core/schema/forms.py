"""Takes a JSON Schema out of an API's wrapper, and converts Gemini's spelling of it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from repairwatch.core.errors import InputError

JSON_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
# The keys under which an API keeps a schema, or the next layer around one. The first that is present is followed.
WRAPPER_KEYS = (
    *("schema", "parameters", "input_schema", "inputSchema", "json", "jsonSchema"),
    *("parametersJsonSchema", "parameters_json_schema", "responseJsonSchema", "response_json_schema"),
    *("responseSchema", "response_schema", "guided_json", "function", "toolSpec", "json_schema", "response_format"),
    *("output_format", "output_config", "format", "text", "generationConfig", "generation_config"),
    *("tools", "functions", "functionDeclarations", "function_declarations", "toolConfig"),
)
_RULES = frozenset(
    """$ref $dynamicRef $recursiveRef properties patternProperties additionalProperties unevaluatedProperties
    propertyNames required dependencies dependentRequired dependentSchemas minProperties maxProperties items
    prefixItems contains minItems maxItems uniqueItems unevaluatedItems enum const allOf anyOf oneOf not if pattern
    minLength maxLength minimum maximum exclusiveMinimum exclusiveMaximum multipleOf""".split()  # noqa: SIM905
)
_NOTES = frozenset(
    "title description default examples definitions deprecated readOnly writeOnly format nullable".split()  # noqa: SIM905
)
_GEMINI_COUNTS = ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties")


class Unwrapped(NamedTuple):
    """A schema, with the name, description and `strict` flag that its wrapper gave."""

    document: dict[str, Any]
    name: str | None = None
    description: str | None = None
    strict: bool = False


def unwrap(given: Any) -> Unwrapped:
    """Removes any wrappers. A document that is not a schema is refused, since every reply would pass it."""
    said: dict[str, Any] = {}
    node = _only(given, "the file")
    if not isinstance(node, Mapping):
        raise InputError("a schema must be a JSON object")
    while not has_rules(node) and (inner := _inside(node)) is not None:
        said |= {key: node[key] for key in ("name", "description", "strict") if key in node}
        node = inner
    if not has_rules(node):
        _refuse_if_no_schema(node)
    name, description = (text if isinstance(text := said.get(key), str) else None for key in ("name", "description"))
    return Unwrapped(_from_gemini(dict(node)), name, description, said.get("strict") is True)


def has_rules(node: Mapping[str, Any]) -> bool:
    kind = node.get("type")
    return isinstance(kind, list) or str(kind).lower() in JSON_TYPES or not _RULES.isdisjoint(node)


def unknown_keys(node: Mapping[str, Any]) -> list[str]:
    """Returns the keys that are not JSON Schema keywords."""
    return [key for key in node if key not in _RULES | _NOTES | {"type"} and not str(key).startswith(("$", "x-"))]


def _inside(node: Mapping[str, Any]) -> Mapping[str, Any] | None:
    for key in WRAPPER_KEYS:
        if isinstance(inner := _only(node.get(key), key), Mapping) and (has_rules(inner) or _inside(inner) is not None):
            return inner
    return None


def _only(value: Any, place: str) -> Any:
    """Takes the tool out of a list of one tool, and refuses a list of several."""
    if not (isinstance(value, list) and value and all(isinstance(item, Mapping) for item in value)):
        return value
    if len(value) > 1 and all(_inside(item) is not None for item in value):
        raise InputError(f"{place} holds {len(value)} tools; keep only the one whose arguments are the record")
    return value[0] if len(value) == 1 else value


def _refuse_if_no_schema(node: Mapping[str, Any]) -> None:
    if "openapi" in node or "swagger" in node:
        place = "components/schemas" if "openapi" in node else "definitions"
        raise InputError(f'this is an API description, not a schema; add "$ref": "#/{place}/NAME" at its top')
    if not (keys := unknown_keys(node)):
        return
    if all(isinstance(node[key], Mapping) and has_rules(node[key]) for key in keys):
        raise InputError('this looks like a list of fields; put it under "properties", beside "type": "object"')
    raise InputError(
        f'this looks like a record, not a schema: "{str(keys[0])[:40]}" is not a JSON Schema keyword, '
        'so every reply would pass. A schema reads {"type": "object", "properties": {...}, "required": [...]}'
    )


def _from_gemini(node: Any) -> Any:
    """Gemini writes types in capitals, and counts as strings."""
    if not isinstance(node, dict):
        return node
    node = dict(node)
    if isinstance(kind := node.get("type"), str) and kind.isupper() and kind.lower() in JSON_TYPES:
        node["type"] = kind.lower()
        node |= {key: int(n) for key in _GEMINI_COUNTS if isinstance(n := node.get(key), str) and n.isdecimal()}
    for key in ("properties", "$defs"):
        if isinstance(node.get(key), dict):
            node[key] = {name: _from_gemini(part) for name, part in node[key].items()}
    if isinstance(node.get("anyOf"), list):
        node["anyOf"] = [_from_gemini(part) for part in node["anyOf"]]
    return node | ({"items": _from_gemini(node["items"])} if "items" in node else {})
