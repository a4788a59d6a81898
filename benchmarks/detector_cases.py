"""The series on which `benchmarks.detectors` compares detectors, and what our own detectors make of each."""

import gzip
import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from random import Random
from typing import NamedTuple

import numpy as np

from benchmarks.changes import FAULTS, QUANTIZATIONS, SAMPLED, WORDS, observed
from benchmarks.detector_features import probe_features, traffic_features
from benchmarks.traffic_verdicts import production
from repairwatch.detection.changes import cusum
from repairwatch.detection.changes.sensitivity import TRAIT_ALARM
from repairwatch.detection.detector import TrafficReview
from repairwatch.detection.incidents import Kind
from repairwatch.detection.traffic import rates
from repairwatch.detection.traffic.detectors import TrafficDetectors
from tests.simulated_traffic import Production
from tests.swaps import Watched, read_series

recording = cache(read_series)


@dataclass
class Series:
    """The calls before `watched` are for learning. The calls from there to `changed` are steady, and the rest are not.

    `features` has a value for each call, or NaN where the peers are to skip it. `ours` has, for each call, our highest
    sum as a share of its threshold. It ends with infinity at the call that raised our alarm.
    """

    watched: int
    changed: int
    features: dict[str, np.ndarray]
    ours: np.ndarray


def trait_sums(tests):
    return (each.total / TRAIT_ALARM for test in tests.values() for each in test.sums.values())


def probes(random, learning, steady, changed, logprobs=False):
    """Each of the three parts is a list of passes, and a pass is a list of rows. Each pass is sent in a new order."""
    rows = [row for run in (*learning, *steady, *changed) for row in random.sample(run, len(run))]
    watched, ours = Watched(WORDS), []
    for row in rows:
        if watched.take(*observed({0: row}, logprobs)):
            ours.append(math.inf)
            break
        state = watched.detector.state
        whole = (total / cusum.ALARM for aspect in state.tests.values() for total in aspect.sums.values())
        ours.append(max([0, *whole, *trait_sums(state.answers.traits)]))
    size = len(learning[0])
    features = probe_features(rows, math.ceil(len(learning) / 2) * size, logprobs)
    return Series(len(learning) * size, (len(learning) + len(steady)) * size, features, np.array(ours))


def deterministic(seed, new, strays=0, steady_passes=1):
    """On a share `strays` of the calls, before the swap and after it, the reply is that of Q4_K_M."""
    random, runs = Random(seed), {name: runs[0] for name, runs in recording(QUANTIZATIONS).items()}

    def passes(name, count):
        return [
            [runs["Q4_K_M" if random.random() < strays else name][ticket] for ticket in runs[name]]
            for _ in range(count)
        ]

    return probes(random, passes("Q8_0", 3), passes("Q8_0", steady_passes), passes(new, 1))


def sampled(seed, logprobs):
    random, runs = Random(seed), recording(SAMPLED)
    old, new = ([list(run.values()) for run in runs[f"360M-{name}"]] for name in ("Q8_0", "Q4_K_M"))
    random.shuffle(old)
    return probes(random, old[:5], old[5:], new, logprobs)


def partial_change(seed, steady_passes=5):
    random, (size, reply, field, change) = Random(seed), FAULTS["`severity` turns to low on a fifth"]

    def row(ticket, is_changed):
        value = is_changed and change(random, ticket, 0)
        return {"ticket": ticket, "reply": json.dumps(reply(random, ticket) | ({field: value} if value else {}))}

    def passes(count, is_changed=False):
        return [[row(ticket, is_changed) for ticket in range(size)] for _ in range(count)]

    return probes(random, passes(5), passes(steady_passes), passes(5, is_changed=True))


class Logged(Production):
    """Keeps each request for the peers too. Failures are `factor` times as likely as is asked."""

    def __init__(self, made):
        vars(self).update(vars(made))
        self.factor, self.rows, self.observations = 1, [], []

    def request(self, failing=0.02, *, text=None, record=None, **more):
        text, record = text or self.text(), record or self.record()
        observation = super().request(failing * self.factor, text=text, record=record, **more)
        failed = observation.calls[0].cause is not None
        self.rows.append({"text": text, "record": record, "failed": failed, "time": observation.started})
        self.observations.append(observation)

    def series(self, watched, changed, kind, batch):
        """Our detectors take the calls in batches, and an alarm counts at the end of its batch."""
        detectors, ours = TrafficDetectors(), []
        for start in range(0, len(self.rows), batch):
            taken = self.observations[start : start + batch]
            incidents = detectors.take(taken, TrafficReview(taken[-1].started, []))
            ours += [0] * (len(taken) - 1)
            if any(each.kind is kind for each in incidents):
                ours.append(math.inf)
                break
            rises = (test.undecided.total / rates.ALARM for test in detectors.rates.tests.values() if test.undecided)
            ours.append(max(rises if kind is Kind.TRAFFIC_WORSE else trait_sums(detectors.changes.tests), default=0))
        return Series(watched, changed, traffic_features(self.rows, watched), np.array(ours))


def rise(seed, has_cycles, steady=4000):
    """With cycles there are about 1,000 requests a day, and without them one a second."""
    with production(seed) as made:
        traffic, ends = Logged(made), []
        for factor, calls in ((1, 3000 if has_cycles else 1000), (1, steady), (3, 2000)):
            traffic.factor = factor
            list(traffic.steady_days(calls // 1000, 1000) if has_cycles else (traffic.request() for _ in range(calls)))
            ends.append(len(traffic.rows))
        return traffic.series(*ends[:2], Kind.TRAFFIC_WORSE, batch=10)


@cache
def versions_in(folder):
    rows = list(map(json.loads, gzip.decompress((folder / "versions.jsonl.gz").read_bytes()).splitlines()))
    return [[row for row in rows if row["endpoint"] == name] for name in ("gpt-4-0314", "gpt-4-0613")]


def versions(seed, folder):
    march, june = versions_in(folder)
    with production(seed) as made:
        traffic = Logged(made)
        for place, number in enumerate(Random(seed).sample(range(1000), 1000)):
            row = (march if place < 850 else june)[number]
            traffic.request(0, text=row["text"], record={"answer": row["reply"]})
        return traffic.series(500, 850, Kind.TRAFFIC_CHANGED, batch=1)


class Case(NamedTuple):
    """`make` takes a seed, and `make_long` is steady for longer. `our_handicap` says why a peer can be sooner."""

    title: str
    make: Callable[[int], Series]
    our_handicap: str
    make_long: Callable[[int], Series] | None = None


def cases(folder):
    stricter = (
        "Our threshold is set for at most one warning in a month of a million requests, and our test aims at a rise"
        " of 2.3 times. A peer is tuned to this very rise."
    )
    flat, cycles = partial(rise, has_cycles=False), partial(rise, has_cycles=True)
    found = {
        "deterministic": Case(
            "Probes: Q8_0 to Q4_K_M, temperature 0",
            partial(deterministic, new="Q4_K_M"),
            "This series never varies, so a peer alarms on one new reply. We always allow for stray replies.",
        ),
        "strays": Case(
            "Probes: Q8_0 to Q6_K, 1% stray replies",
            partial(deterministic, new="Q6_K", strays=0.01, steady_passes=3),
            "Our threshold is set for one false alarm in 500,000 calls.",
            partial(deterministic, new="Q6_K", strays=0.01, steady_passes=28),
        ),
        "sampled": Case(
            "Probes: Q8_0 to Q4_K_M, sampled",
            partial(sampled, logprobs=False),
            "The replies hardly differ, and the peer's feature was chosen on the same recording that is scored.",
        ),
        "logprobs": Case(
            "Probes: the same, with logprobs",
            partial(sampled, logprobs=True),
            "These logprobs repeat exactly, so a peer alarms on one that differs. We allow for noise in them.",
        ),
        "partial": Case(
            "Probes: a field changes on a fifth",
            partial_change,
            "Our threshold is set for one false alarm in 500,000 calls, and covers every trait at once.",
            partial(partial_change, steady_passes=70),
        ),
        "rise": Case("Traffic: failures from 2% to 6%", flat, stricter, partial(flat, steady=40_000)),
        "cycles": Case("Traffic: the same, with cycles and bursts", cycles, stricter, partial(cycles, steady=40_000)),
    }
    if folder:
        found["versions"] = Case(
            "Traffic: GPT-4, March to June",
            partial(versions, folder=folder),
            "Eight replies in a row can bring only a part of our alarm, since real inputs come in bursts.",
        )
    return found
