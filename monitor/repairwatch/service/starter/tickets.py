"""Writes tickets files from what is stored."""

from pathlib import Path

from repairwatch.config.model import Target
from repairwatch.core.errors import InputError
from repairwatch.core.traffic import TrafficCall
from repairwatch.documents.files import TicketsDocument
from repairwatch.service.archive import Archive
from repairwatch.service.files import check_tickets_output, write_private
from repairwatch.service.starter.traffic.masking import reminder
from repairwatch.service.starter.traffic.prompts import messages_of
from repairwatch.service.starter.traffic.sample import Input, as_lines, tickets_of, varied
from repairwatch.service.starter.traffic.templates import SeenRequest, values_in
from repairwatch.service.suites import template_of_suite
from repairwatch.store.tables.samples import Sample
from repairwatch.suite.messages import Template


def write_traffic_tickets(
    archive: Archive, name: str | None, output: Path, limit: int, *, mask: bool, force: bool
) -> TicketsDocument:
    """Each ticket holds what fills the suite's placeholders, so that a probe sends what production sent."""
    target = _chosen(archive, name)
    files = archive.config.suite_of(target)
    check_tickets_output(output, archive.config, files.tickets)
    inputs = [
        Input(SeenRequest(messages_of(asked), asked.started), first.cause if first.reply else None)
        for item, asked in _samples(archive, target)
        for first in item.result.attempts[:1]
    ]
    template, notes = template_of_suite(files), []
    fitting = [each for each in inputs if values_in(template, each.example)]
    if not (fitting or template.fields):
        template, fitting = Template.of_task("{text}"), inputs
        notes.append("Production's messages are not the suite's, so each ticket is a call's whole last user turn.")
    elif len(fitting) < len(inputs):
        notes.append(
            f"{len(inputs) - len(fitting):,} stored requests do not fit the suite's messages, and are left out."
        )
    if not (tickets := tickets_of(template, varied(fitting, limit), mask)):
        raise InputError(
            f'none of the {len(inputs):,} stored requests of "{target.name}" makes a ticket for its suite; if '
            "production's messages have changed, bring the suite up to date with `repairwatch init --update`"
        )
    write_private({output: as_lines(tickets, files.columns)}, force)
    failed = sum("tags" in ticket for ticket in tickets)
    notes.append(reminder(mask))
    return TicketsDocument(file=str(output), target=target.name, tickets=len(tickets), failed=failed, notes=notes)


def stored_calls(archive: Archive, target: Target) -> list[TrafficCall]:
    """Returns the first call of each stored request, oldest first."""
    return sorted((sample.asked for sample in _samples(archive, target)), key=lambda call: call.started)


def _samples(archive: Archive, target: Target) -> list[Sample]:
    samples = archive.store.samples.of(target.name)
    if not (found := [each for each in samples if any(turn.role == "user" for turn in messages_of(each.asked))]):
        raise InputError(
            f'target "{target.name}" has no stored traffic with messages; send some to `repairwatch serve`, with the '
            "instrumentation's capture of content on, or read a file with `repairwatch ingest`"
        )
    return found


def _chosen(archive: Archive, name: str | None) -> Target:
    if name:
        return archive.pick([name])[0]
    targets = archive.config.targets
    heard = [each for each in targets if archive.store.samples.numbers(each.name)] or targets[:1]
    if len(heard) > 1:
        raise InputError(f"several targets have traffic; choose with --target: {', '.join(t.name for t in heard[:20])}")
    if not heard:
        raise InputError("the config has no [[targets]]; add one")
    return heard[0]
