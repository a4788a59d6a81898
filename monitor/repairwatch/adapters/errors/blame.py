"""Tells an outage from a bad model, in any protocol: an error may be the model's, and a 200 the provider's."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from repairwatch.adapters.errors import signs
from repairwatch.adapters.errors.faults import MAX_WORDS_LENGTH, challenge, codes_of, error_in, fault, message_of
from repairwatch.adapters.http.wire import Response
from repairwatch.adapters.json_values import as_text, dig, text_or_none
from repairwatch.core.reply.finish_reasons import MALFORMED_OUTPUT, FinishKind, finish_kind, is_ordinary
from repairwatch.core.result import Reply, Unavailable, UnavailableCause

MAX_NOTICE_LENGTH = 600
_LOST_ENDINGS = {FinishKind.ABORTED: UnavailableCause.SERVER_ERROR, FinishKind.BARRED: UnavailableCause.AUTH}


def settle(
    response: Response, body: Any, reply: Reply | None, now: float, *, error: Any, problem: str
) -> Reply | Unavailable:
    """Decides between a reply and a lost call, given the reply and the error that were found in the body, if any.

    `problem` says what is wrong with a body that holds neither.
    """
    if error or response.status >= 300:
        error = error or body
        return _failed_generation(response, error, reply or Reply("")) or fault(response, error, now)
    if reply is None:
        if isinstance(body, dict) and message_of(body):  # an error under 200, with nothing to mark it as one
            named = fault(response, body, now)
            if named.cause is not UnavailableCause.SERVER_ERROR or any(map(_is_5xx, codes_of(body))):
                return named
        return challenge(response) or response.bad_envelope(problem)
    if (ending := finish_kind(reply.finish_reason)) in _LOST_ENDINGS:
        detail = f'HTTP {response.status}: the generation ended in "{reply.finish_reason}"'
        return Unavailable(_LOST_ENDINGS[ending], detail, response.status)
    return reply


def settle_chat(
    response: Response, body: Any, reply: Reply | None, now: float, *, error: Any, problem: str
) -> Reply | Unavailable:
    """`settle` for the protocols that count tokens. With none counted, a gateway may have answered for a dead model."""
    answer = settle(response, body, reply, now, error=error, problem=problem)
    if isinstance(answer, Unavailable) or answer is not reply or answer.output_tokens:
        return answer
    if answer.reasoning or answer.refusal or answer.tools_called or not is_ordinary(answer.finish_reason):
        return answer
    is_zero = answer.output_tokens == 0
    if not answer.text or (is_zero and not answer.text.strip()):
        if answer.input_tokens and answer.finish_reason:
            return answer  # the model read the prompt, and stopped at once
        detail = f"HTTP {response.status}: an empty reply with no tokens counted, so no model ran"
        return Unavailable(UnavailableCause.SERVER_ERROR, detail, response.status, request_id=answer.request_id)
    if (is_zero or not answer.input_tokens) and (cause := _notice_cause(response, answer.text, now, is_zero=is_zero)):
        detail = f"HTTP {response.status}: a notice in place of a reply: {answer.text[-MAX_NOTICE_LENGTH:]}"
        return Unavailable(cause, detail, response.status, request_id=answer.request_id)
    return answer


def _notice_cause(response: Response, text: str, now: float, *, is_zero: bool) -> UnavailableCause | None:
    """The cause, if a gateway wrote the text. Tickets tell of outages too, so missing usage needs surer words."""
    words = text[-MAX_NOTICE_LENGTH:].lower()
    tag = signs.PROXY_TAG.search(words)
    if tag and (not tag.start() or not words.rstrip().endswith(("}", "]", "`"))):
        words = words[tag.start() :]  # it may follow the start of a reply
    elif len(text) > MAX_NOTICE_LENGTH or signs.THIRD_PARTY.search(words):
        return None
    elif "{" in words:
        is_error = _passed_on(text) is not text and signs.TROUBLE.search(words)
        is_bare = is_zero and signs.BARE_ERROR.match(words)
        if not (is_error and (is_bare or signs.ERROR_LABEL.match(words))):
            return None
    elif signs.EMPTY_BALANCE.search(words):
        return UnavailableCause.QUOTA_EXHAUSTED
    elif signs.TOP_UP.search(words):
        return UnavailableCause.RATE_LIMITED if signs.RATE_LIMIT.search(words) else UnavailableCause.QUOTA_EXHAUSTED
    elif not (
        signs.TROUBLE.search(words) and (is_zero or signs.ERROR_LABEL.match(words) or signs.TROUBLE.match(words))
    ):
        return None
    status = re.search(r"\b(?:40[0-4]|429|5[02]\d)\b", words)
    return fault(response, {"message": words, "code": status and status[0]}, now).cause


def _failed_generation(response: Response, error: Any, partial: Reply) -> Reply | None:
    """The reply to judge, if the error is about what the model wrote."""
    for each in (_passed_on(error), error):
        message, generation = message_of(each), as_text(dig(each, "failed_generation") or None)
        if reasons := _finish_reasons(response, each, message, generation):
            quotes = (pattern.search(message[: 4 * MAX_WORDS_LENGTH]) for pattern in signs.QUOTED_OUTPUT)
            text = generation or partial.text or next((quote[1] for quote in quotes if quote), "")
            text, reason = ("", "length") if text.startswith(signs.CUT_OFF_NOTICE) else (text, reasons[0])
            return replace(partial, text=text, finish_reason=reason, complaint=message or None)
    return None


def _finish_reasons(response: Response, error: Any, message: str, generation: str | None) -> list[str | None]:
    """Returns the finish reasons that the error amounts to, the surest first."""
    reasons = [signs.FINISH_BY_CODE[code] for code in codes_of(error) if code in signs.FINISH_BY_CODE]
    if reason := signs.FINISH_BY_ERROR_TYPE.get(text_or_none(dig(error, "metadata", "error_type")) or ""):
        reasons.append(reason)
    if response.status not in signs.ACCOUNT_STATUSES:
        words = (message if error else response.text)[:MAX_NOTICE_LENGTH].lower()
        reasons += [reason for pattern, reason in signs.FINISH_BY_WORDS.items() if pattern.search(words)]
    return [*reasons, MALFORMED_OUTPUT] if generation else reasons


def _passed_on(error: Any) -> Any:
    """A gateway quotes its upstream's error as JSON inside a string. Any other error is given back as it is."""
    for text in (text_or_none(dig(error, "metadata", "raw")) or "", message_of(error)):
        with suppress(ValueError, RecursionError):
            if found := error_in(json.JSONDecoder(strict=False).raw_decode(text, text.index("{"))[0]):
                return found
    return error


def _is_5xx(code: str) -> bool:
    return len(code) == 3 and code.startswith("5")
