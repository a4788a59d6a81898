"""The JSON of `status`, `baseline` and the actions."""

from collections.abc import Sequence
from typing import Self

from pydantic import Field

from repairwatch.documents.base import Document, Time
from repairwatch.documents.figures import Changes, Figures, Named, ProblemDocument, Verdicts, changes, figures, verdicts
from repairwatch.documents.incidents import ChangeDocument, IncidentDocument
from repairwatch.documents.traffic import TrafficDocument
from repairwatch.problems.monitor import MonitorKind, MonitorProblem
from repairwatch.problems.problem import Severity
from repairwatch.problems.status import TargetStatus


class BaselineStart(Document):
    started: Time = Field(description="When the baseline began.")
    note: str = Field(description="Why it began.")


class SpendingDocument(Document):
    """Amounts are in the currency of the target's prices."""

    month: str = Field(description="The calendar month in UTC, as 2027-03.")
    limit: float | None = Field(description="The target's `cost_per_month`.")
    calls: int = Field(description="The calls that are counted in this month.")
    spent: float = Field(description="What they have cost.")
    unconfirmed: float = Field(
        description="The part of `spent` that is the worst case of calls with no reported usage."
    )


class SilenceDocument(Document):
    since: Time = Field(description="When the silence began.")
    until: Time = Field(description="When it ends.")
    note: str = Field(description="Why it was set.")


class StatusDocument(Changes, Verdicts, Figures, Named):
    last_run: Time | None = Field(description="When the last run ended.")
    last_reply: Time | None = Field(description="When a probe last brought a reply.")
    baseline: BaselineStart | None = Field(description="When the setup was put in force, and why.")
    accepted: BaselineStart | None = Field(description="The latest acceptance under it, with its note.")
    problems: list[ProblemDocument] = Field(description="The target's open problems, worst first.")
    paused: bool = Field(description="Whether the config has paused the target.")
    silence: SilenceDocument | None = Field(description="The silence that is in force, or null.")
    traffic: TrafficDocument | None = Field(description="Production's recent calls. Null until one has come.")
    spending: SpendingDocument | None = Field(description="This month's cost. Null if the target has no prices.")
    undelivered: int = Field(description="Webhook messages that wait in the outbox.")

    @classmethod
    def of(cls, status: TargetStatus) -> Self:
        state, change = status.state, status.setup_change
        return cls(
            name=status.name,
            **figures(state.recent),
            **verdicts(state),
            **changes(status),
            last_run=state.last_run,
            last_reply=status.last_reply,
            baseline=BaselineStart(started=change.at, note=change.note) if change else None,
            accepted=BaselineStart(started=at, note=status.baseline.accepted_note)
            if (at := status.baseline.accepted_at)
            else None,
            problems=list(map(ProblemDocument.of, status.problems)),
            paused=status.is_paused,
            silence=SilenceDocument(**status.silence._asdict()) if status.silence else None,
            traffic=TrafficDocument.of(status),
            spending=SpendingDocument(**status.spending._asdict()) if status.spending else None,
            undelivered=status.backlog.size,
        )


class MonitorProblemDocument(Document):
    kind: MonitorKind = Field(description="The kind of problem.")
    severity: Severity = Field(description="How urgent it is.")
    since: Time = Field(description="When it began.")
    summary: str = Field(description="What is wrong.")
    advice: str = Field(description="What to do about it.")


class StatusList(Document):
    targets: list[StatusDocument] = Field(description="Each target, with the figures of its recent runs.")
    problems: list[MonitorProblemDocument] = Field(description="The problems of the monitor itself.")

    @classmethod
    def of(cls, statuses: Sequence[TargetStatus], problems: Sequence[MonitorProblem]) -> Self:
        return cls(
            targets=list(map(StatusDocument.of, statuses)),
            problems=[
                MonitorProblemDocument(
                    kind=each.kind, severity=each.severity, since=each.since, summary=each.summary, advice=each.advice
                )
                for each in problems
            ],
        )


class ActionDocument(Document):
    """What an action has done, and how the target stands after it."""

    accepted: list[int] = Field(description="The ids of the incidents that it has ended.")
    target: StatusDocument = Field(description="The target's status after the action.")


class SetupChangeDocument(BaselineStart):
    setup: dict[str, str] = Field(description="Each part of the setup, by name.")


class TimelineEntryDocument(Document):
    at: Time = Field(description="When it happened.")
    what: str = Field(description="What happened or changed.")
    old: str = Field(description="The value before, if there was one.")
    new: str = Field(description="The value after, or the note.")


class BaselineDocument(Verdicts, Named):
    baselines: list[SetupChangeDocument] = Field(description="Each time that a setup was put in force.")
    changes: list[TimelineEntryDocument] = Field(
        description="The target's history, such as a new served model or a silence."
    )
    incidents: list[IncidentDocument] = Field(description="Its incidents, open and ended.")
    shifts: list[ChangeDocument] = Field(description="The details of those incidents that are changes.")
    accepted: list[int] = Field(description="The incidents that this very command has ended.")


class BaselineList(Document):
    targets: list[BaselineDocument] = Field(description="Each target's baselines and incidents.")
