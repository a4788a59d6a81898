"""The list of results, from filters as a person or a program wrote them."""

from collections.abc import Collection
from dataclasses import replace

from pydantic import BaseModel, ConfigDict, Field

from repairwatch.config.load import suggestion
from repairwatch.core.errors import InputError
from repairwatch.core.result import CAUSES, Outcome, Wrapper
from repairwatch.core.ticket import Source
from repairwatch.core.words import one_line
from repairwatch.service.archive import Archive
from repairwatch.store.tables.filters import OUTCOMES, SOURCES, ResultFilter
from repairwatch.store.tables.results import ResultPage

MAX_LIMIT = 1000
CHOICES = {"cause": list(CAUSES), "outcome": OUTCOMES, "wrapper": list(Wrapper), "source": SOURCES}


class Query(BaseModel):
    """A result must match every filter that is given. An empty filter is ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    target: str = Field(default="", description="A target's name.")
    cause: str = Field(default="", description="A cause that any attempt had, as its first or a later one.")
    outcome: str = Field(default="", description=f"One of: exhausted, {', '.join(OUTCOMES)}.")
    wrapper: str = Field(default="", description=f"A wrapper that any attempt had: {', '.join(Wrapper)}.")
    tag: str = Field(default="", description="One of the ticket's tags.")
    ticket: str = Field(default="", description="A ticket's id.")
    run: str = Field(default="", description="A run's id.")
    source: str = Field(default="", description=f"One of: {', '.join(SOURCES)}. By default, all.")
    wrong: str = Field(default="", description="A field that a valid record had wrong.")
    since: str = Field(default="", description="The earliest time, such as `6h`, `7d` or `2026-12-24T18:00`.")
    until: str = Field(default="", description="The latest time, given like `since`.")
    limit: int = Field(default=50, ge=1, le=MAX_LIMIT, description=f"Results on a page, up to {MAX_LIMIT:,}.")
    cursor: str = Field(default="", description="The `next` of the page before.")


def search(archive: Archive, query: Query, ticket_key: int | None = None) -> ResultPage:
    typed = (query.target, query.cause, query.tag, query.since, query.until, query.wrong)
    wanted = replace(
        archive.filter(*(each or None for each in typed)),
        outcome=_choice("outcome", Outcome.EXHAUSTED if query.outcome == "exhausted" else query.outcome, OUTCOMES),
        wrapper=_choice("wrapper", query.wrapper, list(Wrapper)),
        ticket=one_line(query.ticket, 2000) or None,
        ticket_key=ticket_key,
        run=_number("run", query.run),
        source=_choice("source", query.source, SOURCES),
        has_trials=query.source != Source.PROBE,
    )
    found = archive.store.results.page(wanted, query.limit, _number("cursor", query.cursor))
    if not found.items:
        _check_stored(archive, wanted)
    return found


def _check_stored(archive: Archive, wanted: ResultFilter) -> None:
    results = archive.store.results
    if wanted.ticket and not results.latest_of(wanted.ticket, None):
        raise InputError(f'no stored result has the ticket "{one_line(wanted.ticket, 40)}"')
    if wanted.run is not None and not results.page(ResultFilter(run=wanted.run), 1).items:
        raise InputError(f"run {wanted.run} has no stored results")


def _choice(what: str, given: str, choices: Collection[str]) -> str | None:
    if given and given not in choices:
        raise InputError(f'there is no {what} "{one_line(given, 40)}"{suggestion(given, choices)}')
    return given or None


def _number(what: str, given: str) -> int | None:
    if given and not (given.isascii() and given.isdecimal() and len(given) < 18):
        raise InputError(f'"{one_line(given, 40)}" is not a {what}')
    return int(given) if given else None
