"""The table of commands. One is loaded only when it is asked for, so none pays for the libraries of the others."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup

# By the name of its function: the module of `cli` that has it, and its line in `--help`.
COMMANDS = {
    "demo": ("demo", "Watch two real model swaps being caught, offline."),
    "init": ("init", "Write a config, from your keys, a request or saved traffic."),
    "check": ("check", "Test the config, and show what the quota buys."),
    "run": ("run", "Send one pass of tickets now; gate a change in CI."),
    "serve": ("serve", "Probe on schedule, and serve the pages and /metrics."),
    "ingest": ("ingest", "Judge production's saved calls."),
    "status": ("status", "Show each target's problems and verdicts."),
    "failures": ("show", "List failed attempts by cause."),
    "show": ("show", "Show one result's replies, or a command that repeats it."),
    "diagnose": ("diagnose", "Judge one raw reply."),
    "export": ("export", "Write stored results as JSON Lines or CSV."),
    "tickets": ("tickets", "Write a tickets file from traffic, or with the usual answers."),
    "report": ("export", "Write one self-contained HTML report."),
    "replay": ("replay", "Judge stored replies again, with no calls."),
    "compare": ("compare", "Compare several targets on the same tickets."),
    "baseline": ("baseline", "Show incidents, or accept the present behaviour."),
    "silence": ("silence", "Hold back a target's messages and alerts for a while."),
    "backup": ("backup", "Copy the store, even while it is in use."),
    "dashboards": ("init", "Write out the Grafana dashboards and the alert rules."),
}


@cache
def _load(name: str) -> Any:
    single = typer.Typer(add_completion=False, rich_markup_mode=None)
    single.command()(getattr(import_module(f"repairwatch.cli.{COMMANDS[name][0]}"), name))
    return typer.main.get_command(single)


class _Unloaded(Mapping[str, Any]):
    def __getitem__(self, name: str) -> Any:
        return _load(name)

    def __iter__(self) -> Iterator[str]:
        return iter(COMMANDS)

    def __len__(self) -> int:
        return len(COMMANDS)


class Commands(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = _Unloaded()  # type: ignore[assignment]  # nothing is ever added to it

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])
