"""`run`: one pass now."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from prometheus_client import generate_latest
from typer import Exit, Option

from repairwatch.cli.interrupt import INTERRUPTED, run_all
from repairwatch.cli.options import AsJson, ConfigFile, Limit, ModelName, PresetNames, TargetNames, probing_config
from repairwatch.cli.output import print_json, progress_bar, say, text, writing
from repairwatch.cli.summary import print_tally, print_verdicts
from repairwatch.core.advice import advise
from repairwatch.core.rates import Rate
from repairwatch.core.tally import Tally
from repairwatch.documents import Document, drift_document, tally_document
from repairwatch.errors import InputError
from repairwatch.probing.dispatch import STOP_REASONS
from repairwatch.probing.prober import Prober, RunReport
from repairwatch.words import count, percent


@dataclass(frozen=True)
class Gate:
    name: str
    limit: float
    value: float | None
    passed: bool | None  # None when there is no figure to hold against the limit


def run(
    config_file: ConfigFile = None,
    target: TargetNames = None,
    limit: Limit = None,
    preset: PresetNames = None,
    model: ModelName = None,
    max_exhaustion: Annotated[float | None, Option(min=0, max=1, help="Exit 1 above this rate, such as 0.05.")] = None,
    min_first_try: Annotated[float | None, Option(min=0, max=1, help="Exit 1 below this first-try rate.")] = None,
    min_accuracy: Annotated[float | None, Option(min=0, max=1, help="Exit 1 if any field is below this.")] = None,
    metrics_file: Annotated[Path | None, Option(help="Write the metrics here, for a textfile collector.")] = None,
    as_json: AsJson = False,
) -> None:
    """Send one pass of tickets now, as far as the remaining quota allows."""
    config, targets = probing_config(config_file, target, preset, model)
    if metrics_file and (metrics_file.is_dir() or not metrics_file.parent.is_dir()):
        raise InputError(f"{metrics_file}: --metrics-file must name a file in a folder that exists")
    with Prober(config, targets) as prober:
        reports = [prober.plan(target, limit) for target in targets]
        if limit is None:  # a whole run takes the place of the next scheduled one
            for report in reports:
                prober.history.set_last_start(report.target.name, prober.clock.now())
        finished = run_with_progress(prober, reports)
        gates = [list(_gates(report.tally, max_exhaustion, min_first_try, min_accuracy)) for report in reports]
        if as_json:
            print_json({"targets": [run_document(*pair) for pair in zip(reports, gates, strict=True)]})
        else:
            for report, its_gates in zip(reports, gates, strict=True):
                print_run(report, its_gates)
        if metrics_file:
            with writing(metrics_file) as file:
                file.write(generate_latest(prober.metrics).decode())

    verdicts = [gate.passed for its_gates in gates for gate in its_gates]
    if not finished:
        raise Exit(INTERRUPTED)
    if False in verdicts or any(report.standing.drifting and report.tally.judged for report in reports):
        raise Exit(1)
    if None in verdicts or not all(report.tally.judged for report in reports):
        raise Exit(3)


def run_with_progress(prober: Prober, reports: Sequence[RunReport]) -> bool:
    with progress_bar() as bar:
        steps = [partial(bar.advance, bar.add_task(report.target.name, total=report.planned)) for report in reports]
        return run_all(*(prober.run(report, on_result=step) for report, step in zip(reports, steps, strict=True)))


def run_document(report: RunReport, gates: Sequence[Gate] = ()) -> Document:
    return {
        "name": report.target.name,
        **tally_document(report.tally),
        **drift_document(report.standing),
        "planned": report.planned,
        "stopped": report.stop,
        "new_baseline": report.new_baseline,
        "gates": [vars(gate) for gate in gates],
    }


def print_run(report: RunReport, gates: Sequence[Gate] = ()) -> None:
    tally = report.tally
    say()
    say(text(report.target.name, "bold"), f": {count(tally.tickets, 'ticket')}, {count(tally.calls, 'call')}")
    if report.new_baseline:
        say(f" New baseline: {report.new_baseline}.", style="blue")
    if report.stop:
        say(f" Stopped after {tally.tickets} of {report.planned}: {STOP_REASONS[report.stop]}.", style="yellow")
    if tally.tickets:
        print_tally(tally)
    if lost := report.last_lost:
        say(f" last lost call: {lost.cause}: {lost.detail}", style="yellow")
        say(f"   {advise(lost.cause).line}")
    print_verdicts(report.standing)
    for gate in gates:
        word, style = {True: ("passed", "green"), False: ("FAILED", "bold red"), None: ("unscored", "yellow")}[
            gate.passed
        ]
        say(f" gate {gate.name} {percent(gate.limit)}: {word} ({percent(gate.value)})", style=style)


def _gates(tally: Tally, exhaustion: float | None, first_try: float | None, accuracy: float | None) -> Iterator[Gate]:
    worst_field = min(tally.accuracy.values(), key=lambda rate: rate.value, default=None)
    gates: list[tuple[str, float | None, Rate | None, int]] = [
        ("max_exhaustion", exhaustion, tally.exhaustion, -1),
        ("min_first_try", first_try, tally.first_try, 1),
        ("min_accuracy", accuracy, worst_field, 1),
    ]
    for name, limit, rate, sign in gates:
        if limit is not None:
            yield Gate(name, limit, rate.value if rate else None, sign * (rate.value - limit) > -1e-9 if rate else None)
