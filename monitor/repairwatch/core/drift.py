"""Watches all of one target's signals under one baseline."""

import io
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from repairwatch.core.detector import ALPHA, Block, Detector
from repairwatch.core.exact import Array
from repairwatch.core.loop import MAX_ATTEMPTS
from repairwatch.core.result import Verdict
from repairwatch.core.signals import Drift, Finding, Signal
from repairwatch.core.ticket import TicketResult

# Learning ends with the second run, once more than one pass, or this many tickets, has been judged.
LEARNING_TICKETS = 60
Key = tuple[Signal, str]  # the field is empty but for accuracy


class Watch:
    def __init__(self, tickets: Sequence[str]) -> None:
        self.tickets = list(tickets)
        self._detectors: dict[Key, Detector] = {}
        self._latest: set[Key] = set()
        self._runs = 0
        self._judged = 0

    @property
    def is_learning(self) -> bool:
        return self._runs < 2 or self._judged < min(LEARNING_TICKETS, len(self.tickets) + 1)

    def add_run(self, started: float, items: Iterable[TicketResult]) -> None:
        observed = self._observe(items)
        self._latest = set(observed)
        if observed:
            self._runs += 1
            self._judged += int(observed[Signal.PARSE, ""][:, 0, 0].sum())
        fields = sum(signal is Signal.ACCURACY for signal, _ in observed)
        for key, counts in observed.items():
            detector = self._detectors.setdefault(key, Detector(np.zeros_like(counts)))
            alpha = ALPHA / fields if key[0] is Signal.ACCURACY else ALPHA
            detector.add(started, counts, alpha=None if self.is_learning else alpha)

    def accept(self) -> None:
        for detector in self._detectors.values():
            if detector.blocks:
                detector.accept(min(LEARNING_TICKETS, len(self.tickets)))

    def finding(self, signal: Signal) -> Finding:
        """For accuracy, that of the field which has fared worst."""
        findings = [self._finding(key) for key in self._detectors if key[0] is signal]
        order = list(Drift)
        worst = max(
            findings, key=lambda f: (order.index(f.verdict), (f.current or 0) - (f.baseline or 0)), default=None
        )
        if worst and signal is Signal.ACCURACY:
            baseline, current = (None if rate is None else 1 - rate for rate in (worst.baseline, worst.current))
            return replace(worst, baseline=baseline, current=current)
        return worst or Finding()

    def _finding(self, key: Key) -> Finding:
        detector = self._detectors[key]
        baseline, current = detector.rates()
        field = key[1] or None
        if detector.since is not None:
            flipped = tuple(self.tickets[index] for index in detector.flipped())
            return Finding(Drift.DRIFTING, baseline, current, detector.since, detector.p, field, flipped)
        if key not in self._latest:
            return Finding(Drift.NO_DATA, baseline, field=field)
        verdict = Drift.LEARNING if self.is_learning or baseline is None else Drift.STABLE
        return Finding(verdict, baseline, current, field=field)

    def _observe(self, items: Iterable[TicketResult]) -> dict[Key, Array]:
        positions = {ticket: index for index, ticket in enumerate(self.tickets)}
        seen: dict[Key, list[tuple[int, int, bool]]] = {}
        for item in items:
            index, first = positions[item.ticket.id], item.result.attempts[0]
            if first.reply is None:
                continue
            for attempt in item.result.attempts:
                if attempt.reply is not None:
                    failed = attempt.verdict is not Verdict.VALID
                    seen.setdefault((Signal.EXHAUSTION, ""), []).append((index, attempt.number - 1, failed))
            seen.setdefault((Signal.PARSE, ""), []).append((index, 0, first.verdict is Verdict.PARSE))
            seen.setdefault((Signal.VALIDATION, ""), []).append((index, 0, first.verdict is Verdict.VALIDATION))
            seen.setdefault((Signal.WRAPPERS, ""), []).append((index, 0, bool(first.wrappers)))
            for field, right in item.scores.items():
                seen.setdefault((Signal.ACCURACY, field), []).append((index, 0, not right))
        observed = {}
        for key, rows in seen.items():
            counts = np.zeros((len(self.tickets), MAX_ATTEMPTS if key[0] is Signal.EXHAUSTION else 1, 2), np.int32)
            tickets, stages, failures = np.array(rows).T
            np.add.at(counts, (tickets, stages, 0), 1)
            np.add.at(counts, (tickets, stages, 1), failures)
            observed[key] = counts
        return observed

    def to_bytes(self) -> bytes:
        """An `.npz` archive: `meta` as JSON, and per detector its settled counts followed by its blocks."""
        detectors = [
            {"key": key, "latest": key in self._latest, "since": d.since, "p": d.p}
            | {"started": [block.started for block in d.blocks]}
            for key, d in self._detectors.items()
        ]
        meta = {"tickets": self.tickets, "runs": self._runs, "judged": self._judged, "detectors": detectors}
        arrays = [np.array([d.settled, *(b.counts for b in d.blocks)], np.int32) for d in self._detectors.values()]
        buffer = io.BytesIO()
        np.savez_compressed(buffer, *arrays, meta=np.frombuffer(json.dumps(meta).encode(), np.uint8))
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Watch":
        with np.load(io.BytesIO(data)) as archive:
            meta = json.loads(archive["meta"].tobytes())
            watch = cls(meta["tickets"])
            watch._runs, watch._judged = meta["runs"], meta["judged"]
            for index, saved in enumerate(meta["detectors"]):
                key = (Signal(saved["key"][0]), saved["key"][1])
                settled, *counts = archive[f"arr_{index}"]
                blocks = [Block(*pair) for pair in zip(saved["started"], counts, strict=True)]
                watch._detectors[key] = Detector(settled, blocks, saved["since"], saved["p"])
                if saved["latest"]:
                    watch._latest.add(key)
        return watch
