"""Tickets that are lost again and again, told from calls that are lost at random."""

from random import Random

from repairwatch.detection.availability import RefusalDetector
from repairwatch.detection.observation import Observation
from repairwatch.detection.state import Run
from tests.simulated import SimulatedTarget, calls_of


def incidents(runs):
    """Each run is the set of those among 50 tickets that are lost. Yields what the detector finds after each."""
    review = SimulatedTarget(50).review
    for number, lost in enumerate(runs, 1):
        detector, review.runs = RefusalDetector(), [Run(number, "a", 1, number), *review.runs[:32]]
        for ticket in range(50):
            detector.update(Observation(ticket, calls_of(ticket not in lost, 0), name=f"T-{ticket}"))
        review.incidents = [each for each in detector.conclude(review) if not each.ended]
        yield review.incidents


def at_random(random, share):
    return {ticket for ticket in range(50) if random.random() < share}


def test_a_spell_of_calls_lost_at_random_is_no_refusal():
    for random in map(Random, range(20)):
        assert not any(incidents([*[()] * 60, *(at_random(random, 0.15) for _ in range(12))]))


def test_tickets_that_are_always_lost_show_through_random_losses():
    random = Random(0)
    *_, [found] = incidents([*[()] * 20, *({0, 1, 2} | at_random(random, 0.1) for _ in range(8))])
    assert found.rates.flipped == ("T-0", "T-1", "T-2")
