"""`check`: test the config, and show what the quota buys."""

import asyncio
from dataclasses import asdict
from typing import Annotated

from typer import Exit, Option

from repairwatch.cli.options import AsJson, ConfigFile, ModelName, PresetNames, TargetNames, probing_config
from repairwatch.cli.output import Cell, draw, print_json, say, table, text
from repairwatch.config.model import Target
from repairwatch.config.presets import presets
from repairwatch.core.advice import advise
from repairwatch.core.judge import judge
from repairwatch.core.result import Unavailable
from repairwatch.documents import Document
from repairwatch.probing.extract import one_call
from repairwatch.probing.plan import Plan, make_plan
from repairwatch.probing.prober import Prober
from repairwatch.probing.review import changed_parts, setup_of
from repairwatch.probing.schedule import describe_schedule
from repairwatch.words import count, percent


def check(
    config_file: ConfigFile = None,
    target: TargetNames = None,
    preset: PresetNames = None,
    model: ModelName = None,
    live: Annotated[bool, Option("--live", help="Also make one call to each target.")] = False,
    as_json: AsJson = False,
) -> None:
    """Test the config, suite and keys, and show what the quota buys."""
    config, targets = probing_config(config_file, target, preset, model)
    with Prober(config, targets) as prober:
        suite = prober.suite
        plans = [make_plan(t, config.targets, suite, prober.history.standing(t.name).recent) for t in targets]
        baselines = [prober.history.baseline(t.name) for t in targets]
        changes = [changed_parts(b, setup_of(t, suite)) if b else [] for t, b in zip(targets, baselines, strict=True)]
        calls = asyncio.run(_call_each(prober)) if live else [None] * len(targets)
    answered = sum(ticket.expected is not None for ticket in suite.tickets)
    findings = list(zip(targets, plans, changes, calls, strict=True))
    if as_json:
        documents = [
            {"name": t.name, "model": t.model, **asdict(plan), "baseline_changes": changed, "live": call}
            for t, plan, changed, call in findings
        ]
        print_json({"suite": {"tickets": len(suite.tickets), "with_answers": answered}, "targets": documents})
    else:
        say(f"The config is valid. The suite has {count(len(suite.tickets), 'ticket')}, {answered:,} with answers.")
        for finding in findings:
            _print_target(*finding)
    if any(call and not call["ok"] for call in calls):
        raise Exit(3)


async def _call_each(prober: Prober) -> list[Document | None]:
    prompt = prober.suite.prompt(prober.suite.tickets[0])
    documents: list[Document | None] = []
    for answer in await asyncio.gather(*(one_call(sender, prompt) for sender in prober.senders.values())):
        if isinstance(answer, Unavailable):
            cause, detail, advice = answer.cause, answer.detail, advise(answer.cause).line
            documents.append({"ok": False, "cause": cause, "detail": detail, "advice": advice})
            continue
        found = judge(answer, prober.suite.schema)
        detail = f"answered as {answer.model or 'an unnamed model'}; the reply was "
        detail += f"a {found.verdict} failure ({', '.join(found.causes)})" if found.causes else "valid"
        hint = advise(found.causes[0], answer).line if found.causes else None
        documents.append({"ok": True, "cause": None, "detail": detail, "advice": hint})
    return documents


def _print_target(target: Target, plan: Plan, changed: list[str], call: Document | None) -> None:
    def rise(to: float | None) -> str:
        return f"{percent(plan.exhaustion_rate)} → {percent(to)}" if to else "too few tickets"

    cost = "at the cost of recent runs" if plan.measured else "if each takes one call"
    worst = f"{plan.worst_case_calls_per_day:,.0f} calls and {plan.worst_case_tokens_per_day:,.0f} tokens a day"
    rows: list[list[Cell]] = [
        ["schedule", describe_schedule(target)],
        ["tickets a day", f"{_number(plan.tickets_per_day)} {cost}; limited by {plan.limited_by}"],
        ["worst case", f"{worst}, for {_number(plan.worst_case_tickets_per_day)} tickets with two repairs each"],
        ["days to a full pass", _number(plan.days_to_full_pass)],
        ["detectable in a day", f"exhaustion {rise(plan.detectable_in_a_day)}"],
        ["detectable in a week", f"exhaustion {rise(plan.detectable_in_a_week)}"],
    ]
    if target.preset:
        preset = presets()[target.preset]
        rows.append(["preset", f"as of {preset.checked}. {preset.note}"])
    if changed:
        rows.append(["baseline", f"the next run starts a new one; changed: {', '.join(changed)}"])
    if call:
        words = f"{call['cause'] or 'ok'}: {call['detail']}\n{call['advice'] or ''}".strip()
        rows.append(["live call", text(words, "green" if call["ok"] else "red")])
    say("\n", text(target.name, "bold"), f": {target.model or target.adapter}")
    draw(table(["", ""], rows))


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"
