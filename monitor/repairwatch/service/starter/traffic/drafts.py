"""Makes a suite and a target's request keys from the calls of one prompt."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from repairwatch.core.judge import judge
from repairwatch.core.reply.turns import read_turns
from repairwatch.core.result import Reply
from repairwatch.core.schema.validator import Schema
from repairwatch.core.traffic import SAMPLING, TrafficCall
from repairwatch.service.starter.traffic.masking import masked_turn
from repairwatch.service.starter.traffic.prompts import messages_of
from repairwatch.service.starter.traffic.sample import TICKETS, Input, varied
from repairwatch.service.starter.traffic.schemas import RECENT
from repairwatch.service.starter.traffic.templates import SeenRequest, template_of
from repairwatch.suite.messages import Template

_FEW = 5


class TargetDraft(NamedTuple):
    template: Template
    inputs: list[Input]  # masked, if that was asked for


def draft_of(
    calls: Sequence[TrafficCall], schema: Schema, mask: bool, notes: list[str], known: Sequence[str] = ()
) -> TargetDraft:
    """Masking comes first. Otherwise a number could be cut in two, between the fixed words and a ticket."""
    every = [Input(SeenRequest(messages_of(call), call.started), _cause(call, schema)) for call in calls]
    chosen = [*varied(every[:-RECENT], TICKETS - RECENT), *every[-RECENT:]]  # the newest show the present wording
    if mask:
        chosen = [
            Input(each.example._replace(messages=tuple(map(masked_turn, each.example.messages))), each.cause)
            for each in chosen
        ]
    template = template_of([each.example for each in chosen], known)
    read_turns(template.content)  # raises if a messages file cannot hold them
    if (distinct := len({tuple(each.example.messages) for each in chosen})) < _FEW:
        notes.append(f"Only {distinct} of its calls differ, so check which words of the messages are really fixed.")
    if template.date_formats:
        notes.append("A date in its messages was the day of the call, so it is now {today}, which follows UTC.")
    return TargetDraft(template, chosen)


def _cause(call: TrafficCall, schema: Schema) -> str | None:
    causes = judge(call.answer, schema).causes if isinstance(call.answer, Reply) else ()
    return causes[0].value if causes else None


def usual(values: Iterable[Any]) -> Any:
    """Returns the value that more than half of the newest calls have, if there is one."""
    newest = list(values)[-RECENT:]
    return next((value for value, count in Counter(newest).most_common(1) if 2 * count > len(newest)), None)


def request_keys(calls: Sequence[TrafficCall]) -> dict[str, Any]:
    """Returns a target's keys for the model, the sampling and the schema's way of being sent, as far as reported."""
    keys = {key: usual(call.sampling.get(key) for call in calls) for key in SAMPLING}
    keys |= {key: int(keys[key]) for key in ("max_tokens", "seed") if keys[key] is not None}
    if keys["max_tokens"] is not None and keys["max_tokens"] < 1:  # Ollama's way to say that there is no cap
        keys["max_tokens"] = None
    keys["model"] = usual(call.model for call in calls) or calls[-1].model
    if usual(bool(call.tool) for call in calls):
        name = usual(call.tool for call in calls)
        keys |= {"response_format": "tool", "tool_name": name if re.fullmatch(r"[\w.:-]{1,128}", name or "") else None}
    elif usual(bool(call.schema) for call in calls):
        keys["response_format"] = "json_schema"
    return {key: value for key, value in keys.items() if value is not None}
