"""The error block that a repair adds to the task."""

import json
from enum import StrEnum

from repairwatch.core.result import Attempt, Verdict
from repairwatch.core.schema import Schema

# Raise this with any change to the wording. It starts new baselines, so the change is not read as drift.
WORDING_VERSION = 1
MAX_BLOCK_LENGTH = 900


class Strategy(StrEnum):
    PATHS = "paths"  # names the failing paths
    SCHEMA = "schema"  # restates the whole schema


def repair_prompt(task: str, failed: Attempt, schema: Schema, strategy: Strategy) -> str:
    """The unchanged task plus one block about the last attempt. The second repair never equals the first."""
    lines = ["Your last reply was rejected." if failed.number == 1 else "Your reply was rejected again."]
    if strategy is Strategy.SCHEMA:
        lines.append(f"It must fit this JSON Schema: {json.dumps(schema.document, ensure_ascii=False)}")
    elif failed.verdict is Verdict.VALIDATION:
        lines += [f"{error.path} {error.message}" for error in failed.errors]
    lines.append("Reply with one JSON object, with no prose, fence or trailing text.")
    return task + "\n\n" + "\n".join(lines)


def longest_block(schema: Schema, strategy: Strategy) -> int:
    """No block is longer than this many characters. Quota is held for it before a ticket starts."""
    return MAX_BLOCK_LENGTH + (len(json.dumps(schema.document)) if strategy is Strategy.SCHEMA else 0)
