"""Tells which protocol a captured request is in, and refuses by name those that we do not speak."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from repairwatch.adapters.json_values import Json, dig
from repairwatch.core.errors import InputError


class Signs(NamedTuple):
    """What speaks for a protocol. A field is a dotted path into the body."""

    turns: str  # the field that a body must have
    route: str  # a pattern for the end of a whole address, which settles the matter
    base: str = "$^"  # a pattern for a base address, which counts as a hint
    sure: str = ""  # fields that no other protocol has
    hints: str = ""  # fields that a server of another protocol may also take, or ignore


# A tie goes to the first.
SIGNS = {
    "openai": Signs(
        "messages",
        r"/chat/completions$",
        base=r"/v\d\w*(/openai)?$",
        sure="response_format tool_choice.function functions guided_json structured_outputs max_completion_tokens",
        hints="tools.0.function stream_options reasoning_effort seed stop n frequency_penalty presence_penalty "
        "max_tokens temperature",
    ),
    "anthropic": Signs(
        "messages",
        r"/messages$",
        base=r"/v1$|anthropic",
        sure="tools.0.input_schema tool_choice.name output_config output_format anthropic_version",
        hints="system stop_sequences thinking.budget_tokens max_tokens temperature",
    ),
    "ollama": Signs(
        "messages",
        r"/api/chat$",
        base=r":11434$|:11434/api$",
        sure="format",
        hints="options keep_alive think truncate shift tools.0.function",
    ),
    "responses": Signs("input", r"/responses$", sure="input"),
    "gemini": Signs("contents", r":(streamG|g)enerateContent$", sure="contents"),
}
_SURE = 3
# Each API that we do not speak, with a pattern for its address, and the fields that give its body away.
_UNSUPPORTED = {
    "Bedrock's Converse API": (
        r"/converse(-stream)?$",
        "inferenceConfig additionalModelRequestFields toolConfig.tools outputConfig modelId",
    ),
    "Bedrock's InvokeModel API": (r"/model/.+/invoke(-with-response-stream)?$", ""),
    "Vertex's rawPredict API, which serves Claude on Vertex": (r":(streamR|r)awPredict$|/publishers/anthropic\b", ""),
    "Vertex's predict API": (r":predict$", "instances"),
    "Gemini's Interactions API": (r"/interactions$", ""),
    "Cohere's chat API": (r"/v[12]/chat$", "chat_history preamble"),
    "DashScope's own API": (r"/text-generation/generation$", "input.messages"),
    "an embeddings API": (r"/embed(dings)?$", "encoding_format"),
    "Ollama's /api/generate": (r"/api/generate$", ""),
    "a text completions API": (r"(?<!/chat)/complet(e|ions?)$", ""),
}


def protocol_of(body: Json, address: str) -> str:
    """`address` has no query, and is empty if it is not known."""
    address = unquote(address).rstrip("/")
    if api := _unsupported(body, address):
        raise InputError(
            f"this request is for {api}; repairwatch does not support that. Capture a request to a chat API of OpenAI, "
            'Anthropic, Gemini or Ollama, or call yours with adapter = "python" or "http"'
        )
    possible = [name for name, signs in SIGNS.items() if signs.turns in body]
    if not possible:
        raise InputError('this is not a request body: it must be a JSON object with "messages", "input" or "contents"')
    if named := protocol_named_by(address):
        if named not in possible:
            raise InputError(f'the address is of the {named} protocol, but the body has no "{SIGNS[named].turns}"')
        return named
    return max(possible, key=lambda name: _likeness(name, body, address))


def protocol_named_by(address: str) -> str | None:
    """Returns None for a base address, which ends before the protocol's own path."""
    return next((name for name, signs in SIGNS.items() if re.search(signs.route, unquote(address).rstrip("/"))), None)


def _likeness(name: str, body: Json, address: str) -> int:
    signs = SIGNS[name]
    score = _SURE * _count(body, signs.sure) + _count(body, signs.hints) + bool(re.search(signs.base, address))
    if name == "anthropic":
        score += str(body.get("model")).startswith("claude")
        score -= _SURE * (dig(body, "messages", 0, "role") in ("system", "developer"))
    return score


def _unsupported(body: Json, address: str) -> str | None:
    cloud = str(body.get("anthropic_version")).partition("-")[0]
    if cloud in ("vertex", "bedrock"):
        return f"Claude on {cloud.title()}"
    for api, (route, fields) in _UNSUPPORTED.items():
        if re.search(route, address) or _count(body, fields):
            return api
    if isinstance(part := dig(body, "messages", 0, "content", 0), dict) and part.keys() == {"text"}:
        return "Bedrock's Converse API"  # the others give each part a type
    if "prompt" in body and not any(signs.turns in body for signs in SIGNS.values()):
        return 'an API that takes a "prompt", such as text completions or Ollama\'s /api/generate'
    return None


def _count(body: Json, fields: str) -> int:
    return sum(dig(body, *field.split(".")) is not None for field in fields.split())
