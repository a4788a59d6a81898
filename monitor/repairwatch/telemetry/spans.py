"""OpenTelemetry: a trace per ticket, with a GenAI client span per attempt."""

import json
import os
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import urlsplit

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.trace import SpanKind, StatusCode, set_span_in_context

from repairwatch.config.model import Target
from repairwatch.core.request import ChatMessage
from repairwatch.core.result import Attempt
from repairwatch.core.ticket import TicketResult
from repairwatch.core.version import __version__
from repairwatch.core.words import encodable
from repairwatch.telemetry.privacy import Disclosure

MAX_CONTENT_LENGTH = 4000
_NOT_TAKEN = "the collector did not take the spans; it must accept OTLP over HTTP, not only gRPC"
# Where the GenAI conventions' name for a provider is not that of its adapter.
_PROVIDERS = {"gemini": "gcp.gemini", "responses": "openai"}
_ADAPTERS_WITH_SEED = ("openai", "ollama", "gemini")


class _StoredIds(RandomIdGenerator):
    """Gives a trace the id under which its result was stored."""

    trace = root = 0

    def generate_trace_id(self) -> int:
        return self.trace

    def generate_span_id(self) -> int:
        root, self.root = self.root, 0
        return root or super().generate_span_id()


class _ReportingExporter(OTLPSpanExporter):
    on_outcome: Callable[[str | None], None]

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        is_taken = (result := super().export(spans)) is SpanExportResult.SUCCESS
        self.on_outcome(None if is_taken else _NOT_TAKEN)
        return result


class SpanBackend:
    def __init__(self, on_outcome: Callable[[str | None], None]) -> None:
        """`on_outcome` is given why a batch was not taken, or None if it was."""
        content = os.environ.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "").upper()
        self._wants_messages = content in ("SPAN_ONLY", "SPAN_AND_EVENT")
        self._ids = _StoredIds()
        resource = Resource.create({"service.version": __version__})
        if str(resource.attributes["service.name"]).startswith("unknown_service"):
            resource = resource.merge(Resource({"service.name": "repairwatch"}))
        self._provider = TracerProvider(resource=resource, id_generator=self._ids, shutdown_on_exit=False)
        exporter = _ReportingExporter()
        exporter.on_outcome = on_outcome
        queue = None if "OTEL_BSP_MAX_QUEUE_SIZE" in os.environ else 4096
        self._provider.add_span_processor(BatchSpanProcessor(exporter, max_queue_size=queue))
        self._tracer = self._provider.get_tracer("repairwatch", __version__)

    def emit(self, item: TicketResult, target: Target, disclosure: Disclosure) -> None:
        self._ids.trace, self._ids.root = int(item.trace_id, 16), int(item.id, 16)
        result = item.result
        attributes: dict[str, Any] = {
            "repairwatch.target": item.target,
            "repairwatch.source": item.source.value,
            "repairwatch.outcome": result.outcome.value,
            "repairwatch.attempts": len(result.attempts),
        }
        if disclosure.ticket_id is not None:
            attributes["repairwatch.ticket"] = disclosure.ticket_id
        if result.cause:
            attributes["error.type"] = result.outcome.value
            attributes["repairwatch.cause"] = result.cause.value
        begin = _nanoseconds(result.attempts[0].started)
        root = self._tracer.start_span("ticket", Context(), attributes=attributes, start_time=begin)
        parent = set_span_in_context(root, Context())
        name = f"chat {target.model}" if target.model else "chat"
        for attempt in result.attempts:
            attributes = self._describe(item, attempt, target, disclosure)
            span = self._tracer.start_span(name, parent, SpanKind.CLIENT, attributes, (), _nanoseconds(attempt.started))
            if attempt.cause:
                span.set_status(StatusCode.ERROR, attempt.cause.value)
            span.end(_nanoseconds(attempt.started + attempt.latency))
        if result.cause:
            root.set_status(StatusCode.ERROR, result.outcome.value)
        root.end(_nanoseconds(item.finished))

    def flush(self) -> None:
        self._provider.shutdown()

    def _describe(self, item: TicketResult, attempt: Attempt, target: Target, disclosure: Disclosure) -> dict[str, Any]:
        address, port = _server(target.base_url)
        reply, cause = attempt.reply, attempt.cause and attempt.cause.value
        attributes: dict[str, Any] = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": target.provider or _PROVIDERS.get(target.adapter, target.adapter),
            "gen_ai.output.type": _output_type(target),
            "gen_ai.request.model": target.model,
            "gen_ai.request.seed": _seed(target),
            "gen_ai.request.stream": target.stream or None,
            "repairwatch.request_id": attempt.request_id,
            "server.address": address,
            "server.port": port,
            "error.type": cause,
            "repairwatch.attempt": attempt.number,
            "repairwatch.verdict": attempt.verdict.value,
            "repairwatch.cause": cause,
            "repairwatch.wrappers": [wrapper.value for wrapper in attempt.wrappers] or None,
            "http.request.resend_count": 1 if attempt.resent else None,
            "http.response.status_code": attempt.unavailable and attempt.unavailable.status,
        }
        if reply:
            attributes |= {
                "gen_ai.response.id": reply.response_id,
                "gen_ai.response.model": reply.model,
                "gen_ai.response.finish_reasons": reply.finish_reason and [reply.finish_reason],
                "gen_ai.usage.input_tokens": reply.input_tokens,
                "gen_ai.usage.output_tokens": reply.output_tokens,
                "gen_ai.response.time_to_first_chunk": reply.first_token,
            }
        if disclosure.include_text and reply and reply.tools_called:
            attributes["repairwatch.tools_called"] = reply.tools_called
        if disclosure.include_text and self._wants_messages:
            attributes["gen_ai.input.messages"] = _messages(item.prompt_of(attempt).messages)
            attributes["gen_ai.output.messages"] = reply and _messages([ChatMessage("assistant", reply.text)])
        return {key: value for key, value in attributes.items() if value is not None}


def _output_type(target: Target) -> str | None:
    """Returns `gen_ai.output.type`, which is set only if the request names a format."""
    asked = target.response_format
    if asked == "off":
        return None
    return "text" if isinstance(asked, dict) and asked.get("type") == "text" else "json"


def _seed(target: Target) -> int | None:
    """The seed that is sent, if any is."""
    seed = target.extra_body.get("seed", target.seed if target.adapter in _ADAPTERS_WITH_SEED else None)
    return seed if type(seed) is int and "seed" not in target.omit else None


def _server(url: str | None) -> tuple[str | None, int | None]:
    if not url:
        return None, None
    parts = urlsplit(url)
    return parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def _messages(turns: Sequence[ChatMessage]) -> str:
    shown = [
        {"role": turn.role, "parts": [{"type": "text", "content": encodable(turn.as_text[:MAX_CONTENT_LENGTH])}]}
        for turn in turns
    ]
    return json.dumps(shown, ensure_ascii=False)


def _nanoseconds(seconds: float) -> int:
    return int(seconds * 1e9)
