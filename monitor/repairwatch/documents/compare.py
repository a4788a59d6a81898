"""The JSON of `compare`."""

from typing import Literal

from pydantic import Field

from repairwatch.core.strategies import Strategy
from repairwatch.documents.base import Document
from repairwatch.documents.figures import Figures, Named
from repairwatch.documents.gates import FieldAgreement
from repairwatch.probing.dispatch import Stop
from repairwatch.stats.intervals import Rate


class SideDocument(Figures, Named):
    target: str = Field(description="The target that this side used.")
    strategy: Strategy = Field(description="The repair strategy that it used.")
    stopped: Stop | None = Field(description="Why it ended before its last ticket, or null.")
    measures: dict[str, float | None] = Field(
        description="Each measure over all of this side's tickets. Null where unknown."
    )


class PairedDifference(Document):
    """Both sides' means over the tickets that could be measured on both, and B minus A.

    Exhaustion, calls and tokens are estimates of what they would be had no repair been lost.
    """

    measure: str = Field(description="What is compared, such as `exhaustion` or `latency`.")
    is_share: bool = Field(description="Whether it is a share from 0 to 1.")
    pairs: int = Field(description="The tickets that could be measured on both sides.")
    a: float | None = Field(description="The first side's figure.")
    b: float | None = Field(description="The other side's figure.")
    difference: Rate | None = Field(description="`b` minus `a`.")
    better: Literal["a", "b"] | None = Field(
        description="The side that is better, or null if there is no clear difference."
    )
    conclusion: str = Field(description="The same in words.")


class AgainstFirst(Named):
    differences: list[PairedDifference] = Field(description="How this side differs from the first on each measure.")
    agreement: list[FieldAgreement] = Field(description="How often their records agree on each field.")


class CompareDocument(Document):
    sides: list[SideDocument] = Field(description="Each target, or each strategy.")
    against_first: list[AgainstFirst] = Field(description="Each further side, held against the first.")
