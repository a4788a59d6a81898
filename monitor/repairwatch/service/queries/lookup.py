"""Finds what a person has pasted into the search box."""

import re
from typing import NamedTuple

from repairwatch.core.ticket import Source, TicketResult
from repairwatch.core.words import one_line
from repairwatch.detection.incidents import Incident
from repairwatch.service.archive import Archive
from repairwatch.store.tables.filters import ResultFilter

MOST_REQUESTS = 50
_INCIDENT = re.compile(r"(?:incident ?)?#?([0-9]{1,17})", re.IGNORECASE)
# A trace id also comes in capitals, as a UUID, or within a `traceparent` header.
_TRACEPARENT = re.compile("00-([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}")


class Hits(NamedTuple):
    targets: list[str]
    incidents: list[tuple[str, Incident]]  # each with its target
    results: list[TicketResult]
    tickets: list[TicketResult]  # the latest result on each target that has the ticket


def look_up(archive: Archive, words: str) -> Hits:
    """Finds whatever has exactly this name or id. If nothing has, it finds the targets whose names contain it."""
    store, name = archive.store, one_line(words, 2000).strip()
    lower = name.lower()
    as_id = header[1] if (header := _TRACEPARENT.fullmatch(lower)) else lower.replace("-", "")
    target, number = archive.find_target(name), _INCIDENT.fullmatch(name)
    incident = store.incidents.find(int(number[1])) if number else None
    result = store.results.by_id(as_id)
    hits = Hits([target.name] if target else [], [incident] if incident else [], [result] if result else [], [])
    for ticket in dict.fromkeys((name, as_id)):
        for owner in store.results.targets_of(ticket):
            latest = store.results.latest_of(ticket, owner)
            if latest and latest.source is not Source.TRAFFIC:
                hits.tickets.append(latest)
            else:  # a request of production's is named for its trace
                requests = store.results.page(ResultFilter(owner, ticket=ticket), MOST_REQUESTS).items
                hits.results.extend(each for each in requests if not result or each.id != result.id)
    if name and not any(hits):
        hits.targets.extend(each.name for each in archive.config.targets if lower in each.name.lower())
    return hits
