"""Makes `extra_body` and `omit`, which carry whatever a target's own keys cannot say of a captured request."""

from typing import Any

from repairwatch.adapters.chat import SCHEMA_PLACEHOLDER, body_of
from repairwatch.adapters.json_values import Json, table
from repairwatch.adapters.protocols.registry import PROTOCOLS
from repairwatch.adapters.requests import request_for
from repairwatch.adapters.secrets.credentials import VARIABLE, is_secret_name
from repairwatch.config.model import Target
from repairwatch.core.paths import path_of
from repairwatch.core.request import Output
from repairwatch.core.words import one_line
from repairwatch.service.starter.output import ANY_OBJECT, is_schema

TURN_FIELDS = ("messages", "input", "contents", "systemInstruction")
# A probe that carried these would join a customer's conversation, act on the world, or get no reply.
_NEVER_SENT = ("conversation", "previous_response_id", "container", "mcp_servers", "background")
# We send these even where production does not, since we need the model, the usage and the whole prompt.
_ALWAYS_SENT = ("model", "stream", "stream_options", "store", "truncate", "shift")
# The fields that a protocol writes in a way of its own, beside the turns.
_WRITTEN_BY = {
    "openai": ("functions", "function_call"),
    "anthropic": ("system", "output_format"),
    "responses": ("instructions", "store"),
}


def without_secrets(body: Json, notes: list[str]) -> Json:
    """The turns and schemas are left as they are, where "password" may be the name of a property."""

    def public(value: Any, keys: list[str | int]) -> Any:
        if isinstance(value, list):
            return [public(item, [*keys, index]) for index, item in enumerate(value)]
        if not isinstance(value, dict) or (keys and (keys[0] in TURN_FIELDS or is_schema(value))):
            return value
        kept = {}
        for key, item in value.items():
            if isinstance(item, str | dict) and (is_secret_name(key) or key.endswith("headers")):
                notes.append(f"{one_line(path_of([*keys, key]), 200)} is left out, since it may hold a key.")
            else:
                kept[key] = public(item, [*keys, key])
        return kept

    return dict(public(body, []))


def remaining_fields(target: Target, output: Output, schema: Json, captured: Json, notes: list[str]) -> Json:
    """Compares the body of a target that has neither key yet with the captured one."""
    protocol = PROTOCOLS[target.adapter]
    ours = body_of(protocol, request_for(target, SCHEMA_PLACEHOLDER, output.name, output.description), target, {})
    settled = {*TURN_FIELDS, *_WRITTEN_BY.get(target.adapter, ()), *_NEVER_SENT, "model"}
    if "functions" in captured:  # the older spelling of these two
        settled |= {"tools", "tool_choice"}
    if "output_format" in captured:  # the older spelling of output_config.format
        settled.add("format")
    if target.adapter == "anthropic":  # it is required
        settled.add("max_tokens")
    omit: list[str] = []

    def added(own: Json, theirs: Json) -> Json:
        omit.extend(key for key in own if theirs.get(key) is None and key not in (*settled, *_ALWAYS_SENT))
        fields = {key: _storable(value, schema) for key, value in theirs.items() if key not in settled}
        return {key: value for key, value in fields.items() if value is not None and value != own.get(key)}

    tables = {name: added(ours.pop(name, {}), table(captured.get(name))) for name in protocol.tables}
    extra = added(ours, {key: value for key, value in captured.items() if key not in tables})
    extra |= {name: fields for name, fields in tables.items() if fields}
    if repr(SCHEMA_PLACEHOLDER) in repr(extra):
        notes.append(f'In extra_body, "{SCHEMA_PLACEHOLDER}" stands for schema.json.')
    elif schema != ANY_OBJECT and repr(SCHEMA_PLACEHOLDER) not in repr(_storable(captured, schema)):
        notes.append("The schema is sent from extra_body, as production writes it. Replies must match schema.json.")
    return {"omit": omit, "extra_body": extra}


def _storable(value: Any, schema: Json) -> Any:
    """TOML has no null, and a config fills in `${NAME}` from the environment, so both are left out."""
    if value == schema:
        return SCHEMA_PLACEHOLDER
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := _storable(item, schema)) is not None}
    if isinstance(value, list):
        return [kept for item in value if (kept := _storable(item, schema)) is not None]
    return None if isinstance(value, str) and VARIABLE.search(value) else value
