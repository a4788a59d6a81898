"""`compare`: two targets, or two repair strategies on one, over the same tickets."""

from dataclasses import asdict
from functools import partial
from typing import Annotated

from typer import Argument, Exit, Option

from repairwatch.cli.interrupt import INTERRUPTED, run_all
from repairwatch.cli.options import AsJson, ConfigFile, Limit, TargetNames, probing_config
from repairwatch.cli.output import Cell, draw, print_json, progress_bar, say, table, text
from repairwatch.config.model import Target
from repairwatch.core.strategies import Strategy
from repairwatch.core.tally import Tally
from repairwatch.documents import tally_document
from repairwatch.errors import InputError
from repairwatch.probing.compare import Difference, Side, differences, sample, send_to_both
from repairwatch.probing.dispatch import STOP_REASONS
from repairwatch.probing.prober import Prober
from repairwatch.words import count, rate


def compare(
    names: Annotated[list[str] | None, Argument(metavar="[A] [B]", help="Two targets, or one.")] = None,
    config_file: ConfigFile = None,
    target: TargetNames = None,
    strategy: Annotated[
        list[Strategy] | None, Option(help="With one target: give two. Default: paths against schema.")
    ] = None,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """Send the same tickets to two targets, or with two repair strategies, and give the paired differences."""
    config, targets = probing_config(config_file, [*(names or ()), *(target or ())], None)
    a, b = sides = _sides(targets, strategy)
    with Prober(config, targets) as prober, progress_bar() as bar:
        tickets = sample(prober.suite.tickets, limit)
        task = bar.add_task("compare", total=2 * len(tickets))
        finished = run_all(send_to_both(prober, sides, tickets, partial(bar.advance, task)))
    found = list(differences(a, b))
    tallies = [Tally.of(side.results.values()) for side in sides]
    if as_json:
        documents = {
            key: {"name": side.label, "target": side.target.name, "strategy": side.target.strategy}
            | tally_document(tally)
            | {"stopped": side.stop}
            for key, side, tally in zip("ab", sides, tallies, strict=True)
        }
        gaps = [asdict(each) | {"conclusion": _conclusion(each, a, b)} for each in found]
        print_json(documents | {"differences": gaps})
    else:
        for letter, side, tally in zip("AB", sides, tallies, strict=True):
            tokens = f"{sum(tally.tokens):,} tokens" if tally.tokens else "tokens not reported"
            spent = (
                f"{count(tally.tickets, 'ticket')}, {count(tally.calls, 'call')} ({tally.unavailable} lost), {tokens}"
            )
            say(text(f"{letter} {side.label}", "bold"), f": {spent}; exhaustion {rate(tally.exhaustion)}")
            if side.stop:
                say(f"  Stopped early: {STOP_REASONS[side.stop]}.", style="yellow")
        say()
        header = ["", "pairs", "A", "B", "B − A (95% interval)", ""]
        draw(table(header, [[*_figures(each), _conclusion(each, a, b)] for each in found], right=range(1, 4)))
        say("\nA pair is a ticket that could be measured on both sides; a lost call takes it out.", style="dim")
    if not finished or not found[0].pairs:
        raise Exit(3 if finished else INTERRUPTED)


def _sides(targets: list[Target], strategies: list[Strategy] | None) -> list[Side]:
    if len(targets) == 2 and not strategies:
        return [Side(target.name, target) for target in targets]
    strategies = strategies or list(Strategy)
    if len(targets) != 1 or len(strategies) != 2:
        raise InputError("name two targets, or one target and two strategies: `compare A B`, or `compare A`")
    return [Side(f"{targets[0].name}/{each}", targets[0].model_copy(update={"strategy": each})) for each in strategies]


def _figures(found: Difference) -> list[Cell]:
    form = ".1%" if found.is_share else ",.2f"
    gap = found.difference
    return [
        found.measure,
        f"{found.pairs:,}",
        *("–" if mean is None else f"{mean:{form}}" for mean in (found.a, found.b)),
        f"{gap.value:+{form}} ({gap.low:+{form}} to {gap.high:+{form}})" if gap else "–",
    ]


def _conclusion(found: Difference, a: Side, b: Side) -> str:
    if found.better:
        return f"{(a if found.better == 'a' else b).label} is better"
    return "no clear difference" if found.difference else "unscored"
