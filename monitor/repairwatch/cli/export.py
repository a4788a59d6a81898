"""`export` and `report`: stored results, for other programs and for other people."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from repairwatch.cli.display.output import print_json, replay_notice, say
from repairwatch.cli.options import AsJson, CauseName, ConfigFile, Since, Tag, TargetName, TargetNames, Until
from repairwatch.core.ticket import Source
from repairwatch.documents.files import ReportDocument
from repairwatch.service.archive import Archive
from repairwatch.service.files import refuse_own_files, writing
from repairwatch.service.queries.export import Format, chosen_results, write_results
from repairwatch.service.queries.views import Views


def export(
    config_file: ConfigFile = None,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help="Write here instead of stdout.")
    ] = None,
    form: Annotated[
        Format | None,
        Option("--format", help="Default: jsonl, or csv for -o *.csv. A recording is for the replay adapter."),
    ] = None,
    ids: Annotated[
        list[str] | None, Option("--id", metavar="ID", help="Only this result, named as for `show`. May be repeated.")
    ] = None,
    target: TargetName = None,
    cause: CauseName = None,
    tag: Tag = None,
    since: Since = None,
    until: Until = None,
    source: Annotated[
        Literal["probe", "traffic", "extract", "compare", "all"] | None,
        Option(help="Where the results came from. Default: probe, or traffic if all targets only listen."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="The same as --format jsonl.")] = False,
) -> None:
    """Write stored results with all their attempts, one line for each ticket sent."""
    form = form or (Format.CSV if output and output.suffix.lower() == ".csv" and not as_json else Format.JSONL)
    with Archive.open(config_file) as archive:
        refuse_own_files(output, archive.config)
        wanted = archive.filter(target, cause, tag, since, until)
        chosen = archive.pick([target] if target else None)
        source = source or ("traffic" if chosen and not any(each.is_probed for each in chosen) else "probe")
        items = chosen_results(archive, wanted, None if source == "all" else Source(source), ids or (), form)
        # Excel reads UTF-8 only after a byte order mark.
        with writing(output, "utf-8-sig" if form is Format.CSV else "utf-8") as file:
            write_results(items, form, file)


def report(
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="The HTML file to write.")],
    config_file: ConfigFile = None,
    target: TargetNames = None,
    as_json: AsJson = False,
) -> None:
    """Write one self-contained HTML file, to send to a provider or a colleague."""
    # The templates and the chart library take a while to import, which the other commands need not pay.
    from repairwatch.web.render import render_report

    with Archive.open(config_file) as archive:
        refuse_own_files(output, archive.config)
        page = render_report(Views(archive), targets := archive.pick(target), replay_notice(targets))
    with writing(output) as file:
        file.write(page)
    if as_json:
        print_json(ReportDocument(report=str(output)))
    elif str(output) != "-":
        say(f"Wrote {output}. It quotes tickets and replies: read it before you send it.")
