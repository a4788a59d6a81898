"""Reads a schema. It needs no config, so that `diagnose` starts quickly."""

import os
import re
from pathlib import Path
from typing import Any

from repairwatch.config.bundled import bundled
from repairwatch.config.importing import import_named
from repairwatch.core.errors import InputError
from repairwatch.core.schema.validator import Schema
from repairwatch.suite.readers.rows import read_json

_CLASS_NAME = re.compile(r"([\w.]+?)(?:\.py)?(:[\w.]+)")


def load_schema(path: Path | None, *, formats: bool = False) -> Schema:
    """Loads a schema from a file, or from the class that the path's last part names as `module:Class`."""
    path = path or bundled("probes", "support", "schema.json")
    named = None if os.path.exists(path) else _CLASS_NAME.fullmatch(path.name)
    document: Any = None if named else read_json(path)
    try:
        if not named:
            return Schema(document, formats=formats)
        from repairwatch.suite.classes import ClassSchema  # only a class needs pydantic

        return ClassSchema(import_named(named[1] + named[2], path.parent))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
