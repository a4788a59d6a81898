import asyncio
import json

import pytest

from repairwatch import Outcome, Unavailable, UnavailableCause, arepair, repair
from repairwatch.bundled import bundled

TASK = "Read the ticket."


def fixture(name):
    return bundled("fixtures", name).read_text("utf-8")


def replying(*answers):
    queue = list(answers)
    return lambda prompt: queue.pop(0)


def test_clean_reply_takes_one_attempt():
    result = repair(replying(fixture("clean.json")), TASK)
    assert (result.outcome, result.record) == (Outcome.VALID, json.loads(fixture("clean.json")))
    assert [attempt.prompt for attempt in result.attempts] == [TASK]


def test_fenced_reply_costs_no_repair():
    [attempt] = repair(replying(fixture("fenced.md")), TASK).attempts
    assert (attempt.verdict, attempt.wrappers, attempt.reply.text) == ("valid", ("fence",), fixture("fenced.md"))


def test_repair_names_the_path_the_value_and_what_is_allowed():
    result = repair(replying(fixture("bad-enum.json"), fixture("clean.json")), TASK)
    assert (result.outcome, len(result.attempts)) == (Outcome.VALID, 2)
    assert all(word in result.attempts[1].prompt for word in ("severity", "medium", "low", "high"))


@pytest.mark.parametrize("strategy", ["paths", "schema"])
@pytest.mark.parametrize("name", ["truncated.json", "bad-enum.json"])
def test_three_bad_replies_exhaust_the_budget_with_three_different_prompts(name, strategy):
    result = repair(replying(*[fixture(name)] * 3), TASK, strategy=strategy)
    assert (result.outcome, result.record) == ("validation_budget_exhausted", None)
    assert [attempt.reply.text for attempt in result.attempts] == [fixture(name)] * 3
    assert len({attempt.prompt for attempt in result.attempts}) == 3
    assert all(attempt.prompt.startswith(TASK) for attempt in result.attempts)


def test_an_error_block_replaces_the_last_one():
    result = repair(replying(fixture("bad-enum.json"), "no", "no"), TASK)
    assert "medium" not in result.attempts[2].prompt
    assert all(word in result.attempts[2].prompt for word in ("one JSON object", "prose", "fence", "trailing text"))


def test_an_outage_costs_no_repair():
    result = repair(replying("no", Unavailable(UnavailableCause.TIMEOUT)), TASK)
    assert (result.outcome, result.cause, len(result.attempts)) == (Outcome.UNAVAILABLE, "timeout", 2)


def test_async_generate_works_with_any_schema():
    async def generate(prompt):
        return "[1]" if prompt == TASK else '["a"]'

    schema = {"type": "array", "items": {"type": "string"}}
    assert asyncio.run(arepair(generate, TASK, schema)).record == ["a"]
    with pytest.raises(TypeError, match="arepair"):
        repair(generate, TASK)
