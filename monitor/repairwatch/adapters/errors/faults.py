"""Names why a call failed, from the body first and the status second. The facts are in `signs`."""

import json
import re
from typing import Any

from repairwatch.adapters.errors import signs
from repairwatch.adapters.errors.waits import wait_asked
from repairwatch.adapters.http.wire import Response
from repairwatch.adapters.json_values import dig
from repairwatch.core.advice import CHALLENGED, FILTERED
from repairwatch.core.result import Unavailable
from repairwatch.core.result import UnavailableCause as Cause

MAX_WORDS_LENGTH = 8000


def error_in(body: Any) -> Any:
    """The error that a body reports, in any provider's shape, whatever the status; None if it reports none."""
    body = dig(body, 0) if isinstance(body, list) else body
    if not isinstance(body, dict):
        return None
    if body.get("object") == "error":
        return body
    if dig(body, "base_resp", "status_code") not in (None, 0, "0"):
        return body["base_resp"]
    if reason := dig(body, "promptFeedback", "blockReason"):
        return {"code": signs.PROMPT_BLOCKED, "message": reason}
    if isinstance(body.get("error"), str | bool) and body["error"] and message_of(body):
        return body  # `error` is only the name, and the rest stands beside it
    places = (("error",), ("errors", 0), ("errors",), ("choices", 0, "error"), ("response", "error"))
    found = next(filter(None, (dig(body, *place) for place in places)), None)
    return found or (body if body.get("type") == "error" else None)


def message_of(error: Any) -> str:
    texts = (error, *(dig(error, key) for key in signs.MESSAGE_KEYS))
    return next((text for text in texts if isinstance(text, str) and text), "")


def codes_of(error: Any) -> list[str]:
    found = (dig(error, *place) for place in signs.CODE_PLACES)
    return [str(code).lower() for code in found if isinstance(code, str | int)]


def fault(response: Response, error: Any, now: float) -> Unavailable:
    """`error` is what `error_in` found, else the whole JSON body, else None."""
    if challenged := challenge(response):
        return challenged
    try:
        text = response.text if error is None else json.dumps(_without_quotes(error), ensure_ascii=False)
    except RecursionError:
        text = response.text
    words, codes = text[:MAX_WORDS_LENGTH].lower(), codes_of(error)
    status = response.status if response.status >= 300 else _status_meant(codes, words)
    cause = _named_cause(response, status, error, codes, words)
    is_filtered = not cause and _is_filter(status, codes, words)
    cause = cause or (Cause.BAD_REQUEST if is_filtered else _cause_by_status(response, status, error, words))
    notes = (dig(error, "metadata", "raw"), dig(error, "availability", "code"))
    said = "; ".join([message_of(error) or text, *(note for note in notes if isinstance(note, str))]).strip()
    wait = wait_asked(response.headers, dig(error, "metadata", "headers", "X-RateLimit-Reset"), words, now, cause)
    label = f"{FILTERED}: " if is_filtered else ""
    return Unavailable(cause, f"HTTP {response.status}: {label}{said}", response.status, wait, _id_in(response))


def _id_in(response: Response) -> str | None:
    found = dig(response.json(), "request_id")
    return found if isinstance(found, str) else None


def challenge(response: Response) -> Unavailable | None:
    """A firewall answered in the API's place, so the key was never looked at."""
    page = response.body[: 4 * MAX_WORDS_LENGTH].decode("utf-8-sig", "replace").lower()
    is_html = signs.HTML.match(page)
    is_api_like = not is_html and (response.status < 300 or response.json() is not None)
    if (
        any(name in response.headers for name in signs.CHALLENGE_HEADERS)
        or (is_html and response.status == 403)
        or (not is_api_like and signs.CHALLENGE.search(page))
    ):
        return response.bad_envelope(f"HTTP {response.status}: {CHALLENGED}")
    return None


def _without_quotes(part: Any) -> Any:
    if isinstance(part, dict):
        return {key: _without_quotes(item) for key, item in part.items() if key not in signs.QUOTING_KEYS}
    return [_without_quotes(item) for item in part] if isinstance(part, list) else part


def _status_meant(codes: list[str], words: str) -> int:
    """Returns the status that an error under a 200 stands for, or 0 if it does not say."""
    stated = (int(code) for code in codes if re.fullmatch("[45][0-9][0-9]", code))
    implied = next((signs.STATUS_BY_CODE[code] for code in codes if code in signs.STATUS_BY_CODE), 0)
    # Some providers give every error one of the two general types.
    return next(stated, 429 if implied in (0, 400, 500) and signs.ANY_LIMIT.search(words) else implied)


def _named_cause(response: Response, status: int, error: Any, codes: list[str], words: str) -> Cause | None:
    """Returns the cause that the error states outright, which holds under any status."""
    if signs.HELD_CREDIT_CODE in codes:
        return Cause.RATE_LIMITED
    if cause := next((signs.CAUSE_BY_CODE[code] for code in codes if code in signs.CAUSE_BY_CODE), None):
        return cause
    if (response.status, message_of(error)) == signs.RETIRED_MODEL and not codes:
        return Cause.MODEL_NOT_FOUND
    if signs.HTML.match(words) or dig(error, "metadata", "limit_source") or signs.FILTER_CODES.intersection(codes):
        return None  # the words may be of someone else's balance
    if signs.EMPTY_BALANCE.search(words):
        return Cause.QUOTA_EXHAUSTED
    is_other = signs.RATE_LIMIT.search(words) or signs.BAD_KEY.search(words) or status in (404, 410, 413)
    return Cause.QUOTA_EXHAUSTED if signs.TOP_UP.search(words) and not is_other else None


def _is_filter(status: int, codes: list[str], words: str) -> bool:
    """Whether a content filter refused this one ticket, in which case the key is fine."""
    if signs.FILTER_CODES.intersection(codes):
        return True
    return status in signs.FILTER_STATUSES and bool(signs.FILTER.search(words)) and not signs.OUTAGE.search(words)


def _cause_by_status(response: Response, status: int, error: Any, words: str) -> Cause:
    if status == 413 or (status == 429 and "request too large" in words):
        return Cause.BAD_REQUEST  # Groq sends this as a rate limit, but no wait helps
    if status == 429 or (status == 403 and signs.RATE_LIMIT.search(words)):
        return _which_limit(response, error, words)
    if status in (0, 400, 403) and signs.LONG_PERIOD.search(words) and signs.ALLOWANCE.search(words):
        return Cause.QUOTA_EXHAUSTED
    if status == 403 and signs.FORBIDDEN_BY_QUOTA.search(words):
        return Cause.QUOTA_EXHAUSTED
    if status in signs.CAUSE_BY_STATUS:
        return signs.CAUSE_BY_STATUS[status]
    if status < 500 and signs.BAD_KEY.search(words):
        return Cause.AUTH  # Gemini answers 400, not 401, to a bad key
    if status < 500 and signs.NO_MODEL.search(words):
        return Cause.MODEL_NOT_FOUND
    if status >= 400 and signs.OUTAGE.search(words):
        return Cause.SERVER_ERROR
    return {3: Cause.BAD_ENVELOPE, 4: Cause.BAD_REQUEST}.get(status // 100, Cause.SERVER_ERROR)


def _which_limit(response: Response, error: Any, words: str) -> Cause:
    """The length of the suggested wait does not tell a minute's limit from a day's."""
    if "0" in map(response.headers.get, signs.EMPTY_FOR_THE_DAY):
        return Cause.QUOTA_EXHAUSTED
    if isinstance(source := dig(error, "metadata", "limit_source"), str):
        return Cause.QUOTA_EXHAUSTED if signs.LONG_PERIOD.search(source) else Cause.RATE_LIMITED
    is_long = signs.LONG_PERIOD.search(words) and not signs.SHORT_PERIOD.search(words)
    return Cause.QUOTA_EXHAUSTED if is_long else Cause.RATE_LIMITED
