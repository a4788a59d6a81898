"""`init` and `dashboards`: write out files to start from."""

import json
import shutil
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from repairwatch.bundled import bundled
from repairwatch.cli.options import AsJson, ConfigFile, PresetNames
from repairwatch.cli.output import print_json, say, writing
from repairwatch.config.load import DEFAULT_PATH, unknown_preset
from repairwatch.config.presets import presets, presets_with_keys
from repairwatch.errors import InputError

Force = Annotated[bool, Option("--force", help="Replace what is there.")]
_SHOWN_KEYS = ("model", "base_url", "requests_per_minute", "requests_per_day", "tokens_per_minute", "tokens_per_day")
_TOP = """\
# repairwatch. Relative paths start from this file's folder. Keys come from the environment, never from here.
state_dir = "state"
# public_url = "http://localhost:9464"   # where people reach `serve`; Sentry events and webhooks link to it

# [suite]                     # your own tickets; each key defaults to the bundled suite's
# tickets = "tickets.jsonl"   # JSON Lines, a JSON array, CSV or TSV
# schema = "schema.json"
# task = "task.txt"

# [webhook]                   # a message when drift starts or ends
# url_env = "SLACK_WEBHOOK_URL"
# format = "slack"
"""
_BOTTOM = """\
# Any OpenAI-compatible endpoint:
# [[targets]]
# name = "mine"
# base_url = "http://127.0.0.1:8080/v1"
# model = "small"
# api_key_env = "MY_KEY"
# every = "1h"                # or cron = "0 3 * * *"
# requests_per_day = 1000
"""


def init(
    config_file: ConfigFile = None, preset: PresetNames = None, force: Force = False, as_json: AsJson = False
) -> None:
    """Write a config, with a target for each provider key in the environment."""
    path = config_file or DEFAULT_PATH
    if path.exists() and not force:
        raise InputError(f"{path} exists already; edit it, or replace it with --force")
    if unknown := next((name for name in preset or () if name not in presets()), None):
        raise InputError(unknown_preset(unknown))
    found = list(dict.fromkeys(preset or presets_with_keys()))
    names = found or ["ollama"]
    with writing(path) as file:
        file.write("\n".join([_TOP, *map(_target_section, names), _BOTTOM]))
    if as_json:
        print_json({"config": str(path), "targets": names})
        return
    say(f"Wrote {path} with: {', '.join(names)}.")
    if not found:
        keys = [each.variables[0] for each in presets().values() if each.variables and "model" in each.settings]
        say("No provider key is set, so the target is a local Ollama. For a hosted one, export a key and")
        say(f"run `repairwatch init --force`. Looked for: {', '.join(keys)}.")
    say("Next: `repairwatch check --live`, then `repairwatch serve`.")


def _target_section(name: str) -> str:
    preset = presets()[name]
    lines = [f"# {preset.note}", "[[targets]]", f'name = "{name}"', f'preset = "{name}"']
    if "model" not in preset.settings:
        lines.append('model = ""   # fill this in')
    reads = f" It reads {' and '.join(preset.variables)}." if preset.variables else ""
    lines.append(f"# The preset's values as of {preset.checked}; uncomment one to change it.{reads}")
    settings = {"every": "1h"} | preset.settings
    lines += [f"# {key} = {json.dumps(settings[key])}" for key in (*_SHOWN_KEYS, "every") if key in settings]
    return "\n".join([*lines, ""])


def dashboards(
    folder: Annotated[Path, Argument(help="Where to write them.")] = Path("repairwatch-dashboards"),
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write out the Grafana dashboards, Prometheus rules and Alertmanager config."""
    source = bundled("dashboards")
    names = sorted(str(path.relative_to(source)) for path in source.rglob("*") if path.suffix in (".json", ".yml"))
    if not force and (taken := next((name for name in names if (folder / name).exists()), None)):
        raise InputError(f"{folder / taken} exists already; choose another folder, or replace it with --force")
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / name, folder / name)
    if as_json:
        print_json({"folder": str(folder), "files": names})
    else:
        say("\n".join(str(folder / name) for name in names))
