"""The request that a target's keys amount to, and what to know before it is sent."""

import re
from typing import Any

from repairwatch.adapters.chat import body_of
from repairwatch.adapters.json_values import dig
from repairwatch.adapters.protocols.registry import PROTOCOLS
from repairwatch.adapters.protocols.strict import breaches
from repairwatch.adapters.protocols.strict_form import strict_form
from repairwatch.config.model import Target
from repairwatch.core.errors import InputError
from repairwatch.core.request import NO_PROMPT, Extras, Mode, Output, Request, Sampling
from repairwatch.core.schema.validator import Schema


def request_of(target: Target, schema: Schema) -> Request:
    """Builds the target's request, with no prompt yet."""
    if target.response_format == "tool" and (types := schema.types_of(schema.root)) and "object" not in types:
        raise InputError(f'target "{target.name}": response_format = "tool" needs a schema whose type is "object"')
    name = target.tool_name or re.sub(r"[^A-Za-z0-9_-]", "_", schema.name or "record")[:64]
    document = strict_form(schema) if target.strict and target.adapter in ("openai", "responses") else schema.document
    return request_for(target, document, name, target.tool_description or schema.description)


def request_for(target: Target, schema: Any, name: str, description: str | None) -> Request:
    mode = Mode(target.response_format) if isinstance(target.response_format, str) else target.response_format
    sampling = Sampling(target.max_tokens, target.temperature, target.top_p, target.seed)
    output = Output(schema, mode, target.strict, name, description)
    return Request(NO_PROMPT, target.model, output, sampling, target.stream, Extras(target.logprobs))


def is_sampled(target: Target, request: Request) -> bool:
    """Whether the target's calls carry a temperature above 0, by its own key or by `extra_body`."""
    if protocol := PROTOCOLS.get(target.adapter):
        sent = dig(body_of(protocol, request, target, target.extra_body), *protocol.temperature)
        return isinstance(sent, int | float) and sent > 0
    return target.adapter == "replay" and target.temperature > 0 and "temperature" not in target.omit


def cautions(target: Target, request: Request) -> list[str]:
    """Lists the ways in which the protocol will refuse the request, or will not do as it asks."""
    found = _unsent_keys(target)
    if not (protocol := PROTOCOLS.get(target.adapter)):
        return found
    found += protocol.cautions(request, target)
    if request.prompt.after:
        found.append("The messages do not end with the user's turn. The reply is judged without that prefill.")
    subset = protocol.subset(request.output)
    return found + (breaches(request.output.schema, subset) if subset else [])


def _unsent_keys(target: Target) -> list[str]:
    """Names each key that the user set and that no request carries."""
    sampling = [key for key in ("temperature", "top_p", "seed") if key in target.model_fields_set]
    if target.adapter in ("http", "python"):
        unused = sampling + ["extra_body"] * bool(target.extra_body)
        return [f'{key} is set, but adapter = "{target.adapter}" does not send it.' for key in unused]
    whose = f" (the {target.preset} preset sets omit, unless the target sets its own)" if target.preset else ""
    omitted = [key for key in dict.fromkeys([*sampling, *target.extra_body]) if key in target.omit]
    return [f"{key} is set, but is not sent, because omit lists it{whose}." for key in omitted]
