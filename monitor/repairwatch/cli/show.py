"""`failures` and `show`: what went wrong, in groups and one ticket at a time."""

from typing import Annotated

from typer import Argument, Option

from repairwatch.cli.options import AsJson, CauseName, ConfigFile, Since, Tag, TargetName, Until, make_filter, reading
from repairwatch.cli.output import coloured, print_json, say, text
from repairwatch.cli.summary import print_trail
from repairwatch.core.advice import advise
from repairwatch.core.ticket import TicketResult
from repairwatch.documents import Document, result_document, time_or_null
from repairwatch.errors import InputError
from repairwatch.store.results import FailureGroup, Filter, Results
from repairwatch.words import count, iso, moment, one_line

DEFAULT_SINCE = "7d"


def failures(
    config_file: ConfigFile = None,
    target: TargetName = None,
    cause: CauseName = None,
    tag: Tag = None,
    since: Since = None,
    until: Until = None,
    examples: Annotated[int, Option(min=1, max=10_000, help="Examples to show for each cause.")] = 3,
    as_json: AsJson = False,
) -> None:
    """List failed attempts by target and cause, with examples. By default, those of the last 7 days."""
    with reading(config_file) as (config, database):
        wanted = make_filter(config, database, target, cause, tag, since or (None if until else DEFAULT_SINCE), until)
        results = Results(database)
        groups = [_group_document(results, group, wanted, examples) for group in results.failure_groups(wanted)]
    if as_json:
        print_json({"since": time_or_null(wanted.since), "until": time_or_null(wanted.until), "failures": groups})
        return
    period = f" since {moment(wanted.since)}" if wanted.since else ""
    say(f"Failed attempts{period}:" if groups else f"No stored attempt{period} failed in that way.")
    for group in groups:
        counts = f": {count(group['attempts'], 'attempt')} in {count(group['tickets'], 'ticket')}"
        say("\n", text(f"{group['target']} {group['cause']}", "bold"), " (", coloured(group["stage"]), ")", counts)
        say(f"  Look at: {group['look_at']}. {group['advice']}", style="dim")
        for example in group["examples"]:
            say(f"  {example['id']}  {example['ticket']}  {one_line(example['evidence'] or '(text pruned)', 90)}")
    if groups:
        say("\nFor a whole trail: repairwatch show ID")


def _group_document(results: Results, group: FailureGroup, wanted: Filter, limit: int) -> Document:
    found = results.examples(wanted, group.target, group.cause, limit)
    attempts = [item.result.attempt_with(group.cause) for item in found]
    advice = advise(group.cause, attempts[0].reply)
    examples = [
        {"id": item.id, "ticket": item.ticket.id, "time": iso(item.finished), "outcome": item.result.outcome}
        | {"evidence": None if item.pruned else attempt.evidence}
        for item, attempt in zip(found, attempts, strict=True)
    ]
    return {
        "target": group.target,
        "stage": attempts[0].verdict,
        "cause": group.cause,
        "attempts": group.attempts,
        "tickets": group.tickets,
        "last_seen": iso(group.last_seen),
        "look_at": advice.fault,
        "advice": advice.line,
        "examples": examples,
    }


def show(
    name: Annotated[str, Argument(metavar="ID", help="A result id, a trace id, or a ticket id for its latest result.")],
    config_file: ConfigFile = None,
    target: TargetName = None,
    prompt: Annotated[bool, Option("--prompt", help="Print the whole first prompt, not only the ticket.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show one ticket's trail: every reply, error and repair."""
    with reading(config_file) as (config, database):
        item = find_result(Results(database), name, make_filter(config, database, target).target)
    if as_json:
        print_json(result_document(item))
    else:
        print_trail(item, prompt)


def find_result(results: Results, name: str, target: str | None) -> TicketResult:
    if item := results.find(one_line(name, 2000), target):
        return item
    raise InputError(f'no stored result or ticket is named "{one_line(name, 60)}"; `repairwatch failures` lists ids')
