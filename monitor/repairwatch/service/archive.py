"""A config with its store, for the use cases that make no call."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Self

from repairwatch.config.load import DEFAULT_PATH, load_config, suggestion
from repairwatch.config.model import Config, Target
from repairwatch.config.presets import presets
from repairwatch.core.clock import Clock
from repairwatch.core.errors import InputError
from repairwatch.core.result import CAUSES
from repairwatch.core.ticket import TicketResult
from repairwatch.core.words import dated, one_line, parse_span
from repairwatch.probing.status import Statuses
from repairwatch.problems.monitor import MonitorProblem
from repairwatch.problems.status import TargetStatus
from repairwatch.recording.health import OwnHealth
from repairwatch.service.ownership import check_owner, follow_renames, former_target
from repairwatch.service.workspace import optional_config, preset_target
from repairwatch.store.store import Store
from repairwatch.store.tables.filters import ResultFilter
from repairwatch.store.tables.targets import Standing

if TYPE_CHECKING:
    from repairwatch.suite.load import Suite


class Archive:
    """An archive opens the store without creating it. A missing store reads as an empty one."""

    def __init__(self, config: Config, clock: Clock | None = None, health: OwnHealth | None = None) -> None:
        self.config = config
        self.clock = clock or Clock()
        self._health = health or OwnHealth(self.clock)
        self.store = Store(config.state_dir, create=False)

    @classmethod
    def open(cls, path: Path | None, *, create: bool = False) -> Self:
        """With no targets in the config, the presets that were run from the command line count as targets."""
        config = optional_config(path) if Store.exists(Path("state")) else load_config(path or DEFAULT_PATH)
        if create:
            Store(config.state_dir).close()
        store = (archive := cls(config)).store
        with ExitStack() as stack:
            stack.enter_context(archive)
            check_owner(store, config)
            with suppress(InputError):  # the next run says what keeps it from that
                follow_renames(store, config)
            stack.pop_all()
        if not config.targets:
            names = [name for name, standing in store.targets.standings().items() if standing is not Standing.REMOVED]
            in_force = {name: store.setups.in_force(name) for name in presets() if name in names}
            targets = [preset_target(name, last.parts["requested model"]) for name, last in in_force.items() if last]
            archive.config = config.model_copy(update={"targets": targets})
        return archive

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.store.close()

    def statuses(self, targets: Sequence[Target]) -> list[TargetStatus]:
        return list(map(Statuses(self.config, self.store, self.clock).of, targets))

    def monitor_problems(self) -> list[MonitorProblem]:
        return self._health.problems(self.store, has_webhook=self.config.webhook is not None)

    def find_target(self, name: str) -> Target | None:
        """Finds a target by any name that it has had, even if it has left the config."""
        if target := self.config.find_target(name):
            return target
        present = self.store.targets.present_name(one_line(name))
        if present and self.store.targets.standings()[present] is not Standing.LISTED:
            return former_target(self.store, present)
        return self.config.find_target(present or name)

    def pick(self, names: Sequence[str] | None) -> list[Target]:
        """Returns the named targets, or all of the config's."""
        if not names:
            return self.config.targets
        return [self.find_target(name) or self.config.target(name) for name in dict.fromkeys(names)]

    def filter(
        self,
        target: str | None,
        cause: str | None = None,
        tag: str | None = None,
        since: str | None = None,
        until: str | None = None,
        wrong: str | None = None,
    ) -> ResultFilter:
        """Checks what a person typed, and makes a filter of it."""
        target = target and (self.store.targets.present_name(one_line(target)) or self.config.target(target).name)
        if cause and cause not in CAUSES:
            raise InputError(f'there is no cause "{one_line(cause, 40)}"{suggestion(cause, CAUSES)}')
        start, end = self._moment(since), self._moment(until)
        if start is not None and end is not None and start > end:
            raise InputError(f"since ({dated(start)}) is after until ({dated(end)}); swap them")
        tag = tag and one_line(tag)
        if tag and not self.store.results.has_label("tag", tag):
            self._check_in_suites("tag", tag, target, lambda suite: (t for each in suite.tickets for t in each.tags))
        if wrong and not self.store.results.has_label("wrong", wrong):
            self._check_in_suites("scored field", wrong, target, lambda suite: suite.answer_key.fields)
        return ResultFilter(target, cause or None, tag=tag, wrong=wrong, since=start, until=end)

    def _check_in_suites(
        self, what: str, name: str, target: str | None, names_in: Callable[["Suite"], Iterable[str]]
    ) -> None:
        """A name that no result has is still a good one if a suite has it."""
        from repairwatch.service.suites import suites_of  # it needs jsonschema, which `status` does without

        suites = suites_of(self.config, [each for each in self.config.targets if target in (None, each.name)])
        distinct = {id(suite): suite for suite in suites.values()}.values()
        if name not in (known := sorted({each for suite in distinct for each in names_in(suite)})):
            hint = one_line(suggestion(name, known), 300) if known else "; the tickets have none"
            raise InputError(f'there is no {what} "{one_line(name, 40)}"{hint}')

    def result(self, name: str, target: str | None = None) -> TicketResult:
        if item := self.store.results.find(one_line(name, 2000), self.filter(target).target):
            return item
        raise InputError(
            f'no stored result or ticket is named "{one_line(name, 60)}"; `repairwatch failures` lists ids'
        )

    def _moment(self, text: str | None) -> float | None:
        if text is None:
            return None
        if (seconds := parse_span(text)) is not None:
            return max(0.0, self.clock.now() - seconds)
        try:
            moment = datetime.fromisoformat(text)
            return max(0.0, moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
        except (ValueError, OverflowError):
            raise InputError(f'"{one_line(text, 40)}" is not a time; write "6h", "7d" or "2026-12-24T18:00"') from None


# Gives an archive with a connection of its own.
Opener = Callable[[], Archive]
