import asyncio

import pytest

from repairwatch.config.load import load_config
from repairwatch.core.request import Prompt
from repairwatch.core.result import Reply, Unavailable
from repairwatch.core.ticket import Ticket
from repairwatch.probing.extract import extract
from tests.project import FakeClock, run_once
from tests.provider import record

TICKET = Ticket("X-1", "Checkout is down")


@pytest.mark.parametrize("limit", [{"requests_per_day": 40}, {"tokens_per_day": 12_000}])
def test_extract_leaves_half_the_day_to_probes_even_across_restarts(project, limit):
    async def flood(monitor):
        answers = [await extract(monitor.runners["a"].sender, TICKET) for _ in range(60)]
        await monitor.runners["a"].sender.endpoint.rest()
        return sum(not isinstance(answer, Unavailable) for answer in answers)

    clock, served = FakeClock(), []
    project.setup(100, concurrency=1, **limit)
    for _ in range(2):
        with project.monitor(clock) as monitor:
            served.append(asyncio.run(flood(monitor)))
    assert project.run_at(clock).tally.valid >= served[0] >= 18
    assert served[1] == 0


@pytest.mark.parametrize("concurrency", [1, 3])
def test_extract_and_probes_take_turns_within_one_concurrency(project, concurrency):
    flying, peaks, order = [], [], []

    async def generate(prompt, extras):
        flying.append(prompt)
        peaks.append(len(flying))
        order.append("x" if TICKET.text in prompt.text else "p")
        for _ in range(5):
            await asyncio.sleep(0)
        flying.remove(prompt)
        return Reply(record())

    async def both(monitor):
        run = run_once(monitor)
        await asyncio.gather(run, *(extract(monitor.runners["a"].sender, TICKET) for _ in range(40)))

    with project.setup(40, concurrency=concurrency).monitor(FakeClock()) as monitor:
        monitor.runners["a"].sender.endpoint.generate = generate
        asyncio.run(both(monitor))
    assert (max(peaks), len(order)) == (concurrency, 80)
    assert 10 <= order[:40].count("p") <= 30


def test_a_waiting_run_gets_the_minutes_next_room_after_an_extract(project):
    clock = FakeClock()
    with project.setup(requests_per_minute=1).monitor(clock) as monitor:
        sender = monitor.runners["a"].sender
        sender.try_start(Prompt("x"), is_extract=True)
        sender.is_run_waiting = True
        clock.time += 62
        assert isinstance(sender.try_start(Prompt("x"), is_extract=True), float)
        assert not isinstance(sender.try_start(Prompt("p")), float)


def test_an_extract_that_ends_after_its_target_was_removed_stops_nothing(project):
    async def answer_late(monitor, sender):
        config = load_config(project.setup(name="b", model="other").config)
        monitor.follow(config, config.targets, {}, {})
        item = await extract(sender, TICKET)
        await sender.endpoint.rest()
        return item

    with project.setup().monitor() as monitor:
        item = asyncio.run(answer_late(monitor, monitor.runners["a"].sender))
        monitor.record_extracts()
        assert monitor.store.results.by_id(item.id).result.record == item.result.record
