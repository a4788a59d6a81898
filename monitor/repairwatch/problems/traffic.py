"""The problems that are about production's own calls."""

import shlex
from collections.abc import Sequence

from repairwatch.core.words import moment
from repairwatch.detection.incidents import Blame, Incident, Kind, of_kind
from repairwatch.detection.signals import TrafficSignal
from repairwatch.problems.describe import describe
from repairwatch.problems.problem import Problem, Severity, Situation

_VERDICTS = {
    Blame.REQUEST: "Our own request changed",
    Blame.PROVIDER: "The provider is to blame",
    Blame.INPUTS: "The users' inputs changed",
    Blame.UNKNOWN: "The cause is not known yet",
}
_ADVICE = {
    Blame.REQUEST: "Look at what was deployed then, and take it back.",
    Blame.PROVIDER: "Consider moving production to another model or host.",
    Blame.INPUTS: "Read the inputs with `repairwatch failures`, and adapt the prompt or the schema.",
    Blame.UNKNOWN: "Read `repairwatch failures`. Sending more probes with `repairwatch run` may show the cause.",
}


def traffic_worse(situation: Situation) -> Problem | None:
    if not (incidents := situation.open(Kind.TRAFFIC_WORSE)):
        return None
    is_critical = incidents[0].signal == TrafficSignal.WITHOUT_RECORD
    return _blamed(incidents, Severity.CRITICAL if is_critical else Severity.WARNING)


def traffic_changed(situation: Situation) -> Problem | None:
    if not (incidents := situation.open(Kind.TRAFFIC_CHANGED)):
        return None
    return _blamed(incidents, Severity.WARNING if incidents[0].traffic.probes_changed else Severity.INFO)


def outdated(situation: Situation) -> Problem | None:
    if not (_has_traffic(situation) and (incidents := situation.open(Kind.OUTDATED))):
        return None
    advice = (
        f"Bring the probes up to date with `repairwatch init --update {shlex.quote(situation.name)} --force`. Without "
        "`--force`, that only shows what differs. Until then, steady probes cannot rule out the provider."
    )
    return Problem(Kind.OUTDATED, Severity.WARNING, incidents[0].since, describe(incidents[0]), advice, (incidents[0],))


def blind_to_traffic(situation: Situation) -> Problem | None:
    traffic = situation.state.traffic
    due = traffic.stopped_after if situation.is_listening else None
    if due and traffic.last_call and situation.now > due:
        summary = f"its traffic has stopped: the last call was at {moment(traffic.last_call)}"
        advice = "See that the service still exports to /v1/traces, and that `traffic` in the config still matches it."
        return Problem(Kind.BLIND, Severity.WARNING, due, summary, advice)
    if _has_traffic(situation) and (since := traffic.without_content_since):
        summary = "most of its traffic arrives without content, so it cannot be judged"
        advice = "Have the instrumentation capture messages and replies, and lift any limit on an attribute's length."
        return Problem(Kind.BLIND, Severity.WARNING, since, summary, advice)
    return None


def fall_to_probe(incidents: Sequence[Incident]) -> tuple[int, int] | None:
    """The incident for which a run is wanted at once, and how many it has had. A second may settle the blame."""
    for incident in sorted(of_kind(incidents, Kind.TRAFFIC_WORSE), key=lambda each: each.id or 0)[:1]:
        if incident.id and incident.traffic.runs_since < 1 + (incident.traffic.blame is Blame.UNKNOWN):
            return incident.id, incident.traffic.runs_since
    return None


def _has_traffic(situation: Situation) -> bool:
    """Traffic that came from a file counts for a day. Otherwise its problems would stay open for good."""
    return situation.is_listening or situation.now - situation.state.traffic.last_batch < 86400


def _blamed(incidents: Sequence[Incident], severity: Severity) -> Problem:
    worst, since = incidents[0], min(each.since for each in incidents)
    evidence = min((each.traffic for each in incidents), key=lambda each: list(Blame).index(each.blame))
    return Problem(
        worst.kind,
        severity,
        since,
        f"{describe(worst)}. {_VERDICTS[evidence.blame]}",
        f"{_ADVICE[evidence.blame]} If it is the new normal, say so with `repairwatch baseline accept`.",
        tuple(incidents),
        evidence.blame,
        evidence.blame_evidence,
    )
