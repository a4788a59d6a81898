"""What a chat protocol must say about itself. Each has one file, and a row in `registry.py`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from repairwatch.adapters.http.stream import Stream
from repairwatch.adapters.http.wire import Response
from repairwatch.adapters.json_values import Json
from repairwatch.adapters.protocols.strict import Subset
from repairwatch.config.model import Target
from repairwatch.core.request import Output, Request
from repairwatch.core.result import Reply, Unavailable


@dataclass
class Capture:
    """A request body that production sent, taken apart."""

    messages: list[Any]  # as chat completions spell them
    settings: Json  # by the keys of a target; None for one that was not sent
    format: Any = None  # "json_object", or a schema in any wrapper
    tools: Any = None  # each in any wrapper
    forced: Any = None  # a tool's name


def bearer(key: str | None) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"} if key else {}


@dataclass(frozen=True, kw_only=True)
class Protocol:
    address: Callable[[str, Request], str]  # from `base_url`, less its query
    headers: Callable[[str | None], dict[str, str]] = bearer  # from the key
    body: Callable[[Request, Target], Json]  # a value of None is left out
    tables: tuple[str, ...] = ()  # the fields that `extra_body` adds to, and does not replace
    temperature: tuple[str, ...] = ("temperature",)  # its place in the body
    logprobs: Json = field(default_factory=dict)  # the fields that ask for them
    read: Callable[[Response, float, str | None], Reply | Unavailable]  # with the time, and the tool asked for
    stream: Callable[[], Stream]
    subset: Callable[[Output], Subset | None] = lambda _: None
    cautions: Callable[[Request, Target], list[str]] = lambda *_: []  # for `check`
    respelt: Callable[[Json], Json] = dict  # a captured body in the spelling that `body` has
    capture: Callable[[Json], Capture]
    home: Json = field(default_factory=dict)  # the keys of a target at its maker's own address


def under(base: str, path: str, *ends: str) -> str:
    """`path` after `base`, from which the same path or any of `ends` is dropped first."""
    for end in ("/", path, *ends):
        base = base.removesuffix(end)
    return base + path


def present(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def taken(body: Json, *names: str, **renamed: str) -> Json:
    """Gives fields of a captured body by the keys of a target."""
    return {key: body.get(name) for key, name in (dict(zip(names, names, strict=True)) | renamed).items()}
