"""Writes a curl command that repeats a call, from the target's settings as they were stored at the time."""

import json
import secrets
import shlex
from typing import Any

from repairwatch.adapters.chat import body_of, headers_of, url_of
from repairwatch.adapters.generic import fill, headers_with_login
from repairwatch.adapters.http.wire import encode
from repairwatch.adapters.protocols.protocol import bearer
from repairwatch.adapters.protocols.registry import PROTOCOLS
from repairwatch.adapters.requests import request_for
from repairwatch.adapters.secrets.credentials import VARIABLE, is_secret_name
from repairwatch.adapters.secrets.keys import Secrets
from repairwatch.config.model import Target
from repairwatch.core.errors import InputError
from repairwatch.core.request import Extras, Output, Prompt

_KEYS = {
    *("name", "adapter", "base_url", "model", "api_key_env", "http", "headers", "extra_body", "omit", "stream"),
    *("temperature", "top_p", "seed", "max_tokens", "max_tokens_field", "response_format", "strict"),
}
# In place of a secret that is written into the config itself, and of a login's token.
WRITTEN_SECRET, LOGIN_TOKEN = "${SECRET}", "${TOKEN}"
_LONGEST_ARGUMENT = 100_000


def recipe_of(target: Target, output: Output, extras: Extras | None = None) -> str | None:
    """Returns the settings to store for `curl`, without secrets, or None if the target makes no HTTP call."""
    if target.adapter not in (*PROTOCOLS, "http"):
        return None
    hide = Secrets(target).hide

    def public(value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {key: public(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [public(item, name) for item in value]
        if not isinstance(value, str):
            return value
        return WRITTEN_SECRET if is_secret_name(name) and "{" not in value else hide(value, WRITTEN_SECRET)

    keys = target.model_dump(mode="json", include=_KEYS, exclude_defaults=True)
    if target.api_key_file:
        keys["api_key_env"] = "API_KEY"
    if "temperature" in target.model_fields_set:  # Anthropic gets even the default of 0 only when it is set
        keys["temperature"] = target.temperature
    keys |= {key: public(keys[key]) for key in ("base_url", "headers", "extra_body") if key in keys}
    if target.http:  # only that there is a login is kept of it
        login = target.http.login and {"url": "http://login", "token": ""}
        keys["http"] = {"body": public(target.http.body), "answer": "", "login": login}
    recipe = {"target": keys, "schema": output.schema, "name": output.name, "about": output.description}
    return json.dumps(recipe | ({"extras": extras._asdict()} if extras and any(extras) else {}))


def curl(recipe: str, prompt: Prompt) -> str:
    """Writes the command for a POSIX shell. The shell fills in the config's variables, but none in the prompt."""
    stored, mark = json.loads(recipe), secrets.token_hex(8)

    def marked(value: Any) -> Any:
        return json.loads(VARIABLE.sub(lambda found: mark + found[1] + mark, json.dumps(value)))

    def word(text: str) -> str:
        pieces = enumerate(text.split(mark))
        return "".join(f'"${piece}"' if place % 2 else shlex.quote(piece) for place, piece in pieces if piece)

    try:
        target = Target.model_validate(stored["target"])
    except ValueError:
        raise InputError(
            "the stored settings of this result are not valid in this version, so no curl command is made"
        ) from None
    extras = Extras(**stored.get("extras", {}))
    request = request_for(target, stored["schema"], stored["name"], stored["about"]).asking(prompt, extras)
    url, key = marked(target.base_url), target.api_key_env and marked(f"${{{target.api_key_env}}}")
    own = {name.lower(): value.strip() for name, value in marked(target.headers).items()}
    if target.http:
        headers = headers_with_login(bearer(key) | own, target.http)
        headers = {name: value.replace("{token}", marked(LOGIN_TOKEN)) for name, value in headers.items()}
        body = fill(marked(target.http.body), prompt)
    else:
        protocol = PROTOCOLS[target.adapter]
        url, headers = url_of(protocol, url, request), headers_of(protocol, key, request) | own
        body = body_of(protocol, request, target, marked(target.extra_body))
    lines = [f"curl --silent --show-error --globoff {word(url)}"]
    lines += [
        f"-H {word(f'{name}: {value}')}" for name, value in ({"content-type": "application/json"} | headers).items()
    ]
    data = word(encode(body).decode().replace("\x7f", "\\u007f"))
    if len(data) > _LONGEST_ARGUMENT:
        return " \\\n  ".join([f"printf %s {data} |", *lines, "--data-binary @-"])
    return " \\\n  ".join([*lines, f"--data-raw {data}"])
