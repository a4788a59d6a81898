"""The routes of the pages: overview, target and ticket."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from repairwatch.clock import Clock
from repairwatch.config.model import Config
from repairwatch.store.database import Database
from repairwatch.web.render import CONTENT_POLICY, render_page
from repairwatch.web.views import Views

EXAMPLES = 4
_HEADERS = {
    "content-security-policy": f"{CONTENT_POLICY}; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
}


def pages_router(config: Config, clock: Clock, notice: str) -> APIRouter:
    router = APIRouter()

    @contextmanager
    def reading() -> Iterator[Views]:
        with Database(config.state_dir, create=False) as database:
            yield Views(database, config, clock.now())

    def page(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
        root = "../" * (request.scope["raw_path"].count(b"/") - 1) or "./"
        return HTMLResponse(render_page(template, clock.now(), root, notice, **values), status, _HEADERS)

    @router.get("/")
    def overview(request: Request) -> HTMLResponse:
        with reading() as views:
            return page(request, "overview.html", rows=views.overview(config.targets))

    @router.get("/targets/{name:path}")
    def target(request: Request, name: str) -> HTMLResponse:
        if not (found := next((target for target in config.targets if target.name == name), None)):
            return page(request, "missing.html", 404, what="target", name=name)
        with reading() as views:
            return page(request, "target.html", view=views.target(found, EXAMPLES))

    @router.get("/results/{name}")
    def result(request: Request, name: str) -> HTMLResponse:
        with reading() as views:
            if not (item := views.results.find(name)):
                return page(request, "missing.html", 404, what="result", name=name)
            return page(request, "result.html", view=views.result(item))

    return router
