"""A target's adapter behind the rules that hold for all of them: one deadline, and no key in what is kept."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from repairwatch.adapters.base import Adapter, AdapterContext
from repairwatch.adapters.chat import Chat
from repairwatch.adapters.function import Function
from repairwatch.adapters.generic import Generic
from repairwatch.adapters.http.caches import replayed_by
from repairwatch.adapters.http.wire import needs_new_connection, request_id
from repairwatch.adapters.protocols.registry import PROTOCOLS
from repairwatch.adapters.replay import Replay
from repairwatch.adapters.requests import request_of
from repairwatch.adapters.secrets.keys import Secrets
from repairwatch.config.model import Target
from repairwatch.core.clock import Clock
from repairwatch.core.paths import words_in
from repairwatch.core.request import Extras, Prompt
from repairwatch.core.result import Reply, Result, Unavailable, UnavailableCause
from repairwatch.core.schema.validator import Schema

ADAPTERS: dict[str, Callable[[AdapterContext], Adapter]] = {
    **{name: partial(Chat, protocol) for name, protocol in PROTOCOLS.items()},
    "http": Generic,
    "python": Function,
    "replay": Replay,
}


class Endpoint:
    """Building one makes no call, and raises `InputError` for a missing key, module or certificate file."""

    def __init__(self, target: Target, schema: Schema, folder: Path, clock: Clock) -> None:
        self.request = request_of(target, schema)
        self._timeout = target.timeout
        self._schema_words = words_in(schema.document)
        self._secrets = Secrets(target)
        self._secrets.key()  # even an adapter that does not send it may bring it back
        self._adapter = ADAPTERS[target.adapter](AdapterContext(target, self.request, folder, self._secrets, clock))

    async def generate(self, prompt: Prompt, extras: Extras | None = None) -> Reply | Unavailable:
        """A reply's text is as the model wrote it. Keep or show it only by way of `without_secrets`."""
        request = self.request.asking(prompt, extras)
        request_id.set(None)
        replayed_by.set(None)
        try:
            # httpx's own timeout restarts at every byte, and OpenRouter pads a slow reply with newlines.
            async with asyncio.timeout(self._timeout):
                answer = await self._adapter.generate(request)
        except TimeoutError:
            answer = Unavailable(UnavailableCause.TIMEOUT, f"no whole reply within {self._timeout:g} s")
        if isinstance(answer, Reply) and (tool := self.request.output.tool):
            answer = replace(answer, tool=tool)
        if isinstance(answer, Reply) and answer.logprobs and not request.extras.logprobs:
            answer = replace(answer, logprobs=())
        if named := request_id.get():
            answer = replace(answer, request_id=named)
        return self._secrets.scrub(answer)

    async def generate_on_new_connection(self, prompt: Prompt, extras: Extras | None = None) -> Reply | Unavailable:
        before = needs_new_connection.set(True)
        try:
            return await self.generate(prompt, extras)
        finally:
            needs_new_connection.reset(before)

    def without_secrets(self, result: Result) -> Result:
        """Masks the keys in a result. It must have been judged and scored first, since this changes its text."""
        return self._secrets.scrub_result(result, self._schema_words)

    async def rest(self) -> None:
        await self._adapter.rest()
