"""Files to start from: a config, and the dashboards and rules."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path

from repairwatch.config.bundled import bundled
from repairwatch.config.load import unknown_preset
from repairwatch.config.presets import presets, presets_with_keys
from repairwatch.core.errors import InputError
from repairwatch.documents.files import DashboardsDocument, InitDocument
from repairwatch.service.files import writing

_SHOWN_KEYS = ("model", "base_url", "requests_per_minute", "requests_per_day", "tokens_per_minute", "tokens_per_day")
_TOP = """\
# repairwatch. Relative paths start from this file's folder. Keys come from the environment, never from here.
state_dir = "state"
# public_url = "http://localhost:9464"   # where people reach `serve`; Sentry events and webhooks link to it

# [suite]                     # your own tickets; each key defaults to the bundled suite's
# tickets = "tickets.jsonl"   # JSON Lines, a JSON array, CSV or TSV
# schema = "schema.json"
# task = "task.txt"           # or messages = "messages.json"

# [webhook]                   # a message when a problem starts or ends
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


def write_config(path: Path, preset_names: Sequence[str], force: bool) -> InitDocument:
    """With no preset named and no key in the environment, the target is a local Ollama."""
    if path.exists() and not force:
        raise InputError(f"{path} exists already; edit it, or replace it with --force")
    if unknown := next((name for name in preset_names if name not in presets()), None):
        raise InputError(unknown_preset(unknown))
    names = list(dict.fromkeys(preset_names or presets_with_keys())) or ["ollama"]
    with writing(path) as file:
        file.write("\n".join([_TOP, *map(_target_section, names), _BOTTOM]))
    return InitDocument(config=str(path), targets=names, files=[str(path)], notes=[], differences=[])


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


def write_dashboards(folder: Path, force: bool) -> DashboardsDocument:
    source = bundled("dashboards")
    names = sorted(str(path.relative_to(source)) for path in source.rglob("*") if path.suffix in (".json", ".yml"))
    if not force and (taken := next((name for name in names if (folder / name).exists()), None)):
        raise InputError(f"{folder / taken} exists already; choose another folder, or replace it with --force")
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / name, folder / name)
    return DashboardsDocument(folder=str(folder), files=names)
