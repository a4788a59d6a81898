"""`check`: test the config, and show what the quota buys."""

from typing import Annotated

from typer import Exit, Option

from repairwatch.cli.display.output import Cell, print_json, say, text
from repairwatch.cli.display.tables import print_table
from repairwatch.cli.options import AsJson, ConfigFile, ModelName, PresetNames, TargetNames
from repairwatch.config.model import Target
from repairwatch.config.presets import presets
from repairwatch.core.words import count, money, percent
from repairwatch.detection.changes.sensitivity import Sensitivity, describe_sensitivity
from repairwatch.documents.check import MonthForecast, SuiteSummary, TargetCheck, TrafficCheck
from repairwatch.probing.schedule import describe_schedule
from repairwatch.service import check as use_case
from repairwatch.service.monitor import Monitor
from repairwatch.service.workspace import select


def check(
    config_file: ConfigFile = None,
    target: TargetNames = None,
    preset: PresetNames = None,
    model: ModelName = None,
    live: Annotated[
        bool, Option("--live", help="Also make one call to each target, and post a test to the webhook.")
    ] = False,
    no_webhook: Annotated[bool, Option("--no-webhook", help="With --live: post no test message.")] = False,
    as_json: AsJson = False,
) -> None:
    """Test the config, suite and keys, and show what the quota buys."""
    selection = select(config_file, target, preset, model)
    with Monitor(selection.config, selection.targets) as monitor:
        found = use_case.check(monitor, live=live, test_webhook=not no_webhook)
    if as_json:
        print_json(found)
    else:
        say("The config is valid.")
        for suite in {each.suite.name: each.suite for each in found.targets}.values():
            _print_suite(suite)
        for plan in found.targets:
            _print_target(selection.config.target(plan.name), plan)
        for source in found.traffic:
            _print_traffic(source)
        if found.webhook:
            say("\nwebhook: ", text(found.webhook.detail, "green" if found.webhook.ok else "red"))
    if any(test and not test.ok for test in (found.webhook, *(each.live for each in found.targets))):
        raise Exit(3)


def _print_suite(suite: SuiteSummary) -> None:
    name = f' "{suite.name}"' if suite.name else ""
    say(f"The suite{name} has {count(suite.tickets, 'ticket')}, {suite.with_answers:,} with answers.")
    columns = suite.columns.model_dump() | {"id": suite.columns.id or ["none; ids are made from the text"]}
    say("Columns: ", "; ".join(f"{role}: {', '.join(names)}" for role, names in columns.items() if names), ".")
    if suite.left_out:
        advice = "To send one, list it in suite.columns.text."
        say(text(f"Left out, though they look like text: {', '.join(suite.left_out)}. {advice}", "yellow"))
    for warning in suite.warnings:
        say(text(f"Warning: {warning}", "yellow"))
    say("\nThe first ticket, as it will be sent:")
    for turn in suite.first_messages:
        if len(suite.first_messages) > 1:
            say(f"  {turn['role']}", style="dim")
        calls = ("{name}({arguments})".format(**call["function"]) for call in turn.get("tool_calls", ()))
        for line in "\n".join(filter(None, (turn["content"], *calls))).split("\n"):
            say("  | ", line)


def _print_target(target: Target, plan: TargetCheck) -> None:
    def rise(to: float | None) -> str:
        return (
            f"a rise in exhaustion from {percent(plan.exhaustion_rate)} to {percent(to)}" if to else "too few tickets"
        )

    month = plan.month
    cost = "if they use as much quota as in recent runs" if plan.measured else "if each takes one call"
    worst = f"{plan.worst_case_calls_per_day:,.0f} calls and {plan.worst_case_tokens_per_day:,.0f} tokens a day"
    rows: list[list[Cell]] = [
        ["schedule", describe_schedule(target)],
        ["tickets a day", f"{_number(plan.tickets_per_day)} {cost}; limited by {plan.limited_by}"],
        ["worst case", f"{worst}, for {_number(plan.worst_case_tickets_per_day)} tickets with two repairs each"],
        ["days to a full pass", _number(plan.days_to_full_pass)],
        [
            "a month",
            f"{_number(month.calls)} calls; {month.input_tokens:,.0f} tokens in, {month.output_tokens:,.0f} out",
        ],
        ["a month's cost", _describe_cost(month)],
        ["detectable in a day", rise(plan.detectable_in_a_day)],
        ["detectable in a week", rise(plan.detectable_in_a_week)],
        ["detectable in a month", rise(month.detectable)],
        ["smallest change", _describe_smallest_change(plan)],
    ]
    if target.preset:
        preset = presets()[target.preset]
        rows.append(["preset", f"as of {preset.checked}. {preset.note}"])
    if target.suite:
        rows.insert(0, ["suite", target.suite])
    if changed := plan.baseline_changes:
        rows.append(["setup", f"changed: {', '.join(changed)}; the next run without --limit takes that up"])
    if call := plan.live:
        words = f"{call.cause or 'ok'}: {call.detail}\n{call.advice or ''}".strip()
        rows.append(["live call", text(words, "green" if call.ok else "red")])
        if call.logprobs_detail:
            rows.append(["logprobs", text(call.logprobs_detail, "green" if call.logprobs else "yellow")])
    say("\n", text(target.name, "bold"), f": {target.model or target.adapter}")
    print_table(["", ""], rows)
    for warning in plan.warnings:
        say(text(f"Warning: {warning}", "yellow"))


def _describe_cost(month: MonthForecast) -> str:
    if month.cost is None or month.worst_case_cost is None:
        return "not known, since there are no prices; set input_price and output_price"
    cap = f"cost_per_month is {money(month.limit)}" if month.limit else "cost_per_month would cap it"
    return f"about {money(month.cost)}, and {money(month.worst_case_cost)} at worst; {cap}"


def _describe_smallest_change(plan: TargetCheck) -> str:
    if plan.sensitivity is None:
        return "not known until its runs have shown how steady the answers are"
    return describe_sensitivity([Sensitivity(each.field or "", each.share, each.days) for each in plan.sensitivity])


def _print_traffic(source: TrafficCheck) -> None:
    calls = f'of the service "{source.service}"' if source.service else "of any service"
    calls += f' whose messages hold "{source.contains}"' if source.contains else ""
    say("\n", text(source.name, "bold"), f" {'also' if source.probed else 'only'} listens to the calls {calls}.")
    say(f"They are judged by a schema with the fields: {', '.join(source.fields) or 'none'}.")


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"
