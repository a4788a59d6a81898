"""Puts the routes together, and turns errors into answers."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline
from prometheus_client.exposition import choose_encoder
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from repairwatch.core.errors import InputError, NotFound, StoreError
from repairwatch.core.log import event
from repairwatch.core.version import __version__
from repairwatch.core.words import one_line
from repairwatch.documents.base import ErrorDocument
from repairwatch.service.monitor import Monitor
from repairwatch.service.queries.search import Query
from repairwatch.web.actions import actions_router
from repairwatch.web.api import api_router, as_response, invalid_request
from repairwatch.web.extract import extract_router
from repairwatch.web.guard import Access, Guard
from repairwatch.web.pages import page, pages_router
from repairwatch.web.traffic import traffic_router

_FOR_PROGRAMS = ("api", "v1", "extract", "metrics", "healthz")


def create_app(monitor: Monitor, problem: Callable[[], str | None], access: Access, notice: str = "") -> FastAPI:
    """Call it on the prober's event loop. `problem` says why the service is unhealthy, if it is."""
    # Every address is relative, so that all of it works behind a proxy under any path.
    app = FastAPIOffline(
        title="repairwatch",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        static_url="/static-offline-docs",
        servers=[{"url": "."}],
        redirect_slashes=False,
    )
    app.add_middleware(Guard, access=access, public_url=lambda: monitor.config.public_url)
    app.include_router(extract_router(monitor.runners, asyncio.get_running_loop()))
    app.include_router(traffic_router(monitor.receiver, monitor.telemetry.counters.count_export))
    app.include_router(actions_router(monitor, asyncio.get_running_loop()))
    app.include_router(api_router(monitor.archive))
    app.include_router(pages_router(monitor.archive, notice), include_in_schema=False)

    @app.get("/docs", include_in_schema=False)
    def docs() -> Response:
        return get_swagger_ui_html(
            openapi_url="openapi.json",
            title="API · repairwatch",
            swagger_js_url="static-offline-docs/swagger-ui-bundle.js",
            swagger_css_url="static-offline-docs/swagger-ui.css",
            swagger_favicon_url="static-offline-docs/favicon.png",
            swagger_ui_parameters={"validatorUrl": None},
        )

    @app.get("/metrics", summary="Prometheus metrics, with trace exemplars when OpenMetrics is asked for")
    def metrics(request: Request) -> Response:
        encode, kind = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(monitor.telemetry.registry), media_type=kind)

    @app.get("/healthz", summary="503 if the scheduler has died or cannot write the store")
    async def healthz() -> Response:
        found = problem()
        return JSONResponse(
            {"status": "failing", "problem": found} if found else {"status": "ok"}, 503 if found else 200
        )

    def failure(
        request: Request, status: int, title: str, why: str, headers: Mapping[str, str] | None = None
    ) -> Response:
        """JSON for the addresses that programs call, and a page for all others."""
        if request.url.path.split("/")[1] in _FOR_PROGRAMS:
            return as_response(ErrorDocument(error=why), status, dict(headers or {}))
        answer = page(request, "refused.html", monitor.clock.now(), notice, status, title=title, why=why)
        answer.headers.update(headers or {})
        return answer

    @app.exception_handler(RequestValidationError)
    async def misspelt(request: Request, error: RequestValidationError) -> Response:
        return await refused(request, invalid_request(error.errors(), Query))

    @app.exception_handler(ClientDisconnect)
    async def hung_up(request: Request, error: ClientDisconnect) -> Response:
        return Response(status_code=400)  # nobody is left to read it

    @app.exception_handler(InputError)
    async def refused(request: Request, error: InputError) -> Response:
        title = "Cannot show that" if request.method == "GET" else "That was not done"
        return failure(request, 404 if isinstance(error, NotFound) else 400, title, str(error))

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        path = one_line(request.url.path, 80)
        whys = {404: f"There is nothing at `{path}`.", 405: f"`{path}` does not take {request.method}."}
        title = HTTPStatus(error.status_code).phrase.capitalize()
        return failure(request, error.status_code, title, whys.get(error.status_code, error.detail), error.headers)

    @app.exception_handler(StoreError)
    async def store_failed(request: Request, error: StoreError) -> Response:
        event(logging.ERROR, "store failed", error=str(error))
        return failure(request, 500, "The store has failed", "the store cannot be used; the log says why")

    return app
