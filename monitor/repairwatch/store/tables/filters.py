"""The one filter of results, as SQL. A result is found by its columns, and by the labels that it was stored with."""

from dataclasses import dataclass
from typing import Any

from repairwatch.core.result import Outcome
from repairwatch.core.ticket import Source
from repairwatch.core.words import encodable

FIRST_TRY, REPAIRED, TRIAL = "first_try", "repaired", "trial"
OUTCOMES = (*Outcome, FIRST_TRY, REPAIRED)
SOURCES = (*Source, TRIAL)


@dataclass(frozen=True)
class ResultFilter:
    """A result must match every field that is set. A trial counts as a probe, unless `has_trials` is off."""

    target: str | None = None
    cause: str | None = None
    outcome: str | None = None
    wrapper: str | None = None
    tag: str | None = None
    ticket: str | None = None
    ticket_key: int | None = None  # with `ticket` and `target`: which of the tickets with that id
    run: int | None = None
    source: str | None = None
    wrong: str | None = None  # a field
    since: float | None = None
    until: float | None = None
    has_trials: bool = True

    def labels(self) -> list[str]:
        """Returns the labels that a result must have, roughly the rarest first."""
        given = {
            "source": None if self.source == Source.PROBE else self.source,
            "cause": self.cause,
            "outcome": None if self.outcome in (Outcome.VALID, FIRST_TRY) else self.outcome,
            "wrapper": self.wrapper,
            "wrong": self.wrong,
            "tag": self.tag,
        }
        return [encodable(f"{kind} {value}") for kind, value in given.items() if value is not None]

    def sql(self) -> tuple[str, list[Any]]:
        """A condition on a table named `r`, and its values. It names a column only if the filter needs it."""
        has_label = "EXISTS (SELECT 1 FROM labels WHERE label = ? AND seq = r.seq)"
        clauses: list[tuple[str, Any]] = [
            ("r.target = ?", self.target),
            ("r.ticket = ?", self.ticket),
            ("r.ticket_key = ?", self.ticket_key),
            ("r.run = ?", self.run),
            ("r.finished >= ?", self.since),
            ("r.finished < ?", self.until),
            ("r.source = ?", self.source if self.source == Source.PROBE else None),
            ("r.outcome = ?", Outcome.VALID if self.outcome in (Outcome.VALID, FIRST_TRY) else None),
            (f"NOT {has_label}", f"outcome {REPAIRED}" if self.outcome == FIRST_TRY else None),
            (f"NOT {has_label}", None if self.has_trials else f"source {TRIAL}"),
            *((has_label, label) for label in self.labels()),
        ]
        given = [(clause, value) for clause, value in clauses if value is not None]
        return " AND ".join(clause for clause, _ in given) or "1", [value for _, value in given]

    def index(self) -> tuple[str, list[Any]]:
        """Where the fewest candidates are to be had, in order: a table named `c`, with a condition and its values."""
        own, target = (" AND target = ?", [self.target]) if self.target else ("", [])
        if self.run is not None:
            return "results c INDEXED BY results_by_run WHERE run = ?", [self.run]
        if self.ticket_key is not None:
            wording = "results c INDEXED BY results_by_wording WHERE ticket = ? AND ticket_key = ?"
            return f"{wording}{own}", [self.ticket, self.ticket_key, *target]
        if self.ticket is not None:
            return f"results c INDEXED BY results_by_ticket WHERE ticket = ?{own}", [self.ticket, *target]
        if labels := self.labels():
            return f"labels c WHERE label = ?{own}", [labels[0], *target]
        return f"results c WHERE 1{own}", target
