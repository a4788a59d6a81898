"""The routes of the pages."""

from typing import Annotated, Any

from fastapi import APIRouter, Request
from fastapi import Query as InUrl
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from repairwatch.core.errors import InputError
from repairwatch.core.words import one_line
from repairwatch.detection.incidents import Kind, of_kind
from repairwatch.service.archive import Archive, Opener
from repairwatch.service.queries.evidence import history_view, result_view
from repairwatch.service.queries.incident import incident_view
from repairwatch.service.queries.lookup import look_up
from repairwatch.service.queries.search import Query, search
from repairwatch.service.queries.views import Views
from repairwatch.web.guard import CAN_ACT
from repairwatch.web.links import Links
from repairwatch.web.render import CONTENT_POLICY, render_page

EXAMPLES = 4
_HEADERS = {
    "content-security-policy": f"{CONTENT_POLICY}; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-cache",
}


def page(request: Request, template: str, now: float, notice: str, status: int = 200, **values: Any) -> HTMLResponse:
    values = {"can_act": request.scope.get(CAN_ACT, False), "own_problems": ()} | values
    return HTMLResponse(render_page(template, now, _root_of(request), notice, **values), status, _HEADERS)


def _root_of(request: Request) -> str:
    depth: int = request.scope["raw_path"].count(b"/") - 1
    return "../" * depth or "./"


def pages_router(opened: Opener, notice: str) -> APIRouter:
    router = APIRouter()

    def shown(request: Request, archive: Archive, what: str, name: str, view: object, **more: Any) -> HTMLResponse:
        """Renders the template that `what` names, or a 404 page if `view` is None."""
        now = archive.clock.now()
        if view is None:
            why = f"This server has no {what} `{one_line(name, 80)}`."
            return page(request, "refused.html", now, notice, 404, title="Not found", why=why)
        return page(request, f"{what}.html", now, notice, view=view, own_problems=archive.monitor_problems(), **more)

    @router.get("/")
    def overview(request: Request, name: str = "", problem: str = "") -> HTMLResponse:
        with opened() as archive:
            found = Views(archive).overview(archive.config.targets, name, problem)
            return shown(request, archive, "overview", "", found, overview=found)

    @router.get("/targets")
    @router.get("/targets/")
    def targets(request: Request) -> Response:
        return RedirectResponse(_root_of(request), 303)

    @router.get("/targets/{name:path}")
    def target(request: Request, name: str) -> HTMLResponse:
        with opened() as archive:
            found = archive.find_target(name)
            return shown(request, archive, "target", name, found and Views(archive).target(found, EXAMPLES))

    @router.get("/results")
    def results(request: Request, query: Annotated[Query, InUrl()]) -> HTMLResponse:
        with opened() as archive:
            values: dict[str, Any] = {"query": query, "names": [each.name for each in archive.config.targets]}
            try:
                found = search(archive, query)
            except InputError as error:  # the form stays, so that the filter can be corrected
                return page(request, "results.html", archive.clock.now(), notice, 400, why=str(error), **values)
            reworded = archive.store.wordings.other_than_current(found.items)
            return shown(request, archive, "results", "", found, why=None, reworded=reworded, **values)

    @router.get("/search")
    def search_box(request: Request, q: str = "") -> Response:
        with opened() as archive:
            hits, links = look_up(archive, q), Links("./")
            places = [
                *map(links.target, hits.targets),
                *(links.incident(each) for _, each in hits.incidents),
                *(links.result(each.id) for each in hits.results),
                *(links.history(each.target, each.ticket.id) for each in hits.tickets),
            ]
            if len(places) == 1:
                return RedirectResponse(str(places[0]), 303)
            status = 404 if q.strip() and not places else 200
            return shown(request, archive, "search", q, hits, status=status, asked=q.strip())

    @router.get("/results/{name}")
    def result(request: Request, name: str) -> HTMLResponse:
        with opened() as archive:
            item = archive.store.results.find(name)
            return shown(request, archive, "result", name, item and result_view(archive, item))

    @router.get("/incidents/{name}")
    @router.get("/changes/{name}")
    def incident(request: Request, name: str) -> HTMLResponse:
        with opened() as archive:
            is_number = name.isascii() and name.isdecimal() and len(name) < 18
            number = int(name) if is_number else archive.store.incidents.of_change(name)
            return shown(request, archive, "incident", name, incident_view(archive, number))

    @router.get("/regressions/{name:path}")
    def latest_regression(request: Request, name: str) -> HTMLResponse:
        with opened() as archive:
            found = of_kind(archive.store.incidents.latest(name), Kind.REGRESSED)
            view = incident_view(archive, found[0].id if found else None)
            return shown(request, archive, "incident", f"of a regression on {name}", view)

    @router.get("/history")
    def history(
        request: Request, target: str, ticket: str, cursor: str = "", before: str = "", after: str = ""
    ) -> HTMLResponse:
        with opened() as archive:
            view = history_view(archive, target, ticket, cursor, before, after)
            return shown(request, archive, "history", ticket, view, cursor=cursor)

    return router
