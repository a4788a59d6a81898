"""Opens the store, checks its format, and turns SQLite's failures into errors that say what to do."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from repairwatch.errors import StoreError

FORMAT = 1
FILE_NAME = "repairwatch.db"
_ADVICE = {
    "SQLITE_FULL": "the disk is full; free some space",
    "SQLITE_IOERR": "the disk is full or failing; free some space or check it",
    "SQLITE_READONLY": "it is not writable; fix the permissions of the file and its folder, or set state_dir",
    "SQLITE_CANTOPEN": "its folder is not writable, or it is not a file; fix that, or set state_dir",
    "SQLITE_BUSY": "another process has held it locked for 30 s",
    "SQLITE_NOTADB": "it is not a repairwatch store; move it away or set state_dir",
    "SQLITE_CORRUPT": "it is damaged; restore a backup, or move it away to start afresh",
}


class Database:
    """One connection, for one thread at a time. With `create` off, a missing store reads as an empty one."""

    def __init__(self, folder: Path, *, create: bool = True) -> None:
        self.path = folder / FILE_NAME
        try:
            if create:
                folder.mkdir(parents=True, exist_ok=True)
            on_disk = create or self.path.exists()
            with self._explained():
                if self.path.is_file() and self.path.stat().st_size:
                    self._check_format()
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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def execute(self, sql: str, *values: Any) -> int:
        """Returns the id of the row last inserted."""
        try:
            return self._connection.execute(sql, values).lastrowid or 0
        except sqlite3.Error as error:
            raise self._explain(error) from None

    def one(self, sql: str, *values: Any) -> Any:
        """The first row, or None."""
        try:
            rows = self._connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise self._explain(error) from None
        return rows[0] if rows else None

    def rows(self, sql: str, *values: Any) -> Iterator[Sequence[Any]]:
        with self._explained():
            cursor = self._connection.execute(sql, values)
            while batch := cursor.fetchmany(100):
                yield from batch

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, and alone among processes. Never await inside one."""
        if self._connection.in_transaction:
            yield
            return
        self.execute("BEGIN IMMEDIATE")
        try:
            yield
            self.execute("COMMIT")
        except BaseException:
            with self._explained():
                self._connection.rollback()
            raise

    def _check_format(self) -> None:
        """Writes nothing. If there is a log it opens read-only, since closing would fold that into the file."""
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
        self.execute("PRAGMA synchronous = NORMAL")
        self.execute("PRAGMA secure_delete = FAST")
        if self.one("PRAGMA user_version")[0]:
            return
        for tries_left in reversed(range(50)):
            try:
                self.one("PRAGMA journal_mode = WAL")
                break
            except StoreError as error:  # SQLite does not wait for this lock when two processes start together
                if "locked" not in str(error) or not tries_left:
                    raise
                time.sleep(0.1)
        with self.transaction():
            if not self.one("PRAGMA user_version")[0]:
                for statement in Path(__file__).with_name("schema.sql").read_text("utf-8").split(";\n"):
                    self.execute(statement)
                self.execute(f"PRAGMA user_version = {FORMAT}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._explain(error) from None

    def _explain(self, error: sqlite3.Error) -> StoreError:
        code = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
        return StoreError(f"{self.path}: {_ADVICE.get(code, 'it cannot be used')} ({error})")
