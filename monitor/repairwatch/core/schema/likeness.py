"""Tells whether two schemas are one, though an SDK has rewritten either for a provider."""

from collections import deque
from contextlib import suppress
from typing import Any

from repairwatch.core.errors import InputError
from repairwatch.core.paths import pointer_keys
from repairwatch.core.schema.forms import unwrap

# An SDK drops those that a provider refuses, so one counts only where both schemas have it.
_LIMITS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"),
    *("pattern", "format", "minItems", "maxItems"),
)
_MOST_HOPS = 20
Node = dict[str, Any]


def is_same_schema(ours: Node, theirs: Node) -> bool:
    """References, titles, defaults and strict mode's closed objects make no difference. A field's description does."""
    try:
        roots = ours, unwrap(theirs).document
    except (InputError, RecursionError):
        return False
    waiting: deque[tuple[Any, Any, bool]] = deque([(*roots, False)])
    seen: dict[tuple[int, int], object] = {}  # it holds the parts, so that their ids are not used again
    with suppress(TypeError, AttributeError):  # a keyword has a value that no schema may have
        while waiting:
            first, second, may_be_null = waiting.popleft()
            if (key := (id(first), id(second))) in seen:
                continue
            seen[key] = first, second
            (one, one_is_null), (other, other_is_null) = _plain(first, roots[0]), _plain(second, roots[1])
            if (one_is_null != other_is_null and not may_be_null) or not _is_same_part(one, other, len(seen) == 1):
                return False
            optional = set(one.get("required", ())) ^ set(other.get("required", ()))
            fields = one.get("properties", {}).items()
            waiting += [(part, other["properties"][name], name in optional) for name, part in fields]
            waiting += [(*pair, False) for pair in zip(_inner(one), _inner(other), strict=True)]
        return True
    return False


def _plain(part: Any, root: Node) -> tuple[Node, bool]:
    """Follows references and unions of one. Returns what is left without null, and whether null is allowed."""
    node, is_null = dict(part) if isinstance(part, dict) else {}, False
    for _ in range(_MOST_HOPS):
        branches = node.pop("anyOf", None) or node.pop("oneOf", None) or []
        others = [branch for branch in branches if branch != {"type": "null"}]
        is_null |= len(others) < len(branches) or node.pop("nullable", None) is True
        if len(others) > 1:
            node["anyOf"] = others
        if len(others) == 1:
            inner = others[0]
        elif len(node.get("allOf", ())) == 1:
            [inner] = node.pop("allOf")
        elif "$ref" in node:
            inner = root
            for key in pointer_keys(node.pop("$ref")):
                inner = inner.get(key, {})
        else:
            break
        node = (inner if isinstance(inner, dict) else {}) | node
    types = set(kind if isinstance(kind := node.get("type", []), list) else [kind])
    values = [node["const"]] if "const" in node else node.get("enum", [])
    allowed = sorted(repr(value) for value in values if value is not None)
    return node | {"type": None if allowed else types - {"null"}, "enum": allowed}, is_null or "null" in types


def _inner(node: Node) -> list[Any]:
    return [*node.get("anyOf", ()), *node.get("allOf", ()), *([node["items"]] if "items" in node else [])]


def _is_same_part(one: Node, other: Node, is_root: bool) -> bool:
    shapes = [(n["type"], n["enum"], n.get("properties", {}).keys(), len(_inner(n))) for n in (one, other)]
    if shapes[0] != shapes[1] or any(one[key] != other[key] for key in _LIMITS if key in one and key in other):
        return False
    if set(one.get("required", ())) != set(other.get("required", ())) and not any(map(_is_strict, (one, other))):
        return False
    # The root's description moves to the tool, and an SDK may append the limits that it dropped to a field's.
    shorter, longer = sorted((node.get("description", "") for node in (one, other)), key=len)
    return is_root or bool(longer.startswith(shorter))


def _is_strict(node: Node) -> bool:
    is_all_required = set(node.get("required", ())) == set(node.get("properties", ()))
    return is_all_required and node.get("additionalProperties") is False
