"""Keeps the blame for a target's traffic incidents up to date, whether traffic or a probe has brought the news."""

import json
from collections.abc import Sequence

from repairwatch.config.model import Target
from repairwatch.core.scoring import short_hash
from repairwatch.core.ticket import Ticket
from repairwatch.detection.detector import RECENT_RUNS
from repairwatch.detection.incidents import BLAMED_KINDS, TRAFFIC_KINDS, Incident, Kind, of_kind
from repairwatch.problems.blame import Probes, blamed
from repairwatch.store.store import Store
from repairwatch.suite.load import Suite

_OF_THE_REQUEST = {"model", "temperature", "top_p", "max_tokens", "seed", "response_format", "tool_name", "omit"}


def request_digest(target: Target, suite: Suite) -> str:
    """Returns a digest of the probes' request, which production's requests are compared with."""
    settings = target.model_dump(mode="json", include=_OF_THE_REQUEST)
    return f"{short_hash(json.dumps([settings, repr(suite.prompt(Ticket('', ''), 0)), suite.schema.document])):x}"


def with_blame(store: Store, target: Target, incidents: Sequence[Incident]) -> list[Incident]:
    if not of_kind(incidents, *BLAMED_KINDS):
        return list(incidents)
    known = [each for each in store.incidents.latest(target.name) if each.kind not in TRAFFIC_KINDS]
    probes = Probes(
        store.targets.state(target.name),
        [*known, *of_kind(incidents, Kind.OUTDATED)],
        store.runs.latest(target.name, RECENT_RUNS),
        target.is_probed,
    )
    return [blamed(each, probes) for each in incidents]


def blame_again(store: Store, target: Target, suite: Suite, now: float) -> None:
    """Updates the blame after a run of probes. An edit of their request ends an `outdated` incident."""
    incidents = [
        each.end(now) if each.kind is Kind.OUTDATED and each.scope != request_digest(target, suite) else each
        for each in of_kind(store.incidents.open(target.name), *TRAFFIC_KINDS)
    ]
    store.incidents.save(target.name, with_blame(store, target, incidents))
