"""Takes keys from the environment or a file, and keeps them out of everything that comes back."""

import os
import re
from collections import deque
from collections.abc import Container
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from repairwatch.adapters.secrets.credentials import VARIABLE, secret_values
from repairwatch.adapters.secrets.redaction import IN_ERRORS, IN_REPLIES, Reach, Span, find, masked, moved
from repairwatch.config.model import Target
from repairwatch.config.textfile import MEGABYTE, read_text
from repairwatch.core.errors import InputError
from repairwatch.core.reply.finish_reasons import finish_kind, is_cut_off
from repairwatch.core.result import Attempt, Error, Reply, Result, Unavailable, asides
from repairwatch.core.words import one_line

# A shorter "key", such as the "ollama" that local servers are given, is no secret, and is likely to be a word.
MIN_WORD_LENGTH = 8
MIN_SECRET_LENGTH = 6
MAX_DETAIL_LENGTH = 600
# Each run logs in anew, and each token kept is looked for in every reply.
MAX_TOKENS_KEPT = 16
_MAX_SEARCHED_LENGTH = 20_000
_ORGANISATION = re.compile(r"\borg[_-][0-9A-Za-z]{10,}")


class Secrets:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._values = set(filter(_is_long_enough, secret_values(target)))
        self._tokens: deque[str] = deque(maxlen=MAX_TOKENS_KEPT)

    def key(self) -> str | None:
        if path := self._target.api_key_file:
            try:
                key = read_text(path, MEGABYTE).strip()
            except InputError as error:
                raise InputError(f'target "{self._target.name}": api_key_file {error}') from None
            if not key:
                raise InputError(f'target "{self._target.name}": {path} is empty; put the key in it')
            self.check_header(key, f"the file {path}")
            self._values.update(filter(_is_long_enough, [key]))  # it may have been replaced just now
            return key
        if not self._target.api_key_env:
            return None
        key = self._variable(self._target.api_key_env)
        self.check_header(key, f"the variable {self._target.api_key_env}")
        return key

    def check_header(self, value: str, what: str) -> None:
        if not (value.isascii() and value.isprintable()):
            raise InputError(f'target "{self._target.name}": {what} holds characters that cannot go in a header')

    def expand(self, value: Any) -> Any:
        """Returns a config value with each `${VARIABLE}` filled in."""
        if isinstance(value, dict):
            return {key: self.expand(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.expand(item) for item in value]
        return VARIABLE.sub(lambda match: self._variable(match[1]), value) if isinstance(value, str) else value

    def add(self, token: str) -> None:
        """Adds a secret that the config does not hold, such as a login's token."""
        if _is_long_enough(token) and token not in self._tokens:
            self._tokens.append(token)

    def hide(self, text: str, mask: str) -> str:
        """Replaces each secret in a value of the config with the mask."""
        for start, end in reversed(self._find(text, IN_REPLIES)):
            text = text[:start] + mask + text[end:]
        return text

    def scrub(self, answer: Reply | Unavailable) -> Reply | Unavailable:
        """Providers quote the key in errors, and an echoing proxy may put it anywhere. What is judged is left alone."""
        if isinstance(answer, Unavailable):
            return replace(answer, detail=self._detail(answer.detail), request_id=self._label(answer.request_id))
        reason = answer.finish_reason or ""
        is_judged = reason.isidentifier() and len(reason) < 40 and (is_cut_off(reason) or finish_kind(reason))
        return replace(
            answer,
            finish_reason=reason if is_judged else self._label(reason),
            model=self._label(answer.model),
            provider=self._label(answer.provider),
            fingerprint=self._label(answer.fingerprint),
            request_id=self._label(answer.request_id),
            response_id=self._label(answer.response_id),
            tools_called=tuple(
                name if name == answer.tool else self._label(name) or "" for name in answer.tools_called
            ),
            rejections=tuple((cause, self._detail(at), self._detail(said)) for cause, at, said in answer.rejections),
            # These are not judged, so they need not wait for `scrub_result`.
            reasoning=answer.reasoning and self._hide(answer.reasoning, IN_REPLIES),
            refusal=answer.refusal and self._hide(answer.refusal, IN_REPLIES),
            remark=answer.remark and self._hide(answer.remark, IN_REPLIES),
            complaint=answer.complaint and self._detail(answer.complaint),
            logprobs=() if answer.logprobs and self._may_spell_a_secret(answer) else answer.logprobs,
        )

    def _may_spell_a_secret(self, reply: Reply) -> bool:
        """A token may be too short a piece of a key to be recognised, so the text around it is searched too."""
        chosen = "".join(each.token for each in reply.logprobs)
        places = [[token for token, _ in each.top] for each in reply.logprobs]
        readings = map("".join, (*places, *zip_longest(*places, fillvalue="")))
        starts = (text[:_MAX_SEARCHED_LENGTH] for text in (reply.text, *asides(reply).values()))
        return bool(self._find(chosen, IN_ERRORS) or self._find("…".join((*readings, *starts)), IN_REPLIES))

    def scrub_result(self, result: Result, schema_words: Container[str]) -> Result:
        """Errors, repair prompts and the record all come from the replies, so they are clean if those are."""
        if not (self._values or self._tokens):
            return result
        found = [self._find(attempt.reply.text, IN_REPLIES) if attempt.reply else [] for attempt in result.attempts]
        if not any(found):
            return result
        task = result.attempts[0].prompt
        attempts = (self._attempt(attempt, spans, task) for attempt, spans in zip(result.attempts, found, strict=True))
        return replace(result, record=self._record(result.record, schema_words), attempts=tuple(attempts))

    def _attempt(self, attempt: Attempt, spans: list[Span], task: str) -> Attempt:
        block = attempt.prompt[len(task) :]
        attempt = replace(attempt, prompt=task + self._hide(block, IN_ERRORS))
        if not (attempt.reply and spans):
            return attempt
        errors = tuple(
            Error(
                self._hide(error.path, IN_ERRORS),
                self._hide(error.message, IN_ERRORS),
                None if error.position is None else moved(error.position, spans),
            )
            for error in attempt.errors
        )
        return replace(attempt, reply=replace(attempt.reply, text=masked(attempt.reply.text, spans)), errors=errors)

    def _record(self, value: Any, schema_words: Container[str]) -> Any:
        """The schema's own words stay: every prompt shows them, and the record would not fit it without them."""
        if isinstance(value, dict):
            return {self._record(key, schema_words): self._record(item, schema_words) for key, item in value.items()}
        if isinstance(value, list):
            return [self._record(item, schema_words) for item in value]
        text = str(value)
        spans = [] if text in schema_words else self._find(text, IN_REPLIES)
        return masked(text, spans) if spans else value

    def _detail(self, text: str) -> str:
        hidden = _ORGANISATION.sub("[organisation]", self._hide(text[:_MAX_SEARCHED_LENGTH], IN_ERRORS))
        return one_line(hidden, MAX_DETAIL_LENGTH)

    def _label(self, text: str | None) -> str | None:
        return one_line(self._hide(text[:_MAX_SEARCHED_LENGTH], IN_REPLIES), 120) if text else None

    def _hide(self, text: str, reach: Reach) -> str:
        return masked(text, spans) if (spans := self._find(text, reach)) else text

    def _find(self, text: str, reach: Reach) -> list[Span]:
        return find(text, (*self._values, *self._tokens), reach) if self._values or self._tokens else []

    def _variable(self, name: str) -> str:
        value = os.environ.get(name, "").strip()
        if not value:
            raise InputError(f'target "{self._target.name}": the environment variable {name} is not set; export it')
        return value


def _is_long_enough(value: str) -> bool:
    is_word = re.fullmatch("[A-Za-z_-]*", value)
    return len(value) >= (MIN_WORD_LENGTH if is_word else MIN_SECRET_LENGTH)
