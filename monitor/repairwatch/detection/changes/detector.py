"""All of a target's change tests under one request."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter

from repairwatch.detection.changes.answers import AnswerTests
from repairwatch.detection.changes.cusum import AspectCusum
from repairwatch.detection.changes.history import ReplyHistory
from repairwatch.detection.changes.panel import PanelState, can_tell
from repairwatch.detection.changes.surprise import ASPECT_RULES
from repairwatch.detection.detector import Detector, Review
from repairwatch.detection.incidents import Incident, Kind, of_kind
from repairwatch.detection.limits import ENOUGH
from repairwatch.detection.observation import Observation
from repairwatch.detection.served import ServedState
from repairwatch.detection.signals import CHANGE_SIGNALS, SIGNS_OF_ANOTHER_MODEL, Aspect, ChangeFinding, ChangeVerdict

# With so much from each changed reply, a change of every reply shows within 150 calls.
_ENOUGH_GAIN = 0.1


@dataclass
class ChangeState:
    """Setups that send the same first request share one, by its `scope`."""

    scope: str
    tests: dict[Aspect, AspectCusum] = field(
        default_factory=lambda: {aspect: AspectCusum(aspect) for aspect in ASPECT_RULES}
    )
    answers: AnswerTests = field(default_factory=AnswerTests)
    served: ServedState = field(default_factory=ServedState)
    panel: PanelState = field(default_factory=PanelState)
    concurrency: int = 0  # under which the latencies were measured


class ChangeDetector(Detector[Review]):
    """`load` gives the stored histories of some tickets, or of all. Those in `histories` are to be saved."""

    def __init__(
        self, state: ChangeState, load: Callable[[Collection[int] | None], dict[int, ReplyHistory]], concurrency: int
    ) -> None:
        self.state = state
        self.histories: dict[int, ReplyHistory] = {}
        self._load = load
        self._compared = self._novel = 0
        self._endings: list[tuple[float, bool]] = []  # when each ticket of the run ended, and whether it was answered
        # More calls at once are slower ones, and that is our own doing. An open change is still followed.
        if concurrency != state.concurrency and not state.tests[Aspect.LATENCY].change:
            state.concurrency, state.tests[Aspect.LATENCY] = concurrency, AspectCusum(Aspect.LATENCY)

    def history(self, ticket: int) -> ReplyHistory:
        if ticket not in self.histories:
            self.histories[ticket] = self._load([ticket]).get(ticket) or ReplyHistory()
        if (history := self.histories[ticket]).concurrency != self.state.concurrency:
            history.concurrency = self.state.concurrency
            history.trails.pop(Aspect.LATENCY, None)
        return history

    def update(self, observation: Observation) -> Sequence[Incident]:
        state, whole = self.state, self.state.tests[Aspect.ANSWERS]
        history = self._history_for(observation)
        if not observation.is_greedy:
            state.panel.count(observation.is_panel, can_tell(whole.record, history))
        self._endings.append((observation.finished, observation.answered > 0))
        if observation.reply_hash is None:
            return ()
        if usual := history.trails.get(Aspect.ANSWERS):
            self._compared, self._novel = self._compared + 1, self._novel + (observation.reply_hash not in usual)
        is_news = state.answers.update(observation, history)
        found = {aspect: test.update(observation, self.history, state.scope) for aspect, test in state.tests.items()}
        if (ended := found[Aspect.ANSWERS]) and ended.ending:  # the very same replies are back
            state.answers.end_changes()
        if is_news or found[Aspect.ANSWERS]:
            found[Aspect.ANSWERS] = self._answers(observation.started)
        return list(filter(None, found.values()))

    def _history_for(self, observation: Observation) -> ReplyHistory:
        history, tests = self.history(observation.history_key), self.state.tests
        if observation.day != history.day:
            history.day = observation.day
            self.state.answers.start_day(history, is_whole_changed=bool(tests[Aspect.ANSWERS].change))
            if not tests[Aspect.INPUT_TOKENS].change:
                history.trails.pop(Aspect.INPUT_TOKENS, None)
        if observation.has_dates and not history.traits:  # format 2 hashed its dates too
            history.trails.pop(Aspect.ANSWERS, None)
        return history

    def _answers(self, now: float) -> Incident | None:
        return self.state.answers.incident(self.state.tests[Aspect.ANSWERS].incident, self.state.scope, now)

    def conclude(self, review: Review) -> Sequence[Incident]:
        review.run.tally.compared, review.run.tally.novel = self._compared, self._novel
        # A run is stopped by the calls that ended last, and those need not have been sent last.
        last = [answered for _, answered in sorted(self._endings, key=itemgetter(0))[-ENOUGH:]]
        is_silent = not review.run.tally.judged or (len(last) == ENOUGH and not any(last))
        review.state = replace(review.state, changes=_NO_REPLIES if is_silent else self._findings())
        power = self.state.answers.power()
        if not self.state.answers.has_greedy_panel:  # else only the panel's replies can repeat, and they are few
            power.setdefault("", []).extend(self.state.tests[Aspect.ANSWERS].gains)
        is_seeing = self._findings()["answers"].verdict is ChangeVerdict.STEADY
        review.state = replace(
            review.state,
            power=power,
            suite_size=len(review.suite.tickets),
            blind_since=self.state.answers.blind_since(review.run, is_seeing=is_seeing),
        )
        found = {aspect.value: test.incident for aspect, test in self.state.tests.items()}
        found[Aspect.ANSWERS] = self._answers(review.run.finished)
        # A killed run may have told of one that the same results, taken again in another order, do not show.
        gone = [each for each in self._own(review.incidents) if not found.get(each.signal, True)]
        return [*filter(None, found.values()), *(incident.end(review.run.finished) for incident in gone)]

    def accept(self, review: Review, accepted: Sequence[Incident]) -> None:
        """Learns the replies since the accepted change as usual. After a sign of another model, it learns afresh."""
        if not (own := self._own(accepted)):
            return
        aspects = {incident.signal for incident in own}
        if aspects.intersection(SIGNS_OF_ANOTHER_MODEL):
            aspects = set(map(str, ASPECT_RULES)) - {incident.signal for incident in self._own(review.incidents)}
        tests = {aspect: AspectCusum(aspect) for aspect in ASPECT_RULES if aspect in aspects}
        self.state.tests |= tests
        self.histories = self._load(None)
        for history in self.histories.values():
            history.trails = {aspect: trail for aspect, trail in history.trails.items() if aspect not in tests}
            if Aspect.ANSWERS in tests:
                history.traits, history.records = {}, 0
        if Aspect.ANSWERS in tests:
            self.state.answers = AnswerTests()
        latest = max(own, key=lambda incident: (incident.first_run, incident.since))
        for observation in review.observations_from(latest.first_run):
            if observation.run > latest.first_run or observation.started >= round(latest.since, 3):
                history = self._history_for(observation)
                if Aspect.ANSWERS in tests and observation.traits:
                    self.state.answers.learn(observation, history)
                for test in tests.values():
                    test.learn(observation, self.history)
        review.state = replace(review.state, changes=self._findings())

    def _own(self, incidents: Sequence[Incident]) -> list[Incident]:
        """Leaves out the changes that were found under another request, so that no edit of ours ends one."""
        return [incident for incident in of_kind(incidents, Kind.CHANGED) if incident.scope == self.state.scope]

    def _findings(self) -> dict[str, ChangeFinding]:
        found = sorted(self.state.tests.values(), key=lambda test: list(ChangeVerdict).index(test.finding.verdict))
        by_signal = {test.aspect.signal: test.finding for test in found}
        if any(gain >= _ENOUGH_GAIN for pairs in self.state.answers.power().values() for gain, _ in pairs):
            by_signal["answers"] = ChangeFinding(ChangeVerdict.STEADY)
        return {signal: by_signal[signal] for signal in CHANGE_SIGNALS}


_NO_REPLIES = dict.fromkeys(CHANGE_SIGNALS, ChangeFinding(why="the latest calls brought no reply"))
