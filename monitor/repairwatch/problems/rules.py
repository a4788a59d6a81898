"""What a person should know about a target now. Every command, page, metric and message takes it from here."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace

from repairwatch.core.advice import advise
from repairwatch.core.result import UnavailableCause
from repairwatch.core.words import count, moment, span
from repairwatch.detection.incidents import CallEvidence, Incident, Kind
from repairwatch.detection.limits import failing
from repairwatch.detection.signals import AVAILABILITY, Signal
from repairwatch.problems.describe import summarize_changes, summarize_rates, summary_of
from repairwatch.problems.problem import Problem, Severity, Situation
from repairwatch.problems.spending import MoneyWait
from repairwatch.problems.traffic import blind_to_traffic, outdated, traffic_changed, traffic_worse

LONGEST_PLANNED_WAIT = 900.0  # a longer wait ends a run
SHORTEST_WAIT_TOLD = 1.0  # a shorter wait is mere pacing


def problems_of(situation: Situation) -> list[Problem]:
    """The target's problems, worst first."""
    until = situation.silence.until if situation.silence else None
    found = [replace(problem, silenced_until=until) for rule in RULES if (problem := rule(situation))]
    return sorted(found, key=lambda problem: (-problem.severity.rank, list(Kind).index(problem.kind)))


def has_critical(problems: Sequence[Problem]) -> bool:
    return any(problem.severity is Severity.CRITICAL for problem in problems)


def _problem(incidents: Sequence[Incident], advice: str, *, is_critical: bool = False, more: str = "") -> Problem:
    severity, since = Severity.CRITICAL if is_critical else Severity.WARNING, min(each.since for each in incidents)
    summary = summarize_rates(incidents) if incidents[0].is_of_a_rate else summary_of(incidents)
    return Problem(incidents[0].kind, severity, since, summary + more, advice, tuple(incidents))


def _where_to_look(situation: Situation, incident: Incident) -> str:
    """Names a command that shows the replies. `failures` lists only those that failed to parse or validate."""
    if incident.signal not in (Signal.ACCURACY, Signal.WRAPPERS):
        return "Read what came back with `repairwatch failures`"
    what = "the wrong answers" if incident.field else "the wrapped replies"
    if tickets := [each for each in incident.rates.flipped if not each.startswith("-") and "`" not in each]:
        command = shlex.join(["repairwatch", "show", tickets[0], "--target", situation.name])
        return f"Read one of {what} with `{command}`"
    return f"Collect {what} with `repairwatch report -o report.html`"


def _drifting(situation: Situation) -> Problem | None:
    if not (incidents := situation.open(Kind.DRIFTING)):
        return None
    advice = (
        f"{_where_to_look(situation, incidents[0])}. If it hurts production, move to another model or host. The "
        "problem ends when the rate recovers, or when you accept it with `repairwatch baseline accept`."
    )
    return _problem(incidents, advice, is_critical=incidents[0].signal == Signal.EXHAUSTION)


def _failing(situation: Situation) -> Problem | None:
    state, stored = situation.state, next(iter(situation.open(Kind.FAILING)), None)
    # Asked again here, so that an edit of the limit shows before the next run.
    if not (incident := failing(stored, situation.max_exhaustion, state.recent, state.last_run or 0)):
        return None
    advice = (
        "Read `repairwatch failures`, and change the model or the prompt. If the rate will do, raise max_exhaustion."
    )
    return _problem([incident], advice, is_critical=incident.calls.is_critical)


def _regressed(situation: Situation) -> Problem | None:
    if not (incidents := situation.open(Kind.REGRESSED)):
        return None
    advice = "This is not the provider's doing. Take the edit back, or keep it with `repairwatch baseline accept`."
    if any(incident.rates.has_new_tickets for incident in incidents):
        advice = (
            "Put some of the old tickets back: if they fail too, it is the model. If the new ones are just harder, "
            "keep them with `repairwatch baseline accept`."
        )
    return _problem(incidents, advice)


def _changed(situation: Situation) -> Problem | None:
    if not (incidents := situation.open(Kind.CHANGED)):
        return None
    if situation.open(Kind.DRIFTING):
        verdict = "It is worse too"
    elif situation.state.recent.scored:
        verdict = "Nothing has been found worse"
    else:
        verdict = "Nothing has been found worse, but accuracy is not scored"
    advice = (
        "Read the examples before and after, and decide whether the new behaviour will do. The problem ends "
        "when the old replies come back, or when you accept it with `repairwatch baseline accept`."
    )
    return replace(_problem(incidents, advice), summary=f"{summarize_changes(incidents)}. {verdict}")


def _cached(situation: Situation) -> Problem | None:
    incidents = situation.open(Kind.CACHED)
    return _problem(incidents, f"{incidents[0].calls.advice}.") if incidents else None


def _of_lost_calls(incidents: Sequence[Incident], more: str = "") -> Problem | None:
    if not incidents:
        return None
    return _problem(incidents, advise(UnavailableCause(incidents[0].calls.cause or "server_error")).line, more=more)


def _blocked(situation: Situation) -> Problem | None:
    incidents, wait = situation.open(Kind.BLOCKED), situation.wait
    if wait and wait.cause is UnavailableCause.QUOTA_EXHAUSTED:  # another target on its account may have met that
        incidents = incidents or [Incident(Kind.BLOCKED, AVAILABILITY, wait.since, 0, calls=CallEvidence(wait.cause))]
        return _of_lost_calls(incidents, f", and `serve` sends nothing until {moment(wait.until)}")
    return _of_lost_calls(incidents)


def _down(situation: Situation) -> Problem | None:
    return _of_lost_calls(situation.open(Kind.DOWN))


def _losing_calls(situation: Situation) -> Problem | None:
    return _of_lost_calls(situation.open(Kind.LOSING_CALLS))


def _paused(situation: Situation) -> Problem | None:
    if situation.is_paused:
        since, advice = situation.state.last_run or situation.now, "Remove `paused` from the config to probe it again."
        return Problem(Kind.PAUSED, Severity.INFO, since, "the config has paused it, so no probes are sent", advice)
    wait = situation.wait
    if wait and wait.cause is UnavailableCause.QUOTA_EXHAUSTED:
        return None
    if wait and (length := wait.until - wait.since) >= SHORTEST_WAIT_TOLD:
        severity = Severity.INFO if length <= LONGEST_PLANNED_WAIT else Severity.WARNING
        summary = f"the provider asked for a wait of {span(length)} (`{wait.cause}`), until {moment(wait.until)}"
        return Problem(
            Kind.PAUSED, severity, wait.since, summary, f"Nothing is sent until then. {advise(wait.cause).line}"
        )
    if situation.money_wait:
        return _paused_for_money(situation.money_wait, is_stale=situation.is_stale)
    if situation.allowance_gone_until is None:
        return None
    summary = (
        f"the daily limit on calls or tokens in our config is reached, until {moment(situation.allowance_gone_until)}"
    )
    since = situation.state.last_run or situation.now
    if not situation.is_stale:
        return Problem(Kind.PAUSED, Severity.INFO, since, summary, "Nothing to do: probing goes on by itself.")
    advice = "Raise requests_per_day or tokens_per_day, or spend less on `repairwatch run`, `compare` and /extract."
    return Problem(Kind.PAUSED, Severity.WARNING, since, f"{summary}, and results are overdue", advice)


def _paused_for_money(wait: MoneyWait, *, is_stale: bool) -> Problem:
    if wait.is_on_plan:
        summary = f"cost_per_month is spread over the month, so no probe goes before {moment(wait.until)}"
        return Problem(Kind.PAUSED, Severity.INFO, wait.since, summary, "Nothing to do: probing goes on by itself.")
    summary = f"cost_per_month is spent, until {moment(wait.until)}" + (", and results are overdue" if is_stale else "")
    severity = Severity.WARNING if is_stale else Severity.INFO
    return Problem(
        Kind.PAUSED, severity, wait.since, summary, "Raise cost_per_month, or nothing is watched until then."
    )


def _stale(situation: Situation) -> Problem | None:
    """Overdue results are no problem of their own if another problem already says why nothing comes."""
    if not situation.is_stale or situation.fresh_until is None:
        return None
    if any(
        found.severity is not Severity.INFO
        for rule in (_down, _blocked, _paused, _cached)
        if (found := rule(situation))
    ):
        return None
    last = f"the last reply came {moment(situation.last_reply)}" if situation.last_reply else "no reply has ever come"
    if (situation.last_reply or 0) > situation.now:
        last = "the last reply is dated in the future, so its age is not known"
    advice = "See that `repairwatch serve` is running, and look at /healthz and its log."
    return Problem(Kind.STALE, Severity.WARNING, situation.fresh_until, f"results are overdue: {last}", advice)


def _blind(situation: Situation) -> Problem | None:
    state = situation.state
    if since := situation.first_run_overdue:
        advice = "Start `repairwatch serve`, or send one pass now with `repairwatch run`."
        return Problem(Kind.BLIND, Severity.WARNING, since, "it has never run, though its first run is overdue", advice)
    if not (state.blind_since and state.last.judged) or situation.open(Kind.CHANGED) or situation.is_paused:
        return blind_to_traffic(situation)
    if state.recent.valid_at(1) < state.recent.judged / 2:
        why = "few first replies are valid, and the invalid ones differ every time"
        advice = "Mend that first: see `repairwatch failures`."
    else:
        why = f"too few of its {count(state.suite_size, 'ticket')} have been sent more than once"
        advice = "Use fewer tickets, raise tickets_per_run or the quota, or leave `panel` on."
    summary = f"a change in its answers would not show: {why}"
    return Problem(Kind.BLIND, Severity.WARNING, state.blind_since, summary, advice)


RULES: tuple[Callable[[Situation], Problem | None], ...] = (
    _drifting,
    _failing,
    _regressed,
    _changed,
    _blocked,
    _down,
    _losing_calls,
    _paused,
    _cached,
    _stale,
    _blind,
    traffic_worse,
    traffic_changed,
    outdated,
)
