"""Judges one raw reply from a file."""

import sys
from pathlib import Path

from repairwatch.config.textfile import MEGABYTE, decode, read_bytes
from repairwatch.core.errors import InputError
from repairwatch.core.schema.validator import Schema
from repairwatch.suite.schemas import load_schema

MAX_REPLY_BYTES = 4 * MEGABYTE


def schema_for(schema_file: Path | None, config_file: Path | None, target: str | None) -> Schema:
    """Loads the given schema, or else the target's, or else that of the config's `[suite]` or only suite."""
    if not (config_file or target):
        return load_schema(schema_file)
    from repairwatch.config.load import DEFAULT_PATH, load_config  # it needs pydantic

    config = load_config(config_file or DEFAULT_PATH)
    only = config.targets[0] if len({each.suite for each in config.targets}) == 1 else None
    files = config.suite_of(config.target(target) if target else only)
    return load_schema(schema_file or files.schema_file, formats=files.formats)


def read_reply(file: Path) -> str:
    """Line ends and a UTF-8 byte order mark are evidence, and are left as they are."""
    name = "standard input" if str(file) == "-" else str(file)
    data = sys.stdin.buffer.read(MAX_REPLY_BYTES + 1) if str(file) == "-" else read_bytes(file, MAX_REPLY_BYTES)
    if len(data) > MAX_REPLY_BYTES:
        raise InputError(f"{name}: larger than the limit of {MAX_REPLY_BYTES // MEGABYTE} MB")
    return decode(data, name, is_reply=True)
