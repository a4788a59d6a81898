"""Simulated free tiers: each enforces its provider's limits by its own books, and refuses in that provider's shape."""

from bisect import bisect_right
from collections import Counter
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from tests.provider import Raw, completion, error, record


def groq_refusal(bucket, wait):
    message = f"Rate limit reached in organization `org_01abcdefghijkl` ({bucket}): Limit 9, Used 9, Requested 1."
    return error(429, f"{message} Please try again in {wait}.", code="rate_limit_exceeded")


def gemini_refusal(*periods):
    violations = [{"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel-FreeTier"} for period in periods]
    details = [{"violations": violations}, {"retryDelay": "31s"}]
    failure = {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "Check your plan and billing details."}
    return Raw(429, [{"error": failure | {"details": details}}])


def openrouter_refusal(period, reset):
    source = "openrouter_free_tier_" + ("daily" if period == "day" else "per_minute")
    metadata = {"limit_source": source, "headers": {"X-RateLimit-Reset": str(int(reset * 1000))}}
    return error(429, f"Rate limit exceeded: free-models-per-{period}", code=429, metadata=metadata)


class FreeTier:
    """One ticket in ten needs a repair, and one in fifty exhausts."""

    def __init__(self, name, clock):
        self.name, self.clock = name, clock
        self.times, self.tokens, self.admitted = [], [0], [0]  # the last two are running sums
        self.refused = 0
        self._first_prompts = {}
        self.requests_by_day, self.tokens_by_day, self.tickets = Counter(), Counter(), Counter()

    def __call__(self, call):
        now = self.clock.now()
        day = datetime.fromtimestamp(now, ZoneInfo("America/Los_Angeles") if self.name == "gemini" else UTC).date()
        prompt_tokens = 70 + len(call.prompt.encode()) // 4
        asked = prompt_tokens + call.json.get("max_completion_tokens", 0)
        if refusal := self._refusal(now, day, asked):
            self.refused += 1
            return refusal
        self.times.append(now)
        self.tokens.append(self.tokens[-1] + prompt_tokens + 90)
        self.admitted.append(self.admitted[-1] + asked)
        self.requests_by_day[day] += 1
        self.tokens_by_day[day] += prompt_tokens + 90
        is_first = self._first_prompts.setdefault(call.ticket, call.prompt) == call.prompt
        self.tickets[call.ticket] += is_first
        fails = call.number % 50 == 0 or (is_first and call.number % 10 == 0)
        return completion("no" if fails else record(call.ticket), usage=(prompt_tokens, 90))

    def _refusal(self, now, day, asked):
        minute_start, day_start = bisect_right(self.times, now - 60), bisect_right(self.times, now - 86400)
        in_minute = len(self.times) - minute_start
        if self.name == "openrouter":
            if self.requests_by_day[day] >= 50:
                return openrouter_refusal("day", (now // 86400 + 1) * 86400)
            return openrouter_refusal("min", now + 60) if in_minute >= 20 else None
        if self.name == "gemini":
            if self.requests_by_day[day] >= 500:
                return gemini_refusal("Day")
            return gemini_refusal("Minute") if in_minute >= 15 else None
        over = {
            "RPD": len(self.times) - day_start >= 1000,
            "TPD": self.tokens[-1] - self.tokens[day_start] + asked > 200_000,
            "RPM": in_minute >= 30,
            "TPM": self.admitted[-1] - self.admitted[minute_start] + asked > 8000,
        }
        return next((groq_refusal(bucket, "42.5s") for bucket, is_over in over.items() if is_over), None)
