"""`compare`: several targets, or two repair strategies on one, over the same tickets."""

from functools import partial
from typing import Annotated

from typer import Argument, Exit, Option

from repairwatch.cli.display.agreement import print_agreement
from repairwatch.cli.display.output import Cell, print_json, say, text
from repairwatch.cli.display.progress import progress_bar
from repairwatch.cli.display.tables import print_table
from repairwatch.cli.interrupt import INTERRUPTED, run_all
from repairwatch.cli.options import AsJson, ConfigFile, Limit, TargetNames
from repairwatch.core.strategies import Strategy
from repairwatch.core.words import count
from repairwatch.documents.compare import CompareDocument, PairedDifference
from repairwatch.probing.dispatch import STOP_REASONS
from repairwatch.service.gate.compare import choose_sides, comparison, sample, send_to_all
from repairwatch.service.monitor import Monitor
from repairwatch.service.workspace import only_probed, select
from repairwatch.stats.intervals import describe_rate

_FORMS = {"latency": ".3f", "cost_per_valid_record": ".6f"}


def compare(
    names: Annotated[
        list[str] | None, Argument(metavar="TARGET", help="The targets. Each is compared with the first.")
    ] = None,
    config_file: ConfigFile = None,
    target: TargetNames = None,
    strategy: Annotated[
        list[Strategy] | None,
        Option(metavar="NAME", help="With one target: a repair strategy, given twice. Default: paths and schema."),
    ] = None,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """Send the same tickets to several targets, or with two repair strategies, and give the differences."""
    names = [*(names or ()), *(target or ())]
    selection = only_probed(select(config_file, names, None), names)
    sides = choose_sides(selection.targets, strategy)
    with Monitor(selection.config, selection.targets) as monitor, progress_bar() as bar:
        suite = monitor.runners[sides[0].target.name].suite
        tickets = sample(suite.tickets, limit)
        task = bar.add_task("compare", total=len(sides) * len(tickets))
        finished = run_all(send_to_all(monitor.runners, sides, tickets, partial(bar.advance, task)))
    found = comparison(suite, *sides)
    if as_json:
        print_json(found)
    else:
        _print(found)
    if not finished or not all(each.differences[0].difference for each in found.against_first):
        raise Exit(3 if finished else INTERRUPTED)


def _print(found: CompareDocument) -> None:
    for side in found.sides:
        tokens = f"{side.tokens.input + side.tokens.output:,} tokens" if side.tokens else "tokens not reported"
        spent = f"{count(side.tickets, 'ticket')}, {count(side.calls, 'call')} ({side.unavailable} lost), {tokens}"
        say(text(side.name, "bold"), f": {spent}; exhaustion {describe_rate(side.exhaustion_rate)}")
        if side.stopped:
            say(f"  Stopped early: {STOP_REASONS[side.stopped]}.", style="yellow")
    rows: list[list[Cell]] = []
    for differences in zip(*(each.differences for each in found.against_first), strict=True):
        name = differences[0].measure
        form = ".1%" if differences[0].is_share else _FORMS.get(name, ",.2f")
        for side, each in zip(found.sides, (None, *differences), strict=True):
            value = side.measures[name]
            own = ["" if each else name, side.name, "unknown" if value is None else f"{value:{form}}"]
            rows.append([*own, *(_against_first(each, form) if each else [""] * 3)])
    say()
    print_table(["", "", "", "pairs", f"minus {found.sides[0].name} (95% interval)", ""], rows, right=range(2, 4))
    say("\nLatency is the first call's, in seconds. A pair is a ticket that was measured on both sides.", style="dim")
    say("If a repair call was lost, its outcome is estimated from the repairs that were answered.", style="dim")
    for other in found.against_first:
        print_agreement(found.sides[0].name, other.name, other.agreement)


def _against_first(found: PairedDifference, form: str) -> list[Cell]:
    gap = found.difference
    interval = f"{gap.value:+{form}} ({gap.low:+{form}} to {gap.high:+{form}})" if gap else "–"
    return [f"{found.pairs:,}", interval, found.conclusion]
