"""Reads the logprobs of a reply's first tokens. What is malformed is left out, and never costs the reply."""

from typing import Any, TypeGuard

from repairwatch.adapters.json_values import dig, listed
from repairwatch.core.result import TokenLogprobs

TOKENS_KEPT = 4
CANDIDATES = 5
_LONGEST_TOKEN = 256
_NO_CHANCE = -9999  # OpenAI's mark for a token whose probability it does not give
_ROUNDING_ERROR = 0.001


def read_logprobs(entries: Any) -> tuple[TokenLogprobs, ...]:
    """Takes entries as chat completions spell them. A token with no usable candidate keeps its place."""
    found = tuple(map(_read_token, listed(entries)[:TOKENS_KEPT]))
    return found if any(each.top for each in found) else ()


def keep_first(kept: list[Any], more: Any) -> None:
    """Adds the entries of a stream's event, for as long as more are wanted."""
    kept += listed(more)[: TOKENS_KEPT - len(kept)]


def _read_token(given: Any) -> TokenLogprobs:
    pairs = ((dig(each, "token"), dig(each, "logprob")) for each in listed(dig(given, "top_logprobs")))
    top = [(text, min(0.0, round(float(value), 4))) for text, value in pairs if _is_token(text) and _is_logprob(value)]
    token = dig(given, "token")
    return TokenLogprobs(token if _is_token(token) else "", tuple(sorted(top, key=lambda pair: -pair[1])[:CANDIDATES]))


def _is_token(value: Any) -> TypeGuard[str]:
    return isinstance(value, str) and len(value) <= _LONGEST_TOKEN


def _is_logprob(value: Any) -> bool:
    return type(value) in (int, float) and _NO_CHANCE < value < _ROUNDING_ERROR
