"""The data of an attempt's breadcrumb. The ticket page shows the same fields."""

from typing import Any

from repairwatch.core.result import Attempt
from repairwatch.core.words import encodable


def breadcrumb_data(attempt: Attempt, include_text: bool) -> dict[str, Any]:
    """Returns at most ten keys, because Sentry drops the rest."""
    reply = attempt.reply
    data = {
        "attempt": attempt.number,
        "verdict": attempt.verdict.value,
        "cause": attempt.cause and attempt.cause.value,
        "finish_reason": reply and reply.finish_reason,
        "length": reply and reply.length,
        "fence_start": reply and reply.fence_start,
        "wrappers": [wrapper.value for wrapper in attempt.wrappers],
        "served_model": reply and reply.model,
    }
    if not include_text:  # errors quote the reply, and even their paths are the reply's own keys
        return data
    errors = [encodable(f"{error.path} {error.message}") for error in attempt.errors[:5]]
    return data | {"preview": reply and encodable(reply.preview), "errors": errors}
