"""`run`: one pass now."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from repairwatch.cli.display.agreement import print_agreement
from repairwatch.cli.display.output import Cell, print_json, replay_notice, say, text
from repairwatch.cli.display.progress import progress_bar
from repairwatch.cli.display.summary import FLIPPED_SHOWN, print_tally, print_verdicts
from repairwatch.cli.display.tables import print_table
from repairwatch.cli.interrupt import INTERRUPTED, run_all
from repairwatch.cli.options import AsJson, ConfigFile, Limit, ModelName, PresetNames, TargetNames
from repairwatch.core.advice import advise
from repairwatch.core.errors import InputError
from repairwatch.core.ticket import TicketResult
from repairwatch.core.words import count, percent
from repairwatch.documents.gates import AgainstDocument
from repairwatch.documents.runs import RunList
from repairwatch.probing.dispatch import STOP_REASONS
from repairwatch.probing.runner import RunReport
from repairwatch.service.files import check_outputs, writing
from repairwatch.service.gate import verdicts
from repairwatch.service.gate.against import Against
from repairwatch.service.gate.exports import read_export
from repairwatch.service.monitor import Monitor
from repairwatch.service.run import Limits, RunOutcome, conclude, plan_runs, spare_the_gates
from repairwatch.service.workspace import no_targets, only_probed, select

_GATE_STYLES = {True: "green", False: "bold red", None: "yellow"}


def _rate(meaning: str) -> Any:
    return Option(metavar="RATE", min=0, max=1, help=meaning)


def run(
    config_file: ConfigFile = None,
    target: TargetNames = None,
    limit: Limit = None,
    preset: PresetNames = None,
    model: ModelName = None,
    adopt: Annotated[
        bool, Option("--adopt", help="Watch the changed settings from now on, even with --limit or --model.")
    ] = False,
    max_exhaustion: Annotated[
        float | None, _rate("Exit 1 if a larger share of tickets fails all three attempts, such as 0.05.")
    ] = None,
    min_first_try: Annotated[float | None, _rate("Exit 1 if a smaller share of first replies is valid.")] = None,
    min_accuracy: Annotated[float | None, _rate("Exit 1 if any field's accuracy is below this.")] = None,
    against: Annotated[
        Path | None, Option(metavar="FILE", help="Exit 1 if this run is surely worse than the one in this export.")
    ] = None,
    min_agreement: Annotated[
        float | None, _rate("With --against: exit 1 if a field with few values, such as an enum, agrees less often.")
    ] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Write the gates' verdicts as JUnit XML.")] = None,
    markdown: Annotated[Path | None, Option(metavar="FILE", help="Write the gates' verdicts as Markdown.")] = None,
    metrics_file: Annotated[
        Path | None, Option(metavar="FILE", help="Write the metrics for Prometheus's textfile collector.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Send one pass of tickets now, as far as the remaining quota allows."""
    selection = only_probed(select(config_file, target, preset, model), target)
    limits = Limits(max_exhaustion, min_first_try, min_accuracy, min_agreement)
    if min_agreement is not None and not against:
        raise InputError("--min-agreement holds this run against an export; add --against FILE")
    if (junit or markdown) and not against and limits == Limits():
        raise InputError("--junit and --markdown write a gate's verdicts; add --against FILE, or --max-exhaustion")
    check_outputs({"--metrics-file": metrics_file, "--junit": junit, "--markdown": markdown}, selection.config, against)
    exported = read_export(against) if against else []
    with Monitor(selection.config, selection.targets) as monitor:
        suites = {name: runner.suite for name, runner in monitor.runners.items()}
        gates = {name: Against.of(against, exported, name, suite) for name, suite in suites.items() if against}
        monitor.start()
        if not monitor.targets:
            monitor.finish_delivering()
            raise no_targets(selection.config)
        reports = plan_runs(monitor, selection, limit, is_try=bool(model or against), adopt=adopt)
        spare_the_gates(reports, limits, is_paired=bool(against))
        finished = run_with_progress(monitor, reports, gates, is_whole=limit is None)
        outcomes = [conclude(report, limits, gates.get(report.target.name)) for report in reports]
        documents = [outcome.document() for outcome in outcomes]
        if as_json:
            print_json(RunList(targets=documents))
        else:
            if notice := replay_notice(selection.targets):
                say(notice, style="blue")
            for outcome in outcomes:
                _print_run(outcome)
        monitor.finish_delivering()
        for path, content in (
            (metrics_file, monitor.telemetry.metrics_text),
            (junit, partial(verdicts.junit, documents)),
            (markdown, partial(verdicts.markdown, documents)),
        ):
            if path:
                with writing(path) as file:
                    file.write(content())

    if not finished:
        raise Exit(INTERRUPTED)
    if any(outcome.has_failed for outcome in outcomes):
        raise Exit(1)
    if any(outcome.is_unscored for outcome in outcomes):
        raise Exit(3)


def run_with_progress(
    monitor: Monitor,
    reports: Sequence[RunReport],
    gates: Mapping[str, Against] | None = None,
    *,
    is_whole: bool = False,
) -> bool:
    with progress_bar() as bar:
        tasks = {report.target.name: bar.add_task(report.target.name, total=report.planned) for report in reports}

        def take(item: TicketResult) -> None:
            bar.advance(tasks[item.target])
            if gates:
                gates[item.target].take(item)

        return run_all(
            *(monitor.runners[report.target.name].run_now(report, take, is_whole=is_whole) for report in reports)
        )


def _print_run(outcome: RunOutcome) -> None:
    report = outcome.report
    tally, start = report.tally, report.start
    say()
    say(text(report.target.name, "bold"), f": {count(tally.tickets, 'ticket')}, {count(tally.calls, 'call')}")
    if start and start.note:
        say(f" New baseline: {start.note}.", style="blue")
    if start and report.is_trial:
        changed = f" (changed: {', '.join(start.changed)})" if start.changed else ""
        say(f" A trial of another setup{changed}. It changes no verdict, unless you add --adopt.", style="blue")
    if report.stop:
        say(f" Stopped after {tally.tickets} of {report.planned}: {STOP_REASONS[report.stop]}.", style="yellow")
    for notice in report.notices:
        say(f" {notice}", style="yellow")
    if tally.tickets:
        print_tally(tally)
    if lost := report.last_lost:
        say(f" last lost call: {lost.cause}: {lost.detail}", style="yellow")
        say(f"   {advise(lost.cause, lost).line}")
    print_verdicts(report.status)
    for gate in outcome.gates:
        word, style = verdicts.WORDS[gate.passed], _GATE_STYLES[gate.passed]
        thin = ", on too few of the tickets" if gate.passed is None and gate.value is not None else ""
        say(f" gate {gate.name} {percent(gate.limit)}: {word} ({percent(gate.value)}{thin})", style=style)
        if gate.name == "min_agreement" and gate.value is None:
            say("   No field with few values, such as an enum or a boolean, could be paired with the export's records.")
    if outcome.against:
        _print_against(outcome.against)


def _print_against(found: AgainstDocument) -> None:
    rows: list[list[Cell]] = [
        [
            *(each.measure, percent(each.before), percent(each.after), f"{each.pairs:,}"),
            *(f"{len(each.worse):,}", f"{len(each.better):,}", verdicts.describe_detectable(each)),
            text(verdicts.WORDS[each.passed], _GATE_STYLES[each.passed]),
        ]
        for each in found.measures
    ]
    say()
    print_table(["", "before", "now", "pairs", "worse", "better", "smallest loss seen", ""], rows, right=range(1, 7))
    for each in found.measures:
        for flip in each.worse[:FLIPPED_SHOWN] if each.passed is False else ():
            say(f"   {each.measure}: {flip.ticket} {flip.evidence}", style="dim")
    print_agreement("the export", "this run", found.agreement)
    words = f" gate against {found.target}: {verdicts.WORDS[found.passed]}; {verdicts.describe_pairing(found)}"
    say(words, style=_GATE_STYLES[found.passed])
