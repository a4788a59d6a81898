"""Options that several commands share, and the config they lead to."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from typer import Option

from repairwatch.config.load import DEFAULT_PATH, build_config, load_config, suggestion, unknown_preset
from repairwatch.config.model import Config, Target
from repairwatch.config.presets import presets
from repairwatch.core.result import CAUSES
from repairwatch.errors import InputError
from repairwatch.store.database import FILE_NAME, Database
from repairwatch.store.history import History
from repairwatch.store.results import Filter
from repairwatch.words import one_line, parse_span

ConfigFile = Annotated[Path | None, Option("-c", "--config", help="The config file. Default: repairwatch.toml.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON alone on stdout.")]
TargetNames = Annotated[list[str] | None, Option("--target", help="Only this target. May be repeated.")]
TargetName = Annotated[str | None, Option("--target", help="Only this target.")]
PresetNames = Annotated[list[str] | None, Option("--preset", help="Use this provider preset; needs no config.")]
ModelName = Annotated[str | None, Option("--model", help="With --preset: another model.")]
Limit = Annotated[int | None, Option("--limit", min=1, help="Send at most this many tickets to each target.")]
CauseName = Annotated[str | None, Option("--cause", help="Only this cause.")]
Tag = Annotated[str | None, Option("--tag", help="Only tickets with this tag.")]
Since = Annotated[str | None, Option("--since", help='From this long ago ("6h", "7d"), or from an ISO time (UTC).')]
Until = Annotated[str | None, Option("--until", help="Up to this time, given like --since.")]
SchemaFile = Annotated[Path | None, Option("--schema", help="Judge against this JSON Schema.")]
Host = Annotated[str, Option("--host", help="The address to listen on. Any but loopback needs a token.")]
Port = Annotated[int, Option("--port", min=0, max=65535, help="The port to listen on.")]
DEFAULT_PORT = 9464


def probing_config(
    path: Path | None, names: Sequence[str] | None, preset_names: Sequence[str] | None, model: str | None = None
) -> tuple[Config, list[Target]]:
    """The config, and the targets of it that the command line picks."""
    if model and not preset_names:
        raise InputError("--model goes with --preset; a target's model is set in the config")
    config = optional_config(path) if preset_names else load_config(path or DEFAULT_PATH)
    for name in dict.fromkeys(preset_names or ()):
        if name not in presets():
            raise InputError(unknown_preset(name))
        if model or name not in (target.name for target in config.targets):
            others = [target for target in config.targets if target.name != name]
            config = config.model_copy(update={"targets": [*others, _preset_target(name, model)]})
    targets = pick(config, [*(names or ()), *(preset_names or ())])
    if not targets:
        raise InputError(f"{path or DEFAULT_PATH}: there are no [[targets]]; add one, or use --preset")
    return config, targets


def optional_config(path: Path | None) -> Config:
    return load_config(path or DEFAULT_PATH) if path or DEFAULT_PATH.exists() else build_config({}, Path())


def pick(config: Config, names: Sequence[str] | None) -> list[Target]:
    return [config.target(name) for name in dict.fromkeys(names)] if names else config.targets


@contextmanager
def reading(path: Path | None) -> Iterator[tuple[Config, Database]]:
    """The config and its store. Presets that were run from the command line count as targets."""
    has_store = Path("state", FILE_NAME).exists()
    config = optional_config(path) if has_store else load_config(path or DEFAULT_PATH)
    with Database(config.state_dir, create=False) as database:
        if not config.targets:
            baselines = filter(None, map(History(database).baseline, presets()))
            targets = [_preset_target(baseline.target, baseline.setup["requested model"]) for baseline in baselines]
            config = config.model_copy(update={"targets": targets})
        yield config, database


def make_filter(
    config: Config,
    database: Database,
    target: str | None,
    cause: str | None = None,
    tag: str | None = None,
    since: str | None = None,
    until: str | None = None,
) -> Filter:
    if target and not History(database).baseline(one_line(target)):  # one that has left the config is still stored
        config.target(target)
    if cause and cause not in CAUSES:
        raise InputError(f'there is no cause "{one_line(cause, 40)}"{suggestion(cause, CAUSES)}')
    return Filter(target, CAUSES.get(cause or ""), tag and one_line(tag), _moment(since), _moment(until))


def _moment(text: str | None) -> float | None:
    if text is None:
        return None
    if (seconds := parse_span(text)) is not None:
        return max(0.0, time.time() - seconds)
    try:
        moment = datetime.fromisoformat(text)
        return max(0.0, moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    except ValueError:
        raise InputError(f'"{one_line(text, 40)}" is not a time; write "6h", "7d" or "2026-12-24T18:00"') from None


def _preset_target(name: str, model: str | None) -> Target:
    if not model and "model" not in presets()[name].settings:
        raise InputError(f"the preset {name} has no default model; add --model. {presets()[name].note}")
    return build_config({"targets": [{"preset": name} | ({"model": model} if model else {})]}, Path()).targets[0]
