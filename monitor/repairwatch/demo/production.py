"""The demo's production traffic: a simulated service, whose every call gets the reply that was recorded for it."""

import json
import random
from collections.abc import Iterator
from typing import Any

from repairwatch.adapters.replay import prompt_hash, read_recording
from repairwatch.core.judge import judge
from repairwatch.core.result import Reply, Verdict
from repairwatch.demo.provider import Serving, completion_of, recording_of
from repairwatch.service.monitor import Monitor
from repairwatch.service.traffic.ingest import Progress, ingest

# The fall takes the last half hour before now, and the steady calls the hour before that.
STEADY_CALLS, FALLING_CALLS, SECONDS_APART = 600, 300, 6
HARD_SHARE = 0.25


def send_traffic(monitor: Monitor, name: str, *, later: Serving = Serving.GOOD, hard_share: float = 0) -> None:
    """Writes the service's log, and ingests it.

    In the fall, `later` answers, and `hard_share` of the inputs are tickets on which the good model fails.
    """
    path = monitor.config.folder / f"{name}-traffic.jsonl"
    path.write_text("".join(json.dumps(call) + "\n" for call in _calls(monitor, name, later, hard_share)), "utf-8")
    ingest(monitor.config, [path], name, Progress(print, lambda _: None, lambda _: None), monitor.clock)


def _calls(monitor: Monitor, name: str, later: Serving, hard_share: float) -> Iterator[dict[str, Any]]:
    target, suite, chance = monitor.config.target(name), monitor.suites[name], random.Random(name)
    prompts = [suite.prompt(ticket) for ticket in suite.tickets]
    replies: dict[Serving, list[Reply]] = {}
    for serving in {Serving.GOOD, later}:
        recording = read_recording(recording_of(serving))
        replies[serving] = [each for prompt in prompts if isinstance(each := recording.get(prompt_hash(prompt)), Reply)]
    hard = [n for n, each in enumerate(replies[Serving.GOOD]) if judge(each, suite.schema).verdict is not Verdict.VALID]
    now = monitor.clock.now()
    for number in range(-STEADY_CALLS, FALLING_CALLS):
        is_hard = number >= 0 and chance.random() < hard_share
        ticket = chance.choice(hard) if is_hard else chance.randrange(len(prompts))
        reply = replies[later if number >= 0 else Serving.GOOD][ticket]
        yield {
            "time": now - (FALLING_CALLS - number) * SECONDS_APART,
            "trace_id": chance.randbytes(16).hex(),
            "request": {"model": target.model, "messages": prompts[ticket].as_json()},
            "response": completion_of(reply),
        }
