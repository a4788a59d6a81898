"""Puts a drift or a regression into one sentence."""

from collections import Counter
from collections.abc import Callable, Sequence

from repairwatch.core.words import moment, percent
from repairwatch.detection.detector import Review
from repairwatch.detection.incidents import Incident
from repairwatch.detection.served import describe_served, describe_served_with
from repairwatch.detection.signals import Drift, Finding, Measure, Signal
from repairwatch.detection.state import ACTIONS, SILENCED, UNSILENCED, TimelineEntry
from repairwatch.detection.tally import Tally

SIGNAL_NAMES = {
    Signal.EXHAUSTION: "exhaustion",
    Signal.PARSE: "first-attempt parse failures",
    Signal.VALIDATION: "first-attempt validation failures",
    Signal.WRAPPERS: "wrapper use",
    Signal.ACCURACY: "field accuracy",
}
_CAUSES: dict[Signal, Callable[[Tally], Counter[str]]] = {
    Signal.EXHAUSTION: lambda tally: tally.last_failures,
    Signal.PARSE: lambda tally: tally.first_parse_failures,
    Signal.VALIDATION: lambda tally: tally.first_validation_failures,
    Signal.WRAPPERS: lambda tally: tally.wrappers,
}


def name_of(measure: Measure) -> str:
    return SIGNAL_NAMES[measure.signal] if measure.field is None else f"accuracy of `{measure.field}`"


def explain(incident: Incident, review: Review) -> str:
    onset, parts, runs = incident.since, [_movement(incident)], review.runs
    during = [run for run in runs if run.id >= incident.first_run]
    if causes := _CAUSES.get(incident.measure.signal):
        parts += _main_cause(incident.rates.usual.fair, Tally.total(run.tally for run in during).fair, causes)
    # A swap in mid-run may be noticed one run before or after the rise. The time of an upgrade is known.
    earliest = next((run.started for run in runs if run.id < incident.first_run), onset)
    latest = during[-2].started if len(during) > 1 and during[-1].id == incident.first_run else onset
    nearby = [
        entry
        for entry in review.timeline
        if entry.what != "accepted" and earliest <= entry.at <= (onset if entry.what == "upgrade" else latest)
    ]
    parts += [f"{describe_entry(entry)} at the same time" for entry in nearby[:3]]
    if not nearby:
        parts += [describe_served_with(*each) for each in incident.change.served]
    if during and during[0].setup != incident.rates.setup:
        parts.append("it began before your last edit, and goes on")
    return "; ".join(parts)


def explain_regression(incident: Incident, changed: Sequence[str]) -> str:
    """`changed` are the parts of the setup that differ."""
    parts = [_movement(incident)]
    if incident.rates.has_new_tickets:
        parts.append("the new tickets do worse than the old ones did, so the tickets may be the cause, or the model")
    if changed:
        parts.append(f"our own side changed: {', '.join(changed)}")
    return "; ".join(parts) if len(parts) > 1 else incident.explanation


def describe_entry(entry: TimelineEntry) -> str:
    if entry.what == "accepted":
        return f"accepted as the baseline{f' (drift in {entry.old})' if entry.old else ''}: {entry.new}"
    if entry.what in ACTIONS:
        words = {SILENCED: f"silenced until {entry.old}", UNSILENCED: "the silence was ended"}
        return words.get(entry.what, "a run was asked for") + f": {entry.new}" * bool(entry.new)
    if entry.what == "upgrade":
        return f"an upgrade changed repairwatch's {entry.new}"
    return describe_served(entry.what, entry.old, entry.new)


def finding_of(incident: Incident) -> Finding:
    rates = incident.rates
    healthy, current = map(incident.measure.shown, (rates.healthy, rates.current))
    found = (incident.since, rates.p, incident.field, rates.flipped, incident.explanation)
    return Finding(Drift(incident.kind), healthy, current, *found)


def _movement(incident: Incident) -> str:
    found = finding_of(incident)
    rates = f"{percent(found.baseline)} → {percent(found.current)}"
    return f"{name_of(incident.measure)} {rates} since {moment(incident.since)}"


def _main_cause(before: Tally, since: Tally, causes: Callable[[Tally], Counter[str]]) -> list[str]:
    """The cause that grew most, which need not be the commonest."""
    usual = causes(before)
    growth = {
        cause: max(0, count / since.judged - usual[cause] / max(before.judged, 1))
        for cause, count in causes(since).most_common()
    }
    if not any(growth.values()):
        return []
    cause = max(growth, key=lambda name: growth[name])
    return [f"{'mostly' if growth[cause] > sum(growth.values()) / 2 else 'led by'} `{cause}`"]
