"""`baseline`: show what drift is measured against, or accept a target's present behaviour."""

from typing import Annotated, Literal

from typer import Argument, Option

from repairwatch.cli.display.output import Cell, coloured, print_json, say, text
from repairwatch.cli.display.tables import print_table
from repairwatch.cli.options import AsJson, ConfigFile, TargetNames
from repairwatch.core.words import count, moment, percent
from repairwatch.detection.rates.explain import describe_entry
from repairwatch.documents.targets import BaselineList
from repairwatch.problems.describe import describe, describe_ending
from repairwatch.service.actions import Actions, deliver
from repairwatch.service.archive import Archive
from repairwatch.service.queries.timeline import Timeline, timeline


def baseline(
    action: Annotated[Literal["show", "accept"], Argument(metavar="ACTION")] = "show",
    names: Annotated[list[str] | None, Argument(metavar="TARGET", help="The same as --target.")] = None,
    config_file: ConfigFile = None,
    target: TargetNames = None,
    note: Annotated[str | None, Option(metavar="TEXT", help="With accept: why this is the new normal.")] = None,
    incident: Annotated[
        int | None, Option(metavar="ID", min=1, max=999_999_999, help="With accept: only this incident.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show each target's baseline and incidents, or accept its present behaviour as the baseline."""
    named = [*(names or ()), *(target or ())]
    with Archive.open(config_file) as archive:
        ended = []
        if action == "accept":
            ended = Actions(archive).accept(named, note, incident)
            deliver(archive.config)
        timelines = [timeline(archive, each.name) for each in archive.pick(named)]
    if as_json:
        print_json(BaselineList(targets=[each.document(ended) for each in timelines]))
    elif action == "accept":
        say(f"Accepted as the baseline. That ended {count(len(ended), 'incident')}{':' if ended else '.'}")
        for each in ended:
            say(f" incident {each.id}, {each.kind}: {describe(each)}")
    else:
        for found in timelines:
            _print(found)


def _print(found: Timeline) -> None:
    events = [(each.at, f"baseline started: {each.note}") for each in found.setup_changes]
    events += [(entry.at, describe_entry(entry)) for entry in found.entries]
    events += [(i.since, f"incident {i.id}, {i.kind} ({describe_ending(i)}): {describe(i)}") for i in found.incidents]
    say(text(found.name, "bold"), "" if events else ": no baseline yet; it starts with the first run")
    if events:
        rows: list[list[Cell]] = [
            [f"{signal} {f.field or ''}".strip(), percent(f.baseline), percent(f.current), coloured(f.verdict)]
            for signal, f in found.state.findings.items()
        ]
        print_table(["signal", "baseline", "now", "verdict"], rows, right=range(1, 3))
        for at, what in sorted(events, reverse=True):
            say(f" {moment(at)}  {what}")
        say()
