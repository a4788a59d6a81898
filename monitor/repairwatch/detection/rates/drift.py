"""Finds drift, where a rate is worse than its baseline, and regressions, where it is worse since our own edit."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from repairwatch.detection.detector import TICKETS_IN_VIEW, Detector, Review
from repairwatch.detection.incidents import Incident, Kind, RateEvidence, of_kind
from repairwatch.detection.observation import Observation
from repairwatch.detection.rates.explain import explain, explain_regression, finding_of
from repairwatch.detection.rates.history import RUN
from repairwatch.detection.rates.rise import ALPHA, Series, find_recovery, find_rise
from repairwatch.detection.rates.series import SeriesBuilder, left_out
from repairwatch.detection.served import served_with_failures
from repairwatch.detection.signals import Drift, Finding, Measure, Signal
from repairwatch.detection.state import Acceptance, Edit, changed_parts
from repairwatch.detection.tally import Tally

# Learning ends with the second run, once more than one pass, or this many tickets, has been judged.
LEARNING_TICKETS = 60
# An edit is tested over this many passes after it. What shows later is more likely the provider's doing.
EDIT_PASSES = 4
EDIT_PASS_TICKETS = 300
# The tickets count as replaced when under this share of them has a past. That is rare, so it is tested less strictly.
KEPT_SHARE = 0.2
NEW_TICKETS_ALPHA = 0.004


class RateDetector(Detector[Review]):
    def __init__(self) -> None:
        self._judged: list[Observation] = []
        self._is_all_panel = True

    def update(self, observation: Observation) -> Sequence[Incident]:
        self._is_all_panel &= observation.is_panel
        # A ticket stays in the panel until it fails, so its failures would come last more often than by chance.
        if observation.answered and not observation.is_panel:
            self._judged.append(observation)
        return ()

    def conclude(self, review: Review) -> Sequence[Incident]:
        if self._is_all_panel and review.state.setup == review.setup.id:
            return []  # a run of one panel ticket leaves the verdicts as they were
        for histories in review.histories.values():
            histories.take_answers(review.suite)
        setup = review.setup
        review.histories[setup.id].add(self._judged, setup.baseline.first_run, left_out(review, setup))
        rates = _Rates(review, self._judged)
        findings, drifts = rates.all_signals()
        edit = _edit(review)
        if edit and any(incident.first_run > edit.first_run for incident in drifts):
            edit = None  # the provider has moved since, so the two sides can no longer be compared
        regressions = list(rates.regressions(edit, drifts))
        review.state = replace(review.state, findings=_with_regressions(findings, regressions), edit=edit)
        return [*drifts, *regressions]

    def accept(self, review: Review, accepted: Sequence[Incident]) -> None:
        """The latest runs become the baseline: of the accepted rates, or of every rate."""
        own = [incident for incident in accepted if incident.is_of_a_rate]
        is_all = review.is_accepting_all
        if not (own or is_all):
            return
        onset = max((incident.first_run for incident in of_kind(own, Kind.DRIFTING)), default=0)
        wanted, first_run, watched_from = min(LEARNING_TICKETS, len(review.suite.tickets)), 0, max(review.starts) + 1
        for run in review.own_runs:
            if first_run and (wanted <= 0 or run.id < onset):
                break
            first_run, wanted = run.id, wanted - run.tally.fair.judged
        histories, measures = review.histories[review.setup.id], {incident.measure for incident in own}
        histories.take_answers(review.suite)
        for measure in histories.measures if is_all else measures:
            histories.forget_sums(measure)
        if is_all:
            review.set_baseline(first_run=first_run, watched_from=watched_from, acceptances=())
        else:
            kept = [each for each in review.setup.baseline.acceptances if each.measure not in measures]
            review.set_baseline(acceptances=(*kept, *(Acceptance(each, first_run, watched_from) for each in measures)))
        ending = {incident.measure for incident in of_kind(own, Kind.DRIFTING)}
        review.spans = [span for span in review.spans if span.last_run is not None or span.measure not in ending]
        findings, _ = _Rates(review).all_signals(may_open=False)
        findings = _with_regressions(findings, of_kind(review.incidents, Kind.REGRESSED))
        review.state = replace(review.state, findings=findings, edit=None if is_all else review.state.edit)


class _Rates:
    """Gives the verdict on each rate, as of the review's newest run."""

    def __init__(self, review: Review, judged: Sequence[Observation] = ()) -> None:
        self._review = review
        self._judged = judged
        self._series = SeriesBuilder(review)
        self._histories = review.histories[review.setup.id]
        self._open = {incident.measure: incident for incident in of_kind(review.incidents, Kind.DRIFTING)}
        baseline, size = review.setup.baseline, len(review.suite.tickets)
        self._is_learning = baseline.runs < 2 or baseline.judged < min(LEARNING_TICKETS, size + 1)

    def all_signals(self, *, may_open: bool = True) -> tuple[dict[Signal, Finding], list[Incident]]:
        """For accuracy, the finding is that of the field which has fared worst."""
        judged = {each: self._one(each, may_open) for each in dict.fromkeys([*self._histories.measures, *self._open])}
        findings = {
            signal: max(
                (found for measure, (found, _) in judged.items() if measure.signal is signal),
                key=_badness,
                default=Finding(),
            )
            for signal in Signal
        }
        return findings, [incident for _, incident in judged.values() if incident]

    def _one(self, measure: Measure, may_open: bool) -> tuple[Finding, Incident | None]:
        review, is_seen = self._review, self._is_seen(measure)
        if incident := self._open.get(measure):
            return self._follow(incident) if is_seen and may_open else (finding_of(incident), incident)
        series = self._series.watched(measure)
        if may_open and is_seen and not self._is_learning and (rise := find_rise(series, self._alpha(measure, ALPHA))):
            series = series.last(rise.blocks)
            onset = series.first_runs[0]
            usual = Tally.total(run.tally for run in review.runs if run.id < onset and review.setup.is_baseline(run))
            rates = RateEvidence(review.setup.id, rise.p, usual=usual)
            opened = Incident(Kind.DRIFTING, measure.signal, review.starts[onset], onset, measure.field, rates=rates)
            return finding_of(incident := self._updated(opened, series)), incident
        baseline, current = map(measure.shown, series.last(1).rates())
        if not is_seen:
            return Finding(Drift.NO_DATA, baseline, field=measure.field), None
        verdict = Drift.LEARNING if self._is_learning or baseline is None else Drift.STABLE
        return Finding(verdict, baseline, current, field=measure.field), None

    def regressions(self, edit: Edit | None, drifts: Sequence[Incident]) -> Iterator[Incident]:
        """Yields the regressions that go on or end, and new ones across the edit, except in a rate that drifts."""
        review, earlier = self._review, of_kind(self._review.incidents, Kind.REGRESSED)
        for incident in earlier:
            if self._is_seen(incident.measure):
                series = self._series.held(incident)
                is_over = find_recovery(series, incident.rates.healthy, self._series.block_size)
                ended = replace(incident.end(review.run.finished), last_run=review.run.id - 1)
                yield ended if is_over else self._regression(incident, series)
        if not edit:
            return
        taken = {each.measure for each in (*earlier, *drifts)}
        taken |= {each.measure for each in review.setup.baseline.acceptances if each.watched_from > edit.first_run}
        for measure in self._histories.measures:
            if measure not in taken and self._is_seen(measure):
                series = self._series.across(edit, measure)
                if rise := find_rise(
                    series, self._alpha(measure, NEW_TICKETS_ALPHA if edit.has_new_tickets else ALPHA)
                ):
                    rates = RateEvidence(edit.before, rise.p, has_new_tickets=edit.has_new_tickets)
                    opened = Incident(Kind.REGRESSED, measure.signal, edit.since, edit.first_run, measure.field)
                    yield self._regression(replace(opened, rates=rates), series)

    def _regression(self, incident: Incident, series: Series) -> Incident:
        incident = self._measured(incident, series)
        changed = changed_parts(self._review.setups[incident.rates.setup].parts, self._review.setup.parts)
        return replace(incident, explanation=explain_regression(incident, changed))

    def _alpha(self, measure: Measure, alpha: float) -> float:
        """The signals that do not page are four, and together may raise as many false alarms as the one that does."""
        alpha = alpha if measure.signal is Signal.EXHAUSTION else alpha / 4
        return alpha / (1 if measure.field is None else max(1, len(self._review.run.tally.scored)))

    def _follow(self, incident: Incident) -> tuple[Finding, Incident]:
        series = self._series.held(incident)
        # With the failing tickets taken out, runs that show no rise show nothing.
        enough = math.inf if self._has_lost_its_tickets(incident) else self._series.block_size
        if not (back := find_recovery(series, incident.rates.healthy, enough)):
            return finding_of(incident := self._updated(incident, series)), incident
        healthy, current = replace(series.last(back), settled=series.settled).rates()
        rates = [
            incident.measure.shown(rate) for rate in (incident.rates.healthy if healthy is None else healthy, current)
        ]
        ended = replace(incident.end(self._review.run.finished), last_run=series.first_runs[-back] - 1)
        return Finding(Drift.STABLE, rates[0], rates[1], field=incident.field), ended

    def _updated(self, incident: Incident, series: Series) -> Incident:
        if self._has_lost_its_tickets(incident):
            advice = "; the tickets that began to fail have left the suite, so put them back or accept the incident"
        else:
            incident, advice = self._measured(incident, series), ""
        failing, passing = (
            [each.calls[0].served for each in self._judged if each.fails(incident.measure) is fails]
            for fails in (True, False)
        )
        if served := served_with_failures(failing, passing):
            incident = replace(incident, change=replace(incident.change, served=served))
        return replace(incident, explanation=explain(incident, self._review) + advice)

    def _measured(self, incident: Incident, series: Series) -> Incident:
        (healthy, current), rates, names = series.rates(), incident.rates, self._series.names
        in_view = self._review.suite.names.intersection(names)
        rows = series.flipped()
        if rows and incident.signal not in (Signal.EXHAUSTION, Signal.ACCURACY):
            # A ticket that never passed has not flipped, even if it now fails in another way.
            passed = self._series.held(replace(incident, signal=Signal.EXHAUSTION)).mostly_passed()
            rows = [row for row in rows if passed[row]]
        flipped = [*(names[row] for row in rows), *(name for name in rates.flipped if name not in in_view)]
        rates = replace(
            rates,
            healthy=rates.healthy if healthy is None else healthy,
            current=rates.current if current is None else current,
            flipped=tuple(dict.fromkeys(flipped)),
        )
        return replace(incident, rates=rates)

    def _has_lost_its_tickets(self, incident: Incident) -> bool:
        return bool(incident.rates.flipped) and self._review.suite.names.isdisjoint(incident.rates.flipped)

    def _is_seen(self, measure: Measure) -> bool:
        """Whether the newest run judged anything for this measure."""
        in_run = (self._histories.events[:, :1, RUN] == self._review.run.id).any(1)
        return bool((in_run & self._histories.is_scored(measure)).any())


def _edit(review: Review) -> Edit | None:
    """The edit to hold this run against, if any. A setup that was hardly tried is no yardstick, and is passed over."""
    run, before, edit, size = review.run, review.state.setup, review.state.edit, len(review.suite.tickets)
    has_new_tickets, a_pass = _are_tickets_replaced(review), min(size, EDIT_PASS_TICKETS)
    if before is not None and (before != run.setup or has_new_tickets):
        is_known = review.setups[before].baseline.judged >= min(size, LEARNING_TICKETS)
        edit = Edit(edit.before if edit and not is_known else before, run.id, run.started, 0, has_new_tickets)
    if edit is None or edit.judged >= EDIT_PASSES * a_pass:
        return None
    if not (edit.has_new_tickets or changed_parts(review.setups[edit.before].parts, review.setup.parts)):
        return None
    return replace(edit, judged=edit.judged + min(run.tally.fair.judged, a_pass))


def _are_tickets_replaced(review: Review) -> bool:
    """Whether some have left since the last run, and too few remain to show a drift by their own histories."""
    last_run, suite = review.runs[1].id if len(review.runs) > 1 else 0, review.suite.tickets
    is_old = [ticket.cohort <= last_run for ticket in review.tickets if ticket.key in suite]
    has_left = len(is_old) < len(review.tickets)
    return has_left and not all(is_old) and sum(is_old) < KEPT_SHARE * min(len(suite), TICKETS_IN_VIEW)


def _with_regressions(findings: dict[Signal, Finding], regressions: Sequence[Incident]) -> dict[Signal, Finding]:
    """A regressed signal is steady against its new baseline, but that is not the verdict to show."""
    worst_last = sorted(regressions, key=lambda each: each.rates.current - each.rates.healthy)
    regressed = {Signal(each.signal): finding_of(each) for each in worst_last if not each.ended}
    return {
        signal: found if found.verdict is Drift.DRIFTING else regressed.get(signal, found)
        for signal, found in findings.items()
    }


def _badness(finding: Finding) -> tuple[int, float]:
    loss = 0 if finding.baseline is None or finding.current is None else finding.baseline - finding.current
    return list(Drift).index(finding.verdict), loss
