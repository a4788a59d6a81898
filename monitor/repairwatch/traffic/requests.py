"""Says where a call of production's differs from what the probes send."""

import math
import re
from collections.abc import Sequence
from difflib import unified_diff
from functools import lru_cache
from typing import Any

from repairwatch.adapters.chat import SCHEMA_PLACEHOLDER, body_of
from repairwatch.adapters.protocols.registry import PROTOCOLS
from repairwatch.adapters.requests import request_of
from repairwatch.config.model import Target
from repairwatch.core.judge import judge
from repairwatch.core.request import SYSTEM_ROLES, ChatMessage, Mode, Prompt
from repairwatch.core.result import Reply, Verdict
from repairwatch.core.schema.likeness import is_same_schema
from repairwatch.core.traffic import SAMPLING, TrafficCall
from repairwatch.core.words import one_line
from repairwatch.suite.load import Suite
from repairwatch.suite.messages import Template, last_user_turn

# What masking leaves in a messages file. Production sends the real value there, so any text may stand for one.
MASKS = {"email": "[EMAIL]", "phone": "[PHONE]", "card": "[CARD]"}
MASK = re.compile("|".join(map(re.escape, MASKS.values())))
_PROVIDER = re.compile(r"^(?:(?:openai|azure|anthropic|google[a-z-]*|groq|ollama|bedrock):|(?:[a-z]+\.){1,2}(?=[a-z]))")
_LONGEST_INTRODUCTION = 300
_REMEMBERED = 8


def differences(call: TrafficCall, target: Target, suite: Suite) -> dict[str, str]:
    """Describes each of `messages`, `model`, `schema` and `sampling` that differs, with none of production's text.

    What the instrumentation does not report is not compared. A target that only listens has no differences.
    """
    if not target.is_probed:
        return {}
    probes = _PROBES.get(target.name)
    if probes is None or probes.target is not target or probes.suite is not suite:
        probes = _PROBES[target.name] = _Probes(target, suite)
    found = {
        "messages": call.messages and not call.is_prompt_partial and probes.messages.difference(call.messages),
        "model": call.model and probes.model_difference(call.model),
        "schema": call.schema and probes.schema_difference(call.schema),
        "sampling": call.sampling and probes.sampling_difference(call.sampling),
    }
    return {part: words for part, words in found.items() if words}


def message_difference(messages: Sequence[ChatMessage], suite: Suite) -> list[str]:
    """Returns a unified diff from the probes' messages to production's. It quotes production, so it must stay here."""
    expected = FixedMessages(suite)
    if not expected.difference(messages):
        return []
    ours, theirs = joined_turns(suite.template.turns), joined_turns(expected.first_ask(messages))
    unused = list(zip(ours, expected.turns, strict=True))
    for at, (role, text) in enumerate(theirs):
        for pair in unused:
            (own_role, own_text), (_, parts) = pair
            if own_role == role and _fits(parts, text):
                theirs[at] = (role, own_text)
                unused.remove(pair)
                break
    our_lines, their_lines = (
        [line for role, text in turns for line in (f"[{role}]", *text.splitlines())] for turns in (ours, theirs)
    )
    # A line that differs only in what fills its placeholders is shown as the template's.
    open_lines = [
        (line, parts) for line in our_lines if len(parts := fixed_parts(suite.template, line)) > 1 and any(parts)
    ]
    their_lines = [next((own for own, parts in open_lines if _fits(parts, line)), line) for line in their_lines]
    return list(unified_diff(our_lines, their_lines, "probes", "production", lineterm="", n=2))


class FixedMessages:
    """A suite's turns, each as its role and the fixed parts between its placeholders."""

    def __init__(self, suite: Suite) -> None:
        self.turns = [(role, fixed_parts(suite.template, text)) for role, text in joined_turns(suite.template.turns)]
        template = suite.template.turns
        self._examples = sum(turn.role == "assistant" for turn in template[: last_user_turn(template)])
        self._has_prefill = template[-1].role == "assistant"

        @lru_cache(_REMEMBERED)
        def is_record(text: str) -> bool:
            return judge(Reply(text), suite.schema).verdict is Verdict.VALID

        self._is_record = is_record

    def difference(self, messages: Sequence[ChatMessage]) -> str | None:
        asked = self.first_ask(messages)
        if (found := self._difference(asked)) and len(asked) > 1:
            own = [message for message in asked if not _is_about_the_schema(message.content)]
            return found if len(own) == len(asked) or self._difference(own) else None
        return found

    def first_ask(self, messages: Sequence[ChatMessage]) -> Sequence[ChatMessage]:
        """Drops what a re-ask adds, which starts at the failed reply. A valid one there is a new example, and stays."""
        replies = [at for at, message in enumerate(messages) if message.role == "assistant"][self._examples :]
        if not replies or (self._has_prefill and replies[0] == len(messages) - 1):
            return messages
        return messages if self._is_record(messages[replies[0]].as_text) else messages[: replies[0]]

    def _difference(self, messages: Sequence[ChatMessage]) -> str | None:
        theirs = joined_turns(messages)
        if len(theirs) != len(self.turns):
            return f"the number of messages is {len(theirs)} in production and {len(self.turns)} in the probes"
        for at, ((role, text), (own_role, parts)) in enumerate(zip(theirs, self.turns, strict=True), 1):
            if role != own_role:
                return f"message {at} has another role"
            if not _fits(parts, text):
                return "the system message differs" if role == "system" else f"message {at} ({role}) differs"
        return None


class _Probes:
    """What a target's probes send, worked out once."""

    def __init__(self, target: Target, suite: Suite) -> None:
        self.target, self.suite, self.messages = target, suite, FixedMessages(suite)
        self._model = target.model and _bare_model(target.model)
        self._schemas: list[tuple[dict[str, Any], bool]] = []
        request = request_of(target, suite.schema).asking(Prompt("ticket"))
        self._sampling: dict[str, Any] = {}  # stays empty where the user's own code or body sets it
        self._sends_schema = True
        if protocol := PROTOCOLS.get(target.adapter):
            settings = protocol.capture(body_of(protocol, request, target, target.extra_body)).settings
            self._sampling = {key: settings.get(key) for key in SAMPLING}
            self._sends_schema = (
                request.output.mode not in (Mode.OFF, Mode.JSON_OBJECT)
                or any(sign in repr(target.extra_body) for sign in (SCHEMA_PLACEHOLDER, "'properties'"))
                or "schema" in suite.template.names
                or any('"properties"' in turn.content for turn in suite.template.turns)
            )
        elif target.adapter == "replay":
            self._sampling = target.model_dump(include=set(SAMPLING))

    def model_difference(self, model: str) -> str | None:
        if not self._model or model == self.target.model or _bare_model(model) == self._model:
            return None
        return f"the model is {one_line(model, 80)} in production and {self.target.model} in the probes"

    def schema_difference(self, schema: dict[str, Any]) -> str | None:
        if not self._sends_schema:
            return "production sends a schema, and the probes send none"
        is_same = next((verdict for seen, verdict in self._schemas if seen == schema), None)
        if is_same is None:
            is_same = is_same_schema(self.suite.schema.document, schema)
            self._schemas = [(schema, is_same), *self._schemas[: _REMEMBERED - 1]]
        return None if is_same else "the schema differs"

    def sampling_difference(self, sampling: dict[str, float]) -> str | None:
        found = []
        for key, ours in self._sampling.items():
            if (theirs := sampling.get(key)) is None or theirs == ours:
                continue
            if not isinstance(ours, int | float):
                # Services draw a seed for each call, and a top_p of 1 is the same as none.
                if key != "seed" and (key, theirs) != ("top_p", 1):
                    found.append(f"{key} is {theirs:.10g} in production and not set in the probes")
            elif not math.isclose(theirs, ours, rel_tol=0, abs_tol=1e-6):  # some exporters have 32-bit floats
                found.append(f"{key} is {theirs:.10g} in production and {ours:.10g} in the probes")
        return "; ".join(found) or None


_PROBES: dict[str, _Probes] = {}  # by the target's name


def joined_turns(messages: Sequence[ChatMessage]) -> list[tuple[str, str]]:
    """The system messages come first, as one, since several protocols and instrumentations join them."""
    system = [message.content.strip() for message in messages if message.role in SYSTEM_ROLES]
    others = [(message.role, message.content.strip()) for message in messages if message.role not in SYSTEM_ROLES]
    return [("system", "\n\n".join(system)), *others] if system else others


def fixed_parts(template: Template, text: str) -> list[str]:
    """Splits one turn of the template at its placeholders and masks."""
    return [piece.strip() for part in template.split(text) for piece in MASK.split(part)]


def _fits(parts: list[str], text: str) -> bool:
    """Whether the text is these parts in order, with anything between them, and at most an SDK's schema after them."""
    if not text.startswith(parts[0]):
        return False
    at = len(parts[0])
    if len(parts) > 1:
        for part in parts[1:-1]:
            if (at := text.find(part, at)) < 0:
                return False
            at += len(part)
        if text.endswith(parts[-1], at):
            return True
        if (at := text.find(parts[-1], at)) < 0:
            return False
        at += len(parts[-1])
    return at == len(text) or _is_about_the_schema(text[at:])


def _is_about_the_schema(text: str) -> bool:
    """Whether this is what SDKs add: one short paragraph that names the schema, and then perhaps the schema itself."""
    introduction, _, rest = text.partition("{")
    introduction = introduction.strip()
    if len(introduction) > _LONGEST_INTRODUCTION or "\n\n" in introduction:
        return False
    if rest:
        return '"properties"' in rest and (not introduction or "schema" in introduction.lower())
    return "JSON_SCHEMA" in introduction  # instructor's Markdown mode adds a turn that says so


def _bare_model(model: str) -> str:
    """Drops a provider's prefix, as in `openai/`, `models/` or `us.anthropic.`, and Ollama's default tag."""
    return _PROVIDER.sub("", model.lower().rpartition("/")[2], count=1).removesuffix(":latest")
