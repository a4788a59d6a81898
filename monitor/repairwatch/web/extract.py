"""`POST /extract`: free text in, a validated record or the typed failure out."""

import asyncio
import json
import math
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.requests import ClientDisconnect

from repairwatch.core.errors import InputError
from repairwatch.core.result import Outcome, Unavailable, UnavailableCause
from repairwatch.core.ticket import Ticket, TicketResult
from repairwatch.core.words import encodable, one_line
from repairwatch.documents.base import Document, ErrorDocument
from repairwatch.documents.results import ResultDocument, UnsentDocument
from repairwatch.probing.extract import extract
from repairwatch.probing.runner import Runner
from repairwatch.suite.readers.layout import MAX_ID_LENGTH, MAX_TEXT_LENGTH
from repairwatch.web.api import as_response, invalid_request, media_type, read_body

MAX_BODY_BYTES = 256 * 1024
MAX_WAITING = 256
EXAMPLE = "Checkout has been down for an hour."
_STATUS = {Outcome.VALID: 200, Outcome.EXHAUSTED: 422, Outcome.UNAVAILABLE: 503}


class ExtractRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    text: str = Field(max_length=MAX_TEXT_LENGTH, examples=[EXAMPLE], description="The text to extract a record from.")
    target: str | None = Field(default=None, description="Default: the first target in the config.")
    id: str = Field(default="T-0", min_length=1, max_length=MAX_ID_LENGTH, description="The task's {id}.")
    fields: dict[str, Annotated[str, Field(max_length=MAX_TEXT_LENGTH)]] = Field(
        default={}, description="The other placeholders of the suite's messages."
    )


def extract_router(runners: Mapping[str, Runner], loop: asyncio.AbstractEventLoop) -> APIRouter:
    """`loop` is the event loop of the probes. The routes run on another."""
    router = APIRouter()
    waiting = asyncio.Semaphore(MAX_WAITING)

    @router.post(
        "/extract",
        summary="Turn free text into a validated record",
        openapi_extra={
            "requestBody": {
                "required": True,
                "content": {
                    "application/json": {"schema": ExtractRequest.model_json_schema(), "example": _example(runners)}
                },
            }
        },
        responses={
            200: {"model": ResultDocument, "description": Outcome.VALID},
            422: {"model": ResultDocument, "description": Outcome.EXHAUSTED},
            503: {"model": ResultDocument | UnsentDocument, "description": Outcome.UNAVAILABLE},
            400: {"model": ErrorDocument, "description": "A bad request"},
            413: {"model": ErrorDocument, "description": f"A body over {MAX_BODY_BYTES // 1024} KB"},
        },
    )
    async def extract_record(request: Request) -> Response:
        runner, ticket = _parse(request, await read_body(request, MAX_BODY_BYTES), runners)
        if waiting.locked():
            return _unsent(Unavailable(UnavailableCause.RATE_LIMITED, "not sent: too many requests are waiting"))
        async with waiting:
            work = asyncio.run_coroutine_threadsafe(extract(runner.sender, ticket), loop)
            item = await _while_connected(request, work)
        if isinstance(item, Unavailable):
            return _unsent(item)
        lost = item.result.attempts[-1].unavailable
        return _json(ResultDocument.of(item), _STATUS[item.result.outcome], lost.retry_after if lost else None)

    return router


def _example(runners: Mapping[str, Runner]) -> dict[str, Any]:
    """An example of a body that this server accepts."""
    if not (name := next(iter(runners), None)):
        return {"text": EXAMPLE}
    fields = dict.fromkeys(runners[name].suite.template.fields, "unknown")
    return {"text": EXAMPLE, "target": name} | ({"fields": fields} if fields else {})


async def _while_connected(request: Request, work: Future[TicketResult | Unavailable]) -> TicketResult | Unavailable:
    """The work is cancelled if the caller hangs up. Once the body is read, that is all there is left to receive."""
    answer, hang_up = asyncio.wrap_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait((answer, hang_up), return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            raise ClientDisconnect
        return answer.result()
    finally:
        answer.cancel()
        hang_up.cancel()


def _parse(request: Request, body: bytes, runners: Mapping[str, Runner]) -> tuple[Runner, Ticket]:
    # A form on another site can post plain text to loopback, but not JSON.
    if media_type(request) != "application/json":
        raise InputError("send the header Content-Type: application/json")
    try:
        given = json.loads(body)
        # pydantic refuses the lone surrogates that a ticket may hold, so it checks a copy without them.
        checked = {key: encodable(value) if isinstance(value, str) else value for key, value in given.items()}
        wanted = ExtractRequest.model_validate(checked)
    except ValidationError as error:
        raise invalid_request(error.errors(), ExtractRequest) from None
    except (ValueError, RecursionError, AttributeError):
        raise InputError('the body must be a JSON object such as {"text": "..."}') from None
    if not wanted.text.strip():
        raise InputError('"text" is empty; give the text to extract a record from')
    name = next(iter(runners), "") if wanted.target is None else wanted.target
    if not (runner := runners.get(name)):
        raise InputError(f'no target named "{one_line(name, 60)}" is being served with an address to call')
    needed = runner.suite.template.fields
    if missing := [name for name in needed if name not in wanted.fields]:
        raise InputError(f'"fields" must hold {", ".join(missing)}, which the suite\'s messages have as placeholders')
    fields = tuple((name, wanted.fields[name]) for name in needed)
    return runner, Ticket(one_line(wanted.id), given["text"], fields=fields)


def _unsent(why: Unavailable) -> Response:
    return _json(UnsentDocument.of(why), 503, why.retry_after)


def _json(document: Document, status: int, retry_after: float | None) -> Response:
    headers = {"retry-after": str(math.ceil(retry_after))} if retry_after else None
    return as_response(document, status, headers)
