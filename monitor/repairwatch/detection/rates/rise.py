"""Tells a rise in one failure rate from noise, and its end from a lucky run.

A rise is found by a scan over windows of doubling length, each with the exact stratified test of `stats.exact`. A
recovery is found by a likelihood ratio, as in Wald's sequential test (Wald 1945, Annals of Mathematical Statistics 16).
`docs/methods/drift.md` gives the details.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from repairwatch.stats.exact import Array, p_value, z_score
from repairwatch.stats.intervals import failing_throughout

ALPHA = 3e-4
WINDOWS = (1, 2, 4, 8, 16, 32)
MIN_RISE = 0.01
MIN_ODDS_RATIO = 1.5
# Smaller runs are joined, so that the longest window still holds enough tickets on a tiny quota.
MIN_BLOCK_TICKETS = 16
RECOVERY_EVIDENCE = math.log(200)
ANSWERED, FAILED = 0, 1


@dataclass(frozen=True)
class Series:
    """One rate over time. A block is a run, or a few small ones. Counts are `[ticket, stage, (answered, failed)]`.

    A cohort is the tickets that joined the suite together. They are sent in shuffled order, so those of them that
    have been sent are a fair sample of it; of another cohort they say nothing.
    """

    settled: Array  # the baseline before the first block
    blocks: Array  # oldest first
    first_runs: list[int]  # of each block
    cohorts: Array  # [ticket, cohort]: 1 where it belongs

    def last(self, size: int) -> Self:
        """Returns this series with all but the last blocks moved into the baseline."""
        cut = max(0, len(self.blocks) - size)
        settled = self.settled + self.blocks[:cut].sum(0)
        return replace(self, settled=settled, blocks=self.blocks[cut:], first_runs=self.first_runs[cut:])

    def comparable(self, before: Array) -> Array:
        """Returns a mask of the tickets whose cohort has a result in `before`."""
        return have_a_past(self.cohorts, before)[:, None, None]

    def rates(self) -> tuple[float | None, float | None]:
        """The baseline's rate and that of the blocks, on the tickets that can be compared if there are any."""
        before, recent = self.settled, self.blocks.sum(0)
        if tickets(shared := recent * self.comparable(before)):
            return _baseline_rate(before, shared), _rate(shared)
        return _rate(before) if tickets(before) else None, _rate(recent) if tickets(recent) else None

    def flipped(self) -> list[int]:
        """The tickets that fail in the blocks and seldom or never did in the baseline, the clearest first."""
        (failed, trials), (failed_before, trials_before) = _outcomes(self.blocks.sum(0)), _outcomes(self.settled)
        rise = failed / np.maximum(trials, 1) - failed_before / np.maximum(trials_before, 1)
        is_flipped = (failed > 0) & (trials_before > 0) & ((rise >= 0.5) | (failed_before == 0))
        order = np.argsort(-rise, kind="stable")
        return [int(index) for index in order[is_flipped[order]]]

    def mostly_passed(self) -> Array:
        """For each ticket, whether it passed more often than not in the baseline."""
        failed, trials = _outcomes(self.settled)
        return np.asarray(failed < trials / 2)

    def windows(self) -> Array:
        """Entry `w - 1` sums the last `w` blocks."""
        return np.cumsum(self.blocks[::-1], axis=0, dtype=np.int32)


class Rise(NamedTuple):
    blocks: int  # since its onset
    p: float


def find_rise(series: Series, alpha: float) -> Rise | None:
    """Tests the latest 1, 2, 4 ... blocks, each against all that came before."""
    if not series.blocks[:, :, -1, FAILED].any():
        return None
    windows = series.windows()
    befores = series.settled + windows[-1] - windows
    scores, tests = _scores(series, windows, befores)
    for index in (size - 1 for size in WINDOWS if size <= len(windows)):
        if scores[index] < 2 or not _has_risen(series, befores[index], windows[index]):
            continue
        if (p := _p(tests[index], befores[index], windows[index])) < alpha:
            onset = int(np.argmax(scores))
            return Rise(1 + (onset if _has_risen(series, befores[onset], windows[onset]) else index), p)
    return None


def find_recovery(series: Series, healthy: float, enough: float) -> int:
    """How many of the latest blocks are back at the healthy level; 0 if the drift goes on.

    The blocks are those since the onset. Recovery needs evidence of its own, and a rate clearly back, so that a
    verdict does not flap. `healthy` stands in where the baseline has no counts.
    """
    if not series.first_runs:
        return 0
    windows = series.windows()

    def level(window: Array) -> float:
        return _baseline_rate(series.settled, window) if tickets(series.settled) else healthy

    best, evidence = 0, RECOVERY_EVIDENCE
    for size, window in enumerate(windows[:-1], 1):
        rate, worth = failing_throughout(window.sum(0).tolist())
        before, drifted = level(window), _baseline_rate(windows[-1] - window, window)
        found = worth * (_likelihood(rate, before) - _likelihood(rate, drifted))
        if found > evidence and drifted > before and not is_large(before, rate):
            best, evidence = size, found
    # Or the runs since the alarm, taken together, have turned out to be no real rise.
    whole = windows[-1]
    return best or int(tickets(whole) >= enough and not is_large(level(whole), _rate(whole), slack=0.5))


def have_a_past(cohorts: Array, before: Array) -> Array:
    """For each ticket, whether any of its cohort has a result in `before`."""
    return np.asarray(cohorts @ (before[:, 0, ANSWERED] @ cohorts) > 0)


def tickets(counts: Array) -> int:
    return int(counts[:, 0, ANSWERED].sum())


def is_large(before: float, now: float, slack: float = 1) -> bool:
    """Odds, not rates, are compared, so that a rate above two thirds can still rise."""
    odds_ratio = 1 + (MIN_ODDS_RATIO - 1) * slack
    return now - before >= MIN_RISE * slack - 1e-12 and now * (1 - before) >= odds_ratio * before * (1 - now)


def _scores(series: Series, windows: Array, befores: Array) -> tuple[Array, list[list[list[Array]]]]:
    """For each window, a quick score, and the columns of the exact tests that apply to it."""
    paired = (*_outcomes(windows), *_outcomes(befores))
    pooled = tuple((column @ series.cohorts).astype(int) for column in paired)
    # Until tickets have a history of their own, they are compared as the random samples that they are.
    is_thin = (paired[1] * np.minimum(paired[3], 2)).sum(-1) < 1.5 * (pooled[1] * (pooled[3] > 0)).sum(-1)
    scores = np.maximum(z_score(*paired), np.where(is_thin, z_score(*pooled), 0))
    kinds = [(paired, pooled) if thin else (paired,) for thin in is_thin]
    return scores, [[[column[index] for column in test] for test in tests] for index, tests in enumerate(kinds)]


def _p(tests: list[list[Array]], before: Array, window: Array) -> float:
    # Lost repairs hide exhausted tickets, so more are seen when an outage ends.
    odds = max(1, _repairs_answered(window) / _repairs_answered(before))
    return len(tests) * min(p_value(a, b, c, d, odds) for a, b, c, d in tests)


def _has_risen(series: Series, before: Array, window: Array) -> bool:
    window = window * series.comparable(before)
    return tickets(window) > 0 and is_large(_baseline_rate(before, window), _rate(window))


def _outcomes(counts: Array) -> tuple[Array, Array]:
    """Per ticket: how often it failed every stage, and how often it came to an end either way."""
    failed = counts[..., -1, FAILED]
    passed = sum(counts[..., stage, ANSWERED] - counts[..., stage, FAILED] for stage in range(counts.shape[-2]))
    return failed, failed + passed


def _repairs_answered(counts: Array) -> float:
    """The chance that a ticket which needs every repair gets an answer to each."""
    stages = counts.sum(0)
    return float(np.prod((stages[1:, ANSWERED] + 1) / (stages[:-1, FAILED] + 1)))


def _rate(counts: Array) -> float:
    return failing_throughout(counts.sum(0).tolist())[0]


def _baseline_rate(before: Array, window: Array) -> float:
    """The earlier rate on the window's own mix of tickets, if nearly all of those have a history."""
    seen, wanted = before[:, 0, ANSWERED], window[:, 0, ANSWERED]
    if wanted[seen > 0].sum() <= 0.9 * wanted.sum():
        return _rate(before)
    return _rate(before * (wanted / np.maximum(seen, 1))[:, None, None])


def _likelihood(observed: float, rate: float) -> float:
    rate = min(max(rate, 1e-3), 1 - 1e-3)
    return observed * math.log(rate) + (1 - observed) * math.log(1 - rate)
