"""The files that a store is made of, and who may read them."""

import os
import stat
from contextlib import suppress
from pathlib import Path

FILE_NAME = "repairwatch.db"


def files_of_store(folder: Path) -> list[Path]:
    """Lists the store's files, whether or not they exist. The folder may hold other files too."""
    database = os.path.realpath(folder / FILE_NAME)  # SQLite keeps its log beside the file that a link leads to
    return [
        *(folder / name for name in ("locks", "outbox.lock", "token")),
        *(Path(database + ending) for ending in ("", "-wal", "-shm", "-journal", "-lock")),
        *upgrade_copies(folder),
        *folder.glob("target-*.lock"),
    ]


def upgrade_copies(folder: Path) -> list[Path]:
    return list(folder.glob("repairwatch.format-*.db"))


def for_owner(path: str, flags: int) -> int:
    """An `opener` whose new files only their owner can read."""
    return os.open(path, flags, 0o600)


def make_private(folder: Path) -> None:
    """Creates the store's file if it is missing, and shuts other users out. SQLite gives its log the same mode.

    A folder that also holds other things, such as a project's own, keeps its mode.
    """
    if not (folder / FILE_NAME).exists():
        (folder / FILE_NAME).touch(0o600)
    if not (folder.stat().st_mode | (folder / FILE_NAME).stat().st_mode) & 0o077:
        return
    files = files_of_store(folder)
    with suppress(OSError):
        if {FILE_NAME, "lost+found", *(file.name for file in files)}.issuperset(os.listdir(folder)):
            files.append(folder)
    for path in files:
        with suppress(OSError):  # it is missing, another user's, or on a disk that is read-only
            if (mode := path.stat().st_mode) & 0o077 and not mode & stat.S_ISVTX:
                path.chmod(mode & 0o700)
