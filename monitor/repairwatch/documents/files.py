"""The JSON of the commands that write files."""

from pydantic import Field

from repairwatch.documents.base import Document


class InitDocument(Document):
    config: str = Field(description="The config file.")
    targets: list[str] = Field(description="The names of its targets.")
    files: list[str] = Field(description="The files that were written.")
    notes: list[str] = Field(description="What to know or check.")
    differences: list[str] = Field(
        description="How production's request differs from the one that the config sends, or sent."
    )


class TicketsDocument(Document):
    file: str = Field(description="The file that was written.")
    target: str = Field(description="The target whose traffic was read.")
    tickets: int = Field(description="How many tickets the file has.")
    failed: int = Field(description="How many of them had a first reply that failed in production.")
    notes: list[str] = Field(description="What to know or check.")


class AnswersDocument(Document):
    file: str = Field(description="The file that was written.")
    target: str = Field(description="The target whose replies were read.")
    tickets: int = Field(description="How many tickets the file has.")
    labelled: int = Field(description="How many of them got an answer from the model.")
    wavering: int = Field(description="How many of those have replies that disagree.")
    without_replies: int = Field(description="How many tickets have no valid record to draw on.")
    free_text: list[str] = Field(description="The fields that were left out as free text.")
    notes: list[str] = Field(description="What to know or check.")


class DashboardsDocument(Document):
    folder: str = Field(description="The folder that was written to.")
    files: list[str] = Field(description="The files that were written.")


class BackupDocument(Document):
    backup: str = Field(description="The file that was written.")
    bytes: int = Field(description="Its size.")


class ReportDocument(Document):
    report: str = Field(description="The file that was written.")
