"""Rewrites a schema for OpenAI's strict mode, as OpenAI's SDK does before it sends one."""

from typing import Any

from repairwatch.core.errors import InputError
from repairwatch.core.paths import pointer_keys
from repairwatch.core.schema.validator import Schema
from repairwatch.suite.classes import ClassSchema

MAX_PARTS = 50_000


def strict_form(schema: Schema) -> dict[str, Any]:
    """A class is rewritten in full. A file is only respelt, so that it allows the records that its author allowed."""
    try:
        return dict(_Rewriter(schema).rewrite(schema.document, ()))
    except RecursionError:
        raise InputError("under strict, the schema's references are nested too deeply to write out") from None


class _Rewriter:
    def __init__(self, schema: Schema) -> None:
        self._root, self._is_class = schema.document, isinstance(schema, ClassSchema)
        self._parts = 0

    def rewrite(self, given: Any, inlining: tuple[str, ...]) -> Any:
        """`inlining` holds the references that are being written out around this part."""
        if not isinstance(given, dict):
            return given
        self._parts += 1
        if self._parts > MAX_PARTS:
            raise InputError(f"under strict, the schema's references expand to more than {MAX_PARTS:,} parts")
        node = dict(given)
        if len(parts := node.get("allOf", ())) == 1 and self._can_merge(node, parts[0]):
            node |= node.pop("allOf")[0]
        reference = node.get("$ref")
        if len(node) > 1 and reference in inlining:
            return {"$ref": reference}  # a recursive reference cannot be written out, so it loses its description
        if len(node) > 1 and self._can_merge(node, target := self._resolved(reference)):
            del node["$ref"]
            node |= {key: value for key, value in target.items() if key not in node}
            return self.rewrite(node, (*inlining, str(reference)))
        if self._is_class:
            node = _closed(node)
        if "anyOf" not in node and self._is_tagged_union(node):
            node["anyOf"] = node.pop("oneOf")
        for key in ("$defs", "definitions", "properties"):
            if isinstance(node.get(key), dict):
                around = inlining if key == "properties" else ()
                node[key] = {name: self.rewrite(part, around) for name, part in node[key].items()}
        for key in node.keys() & {"anyOf", "allOf"}:
            node[key] = [self.rewrite(part, inlining) for part in node[key]]
        return node | ({"items": self.rewrite(node["items"], inlining)} if "items" in node else {})

    def _can_merge(self, node: dict[str, Any], other: Any) -> bool:
        """In a file, two lists of properties both hold, and a merge would lose one."""
        if not isinstance(other, dict):
            return False
        return self._is_class or not node.keys() & other.keys() & {"properties", "required", "items", "anyOf"}

    def _resolved(self, reference: Any) -> Any:
        if not isinstance(reference, str) or reference.partition("/")[0] != "#":
            return None
        part: Any = self._root
        for key in pointer_keys(reference):
            part = part.get(key) if isinstance(part, dict) else None
        return part

    def _is_tagged_union(self, node: dict[str, Any]) -> bool:
        """When each branch requires a tag of its own, `oneOf` means the same as `anyOf`, which OpenAI takes."""
        if "oneOf" not in node or not isinstance(node.get("discriminator"), dict):
            return False
        name, tags = str(node["discriminator"].get("propertyName")), set()
        for branch in node["oneOf"]:
            variant = self._resolved(branch.get("$ref")) if isinstance(branch, dict) else None
            if isinstance(variant, dict) and (self._is_class or name in variant.get("required", ())):
                tag = variant.get("properties", {}).get(name)
                if isinstance(tag, dict) and isinstance(tag.get("const"), str):
                    tags.add(tag["const"])
        return len(tags) == len(node["oneOf"])


def _closed(given: dict[str, Any]) -> dict[str, Any]:
    """The model must write every key and no other, so a default of null says nothing."""
    node = {key: value for key, value in given.items() if (key, value) != ("default", None)}
    if node.get("type") == "object":
        node.setdefault("additionalProperties", False)
    return node | ({"required": list(node["properties"])} if "properties" in node else {})
