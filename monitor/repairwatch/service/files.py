"""Writes the files that a person asks for."""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from repairwatch.config.bundled import bundled
from repairwatch.config.model import Config
from repairwatch.core.errors import InputError
from repairwatch.core.words import encodable
from repairwatch.store.files import files_of_store


def refuse_own_files(path: Path | None, config: Config) -> None:
    """Raises if writing to `path` would replace a file that repairwatch reads or keeps, under any of its names."""
    if path is None or str(path) == "-":
        return
    for what, own in _own_files(config):
        if os.path.realpath(path) == os.path.realpath(own) or (path.exists() and own.exists() and path.samefile(own)):
            raise InputError(f"{path}: this is {what} ({own}), which no output may replace; choose another name")


def check_tickets_output(path: Path, config: Config, tickets: Path | None) -> None:
    """Refuses our own files as `refuse_own_files` does, except the suite's `tickets`, which --force may replace."""
    if not (tickets and path.resolve() == tickets.resolve()):
        refuse_own_files(path, config)


def check_outputs(outputs: Mapping[str, Path | None], config: Config, read: Path | None) -> None:
    """Checks the output files, given by flag, before any call is spent. `read` is an input to keep safe."""
    taken = {os.path.realpath(read): "--against"} if read else {}
    for flag, path in outputs.items():
        if path and str(path) != "-":
            if path.is_dir() or not path.parent.is_dir():
                raise InputError(f"{path}: {flag} must name a file in a folder that exists")
            if (other := taken.setdefault(os.path.realpath(path), flag)) != flag:
                raise InputError(f"{path}: {flag} and {other} name the same file; choose another name")
            refuse_own_files(path, config)


def _own_files(config: Config) -> Iterator[tuple[str, Path]]:
    """Yields each file that repairwatch reads or keeps, whether or not it exists yet."""
    if config.file:
        yield "the config", config.file
    for suite in (config.suite, *config.suites.values()):
        yield from (("a file of a suite", value) for _, value in suite if isinstance(value, Path))
    yield from (("a file of the bundled suite", each) for each in bundled("probes").glob("*"))
    yield from (("a recording", target.recording) for target in config.targets if target.recording)
    yield from (("a key file", target.api_key_file) for target in config.targets if target.api_key_file)
    yield from (("part of the store", each) for each in (config.state_dir, *files_of_store(config.state_dir)))


@contextmanager
def writing(path: Path | None, encoding: str = "utf-8") -> Iterator[TextIO]:
    """Yields stdout, or a file that replaces `path` only once it is whole."""
    if path is None or str(path) == "-":
        yield sys.stdout
        return
    is_special = path.exists() and not path.is_file()  # such as /dev/stdout, which must not be replaced
    final = path if is_special else Path(os.path.realpath(path))
    draft = final if is_special else final.with_name(f".{final.name}.{os.getpid()}.tmp")
    try:
        with draft.open("w", encoding=encoding, newline="") as file:
            yield file
        if not is_special:
            draft.replace(final)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None
    finally:
        if not is_special and draft.parent.is_dir():
            draft.unlink(missing_ok=True)


def write_private(texts: Mapping[Path, str], force: bool) -> None:
    """Writes files that only their owner can read. Without `force`, none is written if any exists."""
    if not force and (taken := next(filter(os.path.isfile, texts), None)):
        raise InputError(f"{taken} exists already; move it, or replace it with --force")
    before = os.umask(0o077)
    try:
        for path, text in texts.items():
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"{path.parent}: cannot be made: {error.strerror}") from None
            with writing(path) as file:
                file.write(text)
    finally:
        os.umask(before)


def pretty_json(value: Any) -> str:
    return encodable(json.dumps(value, indent=2, ensure_ascii=False)) + "\n"
