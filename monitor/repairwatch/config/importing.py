"""Loads what a config names as `module:name`, from its folder or from what is installed."""

import ast
import pkgutil
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import invalidate_caches
from importlib.util import cache_from_source, resolve_name
from pathlib import Path
from typing import Any

from repairwatch.core.errors import InputError
from repairwatch.core.words import one_line

_USERS_MODULES: dict[str, Path] = {}


def import_named(name: str, folder: Path) -> Any:
    if (path := str(folder.resolve())) not in sys.path:
        sys.path.append(path)
    before = set(sys.modules)
    try:
        return pkgutil.resolve_name(name)
    except (Exception, SystemExit) as error:
        is_absent = isinstance(error, ModuleNotFoundError) and error.name == re.split("[.:]", name)[0]
        advice = f"; put the module in {path}, or install it" if is_absent else ""
        raise InputError(f"cannot load {name}: {one_line(repr(error), 600)}{advice}") from None
    finally:
        for module in sys.modules.keys() - before:
            if (file := _file_of(module)).is_relative_to(path) and _is_the_users(module, file):
                _USERS_MODULES[module] = file


def imported_files() -> list[Path]:
    """The files in a config's folder that `import_named` has loaded."""
    return list(_USERS_MODULES.values())


def forget_imported() -> None:
    """Makes the next `import_named` read the user's files again. What was imported before goes on working."""
    for module, file in _USERS_MODULES.items():
        sys.modules.pop(module, None)
        with suppress(OSError):  # bytecode is dated only to the second
            Path(cache_from_source(str(file))).unlink()
    invalidate_caches()


def _file_of(module: str) -> Path:
    return Path(getattr(sys.modules.get(module), "__file__", None) or "/").resolve()


def _is_the_users(module: str, file: Path) -> bool:
    is_installed = "site-packages" in file.parts or module.partition(".")[0] in sys.stdlib_module_names
    return not (is_installed or module.startswith("repairwatch"))


def source_of(name: str, folder: Path) -> list[str]:
    """Returns the code of the named module and of the local modules that it imports, without comments or layout."""
    defined_in = getattr(import_named(name, folder), "__module__", None)
    own = {name.partition(":")[0], defined_in or ""}
    waiting, found = list(own), {}
    while waiting:
        module = sys.modules.get(module_name := waiting.pop())
        path = _file_of(module_name)
        is_local = path.is_relative_to(folder.resolve()) and "site-packages" not in path.parts
        if (
            module
            and module_name not in found
            and (is_local or module_name in own)
            and not module_name.startswith("repairwatch")
        ):
            with suppress(OSError, SyntaxError, ValueError):
                found[module_name] = ast.unparse(tree := ast.parse(path.read_bytes()))
                waiting += _imported(tree, module.__package__)
    return sorted(found.values())


def _imported(tree: ast.AST, package: str | None) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                yield (module := resolve_name("." * node.level + (node.module or ""), package))
                yield from (f"{module}.{each.name}" for each in node.names)
