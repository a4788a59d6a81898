"""Reads `repairwatch.toml`, and says what is wrong with it and where."""

import difflib
import re
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from repairwatch.config.model import Config
from repairwatch.config.presets import presets, with_preset
from repairwatch.config.textfile import MEGABYTE, read_text
from repairwatch.config.values import NOT_AN_INTERVAL
from repairwatch.core.errors import InputError
from repairwatch.core.words import one_line

DEFAULT_PATH = Path("repairwatch.toml")
# What to say in place of pydantic's words, by the type of its error.
_PROBLEMS = {
    "missing": "is missing",
    "string_type": "must be text in quotes",
    "string_too_short": "must not be empty",
    "path_type": "must be one path, in quotes",
    "int_type": "must be a whole number, without quotes",
    "float_type": "must be a number, without quotes or a unit",
    "bool_type": "must be true or false, without quotes",
    "list_type": 'must be a list such as ["a", "b"]',
    "dict_type": 'must be a table such as { name = "value" }',
    "model_type": "must be a table, with its keys in braces or under a [heading] of its own",
    "invalid-json-value": "cannot be sent as JSON; put a date or a time in quotes",
}
_PROBLEMS_OF_A_KEY = {
    ("every", "string_type"): NOT_AN_INTERVAL,
    ("timeout", "float_type"): "must be a number of seconds, such as 60",
    ("rate_limit_wait", "float_type"): "must be a number of seconds, such as 0.5",
    ("max_exhaustion", "less_than_equal"): "must be a share from 0 to 1, such as 0.1 for 10%",
    ("traffic", "model_type"): 'must be a table such as { service = "triage" }',
    ("function", "string_pattern_mismatch"): 'must read "module:function"',
    ("tool_name", "string_pattern_mismatch"): "must be 1 to 128 letters, digits or _ . : -",
}


def load_config(path: Path) -> Config:
    if not path.exists():
        raise InputError(f"{path}: no such file; write one with `repairwatch init`, or name one with -c")
    text = read_text(path, MEGABYTE)
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
    return build_config(document, path.parent, str(path), text).model_copy(update={"file": path})


def build_config(document: dict[str, Any], folder: Path, name: str = "config", text: str = "") -> Config:
    """Builds a config from its parsed form. `name` and `text` serve only to say where a mistake is."""

    def place(location: Sequence[str | int]) -> str:
        line = _line_of(text, location)
        keys = "".join(f"[{key}]" if isinstance(key, int) else f".{one_line(key, 60)}" for key in location)
        return name + (f" line {line}" if line else "") + (f": {keys[1:]}" if keys else "")

    for key, field in Config.model_fields.items():
        if field.exclude and key in document:
            raise InputError(f"{place([key])}: unknown key{suggestion(key, _keys_at([]))}")
    targets = document.get("targets", [])
    if not isinstance(targets, list):
        raise InputError(f"{place(['targets'])}: start each target with [[targets]], in double brackets")
    filled = []
    for index, target in enumerate(targets):
        if isinstance(target, dict) and isinstance(preset := target.get("preset"), str):
            if preset not in presets():
                raise InputError(f"{place(['targets', index, 'preset'])}: {unknown_preset(preset)}")
            target = with_preset(target)
        filled.append(target)
    try:
        config = Config.model_validate(document | {"targets": filled, "folder": folder}, context={"folder": folder})
    except ValidationError as error:
        # A misspelt key also shows up as a missing one; the misspelling is named first.
        details = sorted(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
        problems: dict[str, str] = {}
        for detail in details[:10]:
            problems.setdefault(place(_without_union_tags(detail["loc"])), _problem(detail))
        raise InputError("\n".join(f"{where}: {what}" for where, what in problems.items())) from None
    for index, target in enumerate(config.targets):
        if target.suite is not None and target.suite not in config.suites:
            hint = suggestion(target.suite, config.suites) if config.suites else "; add one, or leave the key out"
            problem = f"there is no [suites.{one_line(target.suite, 40)}]{hint}"
            raise InputError(f"{place(['targets', index, 'suite'])}: {problem}")
    return config


def unknown_preset(name: str) -> str:
    return f'there is no preset "{one_line(name, 40)}"{suggestion(name, presets())}'


def suggestion(word: str, known: Iterable[str]) -> str:
    choices = list(known)
    nearest = difflib.get_close_matches(word.lower(), choices, n=1, cutoff=0.5)
    return f'; did you mean "{nearest[0]}"?' if nearest else f"; choose from {', '.join(choices)}"


def _problem(detail: ErrorDetails) -> str:
    """Values are never quoted: one of them may be a pasted key."""
    *section, key = detail["loc"] or ("",)
    if detail["type"] == "extra_forbidden":
        if key in ("api_key", "key", "token"):
            return 'unknown key; keys come from the environment or a file: did you mean "api_key_env"?'
        if not section and key in _keys_at(["targets"]):
            return "unknown key here; it belongs under [[targets]]"
        if section and key in _keys_at([]):
            return "unknown key here; it belongs at the top of the file, before any [section]"
        if key in _keys_at(["suite"]) and (not section or isinstance(section[-1], int)):
            return "unknown key here; it belongs under [suite]"
        return f"unknown key{suggestion(str(key), _keys_at(section))}"
    if detail["type"] == "value_error":
        return detail["msg"].removeprefix("Value error, ")
    problem = _PROBLEMS_OF_A_KEY.get((str(key), detail["type"])) or _PROBLEMS.get(detail["type"])
    return problem or re.sub(r"^\w+ should", "must", detail["msg"]).replace("'", '"')


def _keys_at(location: Sequence[str | int]) -> list[str]:
    model: type[BaseModel] = Config
    for key in [*location[:1], *location[2:]] if list(location[:1]) == ["suites"] else location:  # less a suite's name
        if isinstance(key, str):
            annotation = model.model_fields[key].annotation
            candidates = (annotation, *get_args(annotation))
            model = next(kind for kind in candidates if isinstance(kind, type) and issubclass(kind, BaseModel))
    return [field.alias or name for name, field in model.model_fields.items() if not field.exclude]


def _without_union_tags(location: Sequence[str | int]) -> list[str | int]:
    return [key for key in location if not re.match(r"\w+\[|str$", str(key))]


def _line_of(text: str, location: Sequence[str | int]) -> int | None:
    """Returns the line of the deepest part of `location` that can be found."""
    position = found = None
    for key in location:
        if isinstance(key, int):
            headers = list(re.finditer(r"^[ \t]*\[\[\s*targets\s*\]\]", text, re.MULTILINE))
            match = headers[key] if key < len(headers) else None
        else:
            pattern = re.compile(rf"^[^#\n=]*(?<![\w-]){re.escape(key)}[\"']?[ \t]*[=\].]", re.MULTILINE)
            match = pattern.search(text, position or 0)
        if match:
            position = match.start()
            found = text.count("\n", 0, position) + 1
    return found
