"""`ingest`: judge saved traffic."""

import shlex
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from repairwatch.cli.display.output import print_json, say, text
from repairwatch.cli.display.progress import progress_bar
from repairwatch.cli.display.summary import print_problems, print_traffic
from repairwatch.cli.interrupt import INTERRUPTED
from repairwatch.cli.options import AsJson, ConfigFile
from repairwatch.config.load import DEFAULT_PATH, load_config
from repairwatch.core.clock import Clock
from repairwatch.core.errors import InputError
from repairwatch.core.words import count, iso, one_line
from repairwatch.documents.traffic import IngestDocument, IngestedTarget
from repairwatch.problems.status import TargetStatus
from repairwatch.service.traffic import ingest as use_case

BAD_LINES_SHOWN = 50
_WEEK = 7 * 86400


def ingest(
    files: Annotated[
        list[Path], Argument(metavar="FILE", help="Saved traces or logs of model calls; - is standard input.")
    ],
    config_file: ConfigFile = None,
    target: Annotated[str | None, Option(metavar="NAME", help="Give every call to this target.")] = None,
    as_json: AsJson = False,
) -> None:
    """Judge production's saved calls. A call that has been counted before is passed over."""
    config, shown = load_config(config_file or DEFAULT_PATH), 0
    with progress_bar() as bar:
        size = sum(path.stat().st_size for path in files if path.is_file())
        reading, judging = bar.add_task("bytes read", total=size or None), bar.add_task("calls judged", total=None)

        def on_bad_line(problem: str) -> None:
            nonlocal shown
            if (shown := shown + 1) <= BAD_LINES_SHOWN:
                say(one_line(problem, 600), style="yellow", err=True)

        progress = use_case.Progress(on_bad_line, partial(bar.advance, reading), partial(bar.advance, judging))
        try:
            found, statuses = use_case.ingest(config, files, target, progress, Clock())
        except KeyboardInterrupt:
            say("Interrupted. The same command takes up the calls that are not counted yet.", err=True)
            raise Exit(INTERRUPTED) from None
    has_calls = found.unmatched or any(each.calls or each.already_counted for each in found.targets)
    if found.bad_lines and not has_calls:
        raise InputError("no call could be read, for the reasons above")
    if as_json:
        print_json(found)
        return
    for pair in zip(found.targets, statuses, strict=True):
        _print_target(*pair)
    _print_left_out(found)
    if not has_calls:
        say("The files hold no calls to a chat model.", style="yellow")


def _print_target(read: IngestedTarget, status: TargetStatus) -> None:
    parts = (
        f": {read.valid:,} valid, {read.failed:,} failed, {read.lost:,} lost, {read.without_content:,} without content"
    )
    again = f"; {read.already_counted:,} had been counted before" if read.already_counted else ""
    say(text(read.name, "bold"), f": {count(read.calls, 'new call')}", parts if read.calls else "", again)
    print_traffic(status)
    print_problems(status)
    if read.without_content > read.valid + read.failed:
        say(" Most calls have no reply to judge. Turn on the instrumentation's content capture, with no length limit.")
    if (traffic := status.traffic) and (traffic.counts.failed or traffic.counts.lost):
        since = f" --since {iso(traffic.since)[:10]}" if traffic.since < status.now - _WEEK else ""
        say(f" To see what came back: repairwatch failures --target {shlex.quote(read.name)}{since}")
    if traffic:
        say(" To keep watching: run `repairwatch serve`, and export spans to its /v1/traces.", style="dim")
    say()


def _print_left_out(found: IngestDocument) -> None:
    if found.unmatched:
        services = ", ".join(f"{one_line(name, 60)} {calls:,}" for name, calls in found.unmatched_services.items())
        say(
            f"{count(found.unmatched, 'call')} matched no target", f" (by service: {services})" if services else "", "."
        )
        say("To judge them, set a target's `traffic`, or give every call to one with --target NAME.", style="dim")
    if found.misdated:
        say(f"Left out for an impossible time: {count(found.misdated, 'call')}.", style="yellow")
    if found.bad_lines:
        more = f"; the first {BAD_LINES_SHOWN} are named above" if found.bad_lines > BAD_LINES_SHOWN else ""
        say(f"{count(found.bad_lines, 'line')} could not be used{more}.", style="yellow")
