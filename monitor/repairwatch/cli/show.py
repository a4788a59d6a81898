"""`failures` and `show`: what went wrong, in groups and one ticket at a time."""

from typing import Annotated

from typer import Argument, Option

from repairwatch.cli.display.output import coloured, print_json, say, text
from repairwatch.cli.display.trail import print_trail
from repairwatch.cli.options import AsJson, CauseName, ConfigFile, Since, Tag, TargetName, Until
from repairwatch.core.ticket import PRODUCTION_KEY
from repairwatch.core.words import count, moment, one_line
from repairwatch.documents.failures import CauseGroup
from repairwatch.documents.results import ResultDocument
from repairwatch.service.archive import Archive
from repairwatch.service.queries import failures as use_case
from repairwatch.service.queries.repeat import repeat_call

DEFAULT_SINCE = "7d"
MOST_NAMESAKES = 5


def failures(
    config_file: ConfigFile = None,
    target: TargetName = None,
    cause: CauseName = None,
    tag: Tag = None,
    since: Since = None,
    until: Until = None,
    examples: Annotated[int, Option(metavar="N", min=1, max=10_000, help="Examples to show for each cause.")] = 3,
    as_json: AsJson = False,
) -> None:
    """List failed attempts by target and cause, with examples. By default, those of the last 7 days."""
    with Archive.open(config_file) as archive:
        wanted = archive.filter(target, cause, tag, since or (None if until else DEFAULT_SINCE), until)
        found = use_case.failures(archive, wanted, examples)
    if as_json:
        print_json(found)
        return
    period = f" since {moment(found.since)}" if found.since else ""
    if not (found.failures or found.traffic):
        say(f"No failed attempts were found{period}.")
        return
    say(f"Failed attempts{period}:")
    for group in found.failures:
        _print_group(group, f"{count(group.attempts, 'attempt')} in {count(group.tickets, 'ticket')}")
    for calls in found.traffic:
        _print_group(calls, f"{count(calls.calls, 'call')} in production's traffic")
    say("\nTo read all of a result's replies and errors: repairwatch show ID")


def _print_group(group: CauseGroup, counts: str) -> None:
    say("\n", text(f"{group.target} {group.cause}", "bold"), " (", coloured(group.stage), f"): {counts}")
    say(f"  Look at: {group.look_at}. {group.advice}", style="dim")
    for example in group.examples:
        ticket = "" if example.ticket == example.id else f"{example.ticket}  "
        say(f"  {example.id}  {ticket}{one_line(example.evidence or '(text pruned)', 90)}")


def show(
    name: Annotated[str, Argument(metavar="ID", help="A result id, a trace id, or a ticket id for its latest probe.")],
    config_file: ConfigFile = None,
    target: TargetName = None,
    prompt: Annotated[bool, Option("--prompt", help="Print the whole first prompt, not only the ticket.")] = False,
    curl: Annotated[bool, Option("--curl", help="Print only a shell command that repeats the call.")] = False,
    attempt: Annotated[int, Option(metavar="N", min=1, help="With --curl: which attempt to repeat.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Show one result: its ticket, and every reply, error and repair."""
    with Archive.open(config_file) as archive:
        item = archive.result(name, target)
        call = repeat_call(archive, item, attempt) if curl else None
        wordings = archive.store.wordings
        namesakes = [each for each in wordings.of(item.target, item.ticket.id) if each.key != wordings.key(item)]
    if as_json:
        print_json(call or ResultDocument.of(item))
    elif call:
        print(call.curl)
        for note in filter(
            None, (call.request_id and f"The first time, its request id was {call.request_id}.", call.caution)
        ):
            say(note, style="dim", err=True)
    else:
        print_trail(item, prompt)
        for each in namesakes[:MOST_NAMESAKES]:
            what = "Production's own calls have" if each.key == PRODUCTION_KEY else "Another wording has"
            say(f"{what} had this id too, in {count(each.results, 'result')}: repairwatch show {each.latest}")
