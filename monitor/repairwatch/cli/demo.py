"""`demo`: the whole story, with no key, config or network."""

import asyncio
import json
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from repairwatch.cli.interrupt import INTERRUPTED
from repairwatch.cli.options import DEFAULT_PORT, AsJson, Host, Port
from repairwatch.cli.output import coloured, print_json, say, text
from repairwatch.cli.run import print_run, run_document, run_with_progress
from repairwatch.cli.summary import print_trail
from repairwatch.config.load import DEFAULT_PATH, load_config
from repairwatch.core.signals import Signal
from repairwatch.demo.provider import RecordedProvider, Serving
from repairwatch.demo.story import HOURS, NOTICE, TARGET, BackdatedClock, demo_target
from repairwatch.errors import InputError
from repairwatch.probing.prober import Prober, RunReport
from repairwatch.store.results import Results
from repairwatch.words import rate


def demo(
    serve: Annotated[bool, Option("--serve", help="Afterwards, serve the pages until Ctrl-C.")] = False,
    host: Host = "127.0.0.1",
    port: Port = DEFAULT_PORT,
    keep: Annotated[Path | None, Option(help="Keep the config and store in this new folder, to explore.")] = None,
    as_json: AsJson = False,
) -> None:
    """Watch a real quantization swap being caught, on recorded replies."""
    from repairwatch.web.server import address_of, listen, serve_until_stopped

    if keep and keep.exists() and (not keep.is_dir() or any(keep.iterdir())):
        raise InputError(f"{keep}: --keep needs a new or empty folder")
    with ExitStack() as stack:
        listener = stack.enter_context(listen(host, port)) if serve else None
        folder = keep or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="repairwatch-demo-")))
        provider = stack.enter_context(RecordedProvider())
        clock = BackdatedClock()
        prober = stack.enter_context(Prober(load_config(_write_config(folder, provider)), clock=clock))
        if not as_json:
            say(NOTICE, style="blue")
            say("Each hour, all the tickets go through the real HTTP path and repair loop.\n")
        reports = []
        for hour, provider.serving in enumerate(HOURS, 1):
            clock.hours_ago = len(HOURS) - hour
            reports.append(prober.plan(prober.targets[0]))
            if not run_with_progress(prober, reports[-1:]):
                raise Exit(INTERRUPTED)
            if not as_json:
                _print_hour(hour, provider.serving, reports[-1])
        if as_json:
            runs = [run_document(report) for report in reports]
            print_json({"recorded": True, "notice": NOTICE, "targets": runs[-1:], "runs": runs})
        else:
            _print_ending(prober, reports)
            if keep:
                say(f"\nExplore it: repairwatch failures -c {keep / DEFAULT_PATH}", style="bold")
            where = f"The pages are at {address_of(listener)} until Ctrl-C." if listener else None
            say("\n", where or "See it in a browser: repairwatch demo --serve", style="bold")
        if listener:
            asyncio.run(serve_until_stopped(prober, listener, [], lambda: None, NOTICE))


def _write_config(folder: Path, provider: RecordedProvider) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    keys = [f"{key} = {json.dumps(value)}" for key, value in demo_target(provider, "1h").items()]
    path = folder / DEFAULT_PATH
    path.write_text("\n".join([f"# {NOTICE}", "[[targets]]", *keys, ""]), "utf-8")
    return path


def _print_hour(hour: int, serving: Serving, report: RunReport) -> None:
    tally = report.tally
    figures = f"first-try valid {tally.valid_at(1)} of {tally.judged}, exhaustion {rate(tally.exhaustion)}"
    lost = f"{tally.unavailable} calls lost; no quality figure moves"
    say(f"hour {hour}  {serving:<7} {figures if tally.judged else lost:<62} ", coloured(report.standing.verdict))


def _print_ending(prober: Prober, reports: list[RunReport]) -> None:
    swap = HOURS.index(Serving.SWAPPED)
    for title, report in (("Before the swap", reports[swap - 1]), ("The first run after it", reports[swap])):
        say("\n", text(title, "bold underline"))
        print_run(report)
    flipped = reports[-1].standing.findings[Signal.EXHAUSTION].flipped
    if flipped and (item := Results(prober.database).latest(flipped[0], TARGET)):
        say("\n", text("What came back, for one ticket that used to pass", "bold underline"), "\n")
        print_trail(item)
