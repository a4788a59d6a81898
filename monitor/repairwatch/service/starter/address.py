"""Makes the keys of a target that say where a captured request goes."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from repairwatch.adapters.json_values import Json
from repairwatch.adapters.protocols.registry import PROTOCOLS
from repairwatch.adapters.secrets.credentials import is_secret_name
from repairwatch.config.load import unknown_preset
from repairwatch.config.presets import presets
from repairwatch.core.errors import InputError
from repairwatch.core.words import one_line

NO_MODEL = "default"
_MODEL_IN_ADDRESS = re.compile(r"/models/([^/:]+):\w+$|/deployments/([^/]+)")  # Gemini's, and Azure's


def preset_settings(given: Json) -> Mapping[str, Any]:
    """Returns the settings of the preset that the command line names, if it names one."""
    if "preset" not in given:
        return {}
    if given["preset"] not in presets():
        raise InputError(unknown_preset(given["preset"]))
    return presets()[given["preset"]].settings


def address_keys(protocol: str, given: Json, address: str, model: object, notes: list[str]) -> Json:
    """`given` is from the command line, `address` is the best that is known, and `model` is the body's own."""
    keys = given | {"model": given.get("model") or _model(protocol, given, address, model, notes)}
    if re.search(r":streamGenerateContent/?$", unquote(address)):
        keys["stream"] = True
    if "base_url" in given:
        keys["base_url"] = _base_url(given["base_url"], notes)
    if "preset" in given:
        return keys
    if "base_url" in given:
        notes.append("If the endpoint takes a key, name its variable in api_key_env.")
        return keys
    home = PROTOCOLS[protocol].home
    notes.append(f"With no --base-url, base_url is {home['base_url']}. Change it if yours is another.")
    if "api_key_env" in home:
        keys |= {"every": "1d", "requests_per_day": 1000}
        notes.append("Calls there may cost money, so the target runs once a day, with at most 1,000 calls.")
    return home | keys


def _model(protocol: str, given: Json, address: str, in_body: object, notes: list[str]) -> object:
    found = _MODEL_IN_ADDRESS.search(unquote(address).rstrip("/"))
    in_address = found and (found[1] or found[2])
    # Gemini goes by the address alone.
    if model := (in_address or in_body) if protocol == "gemini" else (in_body or in_address):
        return model
    preset = presets().get(given.get("preset", "gemini" if protocol == "gemini" else ""))
    guess = preset.settings.get("model", NO_MODEL) if preset else NO_MODEL
    notes.append(f'The request names no model, so "{guess}" is a guess. Set model to yours.')
    return guess


def _base_url(url: str, notes: list[str]) -> str:
    """Gemini's `alt=sse` is added to a streamed call, and its `key` must not be written down."""
    base, _, query = url.partition("?")
    kept = []
    for pair in filter(None, query.split("&")):
        if is_secret_name(name := pair.partition("=")[0]) and "${" not in pair:
            notes.append(f"The address's {one_line(name, 40)} is left out, since keys come from the environment.")
        elif pair != "alt=sse":
            kept.append(pair)
    return f"{base}?{'&'.join(kept)}" if kept else base
