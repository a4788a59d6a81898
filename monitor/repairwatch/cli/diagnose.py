"""`diagnose`: judge one raw reply."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from repairwatch.cli.display.output import print_json, say
from repairwatch.cli.display.trail import describe_reply, judgement, print_errors
from repairwatch.cli.options import AsJson, SchemaFile
from repairwatch.core.advice import advise
from repairwatch.core.judge import judge
from repairwatch.core.result import Reply
from repairwatch.service.diagnose import read_reply, schema_for


def diagnose(
    file: Annotated[Path, Argument(metavar="FILE", help="The raw reply; - is standard input.")] = Path("-"),
    finish_reason: Annotated[
        str | None, Option(metavar="TEXT", help='The finish reason it came with, such as "length".')
    ] = None,
    schema: SchemaFile = None,
    config_file: Annotated[
        Path | None, Option("-c", "--config", metavar="FILE", help="Use this config's schema.")
    ] = None,
    target: Annotated[str | None, Option(metavar="NAME", help="Use the schema of this target's suite.")] = None,
    as_json: AsJson = False,
) -> None:
    """Judge one raw reply: say what is wrong with it, and what stands around its JSON. Exits 1 if it is invalid."""
    checked = schema_for(schema, config_file, target)
    reply = Reply(read_reply(file), finish_reason)
    found = judge(reply, checked)
    if as_json:
        from repairwatch.documents.diagnosis import DiagnosisDocument  # a model takes a while to build

        print_json(DiagnosisDocument.of_reply(reply, found))
    else:
        say(*judgement(found))
        print_errors(found)
        say(advise(found.causes[0], reply).line if found.causes else json.dumps(found.record, ensure_ascii=False))
        say(describe_reply(reply), style="dim")
    if found.causes:
        raise Exit(1)
