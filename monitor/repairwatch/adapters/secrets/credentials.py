"""Tells which of a target's values are secrets: by their name, by where they are used, and by their look."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl

from repairwatch.config.model import Target
from repairwatch.config.textfile import MEGABYTE, read_text
from repairwatch.config.values import SECRET_NAME
from repairwatch.core.errors import InputError

VARIABLE = re.compile(r"\$\{(\w+)\}")
KEY_PREFIXES = r"[sprg]k[-_]|gsk_|csk-|hf_|gh[opsu]_|github_pat_|glpat-|xox.-|xai-|nvapi-|AIza|AKIA"

# These three are held against a name's words in lower case, joined by "_".
_SECRET_WORD = re.compile(
    r"(?:key|token|pass|pwd|auth)\d*$|passw|passphrase|passcode|credential|signature|authenticat|^code$|"
    r"(?:^|_)(?:keys?|token|pass|pwd?|auth|creds?|session(?:id)?|sid|sig|"
    r"bearer|jwt|pat|otp|pin|dsn|sas|hmac|psk)(?:_|$)|"
    r"(?:access|auth|invite)_code"
)
_OTHER_SENSE = re.compile(
    r"(?:^|_)(?:(?:cache|partition|routing|idempotency|sort)_key|(?:eos|bos|pad|stop)_token|monkey|turkey|bypass|compass)$"
)
_PLAIN_ENDING = re.compile(
    r"(?<!session)(?:^|_)(?:id|url|uri|host|hostname|domain|endpoint|port|region|env|environment|mode|type|scheme|name|"
    r"user|username|model|deployment|version|revision|sha|commit|account|project|tenant|org)$"
)
_LOOKS_SECRET = re.compile(
    rf"^(?:{KEY_PREFIXES}|eyJ|(?i:bearer|basic) )\S{{8}}|"
    r"^[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"
)
_UNBROKEN = re.compile(r"[A-Za-z0-9+=]{16,}")
_SCHEME = re.compile(r"(?:bearer|basic|token|api-?key|key) +", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/:@]*:([^/@]+)@")


def is_secret_name(name: str) -> bool:
    """Whether the name suggests a secret. It takes more names than `SECRET_NAME`, which refuses a config."""
    words = _words(name)
    if _OTHER_SENSE.search(words):
        return False
    return bool(SECRET_NAME.search(name) or (_SECRET_WORD.search(words) and not _PLAIN_ENDING.search(words)))


def secret_variables(target: Target) -> set[str]:
    names = {target.api_key_env} if target.api_key_env else set()
    for is_secret_place, text in _texts(_sent(target)):
        names |= {name for name in VARIABLE.findall(text) if is_secret_place or _is_secret_variable(name)}
    return names


def key_in_file(target: Target) -> str:
    """Returns the key in `api_key_file`, or "" if the target has none or this process cannot read it."""
    with suppress(InputError):
        return read_text(target.api_key_file, MEGABYTE).strip() if target.api_key_file else ""
    return ""


def secret_values(target: Target) -> Iterator[str]:
    """Yields the target's secrets, including those written straight into a URL, a header or the login."""
    values = [key_in_file(target), *map(_value, secret_variables(target))]
    login = target.http.login.body if target.http and target.http.login else {}
    urls = [VARIABLE.sub(lambda match: _value(match[1]), url) for url in _urls(target)]
    written = _texts([target.headers, login, *map(_query, urls)])
    values += [text for is_secret_place, text in written if is_secret_place and not re.search(r"\{\w+\}", text)]
    values += [password for url in urls for password in _URL_PASSWORD.findall(url)]
    for value in values:
        # A server names the token without its scheme, and one cookie without the others.
        yield value[scheme.end() :] if (scheme := _SCHEME.match(value)) else value
        pairs = re.findall(r"(?:^|; *)([\w.-]+)=([^;=][^;]*)", value)
        yield from (part for name, part in pairs if is_secret_name(name) or _looks_secret(part))


def public_url(target: Target) -> str:
    """`base_url` with only the variables filled in that are no secret, so that a new key leaves it the same."""
    url, secret = target.base_url or "", secret_variables(target)

    def filled(match: re.Match[str]) -> str:
        name = match[1]
        # A generated host name looks like a key, but another host is another address.
        is_host = not re.search("[/?]", url[: match.start()].partition("://")[2]) and not is_secret_name(name)
        return match[0] if SECRET_NAME.search(name) or (name in secret and not is_host) else _value(name)

    return VARIABLE.sub(filled, url)


def _is_secret_variable(name: str) -> bool:
    return is_secret_name(name) or (not _PLAIN_ENDING.search(_words(name)) and _looks_secret(_value(name)))


def _looks_secret(value: str) -> bool:
    """A known prefix, or a long stretch that is no word. Model names and dates are broken up by dashes."""
    return bool(_LOOKS_SECRET.search(value)) or any(
        re.search(r"\d", run) or len(re.findall("[a-z][A-Z]", run)) > 3 for run in _UNBROKEN.findall(value)
    )


def _sent(target: Target) -> list[Any]:
    """Every part of a target in which variables are filled in."""
    http = target.http
    bodies = [target.extra_body, http and http.body, http and http.login and http.login.body]
    return [target.headers, *bodies, *_urls(target), *map(_query, _urls(target))]


def _urls(target: Target) -> list[str]:
    login = target.http and target.http.login
    return [target.base_url or "", login.url if login else ""]


def _query(url: str) -> list[dict[str, str]]:
    return [{name: value} for name, value in parse_qsl(url.partition("?")[2])]


def _texts(value: Any, is_secret_place: bool = False) -> Iterator[tuple[bool, str]]:
    """Each string, with whether it stands under a secret-like name."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _texts(item, is_secret_place or is_secret_name(name))
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, is_secret_place)
    elif isinstance(value, str):
        yield is_secret_place, value


def _words(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name).lower()


def _value(name: str) -> str:
    return os.environ.get(name, "").strip()
