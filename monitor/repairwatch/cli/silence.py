"""`silence`: hold back a target's messages and alerts for a while."""

from typing import Annotated

from typer import Option

from repairwatch.cli.display.output import print_json, say
from repairwatch.cli.options import AsJson, ConfigFile, TargetNames
from repairwatch.core.errors import InputError
from repairwatch.core.words import dated
from repairwatch.documents.targets import StatusList
from repairwatch.service.actions import Actions, deliver
from repairwatch.service.archive import Archive


def silence(
    config_file: ConfigFile = None,
    target: TargetNames = None,
    length: Annotated[str | None, Option("--for", metavar="TIME", help='For how long: "30m", "2h" or "7d".')] = None,
    note: Annotated[str | None, Option(metavar="TEXT", help="Why, for whoever is on call next.")] = None,
    end: Annotated[bool, Option("--end", help="End the silence now, and send what is still open.")] = False,
    as_json: AsJson = False,
) -> None:
    """Hold back a target's webhook messages and alerts. Its problems stay visible, and it is still probed."""
    if end and length:
        raise InputError("give --for or --end, not both")
    with Archive.open(config_file, create=True) as archive:
        if end:
            Actions(archive).end_silence(target or (), note)
        else:
            Actions(archive).silence(target or (), length, note)
        deliver(archive.config)
        found, own = archive.statuses(archive.pick(target)), archive.monitor_problems()
    if as_json:
        print_json(StatusList.of(found, own))
        return
    for each in found:
        say(f"{each.name} is ", f"silenced until {dated(each.silence.until)}." if each.silence else "not silenced.")
