"""Takes up edits of the config, of a suite's files and of key files while `serve` runs. A bad edit changes nothing."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from repairwatch.adapters.secrets.credentials import key_in_file
from repairwatch.config.importing import forget_imported, imported_files
from repairwatch.config.model import Config, Target
from repairwatch.core.errors import InputError, StoreError
from repairwatch.core.log import event
from repairwatch.core.words import one_line
from repairwatch.probing.runner import Runner
from repairwatch.problems.monitor import MonitorKind
from repairwatch.service.monitor import Monitor
from repairwatch.service.suites import suites_of
from repairwatch.service.workspace import Selection
from repairwatch.suite.load import Suite
from repairwatch.telemetry.webhook import WebhookClient

# An edit is taken up once its files have stayed the same from one look to the next, so never while it is half written.
LOOK_EVERY = 1.0
# What made a reload fail may be in no file that we know, such as a lock or a module that is missing.
LOOKS_BETWEEN_TRIES = 5
# For each file, what shows that it has changed; None if it is not there.
Stamps = dict[Path, tuple[int, int, int, int] | None]


class Reloader:
    def __init__(self, monitor: Monitor, select: Callable[[], Selection], on_reload: Callable[[], None]) -> None:
        """`select` reads the config as the command line asks for it. `on_reload` starts the new runners."""
        self._monitor = monitor
        self._select = select
        self._on_reload = on_reload
        self._asked = asyncio.Event()
        self._in_force = self._tried = _stamps(_files_of(monitor.config, monitor.targets))
        self._keys = {each.name: key_in_file(each) for each in monitor.targets}
        self._failure: str | None = None

    def ask(self) -> None:
        """Reloads at once, as for SIGHUP."""
        self._asked.set()

    async def keep_watch(self) -> None:
        self._monitor.health.report(MonitorKind.RELOAD_FAILED, None)
        seen, looks = self._tried, 0
        try:
            while True:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._asked.wait(), LOOK_EVERY)
                before, seen, looks = seen, _stamps(self._tried), looks + 1
                is_due = seen != self._tried or (self._failure and looks >= LOOKS_BETWEEN_TRIES)
                if self._asked.is_set() or (is_due and seen == before):
                    self._asked.clear()
                    await self.reload()
                    seen, looks = self._tried, 0
        finally:  # no old config is in force once `serve` has stopped
            self._monitor.health.report(MonitorKind.RELOAD_FAILED, None)

    async def reload(self) -> None:
        monitor, failure = self._monitor, None
        self._tried = _stamps(self._tried)
        try:
            config, targets, suites = await asyncio.to_thread(self._read)
            await self._apply(config, targets, suites)
            self._in_force = self._tried = {
                file: self._tried.get(file, stamp) for file, stamp in _stamps(_files_of(config, targets)).items()
            }
        except (InputError, StoreError) as error:
            failure = one_line(str(error), 1000)
            if failure != self._failure:
                event(logging.ERROR, "reload failed; the old config stays in force", error=failure)
            if any(key_in_file(each) != self._keys.get(each.name) for each in monitor.targets):
                with suppress(InputError, StoreError):  # a new key must not wait for the config to be mended
                    await self._apply(monitor.config, monitor.targets, monitor.suites)
        self._failure = failure
        monitor.health.report(MonitorKind.RELOAD_FAILED, failure)

    def _read(self) -> tuple[Config, list[Target], dict[str, Suite]]:
        """A suite whose files have not changed is not read again, and stays the very same object."""
        monitor, selection = self._monitor, self._select()
        config, targets = selection.config, monitor.shard.of(selection.targets)
        if config.state_dir != monitor.config.state_dir:
            raise InputError(f"{config.file}: state_dir cannot change while `serve` runs; put it back, or restart")
        if config.webhook:
            WebhookClient(config)
        self._tried = _stamps(_files_of(config, targets)) | self._tried
        edited = {file for file, stamp in self._tried.items() if self._in_force.get(file, stamp) != stamp}
        if has_new_code := not edited.isdisjoint(imported_files()):
            forget_imported()
        old = {each.name: each for each in monitor.targets}

        def is_kept(target: Target) -> bool:
            if not (was := old.get(target.name)) or was.is_probed != target.is_probed:
                return False
            if has_new_code and (target.function or monitor.suites[target.name].schema.code):
                return False
            is_same = monitor.config.suite_of(was) == config.suite_of(target)
            return is_same and edited.isdisjoint(_suite_files(config, target))

        kept = {each.name: monitor.suites[each.name] for each in targets if is_kept(each)}
        return config, targets, kept | suites_of(config, [each for each in targets if each.name not in kept])

    async def _apply(self, config: Config, targets: list[Target], suites: dict[str, Suite]) -> None:
        monitor, keys = self._monitor, {each.name: key_in_file(each) for each in targets}
        before = monitor.config, monitor.targets, monitor.suites, dict(monitor.runners)
        runners = {
            each.name: self._runner(each, suites[each.name], keys[each.name]) for each in targets if each.is_probed
        }
        leaving = [runner for name, runner in monitor.runners.items() if runners.get(name) is not runner]
        await asyncio.gather(*(runner.retire() for runner in leaving))
        is_traffic_touched = _traffic_of(*before[:3]) != _traffic_of(config, targets, suites) or keys != self._keys
        try:
            if is_traffic_touched:
                await _finish_in_thread(monitor.receiver.hold)
            monitor.follow(config, targets, suites, runners)
        except (InputError, StoreError):
            with suppress(InputError, StoreError):
                monitor.follow(*before)
            raise
        finally:
            if is_traffic_touched:
                monitor.receiver.resume(monitor.config, monitor.listeners)
            self._on_reload()
        self._keys = keys
        changed = [name for name, runner in runners.items() if before[3].get(name) is not runner]
        event(logging.INFO, "config reloaded", targets=len(targets), new_or_changed=len(changed))

    def _runner(self, target: Target, suite: Suite, key: str) -> Runner:
        old, has_new_key = self._monitor.runners.get(target.name), key != self._keys.get(target.name)
        if old and old.target == target and old.suite is suite and not has_new_key:
            return old
        runner = self._monitor.runner_for(target, suite)
        runner.is_urgent = (
            not old
            or has_new_key
            or old.is_urgent
            or old.target.paused
            or old.target.api_key_env != target.api_key_env
            or old.parts != runner.parts
            or runner.has_something_to_show()
        )
        return runner


async def _finish_in_thread(work: Callable[[], None]) -> None:
    """Runs the work in a thread, and lets it finish even if we are cancelled."""
    task = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        await asyncio.shield(task)
    finally:
        await task


def _traffic_of(config: Config, targets: list[Target], suites: dict[str, Suite]) -> object:
    """All that the traffic's worker reads."""
    listening = [(each, id(suites[each.name])) for each in targets if each.traffic]
    return listening, [each.traffic for each in config.targets if each.traffic], config.webhook, config.retention


def _suite_files(config: Config, target: Target) -> list[Path]:
    files = config.suite_of(target)
    return list(filter(None, (files.tickets, files.schema_file, files.task, files.messages, target.recording)))


def _files_of(config: Config, targets: Iterable[Target]) -> Iterator[Path]:
    yield from filter(None, [config.file, *imported_files()])
    for target in targets:
        yield from filter(None, [*_suite_files(config, target), target.api_key_file])


def _stamps(files: Iterable[Path]) -> Stamps:
    found: Stamps = dict.fromkeys(files)
    for file in found:
        with suppress(OSError):
            status = file.stat()
            found[file] = status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino
    return found
