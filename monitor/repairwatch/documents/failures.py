"""The JSON of `failures`."""

from typing import Self

from pydantic import Field

from repairwatch.core.result import Cause, Outcome, Verdict
from repairwatch.core.ticket import TicketResult
from repairwatch.documents.base import Document, Time


class Example(Document):
    id: str = Field(description="The result's id, for `show`.")
    ticket: str = Field(description="The ticket's id.")
    time: Time = Field(description="When the result ended.")
    outcome: Outcome = Field(description="How it ended.")
    evidence: str | None = Field(description="What was wrong. Null once the text has been pruned.")

    @classmethod
    def of(cls, item: TicketResult, cause: Cause) -> Self:
        evidence = None if item.pruned else item.result.attempt_with(cause).evidence
        return cls(
            id=item.id, ticket=item.ticket.id, time=item.finished, outcome=item.result.outcome, evidence=evidence
        )


class CauseGroup(Document):
    target: str = Field(description="The target's name.")
    stage: Verdict = Field(description="The stage at which these attempts failed.")
    cause: Cause = Field(description="Their cause.")
    last_seen: Time = Field(description="When it last occurred.")
    look_at: str = Field(description="Where the fault usually lies.")
    advice: str = Field(description="What to try.")
    examples: list[Example] = Field(description="Some results that had this cause.")


class FailureGroupDocument(CauseGroup):
    attempts: int = Field(description="How many attempts had this cause.")
    tickets: int = Field(description="How many results they belong to.")


class TrafficFailureGroup(CauseGroup):
    """The calls are counted by whole hours. The examples are from the stored sample, so there may be none."""

    calls: int = Field(description="How many of production's calls had this cause.")


class FailuresDocument(Document):
    since: Time | None = Field(description="The start of the time that is covered.")
    until: Time | None = Field(description="Its end, or null for now.")
    failures: list[FailureGroupDocument] = Field(description="The probes' failures, by target and cause.")
    traffic: list[TrafficFailureGroup] = Field(description="Production's failures, by target and cause.")
