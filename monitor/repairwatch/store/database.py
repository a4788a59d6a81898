"""Opens the store, checks its format, and turns SQLite's failures into errors that say what to do."""

import logging
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any

from repairwatch.core.errors import StoreError
from repairwatch.core.log import event
from repairwatch.core.words import dated
from repairwatch.store.copies import HOW_TO_RESTORE, keep_upgrade_copy
from repairwatch.store.files import FILE_NAME, make_private
from repairwatch.store.locks import write_lock
from repairwatch.store.migrations import FORMAT, MIGRATIONS

# This is higher than any row's number.
END = 2**62
_READERS_WAIT_MS = 200
_ADVICE = {
    "SQLITE_FULL": "the disk is full; free some space",
    "SQLITE_IOERR": "the disk is full or failing; free some space or check it",
    "SQLITE_READONLY": "it is not writable; fix the permissions of the file and its folder, or set state_dir",
    "SQLITE_CANTOPEN": "its folder is not writable, or it is not a file; fix that, or set state_dir",
    "SQLITE_BUSY": "another process has held it locked for 30 s; stop that process, or try again",
    "SQLITE_NOTADB": "it is not a repairwatch store; move it away or set state_dir",
    "SQLITE_CORRUPT": f"it is damaged; move it away to start afresh, or restore a backup: {HOW_TO_RESTORE}",
}


class Database:
    """One connection, for one thread at a time. With `create` off, a missing store reads as an empty one."""

    def __init__(self, folder: Path, *, create: bool = True) -> None:
        self.path = folder / FILE_NAME
        self._opened: dict[str, tuple[int, int] | None] = {}  # which files the connection has, by their paths
        self._is_reopening = False
        self._open(create)

    def _open(self, create: bool) -> None:
        folder = self.path.parent
        self._real_path = os.path.realpath(self.path)
        try:
            if create:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._on_disk = on_disk = create or self.path.exists()
            with self._explained():
                if self.path.is_file() and self.path.stat().st_size:
                    self._check_format()
                if on_disk:
                    make_private(folder)
                self._connection = sqlite3.connect(
                    self.path if on_disk else ":memory:", timeout=30, isolation_level=None, check_same_thread=False
                )
        except OSError as error:
            raise StoreError(f"{folder}: cannot keep the store here: {error.strerror}; set state_dir") from None
        try:
            self._prepare()
        except StoreError:
            self.close()
            raise
        if on_disk:
            self._opened = {path: _identity(path) for path in (str(self.path), f"{self._real_path}-wal")}

    def close(self) -> None:
        self._connection.close()

    def is_displaced(self) -> bool:
        """Whether what is written would go to a file that is no longer the store. Any thread may ask."""
        return self._is_reopening or any(_identity(path) != opened for path, opened in self._opened.items())

    def reopen(self) -> None:
        """Opens the store that is now at the path, or a new one. No run may be under way: its id would be lost."""
        if not self._is_reopening:
            self._is_reopening = True
            is_same_file, is_same_log = (_identity(path) == opened for path, opened in self._opened.items())
            if is_same_log and not is_same_file:  # SQLite would play the old file's log into the new one
                for ending in ("-wal", "-shm"):
                    with suppress(OSError):
                        Path(self._real_path + ending).unlink()
            self.close()
        self._open(create=True)
        self._is_reopening = False

    def execute(self, sql: str, *values: Any) -> int:
        """Returns the id of the row last inserted."""
        if self._is_in_transaction():
            return self._execute(sql, *values)
        with self._writing():
            return self._execute(sql, *values)

    def insert(self, table: str, *, or_replace: bool = False, **columns: Any) -> int:
        return self.execute(_insert_statement(table, or_replace, *columns), *columns.values())

    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self.transaction(), self._explained():
            self._connection.executemany(sql, rows)

    def empty_log(self) -> bool:
        """Moves the write-ahead log into the store and empties it. Returns False if a reader still needs it."""
        with self._lock():
            self._execute(f"PRAGMA busy_timeout = {_READERS_WAIT_MS}")
            try:
                return not self.one("PRAGMA wal_checkpoint(TRUNCATE)")[0]
            finally:
                self._execute("PRAGMA busy_timeout = 30000")

    def note(self, name: str) -> str | None:
        """Returns a named value about the store as a whole."""
        return self.value("SELECT value FROM notes WHERE name = ?", name)

    def set_note(self, name: str, value: str) -> None:
        self.insert("notes", or_replace=True, name=name, value=value)

    def one(self, sql: str, *values: Any) -> Any:
        """Returns the first row, or None."""
        try:
            with self._writing() if "RETURNING" in sql else nullcontext():
                rows = self._connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise self._explain(error) from None
        return rows[0] if rows else None

    def value(self, sql: str, *values: Any) -> Any | None:
        """Returns the first column of the first row, or None if there is no row."""
        return row[0] if (row := self.one(sql, *values)) else None

    def named(self, sql: str, values: Mapping[str, Any]) -> list[Any]:
        """Returns all the rows of a query that has named parameters."""
        with self._explained():
            return self._connection.execute(sql, values).fetchall()

    def rows(self, sql: str, *values: Any) -> Iterator[Any]:
        try:
            cursor = self._connection.execute(sql, values)
            while batch := cursor.fetchmany(100):
                yield from batch
        except sqlite3.Error as error:
            raise self._explain(error) from None

    def transaction(self) -> AbstractContextManager[None]:
        """Opens a transaction that shuts out other writers, or joins the open one. Never await inside it."""
        return nullcontext() if self._is_in_transaction() else self._atomically(self._writing())

    @contextmanager
    def _atomically(self, lock: AbstractContextManager[None]) -> Iterator[None]:
        with lock:
            self._execute("BEGIN IMMEDIATE")
            try:
                yield
                self._execute("COMMIT")
            except BaseException:
                with self._explained():
                    self._connection.rollback()
                raise

    def _writing(self) -> AbstractContextManager[None]:
        if not self._is_in_transaction() and self.is_displaced():
            raise StoreError(f"{self.path}: the store was deleted, moved or replaced while it was open")
        return self._lock()

    def _lock(self) -> AbstractContextManager[None]:
        is_needed = self._on_disk and not self._is_in_transaction()
        return write_lock(f"{self._real_path}-lock") if is_needed else nullcontext()

    def _is_in_transaction(self) -> bool:
        try:
            return self._connection.in_transaction
        except sqlite3.ProgrammingError:  # closed, and not yet open again
            return False

    def _execute(self, sql: str, *values: Any) -> int:
        try:
            return self._connection.execute(sql, values).lastrowid or 0
        except sqlite3.Error as error:
            raise self._explain(error) from None

    def _check_format(self) -> None:
        """Refuses a foreign or newer file. With a log it opens read-only, since closing would fold the log in."""
        has_log = self.path.with_name(f"{FILE_NAME}-wal").exists()
        connection = sqlite3.connect(
            f"{self.path.resolve().as_uri()}?mode={'ro' if has_log else 'rw'}", timeout=30, uri=True
        )
        try:
            version, tables = connection.execute(
                "SELECT user_version, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version"
            ).fetchone()
        finally:
            connection.close()
        if version > FORMAT:
            raise StoreError(
                f"{self.path}: written by a newer repairwatch (format {version}; this one reads up to {FORMAT}); "
                "it was left untouched: upgrade repairwatch, or set another state_dir"
            )
        if version < 1 and tables:
            raise StoreError(f"{self.path}: {_ADVICE['SQLITE_NOTADB']}")

    def _prepare(self) -> None:
        # A commit survives kill -9. A power cut can lose the last few, but cannot damage the store.
        self._execute("PRAGMA synchronous = NORMAL")
        self._execute("PRAGMA secure_delete = ON")
        if self.one("PRAGMA user_version")[0] == FORMAT:
            return
        for tries_left in reversed(range(50)):
            try:
                with self._lock():
                    self.one("PRAGMA journal_mode = WAL")
                break
            except StoreError as error:  # SQLite does not wait for this lock when two processes start together
                if "is locked" not in str(error) or not tries_left:
                    raise
                time.sleep(0.1)
        self._migrate()

    def _migrate(self) -> None:
        """Upgrades the store in one transaction, so that a kill leaves the old store whole."""
        with self._atomically(self._lock()), self._explained():
            found = self.one("PRAGMA user_version")[0]
            if found >= FORMAT:  # another process has just done it
                return
            copy = keep_upgrade_copy(self.path, found) if found else None
            for migration in MIGRATIONS[found:]:
                migration(self._connection)
            self.execute(f"PRAGMA user_version = {FORMAT}")
        if copy:
            self.empty_log()
            news = f"the store was upgraded to format {FORMAT}; to downgrade, restore the copy before it expires"
            event(logging.WARNING, news, copy=str(copy.path), expires=dated(copy.expires))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._explain(error) from None

    def _explain(self, error: sqlite3.Error) -> StoreError:
        code = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
        return StoreError(f"{self.path}: {_ADVICE.get(code, 'it cannot be used')} ({error})")


def _identity(path: str) -> tuple[int, int] | None:
    try:
        found = os.stat(path)  # twice for each result, and a Path costs more than the call
    except OSError:
        return None
    return found.st_dev, found.st_ino


@cache
def _insert_statement(table: str, or_replace: bool, *columns: str) -> str:
    marks = ", ".join("?" * len(columns))
    return f"INSERT {'OR REPLACE ' * or_replace}INTO {table} ({', '.join(columns)}) VALUES ({marks})"
