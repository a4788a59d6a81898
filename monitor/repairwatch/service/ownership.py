"""Whose history is it? A store belongs to one config file, and follows its targets as they are renamed and removed."""

import json
import logging
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from repairwatch.config.load import DEFAULT_PATH, load_config
from repairwatch.config.model import Config, Target
from repairwatch.core.errors import InputError
from repairwatch.core.log import event
from repairwatch.core.scoring import short_hash
from repairwatch.detection.incidents import Resolution
from repairwatch.detection.state import TargetState, changed_parts
from repairwatch.probing.status import Statuses
from repairwatch.recording.events import NotificationsQueued
from repairwatch.store.store import Store
from repairwatch.store.tables.targets import Standing

_NOTE = "config"


class _Owner(NamedTuple):
    """No link is resolved in the config's path, because a Kubernetes ConfigMap points elsewhere after each edit."""

    config: str
    store: str


def check_owner(store: Store, config: Config) -> None:
    """Raises if the store is another config's. A config that has moved keeps it, and a copy of a store is anyone's."""
    if stored := store.database.note(_NOTE):
        owner = _Owner(*json.loads(stored))
        if owner.store != _owner(config).store:
            return
        other = Path(owner.config)
    else:  # an earlier release did not record it
        other = config.folder / (store.database.note("likely config") or DEFAULT_PATH)
        if not (store.targets.standings() and _keeps_its_store_in(other, config.state_dir)):
            return
    if config.file and (other.samefile(config.file) if other.exists() else _could_be(store, config, other)):
        return
    if config.file or other.exists():
        raise InputError(
            f"{config.state_dir}: this store belongs to the config {other}; name that one with -c, or give "
            f'{config.file or "this one"} a store of its own with a line such as state_dir = "state-2" at its top. '
            "To take the history along, copy the folder to that name"
        )


def follow_config(statuses: Statuses) -> list[NotificationsQueued]:
    """Makes the store the config's. A target that has left it is renamed, or else its incidents are ended."""
    store, config = statuses.store, statuses.config
    with store.transaction():
        check_owner(store, config)
        follow_renames(store, config)
        for target in config.targets:
            standing = Standing.AD_HOC if target.name in config.ad_hoc else Standing.LISTED
            store.targets.set_standing(target.name, standing)
            if target.traffic:
                store.traffic.set_source(target.name, _source_of(target))
        if not config.file:
            return []
        store.database.set_note(_NOTE, json.dumps(_owner(config)))
        return [_remove(statuses, name) for name in _departed(store, config, Standing.LISTED)]


def follow_renames(store: Store, config: Config) -> None:
    """Moves a target's history to a new name that has the same setup, if the old name has left the config."""
    known, departed = store.targets.standings(), _departed(store, config, Standing.LISTED, Standing.REMOVED)
    sources = store.traffic.sources()
    arrived = [
        each
        for each in config.targets
        if not (each.name in config.ad_hoc or each.name in sources or store.setups.last_change(each.name))
    ]
    if not (config.file and known and departed and arrived):
        return
    # These are slow to import, and the commands that only read seldom come here.
    from repairwatch.recording.setups import setup_of
    from repairwatch.service.suites import suites_of

    for target, suite in zip(arrived, suites_of(config, arrived).values(), strict=True):
        parts = setup_of(target, suite, config.folder)
        alike = [
            name for name in departed if (old := store.setups.in_force(name)) and not changed_parts(old.parts, parts)
        ]
        alike.sort(key=lambda name: store.setups.changes(name, 1)[0].parts["tickets"] != suite.tickets_digest)
        # Where one side has no probes to go by, the same `traffic` key makes it the same target.
        alike += [
            name
            for name in departed
            if sources.get(name) == _source_of(target) and not (target.is_probed and store.setups.in_force(name))
        ]
        for name in alike[:1]:
            with (lock := store.lock(name)).if_free("a rename") as is_free:
                if not is_free:
                    raise InputError(
                        f'"{name}" is now "{target.name}", but {lock.holder()} is probing it; stop that first'
                    )
                store.targets.rename(name, target.name)
            departed.remove(name)
            event(logging.WARNING, "a target has been renamed, and keeps its history", target=target.name, was=name)


def former_target(store: Store, name: str) -> Target:
    """Returns a stand-in for a target that has left the config."""
    setup = store.setups.in_force(name)
    return Target.model_construct(name=name, model=setup.parts["requested model"] if setup else None)


def _source_of(target: Target) -> str:
    return f"{short_hash(json.dumps(target.traffic.model_dump())):x}" if target.traffic else ""


def _departed(store: Store, config: Config, *standings: Standing) -> list[str]:
    known, present = store.targets.standings(), {target.name for target in config.targets}
    return [name for standing in standings for name in known if known[name] is standing and name not in present]


def _remove(statuses: Statuses, name: str) -> NotificationsQueued:
    """Ends a removed target's incidents, since it can no longer recover. Its history and its pages remain."""
    store, now = statuses.store, statuses.clock.now()
    last_run = max(store.runs.starts(name, 1), default=0)
    ended = [replace(each.end(now, Resolution.REMOVED), last_run=last_run) for each in store.incidents.open(name)]
    store.incidents.save(name, ended)
    store.targets.save_state(name, replace(store.targets.state(name), findings=TargetState().findings))
    store.targets.set_standing(name, Standing.REMOVED)
    return statuses.notifier(former_target(store, name)).notify()


def _owner(config: Config) -> _Owner:
    return _Owner(os.path.abspath(config.file or ""), os.path.realpath(config.state_dir))


def _keeps_its_store_in(path: Path, folder: Path) -> bool:
    with suppress(InputError):
        return load_config(path).state_dir.resolve() == folder.resolve()
    return False


def _could_be(store: Store, config: Config, gone: Path) -> bool:
    """Whether the config is the one that is gone: it has its name, or one of its models at the same address."""
    if config.file and config.file.name == gone.name:
        return True
    if set(store.traffic.sources().values()) & set(map(_source_of, config.targets)):
        return True
    from repairwatch.recording.setups import endpoint_of

    stored = filter(None, map(store.setups.in_force, store.targets.standings()))
    known = {(setup.parts["requested model"], setup.parts.get("address")) for setup in stored}
    return any(tuple(endpoint_of(target).values()) in known for target in config.targets)
