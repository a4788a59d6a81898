"""The most tokens that a target's request lets a reply have, which a cap in money has to rely on."""

from collections.abc import Mapping, Sequence
from typing import Any

_CAP_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "num_predict")
_COUNT_FIELDS = ("n", "candidateCount")
# Gemini and Ollama keep their sampling in a table.
_TABLES = ("generationConfig", "options")


def output_cap(max_tokens: int, field: str, extra_body: Mapping[str, Any], omit: Sequence[str]) -> int | None:
    """Returns None if the request has no cap. `field` is the name under which `max_tokens` is sent."""
    tables = [extra_body, *(extra_body[name] for name in _TABLES if isinstance(extra_body.get(name), dict))]
    extra = {name: value for table in tables for name, value in table.items() if name not in omit}
    names = {field, *_CAP_FIELDS}
    caps = [value for name, value in extra.items() if name in names]
    if not all(isinstance(cap, int) and cap > 0 for cap in caps):  # Ollama takes -1 for no cap
        return None
    if not caps and not {*names, *_TABLES}.isdisjoint(omit):
        return None
    replies = [value for name, value in extra.items() if name in _COUNT_FIELDS and isinstance(value, int)]
    return max([max_tokens, *caps]) * max([1, *replies])
