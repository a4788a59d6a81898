"""Follows whether a target answers: `down`, `blocked`, `cached`, and both ways of `losing_calls`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from repairwatch.core.result import BLOCKING_CAUSES, UnavailableCause, Verdict
from repairwatch.detection.detector import Detector, Review, followed
from repairwatch.detection.incidents import CallEvidence, Incident, Kind, RateEvidence
from repairwatch.detection.limits import ENOUGH, is_clearly_under
from repairwatch.detection.observation import Observation
from repairwatch.detection.rates.rise import WINDOWS, is_large
from repairwatch.detection.signals import AVAILABILITY, REFUSED
from repairwatch.detection.state import CallCounts
from repairwatch.detection.tally import commonest
from repairwatch.stats.exact import fisher
from repairwatch.stats.intervals import Rate, share

DOWN_AFTER_LOST_TICKETS = 3
# A target that loses many calls has such streaks by chance.
DOWN_WHILE_LOSING_CALLS = 8
MAX_LOST_SHARE = 0.2
CALL_WINDOWS = (ENOUGH, 50, 200)
# A ticket counts as refused, whatever the cause, once random losses would give its streak less often than this.
# With the lowest share that is assumed for those, that takes three losses in a row.
REFUSED_BELOW_CHANCE, _LOWEST_RANDOM_LOSS = 5e-5, 0.01
REFUSAL_ALPHA = 0.001
_REFUSAL_RUNS = 16
_MOST_STREAKS = 1000


class AvailabilityDetector(Detector[Review]):
    def __init__(self) -> None:
        self._last_reply: float | None = None
        self._blocked: UnavailableCause | None = None
        self._lost_at_end = 0  # calls
        self._cache_advice = ""  # set once a cache has answered a first call. A repair may just be a prompt sent twice.

    def update(self, observation: Observation) -> Sequence[Incident]:
        last = observation.calls[-1]
        is_lost = last.verdict is Verdict.UNAVAILABLE and last.cause is not UnavailableCause.CACHED
        self._lost_at_end = is_lost + (0 if observation.answered else self._lost_at_end)
        self._blocked = observation.blocked_by or self._blocked
        if observation.answered:
            self._last_reply = observation.finished
        else:
            self._cache_advice = observation.cache_advice or self._cache_advice
        return ()

    def conclude(self, review: Review) -> Sequence[Incident]:
        run, before = review.run, review.state.availability
        is_answering = run.tally.judged or self._cache_advice
        state = replace(
            before,
            lost_in_a_row=0 if is_answering else before.lost_in_a_row + run.tally.tickets,
            silent_from=None if is_answering else before.silent_from or (run.started, run.id),
            fresh=0 if self._cache_advice else min(ENOUGH, before.fresh + run.tally.judged),
        )
        review.state = replace(review.state, availability=state, last_reply=self._last_reply or review.state.last_reply)
        was = {kind: review.open_incident(kind, AVAILABILITY) for kind in _KINDS}
        now = was | {Kind.CACHED: self._cached(review, was[Kind.CACHED])}
        if self._blocked or is_answering:
            now[Kind.BLOCKED] = _incident(review, Kind.BLOCKED, CallEvidence(self._blocked)) if self._blocked else None
        now[Kind.DOWN] = _down(review, now[Kind.BLOCKED], is_losing_calls=bool(was[Kind.LOSING_CALLS]))
        if not now[Kind.DOWN]:  # that is a problem of its own, and says nothing of the calls after it
            now[Kind.LOSING_CALLS] = self._losing_calls(review, was[Kind.LOSING_CALLS])
        return [incident for kind in _KINDS for incident in followed(was[kind], now[kind], review)]

    def _cached(self, review: Review, before: Incident | None) -> Incident | None:
        if self._cache_advice:
            counts = (review.run.tally.cached, review.run.tally.calls)
            return _incident(review, Kind.CACHED, CallEvidence(cached=counts, advice=self._cache_advice))
        return before if review.state.availability.fresh < min(ENOUGH, len(review.suite.tickets)) else None

    def _losing_calls(self, review: Review, before: Incident | None) -> Incident | None:
        tally = review.run.tally
        blocked = sum(tally.lost_calls[cause] for cause in BLOCKING_CAUSES) if self._blocked else 0
        made, lost = (calls - blocked - tally.cached for calls in (tally.calls, tally.unavailable))
        # An endpoint that dies late in a long run has lost few of its calls, but all of the latest.
        tail = min(lost, self._lost_at_end) if self._lost_at_end >= ENOUGH else 0
        latest = (CallCounts(tail, tail), CallCounts(made - tail, lost - tail), *review.state.availability.calls)
        rate, kept = _lost_share([each for each in latest if each.made], before.calls.rate if before else None)
        review.state = replace(review.state, availability=replace(review.state.availability, calls=kept))
        cause = commonest(tally.lost_calls - Counter({UnavailableCause.CACHED.value: tally.cached}))
        evidence = CallEvidence(cause or (before.calls.cause if before else None), rate, MAX_LOST_SHARE)
        return _incident(review, Kind.LOSING_CALLS, evidence) if rate else None


class RefusalDetector(Detector[Review]):
    """Finds that surely more tickets are refused than before, however few they are, by Fisher's exact test.

    Losses that fall at random come and go in spells, so those are only held against the fixed limit above.
    """

    def __init__(self) -> None:
        self._sent: list[Observation] = []

    def update(self, observation: Observation) -> Sequence[Incident]:
        if not (observation.is_panel or observation.blocked_by or observation.cache_advice):
            self._sent.append(observation)
        return ()

    def conclude(self, review: Review) -> Sequence[Incident]:
        before, state = review.open_incident(Kind.LOSING_CALLS, REFUSED), review.state.availability
        lost = [each for each in self._sent if not each.answered]
        if not self._sent or len(lost) >= max(DOWN_AFTER_LOST_TICKETS, len(self._sent) / 2):
            return []  # an outage says nothing of single tickets
        sent = {each.ticket for each in self._sent}
        newly_lost = sum(each.ticket not in state.streaks for each in lost)
        random_loss = max(newly_lost / max(1, len(sent - state.streaks.keys())), _LOWEST_RANDOM_LOSS)
        streaks = {each.ticket: state.streaks.get(each.ticket, 1) * random_loss for each in lost}
        streaks |= {key: chance for key, chance in state.streaks.items() if key not in sent}
        refused = [each for each in lost if each.is_refused or streaks[each.ticket] < REFUSED_BELOW_CHANCE]
        runs, usual = [CallCounts(len(self._sent), len(refused)), *state.refusals[:-1]], _total(state.refusals[-1:])
        now, runs, usual = self._follow(before, runs, usual) if before else self._test(review, runs, usual)
        if now and refused:
            cause = commonest(Counter(str(each.calls[0].cause) for each in refused))
            flipped = tuple(sorted(each.name for each in refused))
            now = replace(now, calls=CallEvidence(cause), rates=replace(now.rates, flipped=flipped))
        state = replace(state, refusals=(*runs, usual), streaks=dict(islice(streaks.items(), _MOST_STREAKS)))
        review.state = replace(review.state, availability=state)
        return followed(before, now, review)

    def accept(self, review: Review, accepted: Sequence[Incident]) -> None:
        if any(incident.signal == REFUSED for incident in accepted):
            state = review.state.availability
            review.state = replace(review.state, availability=replace(state, refusals=(_total(state.refusals[:-1]),)))

    def _test(self, review: Review, runs: list[CallCounts], usual: CallCounts) -> "_Refusals":
        """Tests the latest 1, 2, 4 ... runs, each against all that came before."""
        for size in (size for size in WINDOWS if size <= len(runs)):
            recent, earlier = _total(runs[:size]), _total([*runs[size:], usual])
            healthy, current = (each.lost / max(1, each.made) for each in (earlier, recent))
            p = fisher(recent.lost, recent.made, earlier.lost, earlier.made) if is_large(healthy, current) else 1
            if p < REFUSAL_ALPHA:
                onset = review.runs[min(size, len(review.runs)) - 1]
                rates = RateEvidence(review.setup.id, p, healthy, current)
                return Incident(Kind.LOSING_CALLS, REFUSED, onset.started, onset.id, rates=rates), runs[:size], earlier
        return None, runs[:_REFUSAL_RUNS], _total([*runs[_REFUSAL_RUNS:], usual])

    def _follow(self, incident: Incident, runs: list[CallCounts], usual: CallCounts) -> "_Refusals":
        """Ends the incident once so many tickets have passed that five would be refused, and the rate is back."""
        rates = incident.rates
        for size in range(1, len(runs) + 1):
            if (latest := _total(runs[:size])).made * rates.current >= 5:
                if not is_large(rates.healthy, latest.lost / latest.made, slack=0.5):
                    return None, runs[:size], usual
                return replace(incident, rates=replace(rates, current=latest.lost / latest.made)), runs[:size], usual
        return incident, runs, usual


_KINDS = (Kind.BLOCKED, Kind.DOWN, Kind.LOSING_CALLS, Kind.CACHED)
# The incident if there is one, the runs that are still kept apart, and the sum of the usual ones before them.
_Refusals = tuple[Incident | None, list[CallCounts], CallCounts]


def _incident(review: Review, kind: Kind, evidence: CallEvidence) -> Incident:
    return Incident(kind, AVAILABILITY, review.run.started, review.run.id, calls=evidence)


def _down(review: Review, blocked: Incident | None, *, is_losing_calls: bool) -> Incident | None:
    """The run judged nothing, and that was more than a stray lost call."""
    state, streak = review.state.availability, DOWN_WHILE_LOSING_CALLS if is_losing_calls else DOWN_AFTER_LOST_TICKETS
    if not state.silent_from or not (blocked or state.lost_in_a_row >= streak):
        return None
    cause = blocked.calls.cause if blocked else commonest(review.run.tally.lost_calls)
    return Incident(Kind.DOWN, AVAILABILITY, *state.silent_from, calls=CallEvidence(cause))


def _lost_share(calls: Sequence[CallCounts], before: Rate | None) -> tuple[Rate | None, tuple[CallCounts, ...]]:
    """The share, while it is too high; and the runs that still count. `calls` are newest first."""
    windows = list(_windows(calls))
    kept = tuple(calls[: windows[-1][0]] if windows else calls)
    for size, made, rate in windows:
        if rate.low > MAX_LOST_SHARE:
            return rate, kept
        if before and made >= ENOUGH and is_clearly_under(rate, MAX_LOST_SHARE):
            return None, tuple(calls[:size])
    return windows[0][2] if before and windows else before, kept


def _windows(calls: Sequence[CallCounts]) -> Iterator[tuple[int, int, Rate]]:
    """The fewest runs that hold each window's calls, or all of them: how many runs and calls, and the share lost."""
    made, lost, wanted = 0, 0, list(CALL_WINDOWS)
    for size, run in enumerate(calls, 1):
        made, lost = made + run.made, lost + run.lost
        is_full = made >= wanted[0] or (size == len(calls) and made >= ENOUGH / 2)
        if is_full and (rate := share(lost, made)):
            yield size, made, rate
        if not (wanted := [window for window in wanted if window > made]):
            return


def _total(counts: Sequence[CallCounts]) -> CallCounts:
    return CallCounts(sum(each.made for each in counts), sum(each.lost for each in counts))
