"""Provider presets: defaults for a target, kept as data in `probes/presets.toml`."""

import os
import re
import tomllib
from dataclasses import dataclass
from functools import cache
from typing import Any

from repairwatch.config.bundled import bundled


@dataclass(frozen=True)
class Preset:
    checked: str
    note: str
    is_paid: bool
    settings: dict[str, Any]

    @property
    def variables(self) -> list[str]:
        """The environment variables that it needs."""
        key = [self.settings["api_key_env"]] if "api_key_env" in self.settings else []
        return key + re.findall(r"\$\{(\w+)\}", self.settings["base_url"])

    @property
    def is_found_by_key(self) -> bool:
        return bool(self.variables) and "model" in self.settings and not self.is_paid


@cache
def presets() -> dict[str, Preset]:
    table = tomllib.loads(bundled("probes", "presets.toml").read_text("utf-8"))
    return {
        name: Preset(str(keys.pop("checked")), keys.pop("note"), keys.pop("paid", False), keys)
        for name, keys in table.items()
    }


def with_preset(target: dict[str, Any]) -> dict[str, Any]:
    """Fills a target in from its preset. The target's own keys win."""
    name = target["preset"]
    settings = {"name": name, "provider": name} | presets()[name].settings
    if "cron" in target:
        settings.pop("every", None)
    if "api_key_file" in target:
        settings.pop("api_key_env", None)
    extra = target.get("extra_body")
    if "omit" in settings and ("temperature" in target or (isinstance(extra, dict) and "temperature" in extra)):
        # A preset omits the temperature only to hold back our default of 0.
        settings["omit"] = [field for field in settings["omit"] if field != "temperature"]
    return settings | target


def presets_with_keys() -> list[str]:
    """The free presets that are ready to run on keys in the environment."""
    return [
        name
        for name, preset in presets().items()
        if preset.is_found_by_key and all(os.environ.get(v, "").strip() for v in preset.variables)
    ]
