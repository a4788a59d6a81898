"""The signals that are watched, and what can be said of each."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple


class Signal(StrEnum):
    EXHAUSTION = "exhaustion"
    PARSE = "parse"  # first attempts that fail to parse
    VALIDATION = "validation"  # first attempts that fail validation
    WRAPPERS = "wrappers"  # first attempts with any wrapper
    ACCURACY = "accuracy"  # each field of valid records, against the expected answer


class TrafficSignal(StrEnum):
    """What can go wrong with one of production's requests, the worst first."""

    WITHOUT_RECORD = "without_record"
    FAILED = "failed"  # its first call did not parse or validate
    RE_ASKED = "re_asked"
    LOST = "lost"


class TrafficVerdict(StrEnum):
    NO_DATA = "no_data"
    LEARNING = "learning"
    STEADY = "steady"
    CHANGED = "changed"
    WORSE = "worse"


# The signal of an incident that is about what is sent.
REQUEST = "request"
# Traffic gets no verdict before so many calls.
CALLS_TO_LEARN = 500


class Drift(StrEnum):
    """The verdict on a rate. Up to `drifting`, a later verdict outweighs an earlier one."""

    NO_DATA = "no_data"
    LEARNING = "learning"
    STABLE = "stable"
    DRIFTING = "drifting"
    REGRESSED = "regressed"  # worse than before our own edit


@dataclass(frozen=True)
class Finding:
    """The verdict on one signal. The rates are of failure, but for accuracy, where they are of right answers."""

    verdict: Drift = Drift.NO_DATA
    baseline: float | None = None
    current: float | None = None
    since: float | None = None
    p: float | None = None
    field: str | None = None
    flipped: tuple[str, ...] = ()
    explanation: str = ""


class Measure(NamedTuple):
    """One rate that is watched: a signal, and for accuracy its field."""

    signal: Signal
    field: str | None = None

    def shown(self, failure_rate: float | None) -> float | None:
        """People read accuracy as the share that is right."""
        return 1 - failure_rate if failure_rate is not None and self.signal is Signal.ACCURACY else failure_rate


FORMAT_MEASURES = tuple(Measure(signal) for signal in Signal if signal is not Signal.ACCURACY)
# The signals of incidents that are about lost calls: any of them, and those that befall the same tickets each time.
AVAILABILITY, REFUSED = "availability", "refused"


class RunSpan(NamedTuple):
    """Runs that a measure's baseline leaves out. `last_run` is None while their incident is open."""

    measure: Measure
    first_run: int
    last_run: int | None


class Aspect(StrEnum):
    """Something that is watched for a change in first replies. The last is the target's, and the others a ticket's."""

    ANSWERS = "answers"
    INPUT_TOKENS = "input_tokens"
    OUTPUT_TOKENS = "output_tokens"
    LATENCY = "latency"
    MODEL = "model"

    @property
    def signal(self) -> str:
        return "tokens" if self in (Aspect.INPUT_TOKENS, Aspect.OUTPUT_TOKENS) else self.value


CHANGE_SIGNALS = ("answers", "latency", "tokens")
# A change in the others may be the same model on a worse day.
SIGNS_OF_ANOTHER_MODEL = (Aspect.ANSWERS, Aspect.INPUT_TOKENS, Aspect.MODEL)


class ChangeVerdict(StrEnum):
    """A later verdict outweighs an earlier one. `repairwatch_change_verdict` exports the position."""

    NO_DATA = "no_data"
    LEARNING = "learning"
    STEADY = "steady"
    CHANGED = "changed"


class ChangeFinding(NamedTuple):
    verdict: ChangeVerdict = ChangeVerdict.NO_DATA
    why: str = ""
