"""Any JSON-over-HTTP service: a request template, a pointer to the answer, and an optional login."""

import asyncio
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

from repairwatch.adapters.base import AdapterContext, HttpAdapter
from repairwatch.adapters.errors.blame import settle
from repairwatch.adapters.errors.faults import challenge, error_in, fault
from repairwatch.adapters.http.wire import Response, Wire, encode
from repairwatch.adapters.json_values import as_text, dig, text_or_none
from repairwatch.adapters.protocols.protocol import bearer
from repairwatch.config.model import Http, Login
from repairwatch.core.paths import pointer_keys
from repairwatch.core.reply.finish_reasons import finish_kind
from repairwatch.core.request import Prompt, Request
from repairwatch.core.result import Reply, Unavailable, UnavailableCause


class Generic(HttpAdapter):
    def __init__(self, context: AdapterContext) -> None:
        secrets = context.secrets
        super().__init__(context, secrets.expand(context.target.base_url), bearer(secrets.key()))
        assert context.target.http
        self._http = context.target.http
        self._template = context.secrets.expand(self._http.body)
        self._session = _Session(self._http.login, context) if self._http.login else None
        self._headers = headers_with_login(self._headers, self._http)

    async def generate(self, request: Request) -> Reply | Unavailable:
        token = await self._session.token() if self._session else ""
        if isinstance(token, Unavailable):
            return token
        headers = {name: value.replace("{token}", token) for name, value in self._headers.items()}
        response = await self._wire.post(encode(fill(self._template, request.prompt)), headers)
        answer = response if isinstance(response, Unavailable) else self._read(response)
        return self._session.observe(token, answer) if self._session else answer

    def _read(self, response: Response) -> Reply | Unavailable:
        http, body = self._http, response.json()
        if response.status < 300 and not http.answer:
            return challenge(response) or Reply(response.text)
        answer = _follow(body, http.answer) if http.answer else None
        reason = text_or_none(http.finish_reason and _follow(body, http.finish_reason))
        model = text_or_none(http.served_model and _follow(body, http.served_model))
        text = as_text(answer)
        reply = None if text is None and not finish_kind(reason) else Reply(text or "", reason, model)
        error = None if answer and response.status < 300 else error_in(body)
        return settle(response, body, reply, self._clock.now(), error=error, problem=f"nothing at {http.answer}")

    async def rest(self) -> None:
        await super().rest()
        if self._session:
            await self._session.end()


class _Session:
    """Logs in once a run, and again after the token has expired."""

    def __init__(self, login: Login, context: AdapterContext) -> None:
        self._context = context
        self._pointer = login.token
        self._wire = Wire(context.secrets.expand(login.url), f'the login of target "{context.target.name}"')
        body = context.secrets.expand(login.body)
        self._body = urlencode(body).encode() if login.form else encode(body)
        self._headers = {"content-type": "application/x-www-form-urlencoded"} if login.form else {}
        self._lock = asyncio.Lock()
        self._token: str | None = None
        self._has_worked = False

    async def token(self) -> str | Unavailable:
        async with self._lock:
            if self._token:
                return self._token
            response = await self._wire.post(self._body, self._headers)
            if isinstance(response, Unavailable):
                return response
            if response.status >= 300:
                refusal = fault(response, error_in(response.json()), self._context.clock.now())
                return replace(refusal, detail=f"login: {refusal.detail}")
            token = text_or_none(_follow(response.json(), self._pointer))
            if not token or not (token.isascii() and token.isprintable()):
                # The body is not quoted: the token may be elsewhere in it.
                return Unavailable(UnavailableCause.BAD_ENVELOPE, f"login: no token at {self._pointer}")
            self._context.secrets.add(token)
            self._token, self._has_worked = token, False
            return token

    def observe(self, token: str, answer: Reply | Unavailable) -> Reply | Unavailable:
        """An expired session loses this call, which is not retried, but it does not end the run."""
        if isinstance(answer, Reply):
            self._has_worked = True
        elif answer.cause is UnavailableCause.AUTH:
            expired = self._has_worked or token != self._token
            if token == self._token:
                self._token = None
            if expired:
                return replace(answer, detail=f"the session expired; {answer.detail}", retry_after=0)
        return answer

    async def end(self) -> None:
        self._token = None
        await self._wire.close()


def headers_with_login(headers: dict[str, str], http: Http) -> dict[str, str]:
    is_placed = any("{token}" in value for value in headers.values())
    return headers | {"authorization": "Bearer {token}"} if http.login and not is_placed else headers


def fill(template: Any, prompt: Prompt) -> Any:
    if isinstance(template, dict):
        return {key: fill(value, prompt) for key, value in template.items()}
    if isinstance(template, list):
        return [fill(value, prompt) for value in template]
    if template == "{messages}":
        return prompt.as_json()
    return template.replace("{prompt}", prompt.as_text) if isinstance(template, str) else template


def _follow(body: Any, pointer: str) -> Any:
    return dig(body, *pointer_keys(pointer))
