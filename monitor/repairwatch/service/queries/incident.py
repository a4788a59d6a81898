"""Gathers an incident's page: a reply from before and one from since, the tickets, and what else happened then."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from repairwatch.core.errors import InputError
from repairwatch.core.result import Attempt, Outcome
from repairwatch.core.ticket import Source, TicketResult
from repairwatch.core.words import iso
from repairwatch.detection.incidents import BLAMED_KINDS, Incident, Kind, TraitShift
from repairwatch.detection.signals import Signal, TrafficSignal
from repairwatch.detection.traits import ABSENT, ORDERED_KINDS, amount_of, layout_of, traits_of_record
from repairwatch.problems.problem import Problem
from repairwatch.problems.status import TargetStatus
from repairwatch.service.archive import Archive
from repairwatch.service.queries.evidence import INCIDENTS_IN_VIEW
from repairwatch.service.queries.timeline import Happening, happenings
from repairwatch.service.suites import template_of_suite
from repairwatch.store.tables.filters import FIRST_TRY, REPAIRED, ResultFilter
from repairwatch.suite.load import Suite
from repairwatch.suite.schemas import load_schema
from repairwatch.traffic.requests import message_difference

_PAIRS_TRIED, _SAMPLES_TRIED = 5, 30
# The outcome of the results that show a signal. Those of the other signals are found by their cause.
_SHOWN_BY: dict[str, str] = {
    Signal.EXHAUSTION: Outcome.EXHAUSTED,
    TrafficSignal.WITHOUT_RECORD: Outcome.EXHAUSTED,
    TrafficSignal.RE_ASKED: REPAIRED,
}


class Side(NamedTuple):
    """A result, with the one of its attempts that is shown."""

    item: TicketResult
    attempt: Attempt


class Pair(NamedTuple):
    before: Side | None
    after: Side | None


@dataclass(frozen=True)
class IncidentView:
    target: str
    incident: Incident
    status: TargetStatus | None  # of its target, unless that has left the config
    wanted: ResultFilter  # finds the results that show it
    pair: Pair
    flipped: dict[str, str | None]  # by ticket: the id of a result that failed
    difference: list[str]  # a unified diff from the probes' messages to production's
    happenings: list[Happening]
    others: list[Incident]  # those that overlap it

    @property
    def filters(self) -> dict[str, object]:
        """`wanted`, as the list of results takes it."""
        wanted = self.wanted
        times = {"since": wanted.since and iso(wanted.since), "until": wanted.until and iso(wanted.until)}
        return {key: getattr(wanted, key) for key in ("target", "source", "cause", "outcome", "wrong")} | times

    @property
    def problem(self) -> Problem | None:
        """Returns the problem that the incident is a part of, while it is open."""
        problems = self.status.problems if self.status else []
        return next((each for each in problems if self.incident.id in [own.id for own in each.incidents]), None)


def incident_view(archive: Archive, number: int | None, *, quotes_traffic: bool = True) -> IncidentView | None:
    if number is None or not (found := archive.store.incidents.find(number)):
        return None
    (target, own), store = found, archive.store
    latest, wanted = store.incidents.latest(target, INCIDENTS_IN_VIEW), _filter_of(target, own)
    flipped = store.incidents.failures(target, own, own.rates.flipped)
    pair, difference = Pair(None, None), []
    if own.kind is Kind.OUTDATED:
        difference = _message_difference(archive, target, own) if quotes_traffic else []
    elif own.kind in BLAMED_KINDS:
        pair = _traffic_pair(archive, own, wanted) if quotes_traffic else pair
    else:
        pair = _probe_pair(archive, own, wanted, flipped, latest)
    # A swap in mid-run may be noticed one run before the rise.
    start = store.runs.start_before(target, own.first_run) or own.since
    return IncidentView(
        target,
        own,
        archive.statuses([listed])[0] if (listed := archive.config.find_target(target)) else None,
        wanted,
        pair,
        flipped,
        difference,
        [each for each in happenings(archive, target) if start < each.at <= (own.ended or each.at)],
        [each for each in latest if each.id != number and _overlaps(own, each)],
    )


def ticket_pairs(archive: Archive, view: IncidentView) -> dict[str, Pair]:
    """Before and after for every ticket that flipped or changed. A report needs them, since it cannot link to them."""
    latest = archive.store.incidents.latest(view.target, INCIDENTS_IN_VIEW)
    return dict(_ticket_pairs(archive, view.incident, view.flipped, latest))


def _overlaps(one: Incident, other: Incident) -> bool:
    return one.since <= (other.ended or one.since) and other.since <= (one.ended or other.since)


def _filter_of(target: str, incident: Incident) -> ResultFilter:
    outcome = _SHOWN_BY.get(incident.signal)
    return ResultFilter(
        target,
        cause=None if outcome else incident.calls.cause,
        outcome=outcome,
        wrong=incident.field if incident.signal == Signal.ACCURACY else None,
        source=Source.PROBE if incident.first_run else Source.TRAFFIC,
        since=incident.since,
        until=incident.ended and incident.ended + 0.001,
        has_trials=False,
    )


def _side(item: TicketResult | None, at: int) -> Side | None:
    return Side(item, item.result.attempts[at]) if item else None


def _with_last_good(archive: Archive, own: Incident, item: TicketResult, latest: Sequence[Incident]) -> Pair:
    good = archive.store.incidents.last_good(item, [own, *(each for each in latest if each.is_of_a_rate)])
    if own.kind is Kind.CHANGED:
        return Pair(_side(good, 0), _side(item, 0))
    is_of_first_reply = own.signal in (Signal.PARSE, Signal.VALIDATION, Signal.WRAPPERS)
    return Pair(_side(good, -1), _side(item, 0 if is_of_first_reply else -1))


def _ticket_pairs(
    archive: Archive, own: Incident, flipped: dict[str, str | None], latest: Sequence[Incident]
) -> Iterator[tuple[str, Pair]]:
    find = archive.store.results.find
    for ticket, name in flipped.items():
        item = find(name) if name else None
        yield ticket, _with_last_good(archive, own, item, latest) if item else Pair(None, None)
    for each in own.change.examples:
        yield each.ticket, Pair(_side(find(each.before), 0), _side(find(each.after), 0))


def _probe_pair(
    archive: Archive, own: Incident, wanted: ResultFilter, flipped: dict[str, str | None], latest: Sequence[Incident]
) -> Pair:
    """Both replies are to one ticket. A pair whose texts differ is preferred."""
    pairs = [pair for _, pair in islice(_ticket_pairs(archive, own, flipped, latest), _PAIRS_TRIED) if pair.after]
    if not pairs:
        results = archive.store.results
        first = results.find(own.change.first_result) if own.change.first_result else None
        items = [first] if first else results.page(wanted, _SAMPLES_TRIED).items
        if own.signal in (Signal.PARSE, Signal.VALIDATION):
            items = [item for item in items if item.result.attempts[0].verdict == own.signal]
        elif own.signal == Signal.WRAPPERS:
            items = [item for item in items if item.result.attempts[0].wrappers]
        pairs = [_with_last_good(archive, own, item, latest) for item in items[:_PAIRS_TRIED]]

    def merit(pair: Pair) -> int:
        return len({side.attempt.reply and side.attempt.reply.text for side in pair if side and not side.item.pruned})

    return max(pairs, key=merit, default=Pair(None, None))


def _traffic_pair(archive: Archive, own: Incident, wanted: ResultFilter) -> Pair:
    """The replies are to different inputs, so of a change each is chosen for being typical of its time."""

    def sample(asked: ResultFilter) -> list[TicketResult]:
        page = archive.store.results.page
        return page(asked, _SAMPLES_TRIED).items or page(replace(asked, source=Source.EXTRACT), _SAMPLES_TRIED).items

    old = sample(ResultFilter(wanted.target, outcome=FIRST_TRY, source=Source.TRAFFIC, until=own.since))
    new = sample(replace(wanted, outcome=FIRST_TRY) if own.kind is Kind.TRAFFIC_CHANGED else wanted)
    for shift in own.change.traits[:1]:
        old.sort(key=lambda item: _distance(item, shift, is_after=False))
        new.sort(key=lambda item: _distance(item, shift, is_after=True))
    at = -1 if own.signal == TrafficSignal.WITHOUT_RECORD else 0
    return Pair(_side(next(iter(old), None), 0), _side(next(iter(new), None), at))


def _distance(item: TicketResult, shift: TraitShift, *, is_after: bool) -> float:
    """How far a valid reply is from what the trait was before the shift, or from what it has been since."""
    trait, record, reply = shift.trait, item.result.record, item.result.attempts[0].reply
    words = {*re.split(r"[.\[\]]", trait.field), trait.field, trait.item, shift.value or ""}
    traits = traits_of_record(record, words, str, has_wording=False) | layout_of(reply.text if reply else "", record)
    if (value := traits.get(trait.key, ABSENT.get(trait.kind))) is None:
        return float("inf")
    if trait.kind in ORDERED_KINDS:
        return abs(amount_of(trait.kind, float(value)) - (shift.after if is_after else shift.before))
    return (value == shift.value) != is_after


def _message_difference(archive: Archive, name: str, own: Incident) -> list[str]:
    """Returns a diff from the suite's messages to production's. An incident that has ended has none."""
    if own.ended or "messages" not in own.traffic.differences or not (target := archive.config.find_target(name)):
        return []
    with suppress(InputError):
        files = archive.config.suite_of(target)
        suite = Suite(template_of_suite(files), load_schema(files.schema_file, formats=files.formats), ())
        for sample in islice(archive.store.samples.of(name), _SAMPLES_TRIED):
            if sample.asked.messages and (lines := message_difference(sample.asked.messages, suite)):
                return lines
    return []
