"""The calls to an alarm of our detectors, Evidently's drift tests, and river's ADWIN and Page-Hinkley.

    python -m benchmarks.detectors [--orders N] [--series FOLDER] [CASE...]

Each case makes N series to tune on, and three times as many others to score. Every series is steady first, and then
changes. On the first N, a peer gets the lowest threshold at which it has no more false alarms than we have, and then
the feature and settings that alarm soonest. So it knows what will change, which way and how far, and our detectors do
not. A short series would let a peer off with a low threshold, so simulated series to tune on are steady for longer.

"Ours" is the product as it ships, with thresholds meant for fewer false alarms than these series can show. "Ours,
tuned" has them lowered by the same rule as the peers', so that is the column to compare.

FOLDER holds `versions.jsonl.gz`, which `benchmarks.traffic_verdicts` describes. Without it, that case is left out.
"""

import argparse
import heapq
import math
import os
import statistics
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from itertools import product
from pathlib import Path

os.environ["DO_NOT_TRACK"] = "1"  # Evidently's switch for its telemetry; river has none

import numpy as np
import pandas as pd
from evidently.legacy.calculations.stattests import get_stattest
from evidently.legacy.core import ColumnType
from river import drift

from benchmarks.detector_cases import cases

FEATURES_TRIED = 3
SCORED_FOR_EACH_TUNED = 3
LOWEST_THRESHOLD, HIGHEST_THRESHOLD, HALVINGS = 1e-3, 1e4, 11


@dataclass(frozen=True)
class Feature:
    """`shift` is how far the change moves the feature's mean on the tuning series."""

    name: str
    shift: float = field(repr=False)
    is_flag: bool = field(repr=False)

    def of(self, series):
        """The numbers of the calls that have a value, the values, and how many of them are for learning."""
        values = series.features.get(self.name, series.features["failed"] * 0)
        calls = np.flatnonzero(~np.isnan(values))
        return calls, values[calls], int(np.searchsorted(calls, series.watched))


def telling_features(tuning):
    """The features that the change moves furthest, in standard deviations."""
    ranked = []
    for name in sorted(set.intersection(*(set(series.features) for series in tuning))):
        before = np.concatenate([series.features[name][: series.changed] for series in tuning])
        after = np.concatenate([series.features[name][series.changed :] for series in tuning])
        if shift := float(np.nanmean(after) - np.nanmean(before)):
            is_flag = bool(np.isin(after[~np.isnan(after)], (0, 1)).all())
            spread = math.sqrt(np.nanvar(before) + np.nanvar(after)) or 1e-9
            ranked.append((abs(shift) / spread, Feature(name, shift, is_flag)))
    return [feature for _, feature in sorted(ranked, key=lambda pair: -pair[0])[:FEATURES_TRIED]]


class Scored:
    """A detector whose score for a call does not depend on its threshold. `scores` gives the calls and their scores."""

    def first_alarm(self, series, threshold):
        return next((call for call, score in self.scores(series, math.inf) if score > threshold), math.inf)

    def quiet_threshold(self, series, least):
        return max([least, *(score for _, score in self.scores(series, series.changed))])


@dataclass
class Ours(Scored):
    """A threshold of 1 is the product's own."""

    def scores(self, series, end):
        """An alarm that we raise while the peers are still learning counts against us too."""
        counted = ((call, score) for call, score in enumerate(series.ours) if call >= series.watched or score > 1)
        return ((call, score) for call, score in counted if call < end)


@dataclass
class Evidently(Scored):
    """Holds a sliding window against the learning calls. A window that has moved the wrong way raises nothing."""

    feature: Feature
    test: str
    window: int

    @classmethod
    def candidates(cls, feature, longest):
        """The tests are those that Evidently chooses among by default."""
        tests = ("z", "jensenshannon") if feature.is_flag else ("ks", "wasserstein")
        windows = [size for size in (1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024) if longest / 40 < size <= longest]
        return [cls(feature, *each) for each in product(tests, windows if feature.is_flag else windows[::2])]

    def scores(self, series, end):
        """A flag is tested after every call, and a number four times in each window, since that is slow."""
        calls, values, learnt = self.feature.of(series)
        sums, reference = np.concatenate([[0], values.cumsum()]).tolist(), pd.Series(values[:learnt])
        step = 1 if self.feature.is_flag else max(1, self.window // 4)
        for stop in range(learnt + 1, np.searchsorted(calls, end) + 1, step):
            start = max(0, stop - self.window)
            total, size = sums[stop] - sums[start], stop - start
            if (total / size - sums[learnt] / learnt) * self.feature.shift <= 0:
                continue
            if self.feature.is_flag:
                yield calls[stop - 1], flag_score(self.test, int(sums[learnt]), learnt, int(total), size)
            else:
                yield (
                    calls[stop - 1],
                    drift_score(self.test, reference, pd.Series(values[start:stop]), ColumnType.Numerical),
                )


def drift_score(test, reference, current, kind):
    """The test that Evidently's `ValueDrift` runs, without the report around it. Higher means more drift."""
    score = get_stattest(reference, current, kind, test)(reference, current, kind, None).drift_score
    return -math.log(max(score, 1e-300)) if test in ("z", "ks") else score


@cache
def flag_score(test, usual_ones, usual_size, ones, size):
    reference, current = (pd.Series(np.arange(n) < k, dtype=int) for k, n in ((usual_ones, usual_size), (ones, size)))
    return drift_score(test, reference, current, ColumnType.Categorical)


class River:
    """The values are scaled so that the change is a rise of `scale`."""

    def first_alarm(self, series, threshold, end=math.inf):
        calls, values, learnt = self.feature.of(series)
        detector, stop = self.detector(threshold, learnt), np.searchsorted(calls, end)
        for place, value in enumerate((values[:stop] * self.scale / self.feature.shift).tolist()):
            detector.update(value)
            if detector.drift_detected and place >= learnt:
                return calls[place]
        return math.inf

    def quiet_threshold(self, series, least):
        """By bisection, to within 1%."""
        low, high = max(least, LOWEST_THRESHOLD), HIGHEST_THRESHOLD
        if self.first_alarm(series, low, series.changed) == math.inf:
            return low
        for _ in range(HALVINGS):
            middle = math.sqrt(low * high)
            is_quiet = self.first_alarm(series, middle, series.changed) == math.inf
            low, high = (low, middle) if is_quiet else (middle, high)
        return high


@dataclass
class Adwin(River):
    feature: Feature
    scale: float  # ADWIN's bound has a term that does not grow with the values, so their scale matters
    min_window_length: int

    @classmethod
    def candidates(cls, feature, _):
        return [cls(feature, *each) for each in ((0.1, 5), (1, 5), (10, 1), (10, 5))]

    def detector(self, threshold, learnt):
        delta = math.exp(-min(threshold, 700))
        return drift.ADWIN(delta, clock=1, min_window_length=self.min_window_length, grace_period=learnt)


@dataclass
class PageHinkley(River):
    feature: Feature
    delta: float
    scale = 1

    @classmethod
    def candidates(cls, feature, _):
        return [cls(feature, delta) for delta in (0.15, 0.5, 1)]

    def detector(self, threshold, learnt):
        return drift.PageHinkley(learnt + 1, self.delta, threshold, alpha=1, mode="up")


def delays(detector, threshold, many):
    """The calls from the change to the alarm, for each series that had no false alarm."""
    found = (detector.first_alarm(series, threshold) - series.changed + 1 for series in many)
    return [delay for delay in found if delay > 0]


def tuned(candidates, tuning, false_alarms):
    """The candidate that alarms soonest, and the lowest threshold at which it has only so many false alarms."""
    best = []
    for each in candidates:
        highest = [0] * min(false_alarms + 1, len(tuning))
        for series in tuning:
            heapq.heappushpop(highest, each.quiet_threshold(series, highest[0]))
        found = delays(each, threshold := highest[0], tuning)
        excess = max(0, len(tuning) - len(found) - false_alarms)  # even the highest threshold can be too low
        mean = sum(min(delay, calls_after(tuning)) for delay in found) / max(len(found), 1)
        best.append(((excess, mean), each, threshold))
    return min(best, key=lambda each: each[0])[1:]


def calls_after(many):
    return min(len(series.features["failed"]) - series.changed for series in many)


def score(detector, threshold, scored):
    """The median delay, and the table's cell."""
    found = delays(detector, threshold, scored)
    median, false_alarms = statistics.median(found or [math.inf]), len(scored) - len(found)
    text = f"{median:g}" if median < math.inf else f"missed {found.count(math.inf)} of {len(found)}"
    return median, text + (f" ({false_alarms})" if false_alarms else "")


def compare(case, orders):
    """Prints the case's row, and returns lines on who won and on the settings that the tuning chose."""
    tuning = list(map(case.make_long or case.make, range(orders)))
    scored = list(map(case.make, range(orders, (1 + SCORED_FOR_EACH_TUNED) * orders)))
    shipped = (Ours(), 1)
    our_delays = delays(*shipped, tuning)
    false_alarms = orders - len(our_delays)
    longest_window = min(calls_after(tuning), 2 * statistics.median(our_delays or [math.inf]))
    features = telling_features(tuning)
    peers = [
        tuned([each for feature in features for each in peer.candidates(feature, longest_window)], tuning, false_alarms)
        for peer in (Evidently, Adwin, PageHinkley)
    ]
    detectors = (shipped, tuned([Ours()], tuning, false_alarms), *peers)
    medians, cells = zip(*(score(*each, scored) for each in detectors), strict=True)
    steady_calls = sum(series.changed - series.watched for series in tuning)
    print(f"| {case.title} | {steady_calls:,} | {' | '.join(cells)} |", flush=True)
    best = min(medians[2:])
    verdict = "No peer wins." if best >= medians[0] else f"A peer beats ours as it ships. {case.our_handicap}"
    if best < medians[1]:
        verdict += " It beats ours at the same rate of false alarms too."
    return [
        f"{case.title}. {verdict}",
        f"  Tuned to {false_alarms} false alarms in {steady_calls:,} calls, which cannot show a rate below about 1 in"
        f" {steady_calls // 3:,}.",
        *(f"  {detector} at {threshold:.3g}" for detector, threshold in detectors[1:]),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--orders", type=int, default=12)
    parser.add_argument("--series", type=Path)
    asked = parser.parse_args()
    known = cases(asked.series)
    if unknown := set(asked.cases) - set(known):
        parser.error(f"no case {', '.join(sorted(unknown))}; choose from {', '.join(known)}, or give --series")
    print(f"Evidently {version('evidently')}, river {version('river')}. Median calls to an alarm.")
    print(f"In brackets: the series, of {SCORED_FOR_EACH_TUNED * asked.orders}, that had a false alarm.\n")
    print("| Change | Steady calls | Ours | Ours, tuned | Evidently | ADWIN | Page-Hinkley |\n" + "|---" * 7 + "|")
    settings = [line for name in asked.cases or known for line in compare(known[name], asked.orders)]
    print("", *settings, sep="\n")


if __name__ == "__main__":
    main()
