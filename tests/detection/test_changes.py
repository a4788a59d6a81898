"""The change tests alone, on recorded and simulated replies."""

from collections import Counter
from dataclasses import replace
from random import Random

import pytest

from benchmarks.changes import QUANTIZATIONS, everything
from repairwatch.core.result import Verdict
from repairwatch.detection.changes.answers import AnswerTests
from repairwatch.detection.observation import Observation, ObservedCall
from repairwatch.detection.served import ServedDetector, ServedState
from repairwatch.detection.state import Run
from repairwatch.detection.tally import Tally
from repairwatch.store.codec import dumps
from tests.simulated import SimulatedTarget
from tests.swaps import Watched, read_series, replies_of

RECORDED = {name: replies_of(runs[0]) for name, runs in read_series(QUANTIZATIONS).items()}


def steady(replies, random, passes=3):
    watched = Watched()
    for _ in range(passes):
        assert watched.run(replies, random) is None
    return watched


@pytest.mark.parametrize(("name", "share", "within"), [("Q4_K_M", 1, 12), ("Q6_K", 1, 50), ("Q4_K_M", 0.2, 200)])
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.soak) for seed in (1, 2))])
def test_a_real_swap_is_noticed_lasts_and_ends_when_it_is_taken_back(name, share, within, seed):
    watched = steady(RECORDED["Q8_0"], random := Random(seed))
    assert watched.sight() == "steady"

    def mixed():
        return {ticket: RECORDED[name if random.random() < share else "Q8_0"][ticket] for ticket in RECORDED[name]}

    assert watched.run(mixed(), random) <= within
    for _ in range(8):
        watched.run(mixed(), random)
    assert (watched.sight(), len(watched.opened)) == ("changed", 1)
    watched.run(RECORDED["Q8_0"], random)
    assert (watched.sight(), len(watched.opened)) == ("steady", 1)


@pytest.mark.parametrize(("new", "sight"), [(0, "steady"), (0.05, "steady"), (0.4, "steady"), (1, "no_data")])
def test_a_noisy_endpoint_raises_nothing_and_one_that_never_repeats_is_blind(new, sight):
    watched, random = Watched(), Random(1)
    for _ in range(60):
        watched.run({ticket: random.random() < new and random.random() for ticket in range(60)}, random)
    assert (watched.opened, watched.sight()) == ([], sight)


@pytest.mark.parametrize("repeated", [2, 3, 5])
def test_a_few_replies_that_repeat_by_chance_do_not_make_new_ones_a_change(repeated):
    watched = Watched()
    for run in range(8):
        for ticket in range(60):
            watched.call(ticket, f"reply {0 if run == 2 and ticket < repeated else run}")
    assert watched.opened == []
    assert watched.detector.state.tests["answers"].held == []


@pytest.mark.parametrize("seed", range(3))
def test_a_panel_of_tickets_that_were_steady_by_luck_is_no_change(seed):
    """Every ticket strays on a fifth of its calls. The panel drops each one that does, and takes a fresh one."""
    watched, random = Watched(), Random(seed)

    def send(ticket, is_panel):
        reply = "stray" if random.random() < 0.2 else "usual"
        watched.take(replace(watched.observe(ticket, reply), is_panel=is_panel))
        return reply == "usual"

    for ticket in range(200):
        is_steady = send(ticket, is_panel=False)
        while is_steady:
            is_steady = send(ticket, is_panel=True)
    assert watched.opened == []


def test_the_panel_s_replies_do_not_use_up_the_time_to_learn():
    tally, tests = Tally(answered_at=Counter({1: 20}), panel=Tally(answered_at=Counter({1: 8}))), AnswerTests()
    found = [tests.blind_since(Run(n, "a", 1, n, tally=tally), is_seeing=False) for n in range(1, 10)]
    assert found == [None] * 8 + [1]


def test_one_ticket_that_flips_for_good_is_no_change():
    watched = steady(dict.fromkeys(range(20), "a"), random := Random(1), 30)
    for _ in range(40):
        watched.run(dict.fromkeys(range(20), "a") | {7: "b"}, random)
    assert watched.opened == []


def passes(watched, count, **amounts):
    for ticket in [*range(40)] * count:
        watched.call(ticket, "same", **{name: round(draw()) for name, draw in amounts.items()})


@pytest.mark.parametrize(
    ("aspect", "before", "after", "is_change"),
    [
        ("latency", 200, 600, True),
        ("latency", 900, 250, True),
        ("latency", 1000, 1550, False),
        ("latency", 10, 60, False),
        ("output_tokens", 40, 90, True),
        ("output_tokens", 4, 9, False),
    ],
)
def test_only_a_large_shift_of_an_amount_counts(aspect, before, after, is_change):
    watched, random = Watched(), Random(1)
    passes(watched, 3, **{aspect: lambda: before * random.uniform(0.85, 1.15)})
    passes(watched, 1, **{aspect: lambda: after * random.uniform(0.85, 1.15)})
    assert (watched.opened, watched.sight(aspect)) == (([aspect], "changed") if is_change else ([], "steady"))
    passes(watched, 1, **{aspect: lambda: before})
    assert watched.sight(aspect) == "steady"


def test_a_spell_of_slow_calls_is_no_change():
    passes(watched := Watched(), 3, latency=lambda: 200)
    for ticket in range(40):
        watched.call(ticket, "same", latency=5000 if ticket < 20 else 200)
    assert watched.opened == []


def test_one_more_input_token_is_noticed_within_a_few_calls():
    passes(watched := Watched(), 3, input_tokens=lambda: 100)
    assert [watched.call(ticket, "same", input_tokens=101) for ticket in range(5)][-1] == ["input_tokens"]


def test_what_is_kept_does_not_grow():
    watched, random, sizes = Watched(), Random(1), []
    for _ in range(3):
        for ticket in [*range(3)] * 210:
            watched.call(ticket, everything(random, ticket), latency=random.randint(200, 300))
        sizes.append(sum(len(dumps(each)) for each in watched.detector.histories.values()))
    assert sizes[2] < 1.05 * sizes[0]


class Router:
    def __init__(self):
        self.state, self.review = ServedState(), SimulatedTarget(1).review

    def serve(self, names):
        """One run. Returns the new model, while there is an incident."""
        detector = ServedDetector(self.state, "t")
        for name in names:
            detector.update(Observation(1, (ObservedCall(Verdict.VALID, served=(name, None, None)),)))
        self.review.runs = [Run(1, "a", 1, 1, finished=1)]
        self.review.incidents = [each for each in detector.conclude(self.review) if not each.ended]
        return next((each.change.served[0][2] for each in self.review.incidents), None)


def test_a_new_served_model_counts_at_once_and_a_stray_call_does_not():
    runs = ["a" * 20, "a" * 19 + "b", "b", "b" * 500, "a" * 2, "a" * 20, "a" * 12 + "c" * 8, "a" * 3, "a" * 40]
    watch = Router()
    assert [watch.serve(run) for run in runs] == [None, None, "b", "b", "b", None, "c", "c", None]


@pytest.mark.parametrize("size", [2, 20, 300])
def test_a_router_that_mixes_models_has_not_changed(size):
    watch, random = Router(), Random(size)
    assert Counter(watch.serve(random.choices("abcde", (8, 5, 3, 1, 1), k=size)) for _ in range(200)) == {None: 200}
    assert watch.serve("z" * 20) == "z"
