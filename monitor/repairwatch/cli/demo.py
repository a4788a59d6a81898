"""`demo`: the whole story, with no key, config or network."""

import asyncio
import itertools
import shlex
import tempfile
import textwrap
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from repairwatch.cli.display.output import EXHAUSTION_LEGEND, coloured, print_json, say, text
from repairwatch.cli.interrupt import INTERRUPTED
from repairwatch.cli.options import DEFAULT_PORT, AsJson, Host, Port
from repairwatch.cli.run import run_with_progress
from repairwatch.config.load import DEFAULT_PATH, load_config
from repairwatch.core.errors import InputError
from repairwatch.core.words import count
from repairwatch.demo import silent
from repairwatch.demo.production import HARD_SHARE, send_traffic
from repairwatch.demo.provider import RecordedProvider, Serving
from repairwatch.demo.story import (
    HOURS,
    INPUTS_TARGET,
    NOTICE,
    TARGET,
    BackdatedClock,
    connect,
    serve_silently,
    write_config,
)
from repairwatch.detection.incidents import Kind
from repairwatch.detection.signals import Signal
from repairwatch.documents.runs import DemoDocument
from repairwatch.probing.runner import RunReport
from repairwatch.service.monitor import Monitor
from repairwatch.service.run import RunOutcome
from repairwatch.stats.intervals import describe_rate

WIDTH = 100


def demo(
    serve: Annotated[bool, Option("--serve", help="Afterwards, serve the pages until Ctrl-C.")] = False,
    host: Host = "127.0.0.1",
    port: Port = DEFAULT_PORT,
    keep: Annotated[Path | None, Option(metavar="FOLDER", help="Keep the config and store here, to explore.")] = None,
    as_json: AsJson = False,
) -> None:
    """Watch two model swaps and a change of inputs being told apart, on recorded replies."""
    from repairwatch.web.server import address_of, listen, serve_until_stopped

    if keep and keep.exists() and (not keep.is_dir() or any(keep.iterdir())):
        raise InputError(f"{keep}: --keep needs a new or empty folder")
    with ExitStack() as stack:
        listener = stack.enter_context(listen(host, port)) if serve else None
        folder = keep or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="repairwatch-demo-")))
        provider = stack.enter_context(RecordedProvider())
        clock = BackdatedClock()
        monitor = stack.enter_context(Monitor(load_config(write_config(folder)), clock=clock))
        monitor.start()
        connect(monitor, provider)
        if not as_json:
            _paragraph(NOTICE, "blue")
            say(EXHAUSTION_LEGEND, style="dim")
            _heading(f'Target "{TARGET}": the provider swaps the model. The same tickets are sent every hour.')
        quiet, steady = _play_silent_swap(monitor, clock), _play_harder_inputs(monitor, clock)
        reports: list[RunReport] = []
        for hour, provider.serving in enumerate(HOURS, 1):
            clock.hours_ago = len(HOURS) - hour
            if provider.serving is Serving.SWAPPED:
                send_traffic(monitor, TARGET, later=Serving.SWAPPED)
            reports.append(_run(monitor, TARGET))
            if not as_json:
                _print_hour(hour, provider.serving, reports[-1])
        if as_json:
            runs, swap, inputs = ([RunOutcome(each).document() for each in part] for part in (reports, quiet, steady))
            print_json(
                DemoDocument(notice=NOTICE, targets=runs[-1:], runs=runs, silent_swap=swap, harder_inputs=inputs)
            )
        else:
            _print_swap(monitor, reports[-1])
            _print_harder_inputs(steady[-1])
            _print_silent_swap(quiet)
            _print_next_steps(address_of(listener) if listener else None, keep)
        if listener:
            asyncio.run(serve_until_stopped(monitor, listener, [], lambda: None, NOTICE))


def _run(monitor: Monitor, name: str) -> RunReport:
    report = monitor.runners[name].plan()
    if not run_with_progress(monitor, [report]):
        raise Exit(INTERRUPTED)
    return report


def _play_silent_swap(monitor: Monitor, clock: BackdatedClock) -> list[RunReport]:
    reports: list[RunReport] = []
    for quantization, hours in itertools.groupby(silent.HOURS):
        serve_silently(monitor, quantization)  # a recording starts again from its first pass each time
        for _ in hours:
            clock.hours_ago = len(silent.HOURS) - len(reports) - 1
            reports.append(_run(monitor, silent.TARGET))
    return reports


def _play_harder_inputs(monitor: Monitor, clock: BackdatedClock) -> list[RunReport]:
    clock.hours_ago = 1
    before = _run(monitor, INPUTS_TARGET)
    clock.hours_ago = 0
    send_traffic(monitor, INPUTS_TARGET, hard_share=HARD_SHARE)
    return [before, _run(monitor, INPUTS_TARGET)]


def _print_hour(hour: int, serving: Serving, report: RunReport) -> None:
    tally = report.tally
    figures = f"first-try valid {tally.valid_at(1)} of {tally.judged}, exhaustion {describe_rate(tally.exhaustion)}"
    lost = f"{tally.unavailable} calls lost; no quality figure moves"
    say(f"hour {hour}  {serving:<7} {figures if tally.judged else lost:<62} ", coloured(report.status.state.verdict))


def _print_swap(monitor: Monitor, report: RunReport) -> None:
    for ticket in report.status.state.findings[Signal.EXHAUSTION].flipped[:1]:
        with monitor.archive() as archive:
            error = archive.result(ticket, TARGET).result.attempts[0].errors[0]
        say(f"Ticket {ticket} used to pass. Its first reply now fails: {error.path} {error.message}")
    _print_fall(report)


def _print_harder_inputs(report: RunReport) -> None:
    _heading(f'Target "{INPUTS_TARGET}": the model stays the same, and users begin to send harder tickets.')
    tally = report.tally
    say(f"probes  first-try valid {tally.valid_at(1)} of {tally.judged}  ", coloured(report.status.state.verdict))
    _print_fall(report)


def _print_fall(report: RunReport) -> None:
    for problem in report.status.problems:
        if problem.kind is Kind.TRAFFIC_WORSE:
            _paragraph(f"{problem.summary}.", "bold")


def _print_silent_swap(reports: list[RunReport]) -> None:
    _heading(f'Target "{silent.TARGET}": the model is swapped under the same name, and its JSON stays valid.')
    for number, (serving, report) in list(enumerate(zip(silent.HOURS, reports, strict=True), 1))[-2:]:
        tally, status = report.tally, report.status
        figures = f"run {number}  {serving}  served as {tally.served_model}, {tally.valid} of {tally.judged} valid"
        answers = coloured(status.changes["answers"].verdict)
        say(f"{figures}  drift ", coloured(status.state.verdict), ", answers ", answers)
    for incident in reports[-1].status.open(Kind.CHANGED):
        calls = count(incident.change.noticed_after, "call")
        say(f"Noticed {calls} after the first changed reply, though these tickets have no known answers.", style="bold")


def _print_next_steps(address: str | None, keep: Path | None) -> None:
    _heading("What to try next")
    pages = f"the pages are at {address} until Ctrl-C" if address else "repairwatch demo --serve"
    say(f"See it in a browser:      {pages}")
    explore = f"failures -c {shlex.quote(str(keep / DEFAULT_PATH))}" if keep else "demo --keep demo"
    say(f"Explore it in a shell:    repairwatch {explore}")
    say("Watch your own endpoint:  repairwatch init")


def _heading(words: str) -> None:
    say("\n", text(words, "bold underline"))


def _paragraph(words: str, style: str) -> None:
    say(textwrap.fill(words, WIDTH), style=style)
