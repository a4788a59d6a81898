"""`baseline`: show what drift is measured against, or accept a target's present behaviour."""

import time
from typing import Annotated, Literal

from typer import Argument, Option

from repairwatch.cli.options import AsJson, ConfigFile, TargetNames, pick, reading
from repairwatch.cli.output import Cell, coloured, draw, print_json, say, table, text
from repairwatch.config.model import Target
from repairwatch.documents import drift_document
from repairwatch.errors import InputError
from repairwatch.probing.explain import describe_change
from repairwatch.probing.review import Review
from repairwatch.store.history import History
from repairwatch.words import iso, moment, one_line, percent


def baseline(
    action: Annotated[Literal["show", "accept"], Argument(metavar="[show|accept]")] = "show",
    names: Annotated[list[str] | None, Argument(metavar="[TARGET]...", help="The same as --target.")] = None,
    config_file: ConfigFile = None,
    target: TargetNames = None,
    note: Annotated[str | None, Option(help="With accept: why the present behaviour is the new normal.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show each target's baseline, or accept its present behaviour as the baseline."""
    named = [*(names or ()), *(target or ())]
    with reading(config_file) as (config, database):
        targets, history = pick(config, named), History(database)
        if action == "accept":
            if not note or not note.strip():
                raise InputError('say why, for whoever is on call next: --note "..."')
            if not named and len(targets) != 1:
                raise InputError("name the target to accept with --target")
            with database.transaction():
                for each in targets:
                    Review(database).accept(each.name, one_line(note.strip(), 1000), time.time())
        if as_json:
            print_json({"targets": [_document(history, each) for each in targets]})
        else:
            for each in targets:
                _print(history, each)


def _document(history: History, target: Target) -> dict[str, object]:
    baselines = history.baselines(target.name, 20)
    return {
        "name": target.name,
        **drift_document(history.standing(target.name)),
        "baselines": [{"started": iso(each.started), "note": each.note, "setup": each.setup} for each in baselines],
        "changes": [vars(change) | {"at": iso(change.at)} for change in history.changes(target.name)],
    }


def _print(history: History, target: Target) -> None:
    events = [(each.started, f"baseline started: {each.note}") for each in history.baselines(target.name, 20)]
    events += [(change.at, describe_change(change)) for change in history.changes(target.name)]
    say(text(target.name, "bold"), "" if events else ": no baseline yet; it starts with the first run")
    if events:
        rows: list[list[Cell]] = [
            [f"{signal} {f.field or ''}".strip(), percent(f.baseline), percent(f.current), coloured(f.verdict)]
            for signal, f in history.standing(target.name).findings.items()
        ]
        draw(table(["signal", "baseline", "now", "verdict"], rows, right=range(1, 3)))
        for at, what in sorted(events, reverse=True):
            say(f" {moment(at)}  {what}")
        say()
