"""The test of one rate in traffic, on simulated requests at 1,000 a day."""

import statistics
from random import Random

import pytest

from repairwatch.detection.traffic.rates import RateTest, Usual

DAY, HOUR, GAP = 86400, 3600, 86.4


def learnt(random, days, rate_at):
    usual = Usual()
    for number in range(1000 * days):
        usual.learn(1, random.random() < rate_at(number * GAP), DAY + number * GAP)
    return usual


def test_chance_differences_between_the_hours_do_not_lift_the_usual_rate():
    usuals = [learnt(Random(seed), 10, lambda _: 0.02) for seed in range(10)]
    lifts = [usual.at(20 * DAY + hour * HOUR) / usual.overall.rate for usual in usuals for hour in range(24)]
    assert statistics.fmean(lifts) < 1.12


def test_hours_that_really_differ_are_learnt_from_few_requests():
    usual = learnt(Random(0), 2, lambda at: 0.3 if at % DAY < 2 * HOUR else 0.02)
    assert usual.at(3 * DAY + HOUR) == pytest.approx(usual.slots[0].rate, rel=0.1)
    assert usual.at(3 * DAY + 12 * HOUR) < 0.06


def test_a_doubling_is_nearly_always_seen_within_three_days():
    def is_seen(random):
        test = RateTest(learnt(random, 20, lambda _: 0.02))
        for number in range(3000):
            test.update("no_json" if random.random() < 0.04 else None, number, 21 * DAY + number * GAP)
        return test.noticed > 0

    assert sum(is_seen(Random(seed)) for seed in range(40)) >= 35


@pytest.mark.parametrize(("history", "needed"), [(5000, 15), (200_000, 17)])
def test_a_busy_target_needs_a_few_more_failures_for_an_alarm(history, needed):
    test, failures = RateTest(), 0
    for _ in range(history // 50):
        test.usual.learn(50, 1, at=1)
    while not test.rise:
        failures += 1
        for cause in ("no_json", None, None, None, None):
            test.update(cause, 0, at=1 + 600 * failures)
    assert failures == needed
