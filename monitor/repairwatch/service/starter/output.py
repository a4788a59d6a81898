"""Finds the schema in a captured request, and how the request imposes it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from repairwatch.adapters.json_values import Json, dig, listed
from repairwatch.adapters.protocols.protocol import Capture
from repairwatch.core.errors import InputError
from repairwatch.core.paths import show
from repairwatch.core.schema.forms import Unwrapped, has_rules, unwrap
from repairwatch.suite.readers.rows import JSON

ANY_OBJECT = {"type": "object"}
# The provider runs these by itself, and they change nothing outside the call.
_BUILT_IN_TOOL = re.compile(r"search|fetch|retrieval|url_?context|maps|code_?(execution|interpreter)", re.IGNORECASE)
_TOOL_FIELDS = ("tools", "functions", "tool_choice", "function_call", "toolConfig", "parallel_tool_calls")
_SCHEMA_FIELD = re.compile(r"schema|json|format|grammar|^value$", re.IGNORECASE)


def output_of(capture: Capture, body: Json, notes: list[str]) -> tuple[Unwrapped, str]:
    """Returns the schema and the `response_format`. Tools that are not to be sent are removed from `body`."""
    functions = [tool for tool in listed(capture.tools) if _is_function(tool)]
    choice = _tool_choice(body)
    is_forced = bool(capture.forced) or choice in ("required", "any")
    hidden = next(_schemas_in(body), None)
    if functions and choice != "none" and (is_forced or not (capture.format or hidden)):
        tool = _chosen(functions, capture.forced)
        if not is_forced:
            notes.append("The request does not force its tool, so a reply in text will count as no_tool_call.")
        _keep_tools(body, notes, with_functions=True)
        return tool, "tool"
    _keep_tools(body, notes, with_functions=False)
    form = capture.format
    if isinstance(form, dict) and (has_rules(form) or form.get("type") == "json_schema"):
        return unwrap(form), "json_schema"
    mode = "json_object" if form == "json_object" else "off"
    if hidden:
        return unwrap(hidden), mode
    notes.append("The request holds no schema, so schema.json accepts any object. Put yours there.")
    return Unwrapped(ANY_OBJECT), mode


def is_schema(value: Any) -> bool:
    """Whether a value looks like the schema of a whole reply."""
    if not isinstance(value, dict):
        return False
    has_parts = any(isinstance(value.get(key), dict | list) for key in ("properties", "anyOf", "oneOf", "allOf"))
    return has_parts or "$ref" in value or str(value.get("type")).lower() in ("object", "array")


def _schemas_in(fields: Json) -> Iterator[Json]:
    """Servers take a schema in fields of their own, such as vLLM's `guided_json`, and some take it as JSON text."""
    for key, value in fields.items():
        if isinstance(value, str):
            with suppress(ValueError):
                value = JSON.decode(value)
        if is_schema(value) and _SCHEMA_FIELD.search(key):
            yield value
        elif isinstance(value, dict):
            yield from _schemas_in(value)


def _tool_choice(body: Json) -> str:
    config = body.get("toolConfig")
    mode = dig(config, "functionCallingConfig", "mode") or dig(config, "function_calling_config", "mode")
    choice = body.get("tool_choice") or body.get("function_call") or mode
    return str(dig(choice, "mode") or dig(choice, "type") or choice or "auto").lower()


def _is_function(tool: Any) -> bool:
    return isinstance(tool, dict) and bool(tool.keys() & {"name", "function"}) and not _is_another_kind(tool)


def _is_another_kind(tool: Json) -> bool:
    return tool.get("type") not in (None, "function") and "input_schema" not in tool


def _chosen(functions: list[Json], forced: Any) -> Unwrapped:
    chosen = [tool for tool in functions if forced in (None, tool.get("name"), dig(tool, "function", "name"))]
    if forced and not chosen:
        raise InputError(f"it forces the tool {show(forced)}, but has no tool of that name")
    if len(chosen) != 1:
        count = len(functions)
        raise InputError(f"it has {count} tools and forces none; keep only the tool that returns the record")
    return unwrap(chosen[0])


def _keep_tools(body: Json, notes: list[str], *, with_functions: bool) -> None:
    """A probe cannot answer a tool's call, and must not set off a tool that acts on the world, such as MCP's."""

    def is_kept(tool: Any) -> bool:
        if _is_function(tool) or dig(tool, "functionDeclarations") or dig(tool, "function_declarations"):
            return with_functions
        return isinstance(tool, dict) and bool(_BUILT_IN_TOOL.search(str(tool.get("type") or list(tool))))

    tools = listed(body.get("tools"))
    kept = list(filter(is_kept, tools))
    if len(kept) < len(tools):
        notes.append("Tools that a probe cannot answer, or that may act on the world, are not sent.")
    if kept:
        body["tools"] = kept
    elif not with_functions:
        for name in _TOOL_FIELDS:
            body.pop(name, None)
