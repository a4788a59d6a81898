"""Turns a target's problems into notifications: what has opened, grown or ended since people were last told."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from repairwatch.detection.incidents import TRAFFIC_KINDS, Blame, Incident, Kind, Resolution
from repairwatch.detection.rates.explain import name_of
from repairwatch.detection.signals import AVAILABILITY, SIGNS_OF_ANOTHER_MODEL, Drift, Measure, Signal
from repairwatch.detection.state import TargetState
from repairwatch.problems.describe import summary_of
from repairwatch.problems.monitor import MonitorKind
from repairwatch.problems.problem import Problem, Severity
from repairwatch.problems.status import TargetStatus

REMOVED = "the target has left the config, and is no longer watched"
_ENDINGS = {
    Kind.FAILING: "exhaustion is under its limit again",
    Kind.REGRESSED: "no longer worse than before our own edit",
    Kind.CHANGED: "answering as it used to",
    Kind.BLOCKED: "runs are no longer stopped",
    Kind.DOWN: "answering again",
    Kind.LOSING_CALLS: "few calls are lost now",
    Kind.PAUSED: "calls are no longer held back",
    Kind.CACHED: "replies are fresh again",
    Kind.BLIND: "a change would show again",
    Kind.TRAFFIC_WORSE: "production's requests fare as they used to",
    Kind.TRAFFIC_CHANGED: "production's replies are as they used to be, or the probes no longer show a change",
    Kind.OUTDATED: "the probes no longer differ from production",
    Kind.STALE: "results are no longer overdue, or another problem says why",
}


@dataclass(frozen=True)
class Notified:
    """What people know of one topic. A topic is a notification's `signal`: each drift signal has its own."""

    kind: Kind
    severity: Severity
    fields: tuple[str, ...] = ()  # whose accuracy has fallen, or whose values have moved
    is_another_model: bool = False  # a change of more than speed or length
    blame: Blame | None = None
    is_silenced: bool = False  # since it was told, so it is told again when the silence ends
    after_run: float | None = field(default=None, compare=False)  # when the run ended that came before this news


@dataclass(frozen=True)
class Notification:
    signal: str
    verdict: str
    previous: str
    explanation: str
    kind: Kind | MonitorKind
    severity: Severity
    is_open: bool
    advice: str | None = None
    blame: Blame | None = None
    also: tuple["Notification", ...] = ()  # what opened, or ended, together with it


def grouped(messages: Sequence[Notification]) -> Notification:
    """One message for all of these, which describes the worst. Of two about one signal, the later says what holds."""
    parts: dict[str, Notification] = {}
    for each in (part for message in messages for part in (replace(message, also=()), *message.also)):
        earlier = parts.get(each.signal)
        parts[each.signal] = replace(each, previous=earlier.previous) if earlier else each
    order: list[str] = [*Kind, *MonitorKind]
    worst, *rest = sorted(
        parts.values(), key=lambda each: (each.signal != Signal.EXHAUSTION, -each.severity.rank, order.index(each.kind))
    )
    return replace(worst, also=tuple(rest))


def topics(status: TargetStatus, told: Mapping[str, Notified]) -> dict[str, Notified]:
    """What people are to know now. During a silence, that is what they knew before it."""
    if status.silence and not status.is_removed:
        return {topic: replace(each, is_silenced=True) for topic, each in told.items()}
    return {topic: now for topic, now, _, _ in _topics(status.problems, told)}


def notifications(
    told: Mapping[str, Notified], status: TargetStatus, before: TargetState, ended: Sequence[Incident]
) -> Iterator[Notification]:
    """`ended` are the incidents that have just ended, and `before` is the state from before that."""
    if status.silence and not status.is_removed:
        return
    accepted = {
        each.kind: f"accepted as the baseline: {each.note}" for each in ended if each.ending is Resolution.ACCEPTED
    }
    for topic, now, problem, incidents in _topics(status.problems, told):
        was, verdict, said = told.get(topic), _verdict(now.kind), []
        if was is None or was.is_silenced:
            said.append(summary_of(incidents) if now.kind is Kind.DRIFTING else problem.summary)
        # One swap shows in more and more fields as its run goes on, and is told once.
        # Format 2 kept neither a change's fields nor its run.
        elif (added := set(now.fields) - set(was.fields)) and not (
            now.kind is Kind.CHANGED and was.after_run in (None, before.last_run)
        ):
            said.append(summary_of([each for each in incidents if each.field in added]) or problem.summary)
        elif (
            now.severity.rank > was.severity.rank
            or now.is_another_model > was.is_another_model
            or now.blame not in (was.blame, Blame.UNKNOWN)
        ):
            said.append(problem.summary)
        if was and now.kind is Kind.DRIFTING and (gone := [name for name in was.fields if name not in now.fields]):
            names = " and ".join(name_of(Measure(Signal.ACCURACY, name)) for name in gone)
            said.append(f"{names} is {accepted.get(now.kind, 'back to its baseline')}; still {summary_of(incidents)}")
        previous = verdict if was else _quiet_verdict(topic, now.kind, before)
        if words := "; ".join(said):
            yield Notification(
                topic, verdict, previous, words, now.kind, now.severity, True, problem.advice, problem.blame
            )
    still_open = topics(status, told)
    for topic, was in told.items():
        if topic not in still_open:
            verdict = _quiet_verdict(topic, was.kind, status.state)
            words = _ENDINGS.get(was.kind) or f"{name_of(Measure(Signal(topic)))} is back to its baseline"
            words = "it was accepted, or recovered, during the silence" if was.is_silenced else words
            verdict, words = (Drift.NO_DATA, REMOVED) if status.is_removed else (verdict, accepted.get(was.kind, words))
            yield Notification(topic, verdict, _verdict(was.kind), words, was.kind, was.severity, False)


def _topics(
    problems: Sequence[Problem], told: Mapping[str, Notified]
) -> Iterator[tuple[str, Notified, Problem, Sequence[Incident]]]:
    for problem in problems:
        if problem.kind is Kind.DRIFTING:
            for signal in dict.fromkeys(each.signal for each in problem.incidents):
                own = [each for each in problem.incidents if each.signal == signal]
                severity = problem.severity if signal == Signal.EXHAUSTION else Severity.WARNING
                yield str(signal), Notified(problem.kind, severity, _fields(own)), problem, own
        elif problem.severity is not Severity.INFO:
            topic = AVAILABILITY if problem.kind is Kind.DOWN else problem.kind.value
            # A field that has been named in a change stays named, so that one near the threshold does not flap.
            named = told[topic].fields if problem.kind is Kind.CHANGED and topic in told else ()
            is_another_model = any(each.signal in SIGNS_OF_ANOTHER_MODEL for each in problem.incidents)
            fields = _fields(problem.incidents, named) if problem.kind not in TRAFFIC_KINDS else ()
            now = Notified(problem.kind, problem.severity, fields, is_another_model, problem.blame)
            yield topic, now, problem, problem.incidents


def _fields(incidents: Sequence[Incident], named: Sequence[str] = ()) -> tuple[str, ...]:
    found = {*named, *(each.field for each in incidents if each.field)}
    found |= {name for each in incidents for name in each.change.fields}
    return tuple(sorted(found))


def _verdict(kind: Kind) -> str:
    return Drift.NO_DATA.value if kind is Kind.DOWN else kind.value


def _quiet_verdict(topic: str, kind: Kind, state: TargetState) -> str:
    verdict = state.findings[Signal(topic)].verdict if kind is Kind.DRIFTING else Drift.STABLE
    return (Drift.STABLE if verdict is Drift.DRIFTING else verdict).value
