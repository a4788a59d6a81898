"""The JSON that commands and routes give out. Its keys are a promise: add to them, never rename."""

from dataclasses import asdict
from typing import Any

from repairwatch.core.advice import advise
from repairwatch.core.rates import Rate
from repairwatch.core.result import Attempt, Diagnosis, Reply
from repairwatch.core.signals import Finding
from repairwatch.core.standing import Standing
from repairwatch.core.tally import Tally
from repairwatch.core.ticket import TicketResult
from repairwatch.status import TargetStatus
from repairwatch.words import iso

Document = dict[str, Any]


def time_or_null(timestamp: float | None) -> str | None:
    return None if timestamp is None else iso(timestamp)


def rate_document(rate: Rate | None) -> Document | None:
    return asdict(rate) if rate else None


def diagnosis_document(reply: Reply, found: Diagnosis) -> Document:
    return _judgement(found) | {
        "record": found.record,
        "length": reply.length,
        "preview": reply.preview,
        "fence_start": reply.fence_start,
        "advice": advise(found.causes[0], reply).line if found.causes else None,
    }


def result_document(item: TicketResult) -> Document:
    return {
        "id": item.id,
        "trace_id": item.trace_id,
        "time": iso(item.finished),
        "source": item.source,
        "target": item.target,
        "ticket": item.ticket.id,
        "tags": item.ticket.tags,
        "text": None if item.pruned else item.ticket.text,
        "outcome": item.result.outcome,
        "cause": item.result.cause,
        "record": item.result.record,
        "expected": item.ticket.expected,
        "fields_right": item.scores or None,
        "pruned": item.pruned,
        "attempts": [_attempt_document(attempt, item.pruned) for attempt in item.result.attempts],
    }


def _attempt_document(attempt: Attempt, pruned: bool) -> Document:
    reply = attempt.reply or Reply("")
    return {
        "attempt": attempt.number,
        "prompt": None if pruned else attempt.prompt,
        "reply": None if pruned or not attempt.reply else reply.text,
        **_judgement(attempt),
        "finish_reason": reply.finish_reason,
        "served_model": reply.model,
        "provider": reply.provider,
        "fingerprint": reply.fingerprint,
        "input_tokens": reply.input_tokens,
        "output_tokens": reply.output_tokens,
        "latency": round(attempt.latency, 4),
        "status": attempt.unavailable.status if attempt.unavailable else None,
    }


def _judgement(found: Diagnosis | Attempt) -> Document:
    errors = [{"path": error.path, "message": error.message, "position": error.position} for error in found.errors]
    return {"verdict": found.verdict, "causes": found.causes, "wrappers": found.wrappers, "errors": errors}


def tally_document(tally: Tally) -> Document:
    scored = tally.scored()
    accuracy = {f: asdict(rate) | {"right": scored[f][0], "scored": scored[f][1]} for f, rate in tally.accuracy.items()}
    return {
        "tickets": tally.tickets,
        "calls": tally.calls,
        "valid": tally.valid,
        "first_try_valid": tally.valid_at(1),
        "repaired": tally.repaired,
        "exhausted": tally.exhausted,
        "unavailable": tally.unavailable,
        "parse_failures": tally.group("parse"),
        "validation_failures": tally.group("validation"),
        "unavailable_causes": tally.group("unavailable"),
        "wrappers": tally.group("wrapper"),
        "exhaustion_rate": rate_document(tally.exhaustion),
        "first_try_rate": rate_document(tally.first_try),
        "field_accuracy": accuracy or None,
        "tokens": dict(zip(("input", "output"), tally.tokens, strict=True)) if tally.tokens else None,
        "served_models": tally.group("model"),
    }


def drift_document(standing: Standing) -> Document:
    return {
        "drift": {signal: finding.verdict for signal, finding in standing.findings.items()},
        "findings": {signal: _finding_document(finding) for signal, finding in standing.findings.items()},
    }


def _finding_document(finding: Finding) -> Document:
    return asdict(finding) | {"since": time_or_null(finding.since), "explanation": finding.explanation or None}


def status_document(status: TargetStatus) -> Document:
    standing, baseline = status.standing, status.baseline
    return {
        "name": status.target.name,
        "verdict": standing.verdict,
        **tally_document(standing.recent),
        **drift_document(standing),
        "last_run": time_or_null(standing.last_run),
        "last_reply": time_or_null(status.last_reply),
        "stale": status.is_stale,
        "down": standing.is_down,
        "blocked": standing.blocked,
        "baseline": {"started": iso(baseline.started), "note": baseline.note} if baseline else None,
    }
