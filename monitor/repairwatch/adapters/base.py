"""What adapters share: the signature, and for those that speak HTTP, the key and headers."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from repairwatch.adapters.http.wire import Wire
from repairwatch.adapters.secrets.keys import Secrets
from repairwatch.config.model import Target
from repairwatch.core.clock import Clock
from repairwatch.core.request import Request
from repairwatch.core.result import Reply, Unavailable


@dataclass(frozen=True)
class AdapterContext:
    """All that an adapter is built from."""

    target: Target
    request: Request  # with no prompt yet
    folder: Path
    secrets: Secrets
    clock: Clock


class Adapter(ABC):
    @abstractmethod
    async def generate(self, request: Request) -> Reply | Unavailable: ...

    async def rest(self) -> None:  # noqa: B027  # most adapters hold nothing
        """Let go of idle connections. The adapter can be used again afterwards."""


class HttpAdapter(Adapter):
    def __init__(self, context: AdapterContext, url: str, headers: dict[str, str]) -> None:
        """The target's own headers override `headers`."""
        secrets = context.secrets
        self._clock = context.clock
        self._wire = Wire(url, f'target "{context.target.name}"')
        self._headers = headers
        for name, value in secrets.expand(context.target.headers).items():
            secrets.check_header(value, f"the header {name}")
            self._headers[name.lower()] = value.strip()

    async def rest(self) -> None:
        await self._wire.close()


def text_or_none(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def as_text(value: Any) -> str | None:
    """A string as it is, and any other value as JSON. None for null, or for what is nested too deep to write."""
    try:
        return value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)
    except RecursionError:
        return None


def sum_of(*counts: Any) -> int | None:
    known = [count for count in map(count_or_none, counts) if count is not None]
    return sum(known) if known else None


def count_or_none(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 10**9 else None
