"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

ConfigFile = Annotated[
    Path | None, Option("-c", "--config", metavar="FILE", help="The config file. Default: repairwatch.toml.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON alone on stdout.")]
TargetNames = Annotated[list[str] | None, Option("--target", metavar="NAME", help="Only this target. May be repeated.")]
TargetName = Annotated[str | None, Option("--target", metavar="NAME", help="Only this target.")]
PresetNames = Annotated[
    list[str] | None,
    Option("--preset", metavar="NAME", help="Use a provider's preset, such as groq. It needs no config."),
]
ModelName = Annotated[str | None, Option("--model", metavar="NAME", help="With --preset: another model.")]
Limit = Annotated[
    int | None, Option("--limit", metavar="N", min=1, help="Send at most this many tickets to each target.")
]
CauseName = Annotated[str | None, Option("--cause", metavar="NAME", help="Only this cause, such as truncated.")]
Tag = Annotated[str | None, Option("--tag", metavar="NAME", help="Only tickets with this tag.")]
Since = Annotated[
    str | None, Option("--since", metavar="TIME", help='From this long ago ("6h", "7d"), or from an ISO time (UTC).')
]
Until = Annotated[str | None, Option("--until", metavar="TIME", help="Up to this time, given like --since.")]
SchemaFile = Annotated[Path | None, Option("--schema", metavar="FILE", help="Judge against this JSON Schema.")]
Force = Annotated[bool, Option("--force", help="Replace files that already exist.")]
NoMask = Annotated[bool, Option("--no-mask", help="Keep e-mail addresses, phone numbers and card numbers.")]
Host = Annotated[str, Option("--host", metavar="ADDRESS", help="Where to listen. Any but loopback needs a token.")]
Port = Annotated[int, Option("--port", metavar="N", min=0, max=65535, help="The port to listen on.")]
DEFAULT_PORT = 9464
