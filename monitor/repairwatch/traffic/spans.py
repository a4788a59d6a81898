"""Tells which spans are calls of a model, and reads each in the dialects that it speaks."""

from repairwatch.adapters.json_values import as_text
from repairwatch.core.reply.finish_reasons import is_ordinary
from repairwatch.core.result import Reply
from repairwatch.core.traffic import TrafficCall
from repairwatch.traffic.dialects import genai, genai_events, langfuse, logfire, openinference, openllmetry, vercel
from repairwatch.traffic.exchange import Exchange, label
from repairwatch.traffic.losses import read_error
from repairwatch.traffic.messages import first, parsed
from repairwatch.traffic.otlp import Span

_SHORTEST_LIMIT = 16
_USUAL_LIMIT = 500
_ENDS = ("}", "]", "`")


def is_call(span: Span) -> bool:
    """Our own spans are no traffic: a probe is not production's, and a call to /extract is counted directly."""
    attributes = span.attributes
    if span.scope == "repairwatch" or "repairwatch.verdict" in attributes:
        return False
    if attributes.get("logfire.span_type") == "pending_span":
        return False
    if vercel.OPERATION in attributes and "gen_ai.operation.name" not in attributes:
        return vercel.is_call(span)
    if openinference.KIND in attributes:
        return str(attributes[openinference.KIND]).upper() == "LLM"
    if langfuse.TYPE in attributes:
        return langfuse.is_call(span)
    if logfire.REQUEST in attributes and "gen_ai.operation.name" not in attributes:
        return logfire.is_call(span)
    return genai.is_call(span)


def read_call(span: Span, id: str) -> TrafficCall | None:
    """The span's events include the log records that belong to it. Returns None for a step of an agent."""
    exchange, attributes = Exchange(), span.attributes
    if openinference.KIND in attributes:
        openinference.read(span, exchange)
    elif vercel.OPERATION in attributes:
        vercel.read(span, exchange)
    elif langfuse.TYPE in attributes:
        langfuse.read(span, exchange)
    genai.read(attributes, exchange)
    if logfire.REQUEST in attributes:
        logfire.read(span, exchange)
    if not (exchange.messages and (exchange.turn or exchange.answer)):
        genai_events.read(span, exchange)
    if not (exchange.messages and (exchange.turn or exchange.answer)):
        openllmetry.read(span, exchange)
    _drop_what_is_cut(span, exchange)
    if span.error is not None or "error.type" in attributes:
        _take_error(span, exchange)
    return exchange.call(id, span.start, span.end - span.start if span.end else None, span.service, span.trace_id)


def _take_error(span: Span, exchange: Exchange) -> None:
    """A finished reply stands, since the caller may have raised the error on reading it."""
    answer = exchange.answer
    reason = answer.finish_reason if isinstance(answer, Reply) else exchange.turn and exchange.finish_reason
    if reason and reason != "error":
        return
    thrown = next((each.attributes for each in reversed(span.events) if each.name == "exception"), {})
    kind = span.attributes.get("error.type")
    status = first(span.attributes, "http.response.status_code", "http.status_code") or kind
    kind = thrown.get("exception.type", kind)
    lost = read_error(kind, span.error or thrown.get("exception.message"), status)
    if lost or exchange.is_stream:
        exchange.answer, exchange.turn = lost, None


def _drop_what_is_cut(span: Span, exchange: Exchange) -> None:
    """A length limit cuts attributes without a mark, so a cut reply looks as if the model had stopped early.

    Text that came inside whole JSON is whole. So is a reply that parses.
    """
    turn = None if exchange.answer else exchange.turn
    said = [turn.text, *(as_text(arguments) or "" for _, arguments in turn.calls)] if turn else []
    if "gen_ai.input.messages" not in span.attributes or "gen_ai.output.messages" not in span.attributes:
        longest = _longest_texts(span)
        is_shared = len(longest) > 1
        for text in longest.intersection(each.content for each in exchange.messages):
            exchange.is_prompt_partial |= is_shared or (len(text) >= _USUAL_LIMIT and _is_round(text))
        for text in longest.intersection(said):
            stops_short = (
                "{" in text and not text.rstrip().endswith(_ENDS) and is_ordinary(label(exchange.finish_reason))
            )
            if (is_shared or (stops_short and _is_round(text))) and parsed(text) is None:
                exchange.turn = None
    # A stream that the caller stopped reading has no finish reason.
    is_abandoned = exchange.is_stream and not exchange.finish_reason and not exchange.output_tokens
    if is_abandoned and not any(text.rstrip().endswith(_ENDS) for text in said):
        exchange.turn = None


def _longest_texts(span: Span) -> set[str]:
    """Returns the attributes that would be at the limit, if there is one. SDKs count characters, UTF-16 or bytes."""
    sources = (span.attributes, *(each.attributes for each in span.events))
    texts = [t for each in sources for t in each.values() if isinstance(t, str) and len(t) >= _SHORTEST_LIMIT]
    limit = max(map(len, texts), default=0)
    longest = {text for text in texts if len(text) == limit}
    if not all(map(str.isascii, texts)):
        for encoding, slack in (("utf-8", 3), ("utf-16", 2)):
            sizes = {text: len(text.encode(encoding, "replace")) for text in texts}
            limit = max(sizes.values())
            found = {text for text, size in sizes.items() if size >= limit - slack}
            longest = max(longest, found, key=len)
    return longest


def _is_round(text: str) -> bool:
    """Whoever sets a limit picks a round number, or one less than a power of two."""
    length = len(text)
    return length % 10 == 0 or length % 16 == 0 or length & (length + 1) == 0
