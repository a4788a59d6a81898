"""Accept, silence and run now: as JSON under /api, and as the forms that the pages post."""

import asyncio
from typing import Annotated, Literal
from urllib.parse import parse_qsl

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from repairwatch.core.errors import InputError, NotFound
from repairwatch.core.words import one_line
from repairwatch.documents.base import ErrorDocument
from repairwatch.documents.targets import ActionDocument, StatusDocument
from repairwatch.service.actions import Actions
from repairwatch.service.monitor import Monitor
from repairwatch.web.api import as_response, invalid_request, read_body
from repairwatch.web.links import Links

MAX_BODY_BYTES = 64 * 1024


class RunRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    note: str | None = Field(default=None, description="Why, for the target's history.")


class AcceptRequest(RunRequest):
    note: str = Field(description="Why the present behaviour is the new normal.")
    incident: Annotated[int | None, Field(ge=1, le=2**62, description="The incident to accept. Default: all.")] = None


class SilenceRequest(RunRequest):
    note: str = Field(description="Why, for whoever is on call next.")
    length: Annotated[str, Field(alias="for", examples=["2h"], description="How long, such as `2h`.")]


Action = Literal["accept", "silence", "end-silence", "run"]
_BODIES: dict[Action, type[RunRequest]] = {"accept": AcceptRequest, "silence": SilenceRequest}


def actions_router(monitor: Monitor, loop: asyncio.AbstractEventLoop) -> APIRouter:
    """`loop` is the event loop of the probes. The routes run on another."""
    router = APIRouter()

    def start_run(name: str) -> None:
        if not ((runner := monitor.runners.get(name)) and runner.is_started):
            raise InputError(f'target "{name}" is not being probed here; use `repairwatch run`')
        loop.call_soon_threadsafe(runner.run_soon, "somebody asked for it")

    def act(action: Action, name: str, given: RunRequest) -> ActionDocument:
        with monitor.archive() as archive:
            if not (target := archive.config.find_target(name)):
                raise NotFound(f'no target named "{one_line(name, 60)}" is being served')
            actions, ended = Actions(archive, monitor.suites, monitor.telemetry.emit), []
            if isinstance(given, AcceptRequest):
                ended = actions.accept([name], given.note, given.incident)
            elif isinstance(given, SilenceRequest):
                actions.silence([name], given.length, given.note)
            elif action == "run":
                actions.run_now(name, given.note, start_run)
            else:
                actions.end_silence([name], given.note)
            status = StatusDocument.of(archive.statuses([target])[0])
        return ActionDocument(accepted=[each.id for each in ended if each.id], target=status)

    def add_api(method: str, path: str, action: Action, summary: str) -> None:
        kind = _BODIES.get(action, RunRequest)
        status = 202 if action == "run" else 200
        body = {"content": {"application/json": {"schema": kind.model_json_schema()}}}

        @router.api_route(
            f"/api/targets/{{name:path}}/{path}",
            methods=[method],
            name=action,
            summary=summary,
            status_code=status,
            response_model=ActionDocument,
            responses={
                "4XX": {"model": ErrorDocument, "description": "What cannot be done is a 400, with the reason."}
            },
            openapi_extra={"requestBody": body} if method == "POST" else None,
        )
        async def route(request: Request, name: str) -> Response:
            try:
                given = kind.model_validate_json(await read_body(request, MAX_BODY_BYTES) or b"{}")
            except ValidationError as error:
                raise invalid_request(error.errors(), kind) from None
            return as_response(await asyncio.to_thread(act, action, name, given), status)

    add_api("POST", "accept", "accept", "Accept one incident, or the target's present behaviour")
    add_api("POST", "silence", "silence", "Hold back the target's messages and alerts")
    add_api("DELETE", "silence", "end-silence", "End the silence")
    add_api("POST", "run", "run", "Send a run now, within the quota")

    @router.post("/actions/{action}", include_in_schema=False)
    async def form(request: Request, action: Action) -> Response:
        fields = dict(parse_qsl((await read_body(request, MAX_BODY_BYTES)).decode(errors="replace")))
        name, kind = fields.pop("target", ""), _BODIES.get(action, RunRequest)
        try:
            given = kind.model_validate(fields)
        except ValidationError as error:
            raise invalid_request(error.errors(), kind) from None
        await asyncio.to_thread(act, action, name, given)
        return RedirectResponse(Links("../").target(name) or "../", 303)

    return router
