"""`tickets`: writes a tickets file from what is stored."""

from pathlib import Path
from typing import Annotated

from typer import Option

from repairwatch.cli.display.output import print_json, say
from repairwatch.cli.options import AsJson, ConfigFile, Force, NoMask
from repairwatch.core.errors import InputError
from repairwatch.core.words import count
from repairwatch.documents.files import AnswersDocument, TicketsDocument
from repairwatch.service.archive import Archive
from repairwatch.service.starter.answers import write_answers
from repairwatch.service.starter.tickets import write_traffic_tickets
from repairwatch.service.starter.traffic.sample import TICKETS


def tickets(
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="The JSON Lines file to write.")],
    config_file: ConfigFile = None,
    from_traffic: Annotated[
        bool, Option("--from-traffic", help="A varied sample of stored traffic, with the inputs that failed.")
    ] = False,
    answers: Annotated[
        bool, Option("--answers", help="The suite, with each ticket's usual answers filled in, to be reviewed.")
    ] = False,
    target: Annotated[str | None, Option(metavar="NAME", help="The target, if there are several.")] = None,
    limit: Annotated[
        int | None,
        Option(metavar="N", min=1, max=1000, help=f"With --from-traffic: at most this many. Default: {TICKETS}."),
    ] = None,
    no_mask: NoMask = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write a tickets file from production's traffic, or with the model's usual answers."""
    if from_traffic == answers:
        raise InputError("say what to write, with either --from-traffic or --answers")
    if answers and (limit or no_mask):
        raise InputError("--limit and --no-mask go with --from-traffic")
    if is_stdout := str(output) == "-":
        as_json = False
    with Archive.open(config_file) as archive:
        written: AnswersDocument | TicketsDocument
        if answers:
            written = write_answers(archive, target, output, force=force)
        else:
            written = write_traffic_tickets(archive, target, output, limit or TICKETS, mask=not no_mask, force=force)
    if as_json:
        print_json(written)
        return
    say(f"Wrote {written.file} with {_describe(written)}.", err=is_stdout)
    for note in written.notes:
        say(f"- {note}", err=is_stdout)


def _describe(written: AnswersDocument | TicketsDocument) -> str:
    total = count(written.tickets, "ticket")
    if isinstance(written, TicketsDocument):
        return f"{total} from the traffic of {written.target}, of which {written.failed:,} failed there"
    return (
        f"{total}. The model of {written.target} labelled {written.labelled:,}; its replies disagree on "
        f"{written.wavering:,} of those. No valid reply is stored for {written.without_replies:,}. "
        "Review the labels before you use them"
    )
