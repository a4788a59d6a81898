"""A run's table and a target's verdicts, for the terminal."""

from collections.abc import Mapping

from repairwatch.cli.display.output import Cell, coloured, listing, say, text
from repairwatch.cli.display.tables import print_table
from repairwatch.core.words import count, moment
from repairwatch.detection.changes.sensitivity import describe_sensitivity
from repairwatch.detection.signals import CALLS_TO_LEARN, ChangeVerdict
from repairwatch.detection.tally import Tally
from repairwatch.problems.describe import MOVES_TOLD, describe_move, what_moved
from repairwatch.problems.problem import Severity
from repairwatch.problems.status import TargetStatus
from repairwatch.problems.traffic_figures import TRAFFIC_FIGURES
from repairwatch.stats import intervals
from repairwatch.stats.intervals import describe_rate

FLIPPED_SHOWN = 10
_SEVERITY_STYLES = {Severity.INFO: "blue", Severity.WARNING: "yellow", Severity.CRITICAL: "red"}


def print_tally(sent: Tally) -> None:
    """The figures about the model leave the panel out. Lost calls are all counted, as in the reason for a stop."""
    tally = sent.fair

    def share(name: str, part: int, whole: int) -> list[Cell]:
        return [name, f"{part:,} of {whole:,}", describe_rate(intervals.share(part, whole))]

    ended = tally.valid + tally.exhausted
    corrected = ", corrected for lost calls" if tally.exhaustion and ended < tally.judged else ""
    rows: list[list[Cell]] = [
        share("first-try valid", tally.valid_at(1), tally.judged),
        share("repaired", tally.repaired, tally.repaired + tally.exhausted),
        ["exhausted", f"{tally.exhausted:,} of {ended:,}", describe_rate(tally.exhaustion) + corrected],
        share("unavailable", sent.unavailable, sent.tickets),
        *(share(f"right {field}", tally.right[field], total) for field, total in sorted(tally.scored.items())),
    ]
    if not tally.scored:
        rows.append(["field accuracy", "", "unscored"])
    print_table(["", "tickets", "rate (95% interval)"], rows, right=range(1, 2))
    groups = {
        "parse failures": tally.parse_failures,
        "validation failures": tally.validation_failures,
        "wrappers": tally.wrappers,
    }
    details: list[list[Cell]] = [[name, listing(group)] for name, group in groups.items() if tally.judged]
    if sent.unavailable:
        details.append(["lost calls", listing(sent.lost_calls)])
    if sent.panel:
        panel = f"{count(sent.panel.tickets, 'ticket')} sent again to notice a change; only `unavailable` counts them"
        details.append(["panel", panel])
    details.append(["tokens", "{:,} in, {:,} out".format(*sent.tokens) if sent.tokens else "not reported"])
    say()
    print_table(["", ""], details)


def print_verdicts(status: TargetStatus) -> None:
    if status.is_probed:
        _print_probes(status)
    print_traffic(status)
    print_problems(status)


def print_traffic(status: TargetStatus) -> None:
    if not (traffic := status.traffic):
        if not status.is_probed:
            say(" traffic: none yet. Export spans to `repairwatch serve`, or use `repairwatch ingest FILE`.")
        return
    counts, verdict = traffic.counts, status.traffic_verdict
    period = f"{count(counts.calls, 'call')} in the hours from {moment(traffic.since)} to {moment(traffic.last_call)}"
    say(" traffic: ", coloured(verdict), f"; {period}")
    if verdict == "learning":
        say(f"   A verdict needs about {CALLS_TO_LEARN} calls with content.", style="dim")
    for name, (part, whole) in counts.shares.items():
        if whole:
            say(f"   {TRAFFIC_FIGURES[name]}: {part:,} of {whole:,}, {describe_rate(counts.rates[name])}")
    if counts.without_content:
        say(f"   calls without content, which are not judged: {counts.without_content:,}")
    if counts.causes:
        say(f"   causes: {listing(counts.causes)}", style="dim")


def _print_probes(status: TargetStatus) -> None:
    _print_words("drift", {signal: finding.verdict for signal, finding in status.state.findings.items()})
    _print_words("changes", {signal: finding.verdict for signal, finding in status.changes.items()})
    if (answers := status.changes["answers"]).verdict is ChangeVerdict.NO_DATA and answers.why:
        say(f"   answers: {answers.why}", style="dim")
    elif answers.verdict is ChangeVerdict.STEADY:
        say(f"   at best, {describe_sensitivity(status.sensitivity)}", style="dim")


def print_problems(status: TargetStatus) -> None:
    for problem in status.problems:
        style = _SEVERITY_STYLES[problem.severity]
        say(" ", text(f"{problem.kind} ({problem.severity})", f"bold {style}"), ": ", text(problem.summary, style))
        numbers = [str(incident.id) for incident in problem.incidents if incident.id]
        named = f"; {'incidents' if numbers[1:] else 'incident'} {', '.join(numbers)}" if numbers else ""
        say(f"   since {moment(problem.since)}{named}", style="dim")
        if flipped := next((each.rates.flipped for each in problem.incidents if each.rates.flipped), None):
            names = " ".join(flipped[:FLIPPED_SHOWN]) + (" …" if len(flipped) > FLIPPED_SHOWN else "")
            say(f"   {count(len(flipped), 'ticket')} flipped from passing to failing: {names}", style="dim")
        moved = (each for incident in problem.incidents for each in what_moved(incident.change)[:FLIPPED_SHOWN])
        for phrase in (each for each in moved if each not in problem.summary):
            say(f"   {phrase}", style="dim")
        for example in (each for incident in problem.incidents for each in incident.change.examples if each.before):
            moves = "".join(f"{describe_move(move)}; " for move in example.moves[:MOVES_TOLD])
            say(f"   {example.ticket}: {moves}result {example.before} before, {example.after} after", style="dim")
        if problem.blame:
            say(f"   blame: {problem.blame}; {problem.blame_evidence}")
        for line in (each for part, lines in problem.differences.items() for each in f"{part}: {lines}".splitlines()):
            say(f"   {line}", style="dim")
        say(f"   {problem.advice}", style="dim")


def _print_words(title: str, words: Mapping[str, str]) -> None:
    parts = [part for name, word in words.items() for part in (", ", f"{name} ", coloured(word))]
    say(f" {title}: ", *parts[1:])
