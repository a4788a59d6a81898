"""`diagnose`: judge one raw reply."""

import codecs
import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from repairwatch.cli.options import AsJson, SchemaFile
from repairwatch.cli.output import print_json, say
from repairwatch.cli.summary import describe_reply, judgement, print_errors
from repairwatch.config.load import load_config
from repairwatch.core.judge import judge
from repairwatch.core.result import Reply
from repairwatch.documents import diagnosis_document
from repairwatch.errors import InputError
from repairwatch.suite.load import load_schema
from repairwatch.textfile import MEGABYTE, decode, read_bytes

MAX_REPLY_BYTES = 4 * MEGABYTE


def diagnose(
    file: Annotated[Path, Argument(metavar="[FILE]", help="The raw reply; - is standard input.")] = Path("-"),
    finish_reason: Annotated[str | None, Option(help='The finish reason it came with, such as "length".')] = None,
    schema: SchemaFile = None,
    config_file: Annotated[Path | None, Option("-c", "--config", help="Use this config's schema.")] = None,
    as_json: AsJson = False,
) -> None:
    """Judge one raw reply, and name its wrappers and causes. Exits 1 if it is invalid."""
    checked = load_schema(schema or (load_config(config_file).suite.schema_file if config_file else None))
    reply = Reply(_read(file), finish_reason)
    found = judge(reply, checked)
    document = diagnosis_document(reply, found)
    if as_json:
        print_json(document)
    else:
        say(*judgement(found))
        print_errors(found)
        say(document["advice"] or json.dumps(found.record, ensure_ascii=False))
        say(describe_reply(reply), style="dim")
    if found.causes:
        raise Exit(1)


def _read(file: Path) -> str:
    """Line ends and a UTF-8 byte order mark are evidence, and are left as they are."""
    name = "standard input" if str(file) == "-" else str(file)
    data = sys.stdin.buffer.read(MAX_REPLY_BYTES + 1) if str(file) == "-" else read_bytes(file, MAX_REPLY_BYTES)
    if len(data) > MAX_REPLY_BYTES:
        raise InputError(f"{name}: larger than the limit of {MAX_REPLY_BYTES // MEGABYTE} MB")
    try:
        return decode(data, name)
    except InputError:
        try:  # a capture that ends inside a character, or that holds a lone surrogate
            return codecs.getincrementaldecoder("utf-8")("surrogatepass").decode(data)
        except UnicodeDecodeError:
            pass
        raise
