"""What adapters share: the signature, and for those that speak HTTP, the key and headers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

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
