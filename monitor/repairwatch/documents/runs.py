"""The JSON of `run` and `demo`."""

from collections.abc import Sequence
from typing import Self

from pydantic import Field

from repairwatch.documents.base import Document
from repairwatch.documents.figures import Changes, Figures, Named, ProblemDocument, Verdicts, changes, figures, verdicts
from repairwatch.documents.gates import AgainstDocument, Gate
from repairwatch.probing.dispatch import Stop
from repairwatch.probing.runner import RunReport


class RunDocument(Changes, Verdicts, Figures, Named):
    run: int | None = Field(description="The run's id. Null if it sent nothing.")
    trial: bool = Field(description="Whether the run was a trial, which enters no verdict.")
    planned: int = Field(description="How many tickets it meant to send.")
    stopped: Stop | None = Field(
        description="Why it ended early, or null. `allowance` is the day's quota, and `share` this run's part."
    )
    new_baseline: str | None = Field(description="Why this run started a new baseline, or null.")
    gates: list[Gate] = Field(description="The verdict on each fixed limit.")
    against: AgainstDocument | None = Field(description="The verdict of `--against`, or null.")
    problems: list[ProblemDocument] = Field(description="The target's open problems, worst first.")

    @classmethod
    def of(cls, report: RunReport, gates: Sequence[Gate], against: AgainstDocument | None) -> Self:
        start = report.start
        return cls(
            name=report.target.name,
            **figures(report.tally),
            **verdicts(report.status.state),
            **changes(report.status),
            run=start.run.id if start and report.tally.tickets else None,
            trial=report.is_trial,
            planned=report.planned,
            stopped=report.stop,
            new_baseline=start.note if start else None,
            gates=list(gates),
            against=against,
            problems=list(map(ProblemDocument.of, report.status.problems)),
        )


class RunList(Document):
    targets: list[RunDocument] = Field(description="Each target's run.")


class DemoDocument(RunList):
    recorded: bool = Field(default=True, description="Always true, because the replies are recorded.")
    notice: str = Field(description="Where the recordings come from.")
    runs: list[RunDocument] = Field(description="Each run of the target whose model gets worse.")
    silent_swap: list[RunDocument] = Field(description="Each run of the target whose model is swapped in silence.")
    harder_inputs: list[RunDocument] = Field(description="Each run of the target whose users send harder inputs.")
