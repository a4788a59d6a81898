"""What is known of a target after its latest run. It is worked out once, stored, and read by everything else."""

from dataclasses import dataclass, field

from repairwatch.core.result import UnavailableCause
from repairwatch.core.signals import Drift, Finding, Signal
from repairwatch.core.tally import Tally

DOWN_AFTER_LOST_TICKETS = 3


@dataclass(frozen=True)
class Change:
    """The provider served another `model`, `provider` or `fingerprint`; or someone `accepted` drift, with a note."""

    at: float
    what: str
    old: str
    new: str


@dataclass(frozen=True)
class Run:
    started: float
    finished: float
    drifted: bool
    tally: Tally


@dataclass(frozen=True)
class Standing:
    """`recent_counts` tallies the latest run that judged anything, with those before it if it was small."""

    findings: dict[Signal, Finding] = field(default_factory=lambda: dict.fromkeys(Signal, Finding()))
    recent_counts: dict[str, int] = field(default_factory=dict)
    last_counts: dict[str, int] = field(default_factory=dict)
    last_run: float | None = None
    last_reply: float | None = None
    last_change: float | None = None
    lost_in_a_row: int = 0
    blocked: UnavailableCause | None = None

    @property
    def recent(self) -> Tally:
        return Tally(self.recent_counts)

    @property
    def last(self) -> Tally:
        return Tally(self.last_counts)

    @property
    def is_down(self) -> bool:
        """The last run judged nothing, and that was more than a stray lost call."""
        is_lasting = self.blocked is not None or self.lost_in_a_row >= DOWN_AFTER_LOST_TICKETS
        return is_lasting and not self.last.judged

    @property
    def drifting(self) -> list[Signal]:
        return [signal for signal, finding in self.findings.items() if finding.verdict is Drift.DRIFTING]

    @property
    def verdict(self) -> Drift:
        return Drift.DRIFTING if self.drifting else self.findings[Signal.EXHAUSTION].verdict
