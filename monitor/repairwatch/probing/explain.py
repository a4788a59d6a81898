"""Puts a drift verdict into one sentence."""

from collections.abc import Sequence

from repairwatch.core.signals import Finding, Signal
from repairwatch.core.standing import Change
from repairwatch.core.tally import Tally
from repairwatch.words import moment, percent

SIGNAL_NAMES = {
    Signal.EXHAUSTION: "exhaustion",
    Signal.PARSE: "first-attempt parse failures",
    Signal.VALIDATION: "first-attempt validation failures",
    Signal.WRAPPERS: "wrapper use",
    Signal.ACCURACY: "field accuracy",
}
_CAUSE_GROUPS = {
    Signal.EXHAUSTION: "last_cause",
    Signal.PARSE: "parse_cause",
    Signal.VALIDATION: "validation_cause",
    Signal.WRAPPERS: "wrapper",
}
_CHANGE_NAMES = {"model": "served model", "provider": "upstream provider", "fingerprint": "fingerprint"}


def explain(signal: Signal, finding: Finding, before: Tally, since: Tally, changes: Sequence[Change]) -> str:
    name = f"accuracy of `{finding.field}`" if finding.field else SIGNAL_NAMES[signal]
    parts = [f"{name} {percent(finding.baseline)} → {percent(finding.current)} since {moment(finding.since or 0)}"]
    if signal in _CAUSE_GROUPS:
        parts += _main_cause(before, since, _CAUSE_GROUPS[signal])
    parts += [f"{describe_change(change)} at the same time" for change in changes[:3]]
    return "; ".join(parts)


def describe_change(change: Change) -> str:
    if change.what == "accepted":
        return f"accepted as the baseline{f' (drift in {change.old})' if change.old else ''}: {change.new}"
    return f"{_CHANGE_NAMES[change.what]} changed from {change.old} to {change.new}"


def _main_cause(before: Tally, since: Tally, group: str) -> list[str]:
    """The cause that grew most, which need not be the commonest."""
    usual = before.group(group)
    growth = {
        cause: max(0, count / since.judged - usual.get(cause, 0) / max(before.judged, 1))
        for cause, count in since.group(group).items()
    }
    if not any(growth.values()):
        return []
    cause = max(growth, key=lambda name: growth[name])
    return [f"{'mostly' if growth[cause] > sum(growth.values()) / 2 else 'led by'} `{cause}`"]
