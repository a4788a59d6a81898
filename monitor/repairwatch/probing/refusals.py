"""Learns whether a provider takes logprobs and temperature 0. They are our own extras, so they must cost no ticket."""

from collections import deque

from repairwatch.core.advice import FILTERED
from repairwatch.core.request import Extras, Prompt
from repairwatch.core.result import Reply, Unavailable, UnavailableCause
from repairwatch.detection.changes.panel import PanelState

# A router may pass a few calls to upstreams that have no logprobs.
IGNORED_AFTER = 20
# OpenAI refuses logprobs with 403, and OpenRouter with 404.
_REFUSING_STATUSES = (403, 404)
_MOST_PROMPTS = 1000
_NO_LOGPROBS = "Replies are judged without them. Remove `logprobs` from the target, or choose a model that has them."


class Refusals:
    """What is learnt of logprobs lasts for the process. What is learnt of temperature 0 is saved with the `panel`."""

    def __init__(self, wants_logprobs: bool) -> None:
        self.panel = PanelState()
        self._has_logprobs = self._had_logprobs_last = False
        self._wants_logprobs = wants_logprobs
        self._replies_without = 0
        self._logprobs_refusal: str | None = None
        self._zero_refusal: str | None = None
        self._refused_anyway: deque[int] = deque(maxlen=_MOST_PROMPTS)  # hashes of prompts

    def extras(self, *, is_greedy: bool = False) -> Extras:
        """Returns the extras that a ticket's first call is sent with."""
        is_ignored = not self._has_logprobs and self._replies_without >= IGNORED_AFTER
        logprobs = self._wants_logprobs and not (self._logprobs_refusal or is_ignored)
        return Extras(logprobs, is_greedy and self.panel.takes_zero is not False)

    def fallbacks(self, prompt: Prompt, sent: Extras, answer: Reply | Unavailable, *, is_repair: bool) -> list[Extras]:
        """What to try in turn, if the extras may be why the call failed. A ticket keeps its first temperature."""
        if isinstance(answer, Reply):
            return []
        names_logprobs, names_zero = (word in answer.detail.lower() for word in ("logprob", "temperature"))
        if not (is_refusal(answer) or names_logprobs) or (hash(prompt) in self._refused_anyway and not names_logprobs):
            return []
        found = [sent._replace(logprobs=False)] * sent.logprobs
        if sent.is_greedy and not is_repair:
            is_likelier = not names_logprobs and (names_zero or self._has_logprobs)
            found.insert(0 if is_likelier else 1, sent._replace(is_greedy=False))
        return [*found, Extras()] if len(found) > 1 else found

    def note_refused_anyway(self, prompt: Prompt) -> None:
        """The ticket itself is refused, so no further call is spent on finding that out."""
        self._refused_anyway.append(hash(prompt))

    def note_refusal(self, refusal: Unavailable, sent: Extras, answered: Extras) -> None:
        """One stray error must not end what has worked. That takes one that names the setting, or two in a row."""
        if sent.logprobs and not answered.logprobs:
            if not self._had_logprobs_last or "logprob" in refusal.detail.lower():
                self._logprobs_refusal = self._logprobs_refusal or refusal.detail
            self._had_logprobs_last = False
        if sent.is_greedy and not answered.is_greedy:
            is_stray = self.panel.takes_zero and "temperature" not in refusal.detail.lower()
            self.panel.takes_zero = None if is_stray else False
            self._zero_refusal = None if is_stray else self._zero_refusal or refusal.detail

    def note_reply(self, reply: Reply, sent: Extras) -> None:
        if sent.logprobs:
            self._had_logprobs_last = bool(reply.logprobs)
            self._has_logprobs |= self._had_logprobs_last
            self._replies_without = 0 if reply.logprobs else self._replies_without + bool(reply.text)
        if sent.is_greedy and self.panel.takes_zero is None:
            self.panel.takes_zero = True

    @property
    def notices(self) -> list[str]:
        found = []
        if self._logprobs_refusal:
            found.append(f"The provider refuses logprobs ({self._logprobs_refusal}). {_NO_LOGPROBS}")
        elif self._replies_without >= (IGNORED_AFTER if self._has_logprobs else 1):
            found.append(f"The provider ignores logprobs: its replies come with none. {_NO_LOGPROBS}")
        if self._zero_refusal:
            found.append(
                f"The provider refuses temperature 0 ({self._zero_refusal}). No more tickets are sent at 0, "
                "so a small change in its answers takes longer to see."
            )
        return found


def is_refusal(answer: Reply | Unavailable) -> bool:
    """Whether the provider turned down the request's form, or answered it at more length than we read."""
    if isinstance(answer, Reply) or FILTERED in answer.detail:
        return False
    if answer.cause in (UnavailableCause.AUTH, UnavailableCause.MODEL_NOT_FOUND):
        return answer.status in _REFUSING_STATUSES
    is_too_large = answer.cause is UnavailableCause.BAD_ENVELOPE and " is larger than " in answer.detail
    return is_too_large or answer.cause is UnavailableCause.BAD_REQUEST
