"""`status`: each target's verdicts."""

from typing import Annotated

from typer import Exit, Option

from repairwatch.cli.display.output import EXHAUSTION_LEGEND, Cell, coloured, print_json, say, text
from repairwatch.cli.display.summary import print_verdicts
from repairwatch.cli.display.tables import print_table
from repairwatch.cli.options import AsJson, ConfigFile, TargetNames
from repairwatch.core.words import count, dated, moment, span
from repairwatch.documents.targets import StatusList
from repairwatch.problems.rules import has_critical
from repairwatch.problems.status import TargetStatus
from repairwatch.service.archive import Archive
from repairwatch.stats.intervals import describe_rate


def status(
    config_file: ConfigFile = None,
    target: TargetNames = None,
    strict: Annotated[bool, Option("--strict", help="Exit 1 on a warning too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show each target's problems, drift verdicts and recent figures. Exits 1 on drift or a critical problem."""
    with Archive.open(config_file) as archive:
        found, own = archive.statuses(archive.pick(target)), archive.monitor_problems()
    if as_json:
        print_json(StatusList.of(found, own))
    else:
        header = ["target", "state", "exhaustion (95% interval)", "first-try valid", "judged", "last reply"]
        print_table(header, [_row(each) for each in found], right=range(4, 5))
        if any(each.is_probed for each in found):
            say(f" {EXHAUSTION_LEGEND}", style="dim")
        for each in found:
            _print_details(each)
        for problem in own:
            say("\n", text(f"{problem.kind} ({problem.severity})", "bold yellow"), f": {problem.summary}")
            say(f"  {problem.advice}", style="dim")
    if (strict and own) or any(
        each.state.drifting or has_critical(each.problems) or (strict and each.trouble) for each in found
    ):
        raise Exit(1)


def _row(status: TargetStatus) -> list[Cell]:
    recent = status.state.recent
    age = f"{span(status.now - status.last_reply)} ago" if status.last_reply else "never"
    if not status.is_probed:
        return [status.name, coloured(status.headline), "only listens", "", "", ""]
    figures = [describe_rate(recent.exhaustion), describe_rate(recent.first_try), f"{recent.judged:,}"]
    return [status.name, coloured(status.headline), *figures, age]


def _print_details(status: TargetStatus) -> None:
    if not (status.setup_change or status.problems or status.traffic or status.silence) and status.is_probed:
        return
    say("\n", text(status.name, "bold"))
    if status.silence:
        say(f" silenced until {dated(status.silence.until)}: {status.silence.note}", style="yellow")
    print_verdicts(status)
    if status.setup_change and status.condition == "learning":
        say(f" baseline: {status.setup_change.note}", style="dim")
    if status.spending:
        say(f" spent this month: {status.spending.describe()}")
    if (backlog := status.backlog).oldest:
        waiting = f"{count(backlog.size, 'webhook message')} undelivered since {moment(backlog.oldest)}"
        say(
            f" {waiting}: {backlog.last_error or 'not tried yet'}. The next run or `serve` tries again.", style="yellow"
        )
