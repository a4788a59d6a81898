"""The JSON routes that only read, and what all JSON routes share."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi import Query as InUrl
from pydantic import BaseModel

from repairwatch.config.load import suggestion
from repairwatch.core.errors import InputError
from repairwatch.core.words import one_line
from repairwatch.documents.base import Document, ErrorDocument
from repairwatch.documents.results import ResultDocument, ResultList
from repairwatch.documents.targets import StatusList
from repairwatch.service.archive import Opener
from repairwatch.service.queries.search import Query, search


def api_router(opened: Opener) -> APIRouter:
    router = APIRouter(prefix="/api")

    @router.get("/targets", response_model=StatusList, summary="As `status --json`")
    def targets() -> Response:
        with opened() as archive:
            return as_response(StatusList.of(archive.statuses(archive.config.targets), archive.monitor_problems()))

    @router.get(
        "/results",
        response_model=ResultList,
        summary="Results as in `export`, newest first",
        description="A page may be short, or empty, and still have a `next`: one request looks only so far back.",
        responses={"4XX": {"model": ErrorDocument, "description": "A bad filter is a 400."}},
    )
    def results(query: Annotated[Query, InUrl()]) -> Response:
        with opened() as archive:
            items, cursor = search(archive, query)
        return as_response(
            ResultList(results=list(map(ResultDocument.of, items)), next=(cursor and str(cursor)) or None)
        )

    return router


def as_response(document: Document, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(
        document.to_json(), status, {"x-content-type-options": "nosniff", **(headers or {})}, "application/json"
    )


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


async def read_body(request: Request, limit: int) -> bytes:
    """A body is refused as soon as it is known to be too large."""
    too_large = HTTPException(413, f"the body is larger than {limit // 1024} KB")
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > limit:
        raise too_large
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    return body


def invalid_request(problems: Iterable[Mapping[str, Any]], model: type[BaseModel]) -> InputError:
    """Puts into words what pydantic found wrong with a body, or with the filters in an address."""
    return InputError(one_line("; ".join(_in_words(each, model) for each in problems), 400))


def _in_words(problem: Mapping[str, Any], model: type[BaseModel]) -> str:
    is_filter = model is Query
    place = problem["loc"][1:] if is_filter else problem["loc"]  # FastAPI puts "query" first
    name = one_line(".".join(map(str, place)), 40)
    if problem["type"] == "missing":
        return f'"{name}" must be given'
    if problem["type"] != "extra_forbidden":
        return f"{name or 'the body'}: {problem['msg']}"
    known = [field.alias or key for key, field in model.model_fields.items()]
    hint = suggestion("wrong" if is_filter and name == "field" else name, known)
    return f'there is no {"filter" if is_filter else "key"} "{name}"{hint}'
