"""Judges and scores a target's history again, from its stored results, when our own way of doing so has changed.

Otherwise an upgrade or a new scoring rule would either hide a real fall, or pass for one.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from repairwatch.core.loop import RepairLoop
from repairwatch.core.reply.reader import READER_VERSION
from repairwatch.core.result import Result, Unavailable, UnavailableCause, Verdict
from repairwatch.core.schema.validator import Schema
from repairwatch.core.strategies import WORDING_VERSION, Strategy
from repairwatch.core.ticket import Ticket, TicketResult
from repairwatch.detection.detector import RUNS_IN_VIEW
from repairwatch.detection.observation import observe
from repairwatch.detection.rates.history import TicketHistories
from repairwatch.detection.state import Run, Setup, TimelineEntry
from repairwatch.store.reviews import Reviews, setups_in_use
from repairwatch.store.store import Store
from repairwatch.store.tables.filters import ResultFilter
from repairwatch.suite.load import Suite

# Of the latest results, and again of those before an open incident. More would add little, and hold up the next run.
MOST_TICKETS = 10_000
_SOME_WRONG_VALUE = "\0 wrong"


def bring_up_to_date(store: Store, target: str, suite: Suite, now: float) -> None:
    """Judges and scores the histories again where that is needed. Call it in a transaction."""
    if not (in_force := store.setups.in_force(target)):
        return
    reviews, incidents = Reviews(store, target, suite.answer_key), store.incidents.open(target)
    onset = min((each.first_run for each in incidents if each.is_of_a_rate), default=None)
    if (first_run := store.setups.take_backfill(in_force.id)) is not None:
        _make_histories(store, target, suite, first_run, onset)
    versions = {"reader": READER_VERSION, "repair wording": WORDING_VERSION}
    if upgraded := [name for name, old in in_force.baseline.versions.items() if old != versions[name]]:
        store.targets.add_to_timeline(target, TimelineEntry(now, "upgrade", "", " and ".join(upgraded)))
    for setup in map(reviews.setup, {in_force.id, *setups_in_use(store.targets.state(target), incidents)}):
        baseline = setup.baseline
        stale = [name for name in baseline.fields if baseline.scored_by.get(name) != suite.scored_by.get(name)]
        # Replies to another schema cannot be judged by this one.
        is_rejudged = (
            baseline.versions.get("reader") != READER_VERSION and setup.parts["schema"] == suite.digests["schema"]
        )
        if baseline.runs and (stale or is_rejudged):
            setup = _rewrite_histories(store, reviews, setup, suite, onset, stale, is_rejudged=is_rejudged)
        if stale or baseline.versions != versions:
            store.setups.save(
                replace(setup, baseline=replace(setup.baseline, versions=versions, scored_by=suite.scored_by))
            )


def _rewrite_histories(
    store: Store,
    reviews: Reviews,
    setup: Setup,
    suite: Suite,
    onset: int | None,
    stale: list[str],
    *,
    is_rejudged: bool,
) -> Setup:
    """Results whose text has been pruned lose their stale fields. If any verdict differs, they leave the baseline."""
    observations, is_different, first_whole_run = [], False, 0
    for run in _latest_runs(store, setup.id, onset):
        for item in store.results.stream(ResultFilter(run=run.id)):
            if item.pruned:
                first_whole_run = run.id + 1
            elif item.result.attempts[0].reply and not item.is_panel:
                result = _judged_again(item.result, suite.schema) if is_rejudged else item.result
                is_different |= _verdicts(result) != _verdicts(item.result)
                ticket = suite.answer_key.tickets.get(item.ticket.key, item.ticket)
                again = replace(item, ticket=ticket, result=result, scores=suite.score(result.record, ticket))
                observations.append(observe(again, suite.answer_key))

    def edit(histories: TicketHistories) -> None:
        for name in stale:
            histories.forget_field(name)
        for measure in histories.measures if is_different else ():
            histories.forget_sums(measure)
        histories.rewrite(observations)

    reviews.edit_histories(setup, edit)
    first_run = max(setup.baseline.first_run, first_whole_run, observations[0].run) if is_different else 0
    return replace(setup, baseline=replace(setup.baseline, first_run=first_run or setup.baseline.first_run))


def _judged_again(result: Result, schema: Schema) -> Result:
    """A reply that no longer passes got no repair, so it counts as one whose repair was lost."""
    loop, ended = RepairLoop("", schema, Strategy.PATHS), None
    replies = ((each.reply, each.started, each.latency) for each in result.attempts if each.reply)
    while not ended:
        ended = loop.step(*next(replies, (Unavailable(UnavailableCause.CONNECTION), 0, 0)))
    return ended


def _verdicts(result: Result) -> list[tuple[Verdict, bool]]:
    return [(attempt.verdict, bool(attempt.wrappers)) for attempt in result.attempts]


def _make_histories(store: Store, target: str, suite: Suite, first_run: int, onset: int | None) -> None:
    """Makes the tickets' histories for a setup of format 1, which kept none."""
    [in_force], reviews = store.setups.changes(target, 1), Reviews(store, target, suite.answer_key)
    watched_from = store.setups.get(in_force.setup).baseline.watched_from
    # Format 1 kept no record of which signal drifted in a past incident, so its runs are left out for all.
    observations = [
        observe(item, suite.answer_key)
        for run in _latest_runs(store, in_force.setup, onset)
        if run.id >= first_run and (not run.drifted or run.id >= (onset or math.inf) or run.id < watched_from)
        for item in stored_results(store, run, suite)
    ]
    names = {each.ticket: each.name for each in observations}
    if in_force.parts["tickets"] == suite.tickets_digest:
        names |= {key: ticket.id for key, ticket in suite.answer_key.tickets.items()}
    store.tickets.add_missing(target, names, cohort=0)
    review = reviews.load(in_force.setup, names)
    histories = review.histories[in_force.setup]
    histories.take_answers(suite.answer_key)
    for run, group in groupby(observations, lambda each: each.run):
        sent = list(group)
        histories.add([each for each in sent if each.answered], first_run, review.spans)
        store.tickets.count_turns(target, (each.ticket for each in sent), run)
    store.setups.save(review.setup)
    reviews.save_histories(review.setup, histories, names)


def stored_results(store: Store, run: Run, suite: Suite) -> Iterator[TicketResult]:
    """A run's results. Format 1 pruned their text without hashing it, so the suite and the scores stand in for that."""
    by_id: dict[str, Ticket] = {}
    has_same_tickets = False
    for item in store.results.stream(ResultFilter(run=run.id)):
        if not item.pruned:
            yield item
            continue
        if not by_id:
            by_id = {ticket.id: ticket for ticket in suite.tickets}
            in_force = store.setups.last_change(run.target)
            has_same_tickets = in_force is not None and in_force.parts["tickets"] == suite.tickets_digest
        ticket, record = by_id.get(item.ticket.id, item.ticket), None
        if not has_same_tickets and ticket.key != store.wordings.key(item):  # it may have been reworded since
            ticket = item.ticket
        if has_same_tickets and item.scores and ticket.expected:
            record = {
                name: value if item.scores[name] else _SOME_WRONG_VALUE for name, value in ticket.expected.items()
            }
        yield replace(item, ticket=ticket, result=replace(item.result, record=record))


def _latest_runs(store: Store, setup: int, onset: int | None) -> list[Run]:
    """Returns the latest runs and those just before the onset, oldest first."""
    found = {}
    for before in {None, onset}:
        wanted = MOST_TICKETS
        for run in store.runs.under(setup, RUNS_IN_VIEW, before):
            if wanted > 0:
                found[run.id], wanted = run, wanted - run.tally.tickets
    return [found[number] for number in sorted(found)]
