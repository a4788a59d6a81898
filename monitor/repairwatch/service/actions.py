"""What a person can do to a target. The command line, the pages and the API all come here."""

import logging
from collections.abc import Callable, Mapping, Sequence

from repairwatch.config.model import Config, Target
from repairwatch.core.errors import InputError
from repairwatch.core.log import event
from repairwatch.core.words import dated, one_line, parse_span
from repairwatch.detection.incidents import Incident, Kind
from repairwatch.detection.state import RUN_ASKED, SILENCED, UNSILENCED, Silence, TimelineEntry
from repairwatch.probing.status import Statuses
from repairwatch.problems.describe import describe_ending, title_of
from repairwatch.recording.events import Event, Listener
from repairwatch.recording.recorder import Recorder
from repairwatch.recording.traffic_detection import TrafficDetection
from repairwatch.service.archive import Archive
from repairwatch.service.suites import suites_of
from repairwatch.service.workspace import pick
from repairwatch.suite.load import Suite
from repairwatch.telemetry.outbox_sender import OutboxSender

LONGEST_NOTE = 1000
LONGEST_SILENCE = "366d"
_HOW_IT_ENDS = {
    Kind.FAILING: "raise max_exhaustion",
    Kind.OUTDATED: "update the probes with `repairwatch init --update`",
}


class Actions:
    """Each action is recorded in the target's history, in the transaction that does it."""

    def __init__(
        self, archive: Archive, suites: Mapping[str, Suite] | None = None, emit: Listener | None = None
    ) -> None:
        """`serve` gives the suites that it has in force, which may not be those on disk."""
        self._archive = archive
        self._store = archive.store
        self._statuses = Statuses(archive.config, archive.store, archive.clock)
        self._suites = suites
        self._emit = emit or (lambda _: None)

    def accept(self, names: Sequence[str], note: str | None, number: int | None = None) -> list[Incident]:
        """Accepts one incident, or the present behaviour of all of the targets or of none. Returns what it ended."""
        store, note, now = self._store, _required(note), self._archive.clock.now()
        targets = self._pick(names if number is None else [_target_of(self._archive, number, names)])
        suites = self._suites or suites_of(self._archive.config, targets)
        ended: list[Incident] = []
        events: list[Event] = []
        with store.transaction():
            for target in targets:
                if target.name not in suites:
                    raise InputError(
                        f'target "{target.name}" is not served by this process; ask the `serve` that has it'
                    )
                parts = (store, target, suites[target.name], self._statuses.notifier(target), events.append)
                ended += (of_traffic := TrafficDetection(*parts).accept(number, note, now))
                if not (of_traffic or target.is_probed or store.targets.state(target.name).recent.judged):
                    raise InputError(f'target "{target.name}" only listens, and has no open incident to accept')
                if not of_traffic or (number is None and store.targets.state(target.name).recent.judged):
                    ended += Recorder(*parts).accept(number, note, now)
                else:
                    store.targets.add_to_timeline(target.name, TimelineEntry(now, "accepted", "", note))
        for news in events:
            self._emit(news)
        return ended

    def silence(self, names: Sequence[str], length: str | None, note: str | None) -> None:
        """Holds back the targets' messages and alerts. It takes the place of a silence that is in force."""
        seconds, now = parse_span(length or ""), self._archive.clock.now()
        if not seconds or seconds > (parse_span(LONGEST_SILENCE) or 0):
            raise InputError(
                f'say how long the silence lasts, such as "30m", "2h" or "7d", and at most "{LONGEST_SILENCE}"'
            )
        silence = Silence(now, now + seconds, _required(note))
        for target in self._pick(names):
            self._set_silence(target, silence, TimelineEntry(now, SILENCED, dated(silence.until), silence.note))

    def end_silence(self, names: Sequence[str], note: str | None = None) -> None:
        """Ends the targets' silences, and announces what is still open. Other targets are left alone."""
        now = self._archive.clock.now()
        for target in self._pick(names):
            if silence := self._store.targets.silence(target.name, now):
                self._set_silence(target, silence._replace(until=0), TimelineEntry(now, UNSILENCED, "", _tidy(note)))

    def run_now(self, name: str, note: str | None, start: Callable[[str], None]) -> None:
        """`start` has the target's runner send a run out of turn."""
        [target] = self._pick([name])
        status = self._statuses.of(target)
        if target.paused or not target.is_probed:
            why = "is paused in the config" if target.paused else "only listens to traffic"
            raise InputError(f'target "{target.name}" {why}, so it cannot be run')
        if until := status.allowance_gone_until or (status.wait and status.wait.until):
            raise InputError(f'the quota of target "{target.name}" allows no call until {dated(until)}')
        start(target.name)
        self._store.targets.add_to_timeline(target.name, TimelineEntry(status.now, RUN_ASKED, "", _tidy(note)))

    def _set_silence(self, target: Target, silence: Silence, entry: TimelineEntry) -> None:
        with self._store.transaction():
            self._store.targets.set_silence(target.name, silence)
            self._store.targets.add_to_timeline(target.name, entry)
            queued = self._statuses.notifier(target).notify()
        self._emit(queued)

    def _pick(self, names: Sequence[str]) -> list[Target]:
        if len(targets := pick(self._archive.config, names)) != 1 and not names:
            raise InputError("name the target with --target")
        return targets


def _tidy(note: str | None) -> str:
    return one_line((note or "").strip(), LONGEST_NOTE)


def _required(note: str | None) -> str:
    if not (tidy := _tidy(note)):
        raise InputError('say why in a note, for whoever is on call next: --note "..."')
    return tidy


def _target_of(archive: Archive, number: int, names: Sequence[str]) -> str:
    if not (found := archive.store.incidents.find(number)):
        raise InputError(f"there is no incident {number}; `repairwatch baseline` lists them")
    target, incident = found
    if names and target not in (each.name for each in pick(archive.config, names)):
        raise InputError(f'incident {number} belongs to the target "{target}"')
    if incident.ended:
        raise InputError(f"incident {number} is not open: it was {describe_ending(incident)}")
    if not incident.can_be_accepted:
        how = _HOW_IT_ENDS.get(incident.kind, "it ends when the calls are answered again")
        raise InputError(f"incident {number} ({title_of(incident)}) cannot be accepted, as it has no baseline; {how}")
    return target


def deliver(config: Config) -> None:
    if not config.webhook:
        return

    def failed(problem: str) -> None:
        event(logging.WARNING, "the webhook message was not sent; `run` or `serve` will try again", problem=problem)

    try:
        sender = OutboxSender(config, failed)
    except InputError as error:
        failed(str(error))
    else:
        sender.start()
        sender.drain()
