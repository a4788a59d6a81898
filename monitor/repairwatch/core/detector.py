"""Follows one failure rate from run to run, and tells a rise from noise. `docs/drift.md` gives the method."""

import math
from dataclasses import dataclass, field

import numpy as np

from repairwatch.core.exact import Array, p_value, z_score
from repairwatch.core.rates import failing_throughout

ALPHA = 3e-4
WINDOWS = (1, 2, 4, 8, 16, 32)
MIN_RISE = 0.01
MIN_ODDS_RATIO = 1.5
# Smaller runs are joined, so that the longest window still holds enough tickets on a tiny quota.
MIN_BLOCK_TICKETS = 16
RECOVERY_EVIDENCE = math.log(200)
ANSWERED, FAILED = 0, 1


@dataclass
class Block:
    """A run, or a few small ones. `counts[ticket, stage]` is (answered, failed); only exhaustion has three stages."""

    started: float
    counts: Array


@dataclass
class Detector:
    """`settled` sums the baseline's older blocks. While drifting it is the whole baseline, and nothing is added."""

    settled: Array
    blocks: list[Block] = field(default_factory=list)
    since: float | None = None
    p: float | None = None

    def add(self, started: float, counts: Array, *, alpha: float | None = ALPHA) -> None:
        """Take in one run. With `alpha` None it is only learnt from."""
        if self.blocks and _tickets(self.blocks[-1].counts) < min(MIN_BLOCK_TICKETS, len(counts) // 2):
            self.blocks[-1].counts = self.blocks[-1].counts + counts
        else:
            self.blocks.append(Block(started, counts))
        if len(self.blocks) > WINDOWS[-1]:
            oldest = self.blocks.pop(0)
            if self.since is None:
                self.settled = self.settled + oldest.counts
        if self.since is not None:
            self._look_for_recovery()
        elif alpha:
            self._look_for_rise(alpha)

    def accept(self, tickets: int) -> None:
        """Make the latest `tickets` or so the baseline, and forget the rest."""
        kept: list[Block] = []
        while self.blocks and sum(_tickets(block.counts) for block in kept) < tickets:
            kept.insert(0, self.blocks.pop())
        self.settled = sum((block.counts for block in kept), np.zeros_like(self.settled))
        self.blocks, self.since, self.p = [], None, None

    def rates(self) -> tuple[float | None, float | None]:
        """The baseline's rate and the current one: since the rise while drifting, else in the last block."""
        recent, before = self._split()
        if _tickets(recent) and _tickets(before):
            return _baseline_rate(before, recent), _rate(recent)
        return _rate(before) if _tickets(before) else None, _rate(recent) if _tickets(recent) else None

    def flipped(self) -> list[int]:
        """The tickets that fail now and seldom or never did in the baseline, the clearest first."""
        (failed, trials), (failed_before, trials_before) = map(_outcomes, self._split())
        rise = failed / np.maximum(trials, 1) - failed_before / np.maximum(trials_before, 1)
        is_flipped = (failed > 0) & (trials_before > 0) & ((rise >= 0.5) | (failed_before == 0))
        return [int(index) for index in np.argsort(-rise, kind="stable") if is_flipped[index]]

    def _split(self) -> tuple[Array, Array]:
        cut = 0 if self.since is not None else max(0, len(self.blocks) - 1)
        counts = [block.counts for block in self.blocks]
        return sum(counts[cut:], np.zeros_like(self.settled)), sum(counts[:cut], self.settled)

    def _windows(self) -> Array:
        """Entry `w - 1` sums the last `w` blocks."""
        return np.cumsum([block.counts for block in reversed(self.blocks)], axis=0)

    def _look_for_rise(self, alpha: float) -> None:
        windows = self._windows()
        befores = self.settled + windows[-1] - windows
        columns = (*_outcomes(windows), *_outcomes(befores))
        pooled = tuple(column.sum(-1, keepdims=True) for column in columns)
        # Until tickets have a history of their own, they are compared as the random samples that they are.
        is_thin = (columns[1] * np.minimum(columns[3], 2)).sum(-1) < 1.5 * pooled[1][:, 0]
        scores = np.maximum(z_score(*columns), np.where(is_thin, z_score(*pooled), 0))
        for index in (size - 1 for size in WINDOWS if size <= len(windows)):
            if scores[index] < 2 or not is_large(_baseline_rate(befores[index], windows[index]), _rate(windows[index])):
                continue
            # Lost repairs hide exhausted tickets, so more are seen when an outage ends.
            odds = max(1, _repairs_answered(windows[index]) / _repairs_answered(befores[index]))
            tests = (columns, pooled) if is_thin[index] else (columns,)
            p = len(tests) * min(p_value(a[index], b[index], c[index], d[index], odds) for a, b, c, d in tests)
            if p < alpha:
                onset = int(np.argmax(scores))
                if not is_large(_baseline_rate(befores[onset], windows[onset]), _rate(windows[onset])):
                    onset = index
                self.settled, self.blocks = befores[onset], self.blocks[-onset - 1 :]
                self.since, self.p = self.blocks[0].started, p
                return

    def _look_for_recovery(self) -> None:
        """Recovery needs evidence of its own, and a rate clearly back, so that a verdict does not flap."""
        windows = self._windows()
        best, evidence = 0, RECOVERY_EVIDENCE
        for size, window in enumerate(windows[:-1], 1):
            rate, tickets = failing_throughout(window.sum(0).tolist())
            before, drifted = _baseline_rate(self.settled, window), _baseline_rate(windows[-1] - window, window)
            found = tickets * (_likelihood(rate, before) - _likelihood(rate, drifted))
            if found > evidence and drifted > before and not is_large(before, rate):
                best, evidence = size, found
        # Or the runs since the alarm, taken together, have turned out to be no real rise.
        if not best and not is_large(_baseline_rate(self.settled, windows[-1]), _rate(windows[-1]), slack=0.5):
            best = 1
        if best:
            self.blocks, self.since, self.p = self.blocks[-best:], None, None


def _tickets(counts: Array) -> int:
    return int(counts[:, 0, ANSWERED].sum())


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


def is_large(before: float, now: float, slack: float = 1) -> bool:
    """Odds, not rates, are compared, so that a rate above two thirds can still rise."""
    odds_ratio = 1 + (MIN_ODDS_RATIO - 1) * slack
    return now - before >= MIN_RISE * slack - 1e-12 and now * (1 - before) >= odds_ratio * before * (1 - now)


def _likelihood(observed: float, rate: float) -> float:
    rate = min(max(rate, 1e-3), 1 - 1e-3)
    return observed * math.log(rate) + (1 - observed) * math.log(1 - rate)
