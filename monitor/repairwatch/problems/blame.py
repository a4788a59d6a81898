"""Says whose doing a fall or a change in production's traffic is, from its requests and from the probes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from repairwatch.core.result import UnavailableCause
from repairwatch.core.words import count, moment
from repairwatch.detection.incidents import AS_PROBES, BLAMED_KINDS, Blame, Incident, Kind, of_kind
from repairwatch.detection.signals import Aspect, ChangeVerdict, TrafficSignal
from repairwatch.detection.state import Run, TargetState
from repairwatch.detection.tally import Tally
from repairwatch.detection.traits import ORDERED_KINDS
from repairwatch.problems.describe import in_plain_words

# Probes that changed up to this long before the traffic did have seen the same thing.
_TIME_BEFORE = 86400
# The probes are steady if, had they suffered as the traffic has, they would look this good only so seldom.
_BY_CHANCE = 0.01
_LOST_CALLS = (Kind.DOWN, Kind.LOSING_CALLS, Kind.BLOCKED)
# Of a change in a size, a number or a length, this share of tickets is taken to show it.
_SHARE_THAT_SHOWS = 0.25


@dataclass(frozen=True)
class Probes:
    """What is known of a target's probes. The incidents may have ended, and the runs are the latest."""

    state: TargetState
    incidents: Sequence[Incident]
    runs: Sequence[Run]
    is_probed: bool


def blamed(incident: Incident, probes: Probes) -> Incident:
    if incident.kind not in BLAMED_KINDS:
        return incident
    # Calls come late, and by another machine's clock. Only probes sent since we knew of them are surely later.
    traffic = incident.traffic
    since = traffic.noticed if incident.ended and incident.ended < traffic.opened else traffic.opened
    runs = [run for run in probes.runs if since <= run.started <= (incident.ended or math.inf) and not run.is_trial]
    shown = _shown_by(incident, probes)
    blame, why = _blame(incident, probes, runs, shown)
    evidence = replace(traffic, blame=blame, blame_evidence=why, runs_since=len(runs), probes_changed=bool(shown))
    return replace(incident, traffic=evidence)


def _blame(incident: Incident, probes: Probes, runs: Sequence[Run], shown: Sequence[Incident]) -> tuple[Blame, str]:
    if changes := incident.traffic.requested:
        parts = " and ".join(dict.fromkeys(change.part.removeprefix(AS_PROBES) for change in changes))
        return Blame.REQUEST, f"production's own request changed at {moment(changes[0].at)}, in its {parts}"
    if shown:
        return Blame.PROVIDER, f"the probes, whose inputs are fixed, show it too: {in_plain_words(shown[0])}"
    since = Tally.total(run.tally for run in runs).fair
    if why := _doubt(incident, probes, since):
        return Blame.UNKNOWN, why
    steady = f"the {count(since.tickets, 'probe')} sent since are steady"
    return Blame.INPUTS, f"{steady}, which is enough to have seen it, and production's request has not changed"


def _shown_by(incident: Incident, probes: Probes) -> list[Incident]:
    """The probes' incidents that are of a like sort, and of about that time."""
    return [
        each
        for each in probes.incidents
        if _is_alike(incident, each)
        and incident.since - _TIME_BEFORE <= each.since <= (incident.ended or math.inf)
        and (each.ended is None or each.ended >= incident.since)
    ]


def _is_alike(incident: Incident, of_probes: Incident) -> bool:
    if incident.signal == TrafficSignal.LOST:
        return of_probes.kind in _LOST_CALLS
    return of_probes.kind is Kind.DRIFTING or (of_probes.kind is Kind.CHANGED and of_probes.signal != Aspect.LATENCY)


def _doubt(incident: Incident, probes: Probes, since: Tally) -> str | None:
    """Why the probes cannot rule out the provider, or None if they can."""
    open_now = [each for each in probes.incidents if not each.ended]
    if not since.tickets:
        return "no probe has been sent since" if probes.is_probed else "the target sends no probes to compare with"
    if of_kind(open_now, Kind.OUTDATED):
        return "the probes do not send what production sends, so they cannot rule out the provider"
    if any(_is_alike(incident, each) for each in open_now):
        return "the probes had changed long before, and that has not been accepted"
    if incident.signal == TrafficSignal.LOST and incident.calls.cause != UnavailableCause.BAD_REQUEST:
        return f"the probes have no such trouble, but `{incident.calls.cause}` does not come from an input"
    before = Tally.total(run.tally for run in probes.runs if run.finished < incident.since).fair
    if _chance_of_missing(incident, probes.state, before, since) > _BY_CHANCE:
        return f"the {count(since.tickets, 'probe')} sent since cannot yet show whether the provider has a part in it"
    return None


def _chance_of_missing(incident: Incident, state: TargetState, before: Tally, since: Tally) -> float:
    """The chance that the probes would look as they do, had they suffered as the traffic has. A ticket counts once."""
    if incident.kind is Kind.TRAFFIC_CHANGED:
        if state.changes[Aspect.ANSWERS].verdict is not ChangeVerdict.STEADY:
            return 1
        moved = (
            _SHARE_THAT_SHOWS if each.trait.kind in ORDERED_KINDS else abs(each.after - each.before)
            for each in incident.change.traits
        )
        return (1 - max(moved, default=0)) ** min(since.compared, state.suite_size)
    is_lost = incident.signal == TrafficSignal.LOST
    (old, known), (bad, sent) = (
        (each.unavailable, each.tickets) if is_lost else (each.failed_at[1], each.answered_at[1])
        for each in (before, since)
    )
    usual = old / known if known else 0
    suffering = usual + (1 - usual) * (incident.rates.current - incident.rates.healthy)
    size = min(sent, state.suite_size)
    if not size or bad / sent >= suffering:
        return 1
    # Chernoff's bound on the lower tail of a binomial.
    rate = bad / sent
    pairs = ((rate, suffering), (1 - rate, max(1 - suffering, 1e-9)))
    return math.exp(-size * sum(seen * math.log(seen / expected) for seen, expected in pairs if seen))
