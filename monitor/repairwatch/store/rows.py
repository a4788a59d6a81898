"""A result as it is stored: facts, which are kept, and text, which is pruned. Changing this changes the format."""

import json
from collections.abc import Sequence
from typing import Any

from repairwatch.core.request import Call, ChatMessage, Prompt
from repairwatch.core.result import (
    CAUSES,
    Attempt,
    Error,
    Outcome,
    Reply,
    Result,
    TokenLogprobs,
    Unavailable,
    UnavailableCause,
    Verdict,
    Wrapper,
    asides,
)
from repairwatch.core.ticket import Source, Ticket, TicketResult
from repairwatch.core.words import encodable

COLUMNS = "r.trace_id, r.source, r.target, r.ticket, r.finished, r.outcome, r.run, r.is_trial, r.facts"
# Selects results with their text, as `from_row` takes them.
WHOLE = (
    f"SELECT {COLUMNS}, coalesce(v.body, f.body, (SELECT body FROM traffic_samples WHERE seq = r.seq)) FROM results r"
    " LEFT JOIN valid_texts v USING (seq) LEFT JOIN failure_texts f USING (seq)"
)
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def facts_of(item: TicketResult) -> str:
    attempts = []
    for a in item.result.attempts:
        facts: dict[str, Any] = {"verdict": a.verdict, "started": round(a.started, 3), "latency": round(a.latency, 4)}
        if a.causes:
            facts["causes"] = a.causes
        if a.wrappers:
            facts["wrappers"] = a.wrappers
        if r := a.reply:
            facts["reply"] = (r.finish_reason, r.model, r.provider, r.fingerprint, r.input_tokens, r.output_tokens)
        elif a.unavailable:
            facts["unavailable"] = (a.unavailable.status, a.unavailable.retry_after)
        if a.request_id:
            facts["request_id"] = a.request_id
        if a.resent:
            facts["resent"] = True
        if r and r.first_token is not None:
            facts["first_token"] = round(r.first_token, 4)
        if r and r.tool:
            facts["tool"] = (r.tool, *r.tools_called)
        attempts.append(facts)
    more = {"panel": item.is_panel, "greedy": item.is_greedy, "recipe": item.recipe, "day": item.day}
    rare = {name: value for name, value in more.items() if value}
    return _encode({"tags": item.ticket.tags, "scores": item.scores, "attempts": attempts, **rare})


def labels_of(item: TicketResult) -> set[str]:
    """Returns the labels that a result can be found by. A usual result, such as a valid probe, has none."""
    result = item.result
    labels = {encodable(f"tag {tag}") for tag in item.ticket.tags}
    labels.update(encodable(f"wrong {field}") for field, is_right in item.scores.items() if not is_right)
    for attempt in result.attempts:
        if attempt.causes or attempt.wrappers:
            labels.update(f"cause {cause}" for cause in attempt.causes)
            labels.update(f"wrapper {wrapper}" for wrapper in attempt.wrappers)
    if result.attempts[0].causes:
        labels.add(f"outcome {'repaired' if result.outcome is Outcome.VALID else result.outcome}")
    if item.source is not Source.PROBE or item.is_trial:
        labels.add(f"source {'trial' if item.is_trial else item.source}")
    return labels


def text_of(item: TicketResult) -> str:
    """Returns a result's text as JSON. Every prompt starts with the task, so that is stored once."""
    task = item.result.attempts[0].prompt
    attempts = [
        (a.prompt[len(task) :], a.reply.text if a.reply else None, [(e.path, e.message, e.position) for e in a.errors])
        for a in item.result.attempts
    ]
    ticket = item.ticket
    text = {"text": ticket.text, "expected": ticket.expected, "task": task, "record": item.result.record}
    rare: dict[str, Sequence[Any]] = {
        "asides": [asides(a.reply) for a in item.result.attempts],
        "rejections": [a.reply.rejections if a.reply else () for a in item.result.attempts],
        "logprobs": [a.reply.logprobs if a.reply else () for a in item.result.attempts],
        "fields": ticket.fields,
        "turns": (item.turns.before, item.turns.after),
    }
    return _encode(text | {"attempts": attempts} | {name: value for name, value in rare.items() if any(value)})


def from_row(row: Sequence[Any]) -> TicketResult:
    """Builds a result from a row that has `COLUMNS` and then the text."""
    trace_id, source, target, ticket, finished, outcome, run, is_trial, facts, body = row
    known, text = json.loads(facts), json.loads(body or "{}")
    attempts = []
    for index, a in enumerate(known["attempts"]):
        block, reply, errors = text["attempts"][index] if text else ("", "", [])
        causes = tuple(CAUSES[cause] for cause in a.get("causes", ()))
        detail = errors[0][1] if errors else ""
        attempts.append(
            Attempt(
                index + 1,
                text.get("task", "") + block,
                _reply(reply, a, text, index) if "reply" in a else None,
                _lost(UnavailableCause(causes[0]), detail, a) if "unavailable" in a else None,
                Verdict(a["verdict"]),
                causes,
                tuple(map(Wrapper, a.get("wrappers", ()))),
                tuple(Error(*error) for error in errors),
                a["started"],
                a["latency"],
                "resent" in a,
            )
        )
    fields = tuple((name, value) for name, value in text.get("fields", ()))
    return TicketResult(
        trace_id,
        Source(source),
        target,
        Ticket(ticket, text.get("text", ""), text.get("expected"), tuple(known["tags"]), fields),
        Result(Outcome(outcome), text.get("record"), tuple(attempts)),
        known["scores"],
        finished,
        pruned=not text,
        run=run,
        is_trial=bool(is_trial),
        turns=Prompt("", *(tuple(map(_message, turns)) for turns in text.get("turns", ()))),
        is_panel="panel" in known,
        recipe=known.get("recipe"),
        is_greedy="greedy" in known,
        day=known.get("day"),
    )


def _reply(said: str, facts: dict[str, Any], text: dict[str, Any], index: int) -> Reply:
    tool, *called = facts.get("tool", [None])
    more: dict[str, Any] = {"request_id": facts.get("request_id"), "first_token": facts.get("first_token")}
    more |= {"tool": tool, "tools_called": tuple(called)} | (text["asides"][index] if "asides" in text else {})
    if "rejections" in text:
        more["rejections"] = tuple(map(tuple, text["rejections"][index]))
    if "logprobs" in text:
        more["logprobs"] = tuple(TokenLogprobs(token, tuple(map(tuple, top))) for token, top in text["logprobs"][index])
    return Reply(said, *facts["reply"], **more)


def _lost(cause: UnavailableCause, detail: str, facts: dict[str, Any]) -> Unavailable:
    status, retry_after = facts["unavailable"]
    return Unavailable(cause, detail, status, retry_after, facts.get("request_id"))


def _message(stored: list[Any]) -> ChatMessage:
    role, content, calls, answers = stored
    return ChatMessage(role, content, tuple(Call(*call) for call in calls), answers and Call(*answers))
