"""Says who caused an incident of any kind. For production's traffic, it repeats what `blame` has decided."""

from collections.abc import Sequence
from typing import NamedTuple

from repairwatch.core.advice import advise
from repairwatch.core.result import CAUSES
from repairwatch.detection.incidents import BLAMED_KINDS, Blame, Incident, Kind, of_kind

_BLAMES = {
    Blame.REQUEST: "Our own request",
    Blame.PROVIDER: "The provider",
    Blame.INPUTS: "The users' inputs",
    Blame.UNKNOWN: "Not known yet",
}
# By the `fault` in the advice for a lost call.
_FAULTS = {
    "provider": _BLAMES[Blame.PROVIDER],
    "account": "Our account with the provider",
    "config": "Our own config, or the provider's rules",
    "network": "The network, or the provider",
    "gateway": "A gateway in between",
}


class Attribution(NamedTuple):
    """Who caused an incident, and how we know. The reason has no full stop."""

    who: str
    why: str


def whose_doing(incident: Incident, others: Sequence[Incident]) -> Attribution:
    """`others` are the target's incidents of the same time."""
    kind, cause, traffic = incident.kind, incident.calls.cause, incident.traffic
    if kind in BLAMED_KINDS:
        return Attribution(_BLAMES[traffic.blame], traffic.blame_evidence or "there is no evidence yet")
    if kind in (Kind.DRIFTING, Kind.CHANGED):
        return Attribution(_BLAMES[Blame.PROVIDER], "the probes' inputs are fixed, and no edit of ours accounts for it")
    if kind is Kind.REGRESSED and incident.rates.has_new_tickets:
        return Attribution("Our new tickets, or the model", "the old tickets are no longer sent, so it may be either")
    if kind is Kind.REGRESSED:
        return Attribution("Our own edit", "it began when our prompt, schema, model or settings changed")
    if kind is Kind.OUTDATED:
        return Attribution("Our own setup", "production and the probes do not send the same request")
    if kind is Kind.FAILING:
        if worse := of_kind(others, Kind.DRIFTING, Kind.REGRESSED):
            return Attribution(whose_doing(worse[0], ()).who, f"it goes with incident {worse[0].id}")
        return Attribution(
            _BLAMES[Blame.UNKNOWN], "no drift has been found, so the model may never have suited the task"
        )
    if kind is Kind.CACHED:
        return Attribution(_FAULTS["gateway"], "it replays stored replies, so the model is not asked")
    who = _FAULTS.get(advise(CAUSES[cause]).fault if cause else "", _BLAMES[Blame.UNKNOWN])
    return Attribution(who, f"the calls end in `{cause}`" if cause else "the calls bring no reply")
