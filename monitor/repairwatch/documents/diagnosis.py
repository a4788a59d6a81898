"""The judgement of one reply."""

from typing import Any, Self

from pydantic import Field

from repairwatch.core.advice import advise
from repairwatch.core.result import Attempt, Cause, Diagnosis, Error, Reply, Verdict, Wrapper
from repairwatch.documents.base import Document


class Classification(Document):
    verdict: Verdict = Field(description="Whether the reply passed, or the stage at which it failed.")
    causes: tuple[Cause, ...] = Field(description="Why it failed, in alphabetical order.")
    wrappers: tuple[Wrapper, ...] = Field(description="What stood around the JSON.")

    @staticmethod
    def of(found: Attempt | Diagnosis) -> "Classification":
        return Classification(verdict=found.verdict, causes=found.causes, wrappers=found.wrappers)

    @property
    def label(self) -> str:
        return (", ".join(self.causes) or "valid") + (f" (in {', '.join(self.wrappers)})" if self.wrappers else "")


class DiagnosisDocument(Classification):
    errors: tuple[Error, ...] = Field(description="Each thing that is wrong with the reply.")
    record: Any = Field(description="The valid record, or null.")
    length: int = Field(description="The reply's length in characters.")
    preview: str = Field(description="Its first 200 characters.")
    fence_start: bool = Field(description="Whether it opens with a Markdown fence.")
    advice: str | None = Field(description="What to try for its first cause.")

    @classmethod
    def of_reply(cls, reply: Reply, found: Diagnosis) -> Self:
        return cls(
            verdict=found.verdict,
            causes=found.causes,
            wrappers=found.wrappers,
            errors=found.errors,
            record=found.record,
            length=reply.length,
            preview=reply.preview,
            fence_start=reply.fence_start,
            advice=advise(found.causes[0], reply).line if found.causes else None,
        )
