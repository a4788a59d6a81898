"""Knows a gateway's stored reply by its headers. Cached tokens in `usage` are another thing: that reply is new."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import NamedTuple

from repairwatch.core.result import Reply, Unavailable, UnavailableCause


class Gateway(NamedTuple):
    name: str
    bypass: str
    is_hit_when_set: bool = False  # otherwise the value has the word HIT


GATEWAYS = {
    b"cf-aig-cache-status": Gateway("Cloudflare AI Gateway", 'set headers = { cf-aig-skip-cache = "true" }'),
    b"x-litellm-cache-key": Gateway("LiteLLM", "set extra_body = { cache = { no-cache = true } }", True),
    b"helicone-cache": Gateway("Helicone", "leave out the headers Helicone-Cache-Enabled and Helicone-Cache-Read"),
    b"x-portkey-cache-status": Gateway("Portkey", 'set headers = { x-portkey-cache-force-refresh = "true" }'),
    b"x-openrouter-cache-status": Gateway("OpenRouter", 'set headers = { X-OpenRouter-Cache = "false" }'),
}
# The one that answered this task's last call from its cache.
replayed_by: ContextVar[Gateway | None] = ContextVar("replayed_by", default=None)


def gateway_in(headers: Mapping[bytes, bytes]) -> Gateway | None:
    """Header names must be in lower case."""
    for name, gateway in GATEWAYS.items():
        if (words := headers.get(name, b"").upper().split()) and (gateway.is_hit_when_set or b"HIT" in words):
            return gateway
    return None


def unless_cached(answer: Reply | Unavailable) -> Reply | Unavailable:
    """Counts this task's last call as lost if a cache answered it, which says nothing of the model as it is now."""
    if isinstance(answer, Reply) and (gateway := replayed_by.get()):
        detail = f"{gateway.name} replayed a stored reply; to bypass it, {gateway.bypass}"
        return Unavailable(UnavailableCause.CACHED, detail, 200, request_id=answer.request_id)
    return answer
