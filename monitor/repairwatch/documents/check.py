"""The JSON of `check`."""

from typing import Any, Self

from pydantic import Field

from repairwatch.core.result import UnavailableCause
from repairwatch.core.words import encodable
from repairwatch.documents.base import Document
from repairwatch.documents.figures import SensitivityDocument
from repairwatch.suite.load import Suite
from repairwatch.suite.readers.summary import TicketFileSummary


class TicketColumns(Document):
    """The columns or keys that were read, as the file spells them."""

    id: list[str] = Field(description="The id's column. Empty if every id is made from the ticket's text.")
    text: list[str] = Field(description="The columns that are joined into the text.")
    tags: list[str] = Field(description="The columns of the tags.")
    expected: list[str] = Field(description="The columns of the answers.")
    fields: list[str] = Field(description="The other columns that the messages ask for.")


class SuiteSummary(Document):
    name: str | None = Field(description="The suite's name, or null for `[suite]`.")
    tickets: int = Field(description="How many tickets were read.")
    with_answers: int = Field(description="How many of them have an answer.")
    columns: TicketColumns = Field(description="The columns that were used.")
    left_out: list[str] = Field(description="Columns that look like text, and are not sent.")
    first_prompt: str = Field(description="The first ticket, as it will be sent: the user's last turn.")
    first_messages: list[dict[str, Any]] = Field(description="The same, with every turn.")
    warnings: list[str] = Field(description="What was guessed or passed over, and what the schema does not enforce.")

    @classmethod
    def of(cls, name: str | None, suite: Suite, tickets_read: TicketFileSummary) -> Self:
        first = suite.prompt(suite.tickets[0])
        return cls(
            name=name,
            tickets=len(suite.tickets),
            with_answers=sum(ticket.expected is not None for ticket in suite.tickets),
            columns=TicketColumns(**tickets_read.columns),
            left_out=tickets_read.left_out,
            first_prompt=encodable(first.text),
            first_messages=first.as_json(),
            warnings=[*suite.schema.warnings, *tickets_read.notes],
        )


class LiveCall(Document):
    ok: bool = Field(description="Whether the call brought a reply.")
    cause: UnavailableCause | None = Field(description="Why it brought none.")
    detail: str = Field(description="What happened, in words.")
    advice: str | None = Field(description="What to try.")
    logprobs: bool | None = Field(
        default=None, description="Whether logprobs came. Null if they were not asked for, or if that is not known."
    )
    logprobs_detail: str | None = Field(default=None, description="The same in words.")


class MonthForecast(Document):
    """A month of scheduled runs. Amounts are in the currency of the target's prices."""

    days: int = Field(description="The length of the month that is forecast.")
    tickets: float = Field(description="The tickets that the schedule, the quota and the cap allow.")
    calls: float = Field(description="The calls that they usually need.")
    input_tokens: float = Field(description="The input tokens of those calls.")
    output_tokens: float = Field(description="Their output tokens.")
    cost: float | None = Field(description="Their usual cost. Null if the target has no prices.")
    worst_case_cost: float | None = Field(
        description="The cost if every ticket took three calls, each as long as it may be."
    )
    limit: float | None = Field(description="The target's `cost_per_month`.")
    detectable: float | None = Field(
        description="The lowest exhaustion rate that would show within the month, four times in five."
    )


class TargetCheck(Document):
    name: str = Field(description="The target's name.")
    model: str | None = Field(description="The model that it asks for.")
    suite: SuiteSummary = Field(description="What was read of its suite.")
    runs_per_day: float = Field(description="Scheduled runs in a day.")
    tickets_per_day: float = Field(description="Tickets in a day, at their usual cost.")
    worst_case_tickets_per_day: float = Field(description="Tickets in a day if each needs both repairs.")
    worst_case_calls_per_day: float = Field(description="The calls that those would need.")
    worst_case_tokens_per_day: float = Field(description="The tokens that those would need.")
    days_to_full_pass: float = Field(description="Days until every ticket has been sent once.")
    limited_by: str = Field(description="`schedule`, or the config key of the limit that binds.")
    measured: bool = Field(description="Whether the forecast comes from recent runs, and not from assumptions.")
    exhaustion_rate: float = Field(description="The rate from which a rise is reckoned.")
    detectable_in_a_day: float | None = Field(description="The lowest exhaustion rate that would show within a day.")
    detectable_in_a_week: float | None = Field(description="The same within a week.")
    month: MonthForecast = Field(description="The forecast for a month.")
    sensitivity: list[SensitivityDocument] | None = Field(
        description="The smallest changes of answers that would show. Null until its runs have measured their noise."
    )
    baseline_changes: list[str] = Field(description="The parts of the setup that differ from the one in force.")
    live: LiveCall | None = Field(description="The test call. Null without `--live`.")
    warnings: list[str] = Field(description="Where its protocol will refuse the request, or not do as it asks.")


class TrafficCheck(Document):
    name: str = Field(description="The target's name.")
    service: str | None = Field(description="The service whose calls it takes.")
    contains: str | None = Field(description="The text that their messages must hold.")
    probed: bool = Field(description="False if the target only listens.")
    fields: list[str] = Field(description="The fields of the schema that its calls are judged by.")


class WebhookTest(Document):
    ok: bool = Field(description="Whether the webhook took the test message.")
    detail: str = Field(description="What happened, in words.")


class CheckDocument(Document):
    webhook: WebhookTest | None = Field(description="The test of the webhook, or null if none was made.")
    suite: SuiteSummary | None = Field(
        description="`[suite]`, or else the first target's. Null if no target is probed."
    )
    targets: list[TargetCheck] = Field(description="The targets that are probed.")
    traffic: list[TrafficCheck] = Field(description="The targets that have `traffic`.")
