"""Counts over results, and every figure derived from them. The CLI, the pages and the gauges all read these."""

from collections import Counter
from collections.abc import Iterable, Mapping

from repairwatch.core import rates
from repairwatch.core.loop import MAX_ATTEMPTS
from repairwatch.core.rates import Rate
from repairwatch.core.result import Verdict
from repairwatch.core.ticket import TicketResult

SERVED = ("model", "provider", "fingerprint")
ATTEMPTS = range(1, MAX_ATTEMPTS + 1)


class Tally:
    """Counts keyed `group:name`. Tallies add up, so that of a week is the sum of its runs'."""

    def __init__(self, counts: Mapping[str, int] | None = None) -> None:
        self.counts = Counter(counts)

    @classmethod
    def of(cls, items: Iterable[TicketResult]) -> "Tally":
        tally = cls()
        for item in items:
            tally.add(item)
        return tally

    @classmethod
    def total(cls, tallies: Iterable["Tally"]) -> "Tally":
        total = cls()
        for tally in tallies:
            total.counts.update(tally.counts)
        return total

    def add(self, item: TicketResult) -> None:
        counts = self.counts
        counts["tickets"] += 1
        counts["calls"] += len(item.result.attempts)
        for attempt in item.result.attempts:
            if attempt.cause:
                counts[f"{attempt.verdict}:{attempt.cause}"] += 1
            if (reply := attempt.reply) is None:
                continue
            counts[f"answered:{attempt.number}"] += 1
            if attempt.cause:
                counts[f"failed:{attempt.number}"] += 1
                if attempt.number in (1, MAX_ATTEMPTS):
                    counts[f"{attempt.verdict if attempt.number == 1 else 'last'}_cause:{attempt.cause}"] += 1
            for wrapper in attempt.wrappers:
                counts[f"wrapper:{wrapper}"] += 1
            if reply.input_tokens is None and reply.output_tokens is None:
                counts["tokens:unreported"] += 1
            counts["tokens:input"] += reply.input_tokens or 0
            counts["tokens:output"] += reply.output_tokens or 0
            counts["milliseconds"] += round(attempt.latency * 1000)
            for what in SERVED:
                if value := getattr(reply, what):
                    counts[f"{what}:{value}"] += 1
        for field, right in item.scores.items():
            counts[f"scored:{field}"] += 1
            counts[f"right:{field}"] += right

    def group(self, name: str) -> dict[str, int]:
        """The counts of one group, largest first.

        `parse`, `validation` and `unavailable` count attempts by cause. `parse_cause` and `validation_cause`
        count first attempts only, and `last_cause` the third attempts of exhausted tickets.
        """
        found = ((key.partition(":"), count) for key, count in self.counts.most_common())
        return {key: count for (group, _, key), count in found if group == name}

    @property
    def tickets(self) -> int:
        return self.counts["tickets"]

    @property
    def calls(self) -> int:
        return self.counts["calls"]

    @property
    def judged(self) -> int:
        """Tickets whose first attempt was answered."""
        return self.counts["answered:1"]

    @property
    def answered(self) -> int:
        return sum(self.counts[f"answered:{number}"] for number in ATTEMPTS)

    def valid_at(self, number: int) -> int:
        return self.counts[f"answered:{number}"] - self.counts[f"failed:{number}"]

    @property
    def valid(self) -> int:
        return sum(map(self.valid_at, ATTEMPTS))

    @property
    def repaired(self) -> int:
        return self.valid - self.valid_at(1)

    @property
    def exhausted(self) -> int:
        return self.counts[f"failed:{MAX_ATTEMPTS}"]

    @property
    def unavailable(self) -> int:
        return self.calls - self.answered

    @property
    def exhaustion(self) -> Rate | None:
        return rates.exhaustion([(self.counts[f"answered:{n}"], self.counts[f"failed:{n}"]) for n in ATTEMPTS])

    @property
    def first_try(self) -> Rate | None:
        return rates.share(self.valid_at(1), self.judged)

    @property
    def availability(self) -> Rate | None:
        return rates.share(self.answered, self.calls)

    def first_failures(self, stage: Verdict) -> Rate | None:
        return rates.share(sum(self.group(f"{stage}_cause").values()), self.judged)

    def scored(self) -> dict[str, tuple[int, int]]:
        """For each field, how many valid records had it right, and how many were scored."""
        return {field: (self.counts[f"right:{field}"], total) for field, total in sorted(self.group("scored").items())}

    @property
    def accuracy(self) -> dict[str, Rate]:
        return {field: rates.wilson(right / total, total) for field, (right, total) in self.scored().items()}

    @property
    def tokens(self) -> tuple[int, int] | None:
        """Input and output tokens; None if no reply reported any."""
        if self.counts["tokens:unreported"] == self.answered:
            return None
        return self.counts["tokens:input"], self.counts["tokens:output"]

    @property
    def mean_latency(self) -> float | None:
        return self.counts["milliseconds"] / self.answered / 1000 if self.answered else None
