"""How soon a fall in production's traffic is seen, and how often steady traffic raises a warning.

python -m benchmarks.traffic_verdicts rise early steady
python -m benchmarks.traffic_verdicts versions --versions FILE

FILE has the replies that Lingjiao Chen and others collected (github.com/lchen001/LLMDrift), as gzipped JSON lines of
`endpoint`, `text` and `reply`. The other cases are simulated.
"""

import argparse
import gzip
import json
import random
import statistics
import tempfile
from collections import Counter, defaultdict
from contextlib import contextmanager
from pathlib import Path

from repairwatch.config.load import build_config
from repairwatch.core.result import ParseCause, Verdict
from repairwatch.detection.detector import TrafficReview
from repairwatch.detection.observation import Observation, ObservedCall
from repairwatch.detection.traffic.rates import TrafficRateDetector
from repairwatch.service.monitor import Monitor
from tests.project import FakeClock
from tests.simulated_traffic import Production

BATCH = 10


@contextmanager
def production(seed):
    with tempfile.TemporaryDirectory() as folder:
        config = build_config({"targets": [{"name": "a", "traffic": {"service": "a"}}]}, Path(folder))
        with Monitor(config, clock=FakeClock()) as monitor:
            yield Production(monitor, seed)


def calls_until(kind, traffic, observations, most):
    for sent in range(BATCH, most + 1, BATCH):
        traffic.take(next(observations) for _ in range(BATCH))
        if kind in traffic.problems:
            return sent
    return float("inf")


def rise(options):
    for before in (500, 1000, 5000):
        delays = []
        for seed in range(options.orders):
            with production(seed) as traffic:
                traffic.send(before, 0.02)
                delays.append(calls_until("traffic_worse", traffic, iter(lambda: traffic.request(0.06), None), 3000))
        missed = sum(delay > 3000 for delay in delays)
        print(f"2% to 6% after {before} calls: median {statistics.median(delays)}; not within 3,000 calls: {missed}")


def early(options):
    """These alarms are too rare to count through the store, so the calls go straight to the test of rates."""
    good, bad = (ObservedCall(Verdict.VALID),), (ObservedCall(Verdict.PARSE, ParseCause.NO_JSON),)
    alarms, targets = 0, 25 * options.orders
    for chance in (random.Random(seed).random for seed in range(targets)):
        detector, ended = TrafficRateDetector(), []
        for second in range(1, 3001):
            ended += detector.update(Observation(0, bad if chance() < 0.02 else good, started=second))
        alarms += bool(ended or detector.conclude(TrafficReview(second, [])))
    print(f"a steady 2%: a false alarm within the first 3,000 calls on {alarms} of {targets:,} targets")


def steady(options):
    for calls_a_day, months in ((33_334, options.months), (1000, 5 * options.months)):
        for seed in range(months):
            with production(seed) as traffic:
                traffic.take(traffic.steady_days(30, calls_a_day))
                incidents = Counter(each.kind.value for each in traffic.store.incidents.latest("a", 1000))
                warnings = sum(message.is_open for message in traffic.told)
                print(f"{traffic.status().state.traffic.requests:,} requests: {warnings} warnings; {dict(incidents)}")


def versions(options):
    replies = defaultdict(list)
    with gzip.open(options.versions, "rt") as lines:
        for row in map(json.loads, lines):
            replies[row["endpoint"]].append(row)
    march, june = sorted(name for name in replies if name.startswith("gpt-4"))
    for first, then in ((march, june), (march, march), (june, june)):
        delays = []
        for seed in range(options.orders):
            order = random.Random(seed).sample(range(1000), 1000)
            with production(seed) as traffic:
                rows = (replies[first if place < 600 else then][number] for place, number in enumerate(order))
                calls = (traffic.request(0, text=row["text"], record={"answer": row["reply"]}) for row in rows)
                traffic.take(next(calls) for _ in range(600))
                delays.append(calls_until("traffic_changed", traffic, calls, 400))
        seen = [delay for delay in delays if delay <= 400]
        print(f"{first}, then {then}: changed in {len(seen)} of {len(delays)}, within {max(seen, default='-')} calls")


def main():
    cases = {case.__name__: case for case in (rise, early, steady, versions)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", choices=cases)
    parser.add_argument("--orders", type=int, default=100)
    parser.add_argument("--months", type=int, default=2)
    parser.add_argument("--versions", type=Path)
    options = parser.parse_args()
    for name in options.cases:
        cases[name](options)


if __name__ == "__main__":
    main()
