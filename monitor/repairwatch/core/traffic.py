"""One call that production made, in no instrumentation's terms."""

from dataclasses import dataclass, field
from typing import Any

from repairwatch.core.request import ChatMessage
from repairwatch.core.result import Reply, Unavailable

SAMPLING = ("temperature", "top_p", "max_tokens", "seed")


@dataclass(frozen=True, slots=True)
class TrafficCall:
    """Whatever the instrumentation does not report is None.

    `answer` is None if the reply is absent, redacted or cut by a length limit. That is never the model's failure.
    """

    id: str  # the same each time that this call is exported or read
    started: float
    latency: float | None
    answer: Reply | Unavailable | None
    messages: tuple[ChatMessage, ...] | None = None
    service: str | None = None
    trace_id: str | None = None
    model: str | None = None  # as it was requested
    sampling: dict[str, float] = field(default_factory=dict)  # by the keys in SAMPLING
    schema: dict[str, Any] | None = None  # of the response format, or of the one tool
    tool: str | None = None  # the name of the one tool that was offered or forced
    provider: str | None = None
    base_url: str | None = None
    is_prompt_partial: bool = False  # a limit or a redaction took some of `messages`, so they are not what was sent
