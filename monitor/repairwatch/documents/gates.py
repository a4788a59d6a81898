"""The JSON of a run's gates: its fixed limits, and its comparison with an export."""

from enum import StrEnum

from pydantic import Field

from repairwatch.documents.base import Document


class Gate(Document):
    name: str = Field(description="The limit's flag, such as `max_exhaustion`.")
    limit: float = Field(description="The value that was given for it.")
    value: float | None = Field(description="This run's figure.")
    passed: bool | None = Field(
        description="Whether it passed. Null if there is no figure, or if that rests on too little."
    )


class FlipDocument(Document):
    ticket: str = Field(description="The ticket's id.")
    result: str = Field(description="The id of its result in this run.")
    evidence: str = Field(description="What was wrong.")


class MeasureDocument(Document):
    measure: str = Field(description="What is compared, such as `exhaustion`.")
    pairs: int = Field(description="The tickets that could be measured on both sides.")
    before: float | None = Field(description="The rate over those tickets in the export.")
    after: float | None = Field(description="The same rate in this run.")
    p: float = Field(description="The p-value of a loss.")
    passed: bool | None = Field(description="False if it is surely worse. Null if too little could be paired.")
    detectable: float | None = Field(description="The smallest loss that would have shown four times in five.")
    worse: list[FlipDocument] = Field(description="The tickets that got worse.")
    better: list[str] = Field(description="The ids of those that got better.")


class FieldKind(StrEnum):
    CLOSED = "closed"  # the schema allows only a few values
    OPEN = "open"  # a number, an id or another single word
    SIZE = "size"  # a list of objects, of which the number is compared
    TEXT = "text"


class ValueMove(Document):
    before: str = Field(description="The old value.")
    after: str = Field(description="The new value.")
    tickets: int = Field(description="How many tickets made this move.")


class TextFigures(Document):
    blank_before: float = Field(description='The share that is absent, empty, or a stand-in such as "N/A".')
    blank_after: float = Field(description="The same share on the other side.")
    length_before: float = Field(description="The mean length in characters.")
    length_after: float = Field(description="The same mean on the other side.")


class FieldAgreement(Document):
    """One field, over the tickets that have a valid record on both sides. `before` is the export or the first side."""

    field: str = Field(description="The field's path.")
    kind: FieldKind = Field(description="How the field is compared.")
    is_ignored: bool = Field(description='Whether the suite scores it as "ignore".')
    pairs: int = Field(description="The tickets that were compared.")
    same: int = Field(description="How many of them have the same value on both sides.")
    agreement: float | None = Field(description="The share of the pairs that are the same. Null for free text.")
    moves: list[ValueMove] = Field(description="The most common changes of value.")
    rose: int = Field(description="Pairs in which a number rose.")
    fell: int = Field(description="Pairs in which a number fell.")
    text: TextFigures | None = Field(description="For free text, the figures of both sides.")
    passed: bool | None = Field(
        default=None, description="Whether it meets `--min-agreement`. Null unless that could judge the field."
    )


class AgainstDocument(Document):
    target: str = Field(description="The target as the export names it.")
    sent: int = Field(description="Tickets that this run judged.")
    paired: int = Field(description="How many of them were paired with the export.")
    passed: bool | None = Field(description="False if any measure is surely worse. Null if too little could be paired.")
    measures: list[MeasureDocument] = Field(description="The test of each measure.")
    agreement: list[FieldAgreement] = Field(description="How often the records agree on each field.")
