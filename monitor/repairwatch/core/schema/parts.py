"""Walks a schema once, through every reference, so that a fault in it is found before any reply is."""

import json
import re
from collections.abc import Iterator
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from repairwatch.core.errors import InputError
from repairwatch.core.paths import path_of, show
from repairwatch.core.schema.forms import JSON_TYPES, unknown_keys
from repairwatch.core.schema.patterns import compiled

_DRAFT = re.compile(r"json-schema\.org/(draft-0[3467]|draft/20\d\d-\d\d)/")


class Subschemas:
    """`root` is a private copy of the schema, and `nodes` are all of its subschemas that are objects."""

    def __init__(self, document: dict[str, Any]) -> None:
        self.root: dict[str, Any] = json.loads(json.dumps(document, default=str))
        self.dialect = _dialect(self.root)
        self.nodes: list[dict[str, Any]] = []
        self._targets: dict[int, Any] = {}
        self._specification = specification_with(self.dialect.ID_OF(self.dialect.META_SCHEMA) or "")
        self._check(self.root, "")
        self._walk()

    def target(self, node: Any) -> Any:
        """Returns the node's resolved reference, or None if it has none."""
        return self._targets.get(id(node))

    def forms(self, node: Any, keywords: tuple[str, ...] = ("allOf",)) -> Iterator[dict[str, Any]]:
        """Yields the node, and every subschema that it reaches through references and these keywords."""
        waiting, seen = [node], set()
        while waiting:
            if isinstance(node := waiting.pop(), dict) and id(node) not in seen:
                seen.add(id(node))
                yield node
                waiting += [part for keyword in keywords for part in node.get(keyword, ())][::-1]
                waiting += [target.contents] if (target := self.target(node)) else []

    def _walk(self) -> None:
        root = self._specification.create_resource(self.root)
        waiting: list[tuple[Any, Any]] = [(self.root, Registry().resolver_with_root(root))]
        referred: list[tuple[str, Any]] = []
        seen: set[int] = set()
        while waiting or referred:
            if not waiting:
                # What no keyword leads to, such as OpenAPI's components, the meta-schema has not seen.
                reference, target = referred.pop()
                if id(target.contents) not in seen:
                    self._check(target.contents, f" of {reference}")
                waiting.append((target.contents, target.resolver))
            node, resolver = waiting.pop()
            if not isinstance(node, dict) or id(node) in seen:
                continue
            seen.add(id(node))
            self.nodes.append(node)
            node.pop("$schema", None)  # on meeting it, jsonschema would go back to its own keywords
            _check_patterns(node)
            for keyword in ("$dynamicRef", "$ref"):
                if isinstance(named := node.get(keyword), str):
                    self._targets[id(node)] = _resolved(keyword, named, resolver)
                    referred.append((named, self._targets[id(node)]))
            for part in self._specification.subresources_of(node):
                if isinstance(part, dict):
                    waiting.append((part, resolver.in_subresource(self._specification.create_resource(part))))

    def _check(self, node: Any, place: str) -> None:
        try:
            self.dialect.check_schema(node, format_checker=None)
        except SchemaError as error:
            is_record = node is self.root and unknown_keys(node) and "properties" not in node and not place
            hint = "; it looks like a record, not a schema" if is_record else ""
            where = path_of(error.path) + place
            raise InputError(f"not a valid JSON Schema at {where}: {_problem(error)}{hint}") from None


def _problem(error: SchemaError) -> str:
    """Explains the usual mistakes, for which jsonschema's words describe the meta-schema and not the cure."""
    *parents, keyword = error.path or [None]
    found, is_field = show(error.instance), parents[-1:] == ["properties"]
    if is_field and not isinstance(error.instance, dict):
        return f'{found} does not describe a field; write an object such as {{"type": "string"}}'
    if keyword == "type" and not is_field:
        return f"{found} is not a valid type; the types are {', '.join(JSON_TYPES)}"
    if keyword == "required" and isinstance(error.instance, bool):
        return 'list the required keys beside "properties", as in "required": ["id"]'
    if keyword == "items" and isinstance(error.instance, list):
        return 'write one schema for all the items, without the brackets, or use "prefixItems" for a tuple'
    return error.message[:200]


def _dialect(root: dict[str, Any]) -> Any:
    """People write the drafts' addresses with and without the `s` of https and the closing `#`."""
    if not (draft := _DRAFT.search(str(root.get("$schema")))):
        return Draft202012Validator
    scheme = "http" if draft[1].startswith("draft-") else "https"
    return validator_for({"$schema": f"{scheme}://json-schema.org/{draft[1]}/schema"}, default=Draft202012Validator)


def _resolved(keyword: str, reference: str, resolver: Any) -> Any:
    try:
        return resolver.lookup(reference)
    except (Unresolvable, ValueError, TypeError, AttributeError):
        why = "points at nothing" if reference.startswith("#") else "is remote, and is never fetched"
        raise InputError(f"{keyword} {show(reference)} {why}; put the definition under $defs") from None


def _check_patterns(node: dict[str, Any]) -> None:
    for pattern in (*node.get("patternProperties", ()), *([node["pattern"]] if "pattern" in node else ())):
        try:
            compiled(pattern)
        except InputError as error:
            raise InputError(f"not a valid JSON Schema: the pattern {show(pattern)} {error}") from None
