"""Copies of the store: the backups that people ask for, and the one that an upgrade keeps for a while."""

import json
import os
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from repairwatch.core.errors import StoreError
from repairwatch.core.words import one_line
from repairwatch.store.files import upgrade_copies

UPGRADE_COPY_DAYS = 14
HOW_TO_RESTORE = "stop repairwatch, delete repairwatch.db with its -wal and -shm files, and give the backup that name"
# An erased text is an empty JSON object of the same length, so that SQLite overwrites the row where it lies.
ERASE = "body = printf('%-*s', length(body), '{}')"
IS_LIVE = "body NOT LIKE '{}%'"
_JSON_COLUMNS = {"results": "facts", "valid_texts": "body", "failure_texts": "body", "states": "state"}


class UpgradeCopy(NamedTuple):
    path: Path

    @property
    def expires(self) -> float:
        return self.path.stat().st_mtime + UPGRADE_COPY_DAYS * 86400


def write_backup(store: Path, path: Path) -> None:
    """A file that is at `path` already is replaced only by a sound copy that holds results."""
    _copy(store, path, _check)


def keep_upgrade_copy(store: Path, old_format: int) -> UpgradeCopy:
    """Copies the store, and deletes earlier upgrades' copies, whose free pages may hold pruned text."""
    path = store.with_name(f"{store.stem}.format-{old_format}.db")
    _copy(store, path, lambda _: None)
    for older in set(upgrade_copies(store.parent)) - {path}:
        older.unlink()
    return UpgradeCopy(path)


def prune_upgrade_copies(store: Path, now: float, cutoffs: tuple[float, float] | None) -> None:
    """Deletes expired copies. In the others it erases valid and failed texts from before the cutoffs."""
    for path in upgrade_copies(store.parent):
        with suppress(FileNotFoundError):  # another process has just deleted it
            made = path.stat()
            if now >= UpgradeCopy(path).expires:
                path.unlink()
            elif cutoffs:
                _erase_texts(path, cutoffs)
                os.utime(path, ns=(made.st_atime_ns, made.st_mtime_ns))


def _erase_texts(path: Path, cutoffs: tuple[float, float]) -> None:
    erase = f"UPDATE texts SET {ERASE} WHERE failed = ? AND finished < ? AND {IS_LIVE}"
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", timeout=30, uri=True)) as copy, copy:
            copy.executemany(erase, enumerate(cutoffs))
    except sqlite3.Error as error:
        raise StoreError(f"{path}: old text cannot be erased from this copy: {error}; delete the file") from None


def _copy(store: Path, path: Path, check: Callable[[sqlite3.Connection], None]) -> None:
    """Copies what is committed, without the free pages. The copy takes the name only once it is whole and on disk."""
    draft = path.with_name(f".{path.name}.tmp")
    try:
        draft.unlink(missing_ok=True)
        draft.touch(0o600, exist_ok=False)
        with closing(sqlite3.connect(store, timeout=30)) as source:
            source.execute("VACUUM INTO ?", (str(draft.resolve()),))
        with closing(sqlite3.connect(draft)) as copy:
            check(copy)
            copy.execute("PRAGMA journal_mode = WAL")
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except (sqlite3.OperationalError, OSError) as error:
        raise StoreError(f"{path}: the store cannot be copied there: {error}. The store is unharmed") from None
    except (sqlite3.DatabaseError, ValueError) as error:
        raise StoreError(
            f"{store}: it is damaged ({one_line(str(error))}), so {path} was left as it was. "
            f"To restore a backup, {HOW_TO_RESTORE}"
        ) from None
    finally:
        with suppress(OSError):
            draft.unlink(missing_ok=True)


def _check(copy: sqlite3.Connection) -> None:
    """SQLite checks its own structure, but not what the rows say."""
    [verdict] = copy.execute("PRAGMA integrity_check(1)").fetchone()
    if verdict != "ok":
        raise sqlite3.DatabaseError(verdict)
    for table, column in _JSON_COLUMNS.items():
        for (text,) in copy.execute(f"SELECT CAST({column} AS BLOB) FROM {table} WHERE NOT json_valid({column})"):
            json.loads(text or "")  # it allows a little more than SQLite does
    if not copy.execute("SELECT 1 FROM results").fetchone():
        raise StoreError(f"the store holds no results, so no backup was written. To restore one, {HOW_TO_RESTORE}")
