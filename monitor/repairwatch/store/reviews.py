"""Loads all that a review reads, and saves all that it changes."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np

from repairwatch.detection.detector import RECENT_RUNS, RUNS_IN_VIEW, TICKETS_IN_VIEW, KnownTicket, Review
from repairwatch.detection.incidents import Incident
from repairwatch.detection.observation import AnswerKey
from repairwatch.detection.rates.history import EVENT_COLUMNS, RUN, TicketHistories
from repairwatch.detection.state import ACTIONS, Setup, TargetState
from repairwatch.store.store import Store

_COUNT, _HASH = np.dtype("<i4"), np.dtype("<f8")


class Reviews:
    def __init__(self, store: Store, target: str, suite: AnswerKey) -> None:
        self._store = store
        self._db = store.database
        self._target = target
        self._suite = suite

    def load(self, setup_id: int, keys: Collection[int]) -> Review:
        """Loads a review that includes the tickets with these keys."""
        store, target = self._store, self._target
        setup, state, incidents = self.setup(setup_id), store.targets.state(target), store.incidents.open(target)
        setups = {each: store.setups.get(each) for each in setups_in_use(state, incidents)} | {setup.id: setup}
        tickets = [KnownTicket(*row) for row in store.tickets.in_view(target, keys, TICKETS_IN_VIEW)]
        runs = store.runs.latest(target, RECENT_RUNS)
        if any(run.setup != setup.id for run in runs):
            runs += store.runs.under(setup.id, RECENT_RUNS, before=runs[-1].id)
        return Review(
            suite=self._suite,
            state=state,
            setup=setup,
            tickets=tickets,
            setups=setups,
            histories={each.id: self.histories(each, [ticket.key for ticket in tickets]) for each in setups.values()},
            starts=store.runs.starts(target, RUNS_IN_VIEW),
            runs=runs,
            timeline=[entry for entry in store.targets.timeline(target, 100) if entry.what not in ACTIONS],
            incidents=incidents,
            spans=store.incidents.spans(target),
        )

    def save(self, review: Review, incidents: Sequence[Incident]) -> None:
        store, target = self._store, self._target
        store.setups.save(review.setup)
        store.targets.save_state(target, review.state)
        for entry in review.new_entries:
            store.targets.add_to_timeline(target, entry)
        store.incidents.save(target, incidents)

    def setup(self, setup_id: int) -> Setup:
        """Loads a setup, and adds the suite's fields to those of its baseline."""
        setup = self._store.setups.get(setup_id)
        fields = tuple(dict.fromkeys([*setup.baseline.fields, *self._suite.fields]))
        return replace(setup, baseline=replace(setup.baseline, fields=fields))

    def edit_histories(self, setup: Setup, edit: Callable[[TicketHistories], None]) -> None:
        """Applies the edit to every ticket that has a history under the setup, some at a time."""
        keys = [key for (key,) in self._db.rows("SELECT ticket FROM histories WHERE setup = ?", setup.id)]
        for start in range(0, len(keys), TICKETS_IN_VIEW):
            edit(histories := self.histories(setup, keys[start : start + TICKETS_IN_VIEW]))
            self.save_histories(setup, histories, histories.keys)

    def save_histories(self, setup: Setup, histories: TicketHistories, keys: Collection[int]) -> None:
        wanted = set(keys)
        depths = (histories.events[..., RUN] > 0).sum(1).tolist()
        has_sums = histories.settled.sum((1, 2, 3)) + histories.kept_counts.sum((1, 2))
        events, values = histories.events.astype(_COUNT, copy=False), histories.values.astype(_HASH, copy=False)
        answers = histories.answers.astype(_HASH, copy=False)
        sums = (
            histories.settled.astype(_COUNT),
            histories.kept.astype(_HASH, copy=False),
            histories.kept_counts.astype(_COUNT, copy=False),
        )
        self._db.many(
            "INSERT INTO histories (setup, ticket, first_run, events, hashes, answers, settled, kept, kept_counts)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET first_run = excluded.first_run,"
            " events = excluded.events, hashes = excluded.hashes, answers = excluded.answers,"
            " settled = excluded.settled, kept = excluded.kept, kept_counts = excluded.kept_counts",
            (
                (
                    *(setup.id, key, setup.baseline.first_run),
                    *(events[row, :depth].tobytes(), values[row, :depth].tobytes(), answers[row].tobytes()),
                    *(array[row].tobytes() if has_sums[row] else b"" for array in sums),
                )
                for row, (key, depth) in enumerate(zip(histories.keys, depths, strict=True))
                if key in wanted and depth
            ),
        )

    def histories(self, setup: Setup, keys: list[int]) -> TicketHistories:
        """A row that was saved before a field was added is narrower, and knows nothing of that field."""
        sql = (
            "SELECT ticket, first_run, events, hashes, answers, settled, kept, kept_counts FROM histories"
            " WHERE setup = ? AND ticket IN (SELECT value FROM json_each(?))"
        )
        rows = list(self._db.rows(sql, setup.id, json.dumps(keys)))
        event_size = len(EVENT_COLUMNS) * _COUNT.itemsize
        found = TicketHistories.empty(
            keys, setup.baseline.fields, max((len(r[2]) for r in rows), default=0) // event_size
        )
        places = {key: index for index, key in enumerate(keys)}
        for key, first_run, events, values, answers, settled, kept, kept_counts in rows:
            row, depth, width = places[key], len(events) // event_size, len(answers) // _HASH.itemsize
            found.events[row, :depth] = np.ndarray((depth, len(EVENT_COLUMNS)), _COUNT, events)
            found.values[row, :depth, :width] = np.ndarray((depth, width), _HASH, values)
            found.answers[row, :width] = np.ndarray(width, _HASH, answers)
            if settled and first_run == setup.baseline.first_run:
                found.settled[row] = np.ndarray(found.settled.shape[1:], _COUNT, settled)
                found.kept[row, :width] = np.ndarray((width, found.kept.shape[2]), _HASH, kept)
                found.kept_counts[row, :width] = np.ndarray((width, found.kept_counts.shape[2]), _COUNT, kept_counts)
        return found


def setups_in_use(state: TargetState, incidents: Sequence[Incident]) -> set[int]:
    """Returns the ids of the setups whose histories the next run may be compared with."""
    edit = state.edit.before if state.edit else None
    return {each for each in (state.setup, edit, *(incident.rates.setup for incident in incidents)) if each}
