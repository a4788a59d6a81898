"""`status`: each target's verdicts."""

import time

from typer import Exit

from repairwatch.cli.options import AsJson, ConfigFile, TargetNames, pick, reading
from repairwatch.cli.output import Cell, coloured, draw, print_json, say, table, text
from repairwatch.cli.summary import print_verdicts
from repairwatch.core.advice import advise
from repairwatch.core.result import CAUSES
from repairwatch.documents import status_document
from repairwatch.status import TargetStatus, target_status
from repairwatch.words import rate, span


def status(config_file: ConfigFile = None, target: TargetNames = None, as_json: AsJson = False) -> None:
    """Show each target's drift verdicts and recent figures. Exits 1 while any is drifting."""
    now = time.time()
    with reading(config_file) as (config, database):
        statuses = [target_status(database, config, each, now) for each in pick(config, target)]
    if as_json:
        print_json({"targets": [status_document(each) for each in statuses]})
    else:
        header = ["target", "verdict", "exhaustion (95% interval)", "first-try valid", "judged", "last reply"]
        draw(table(header, [_row(each, now) for each in statuses], right=range(4, 5)))
        for each in statuses:
            _print_details(each)
    if any(each.standing.drifting for each in statuses):
        raise Exit(1)


def _row(status: TargetStatus, now: float) -> list[Cell]:
    recent = status.standing.recent
    age = f"{span(now - status.last_reply)} ago" if status.last_reply else "never"
    figures = [rate(recent.exhaustion), rate(recent.first_try), f"{recent.judged:,}"]
    return [status.target.name, coloured(status.headline), *figures, age]


def _print_details(status: TargetStatus) -> None:
    standing = status.standing
    if not status.baseline:
        return
    say("\n", text(status.target.name, "bold"))
    print_verdicts(standing)
    if standing.blocked or standing.is_down:
        cause = standing.blocked or CAUSES[next(iter(standing.last.group("unavailable")))]
        say(f" last run: {cause}. {advise(cause).line}", style="yellow")
    if status.headline == "learning":
        say(f" baseline: {status.baseline.note}", style="dim")
