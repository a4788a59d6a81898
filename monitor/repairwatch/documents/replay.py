"""The JSON of `replay`."""

from pydantic import Field

from repairwatch.documents.base import Document
from repairwatch.documents.diagnosis import Classification


class Rejudged(Document):
    id: str = Field(description="The result's id.")
    target: str = Field(description="The target's name.")
    ticket: str = Field(description="The ticket's id.")
    attempt: int = Field(description="The attempt, from 1 to 3.")
    before: Classification = Field(description="The judgement that is stored.")
    after: Classification = Field(description="Today's judgement.")


class ReplayDocument(Document):
    replies: int = Field(description="How many replies were judged again.")
    changed: int = Field(description="How many got another judgement.")
    pruned: int = Field(description="How many results were passed over, because their text has been pruned.")
    changes: list[Rejudged] = Field(description="The replies that got another judgement.")
