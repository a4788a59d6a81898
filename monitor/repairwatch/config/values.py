"""The kinds of value that config keys take, each with its check."""

import re
import unicodedata
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationInfo,
)

from repairwatch.core.words import one_line, parse_span

SECRET_NAME = re.compile(r"authorization|api[-_]?key|^key$|[-_]token$|^token$|secret|password|cookie", re.IGNORECASE)
NOT_AN_INTERVAL = 'must be a length of time such as "30s", "15m", "1h" or "1d"'


def _path(value: Path, info: ValidationInfo) -> Path:
    if "\0" in str(value):
        raise ValueError("is not a path")
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / value.expanduser()


def _url(value: str) -> str:
    try:
        parts = urlsplit(value)
        (parts.hostname or "").encode("idna")
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and " " not in value
    except ValueError:
        usable = False
    if not (usable and value.isprintable()):
        raise ValueError("must be a URL such as http://127.0.0.1:8080/v1")
    if "@" in parts.netloc:
        raise ValueError(
            "must not hold a password; put the key in an environment variable, and name that in api_key_env"
        )
    return value


def _variable(value: str) -> str:
    # A pasted key is long and has lower-case letters and digits. It must not be echoed in an error.
    pasted = len(value) > 24 and value != value.upper() and re.search(r"\d", value)
    if pasted or not re.fullmatch(r"[A-Za-z_]\w*|", value, re.ASCII):
        raise ValueError("must be the name of an environment variable, not the key itself")
    return value


def checked_name(value: str) -> str:
    letters = "".join(character for character in value if not unicodedata.category(character).startswith("M"))
    if len(value) > 100 or not re.fullmatch(r"\w[\w .:@/+-]*", letters):
        raise ValueError("must be 1 to 100 letters, digits, spaces or . _ - : @ / +, and start with a letter or digit")
    return unicodedata.normalize("NFC", value)


def checked_interval(value: str) -> str:
    if not 0.1 <= (parse_span(value) or 0) <= 366 * 86400:
        raise ValueError(NOT_AN_INTERVAL)
    return value


def checked_cron(value: str) -> str:
    try:
        next(CronSim(value, datetime(2026, 1, 1, tzinfo=UTC)))
    except (CronSimError, StopIteration) as error:
        raise ValueError(f'must be a cron expression such as "0 3 * * *" ({error or "it never fires"})') from None
    return value


def checked_quota_reset(value: str) -> str:
    try:
        return value if value == "rolling" else _zone(value)
    except ValueError:
        raise ValueError('must be "rolling", or a time zone such as "UTC" or "America/Los_Angeles"') from None


def _zone(value: str) -> str:
    try:
        ZoneInfo(value)
    except (KeyError, ValueError, OSError):
        raise ValueError('must be a time zone such as "UTC" or "America/Los_Angeles"') from None
    return value


def _pointer(value: str) -> str:
    if value and not value.startswith("/"):
        raise ValueError('must be a JSON pointer such as "/result/text", or "" for the whole body')
    return value


def _headers(value: dict[str, str]) -> dict[str, str]:
    for name, text in value.items():
        if not re.fullmatch(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+", name) or not (text.isascii() and text.isprintable()):
            raise ValueError(f"the header {one_line(name)} must be printable ASCII on one line")
        if SECRET_NAME.search(name) and "${" not in text and "{token}" not in text:
            raise ValueError(f'keys come from the environment; write the value of {name} with "${{VARIABLE}}"')
    return value


RelativePath = Annotated[Path, Field(strict=False), AfterValidator(_path)]
Url = Annotated[str, AfterValidator(_url)]
Variable = Annotated[str, AfterValidator(_variable)]
Zone = Annotated[str, AfterValidator(_zone)]
Pointer = Annotated[str, AfterValidator(_pointer)]
Headers = Annotated[dict[str, str], AfterValidator(_headers)]
# 0 lifts a limit that a preset would set.
Limit = Annotated[int, Field(ge=0, le=10**15)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)
