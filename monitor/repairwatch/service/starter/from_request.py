"""Turns a request that production sent into a config, a messages file, a schema and first tickets."""

import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import tomli_w

from repairwatch.adapters.chat import body_of, url_of
from repairwatch.adapters.json_values import Json
from repairwatch.adapters.protocols.protocol import Capture
from repairwatch.adapters.protocols.registry import PROTOCOLS
from repairwatch.adapters.requests import cautions, request_of
from repairwatch.config.load import build_config, load_config
from repairwatch.core.clock import Clock
from repairwatch.core.errors import InputError
from repairwatch.core.reply.turns import read_turns
from repairwatch.core.request import ChatMessage
from repairwatch.core.schema.validator import Schema
from repairwatch.documents.files import InitDocument
from repairwatch.service.files import pretty_json, writing
from repairwatch.service.starter.address import address_keys, preset_settings
from repairwatch.service.starter.comparison import differences
from repairwatch.service.starter.fields import remaining_fields, without_secrets
from repairwatch.service.starter.output import output_of
from repairwatch.service.starter.recognition import protocol_named_by, protocol_of
from repairwatch.service.starter.source import MAX_REQUESTS, Captured, read_requests
from repairwatch.suite.messages import escaped, last_user_turn, read_template
from repairwatch.suite.schemas import load_schema
from repairwatch.suite.today import FixedDate, day_at, fixed_todays

SUITE = {"messages": "messages.json", "schema": "schema.json", "tickets": "tickets.jsonl"}
NAME = "production"
ASSUMED_MAX_TOKENS = 4096
_TOP = "# repairwatch, from a captured request. Keys come from the environment, never from here.\n"


class Draft(NamedTuple):
    """`captured` is the first request's body, in the protocol's usual spelling and without any key."""

    captured: Json
    address: str
    target: Json
    schema: Json
    turns: list[ChatMessage]
    tickets: list[str]
    day: date  # what `{today}` was in the capture


def write_from_request(path: Path, source: Path, given: Json, force: bool) -> InitDocument:
    """`given` holds the target's keys from the command line. Nothing is written unless all can be."""
    preset = preset_settings(given)
    requests = read_requests(source)
    notes: list[str] = []
    try:
        draft = _draft(requests, given, preset, notes, Clock().now())
        texts = _texts(draft, path)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except RecursionError:
        raise InputError(f"{source}: the request is nested too deeply") from None
    tickets = path.parent / SUITE["tickets"]
    if tickets.exists():
        del texts[tickets]
        notes.append(f"{tickets} was there already, and is used as it is.")
    for file in filter(Path.exists, texts):
        if file.samefile(source):
            raise InputError(f"{file} is the captured request, and would be replaced; rename it")
        if not force:
            raise InputError(f"{file} exists already; move it, or replace it with --force")
    for file, text in texts.items():
        with writing(file) as out:
            out.write(text)
    found = _compare_written(path, draft, notes)
    return InitDocument(config=str(path), targets=[NAME], files=list(map(str, texts)), notes=notes, differences=found)


def _draft(requests: list[Captured], given: Json, preset: Mapping[str, Any], notes: list[str], now: float) -> Draft:
    address = given.get("base_url", preset.get("base_url", "")).partition("?")[0]
    if requests[0].url and not protocol_named_by(address):
        address = requests[0].url.partition("?")[0]
    name = protocol_of(requests[0].body, address)
    captured = without_secrets(PROTOCOLS[name].respelt(requests[0].body), notes)
    capture, to_send = PROTOCOLS[name].capture(captured), dict(captured)

    keys = {"name": NAME, "adapter": name} | address_keys(name, given, address, capture.settings.pop("model"), notes)
    found, mode = output_of(capture, to_send, notes)
    schema = Schema(found.document)
    named = {"strict": found.strict, "tool_name": found.name, "tool_description": found.description}
    keys |= {"response_format": mode} | {key: value for key, value in named.items() if value} | _settings(capture)
    # Beside a preset, an empty `omit` or `extra_body` lifts the preset's own.
    plain: Json = keys | {"omit": [], "extra_body": {}}
    [target] = build_config({"targets": [plain]}, Path(), "as a config").targets
    output = request_of(target, schema).output
    remaining = remaining_fields(target, output, schema.document, to_send, notes)
    keys |= {key: value for key, value in remaining.items() if value or preset}

    turns, ticket, dates = _template(capture, now)
    notes += [
        f'"{written}" looks like today\'s date, so it is now {placeholder}, which follows the calendar in UTC. '
        f"If it is a fixed date, put it back in {SUITE['messages']}."
        for written, placeholder in {each.written: each.placeholder for each in dates}.items()
    ]
    notes.append(
        f"The last user turn is now {{text}}, and its words are the first ticket. Move any fixed words back into "
        f"{SUITE['messages']}, and add a few hundred tickets to {SUITE['tickets']}."
    )
    notes += [
        f'The last user turn calls "{each.written}" today. Write {each.placeholder} for it when you move those words.'
        for each in fixed_todays([ChatMessage("user", ticket)], now)[:1]
        if each.is_called_today
    ]
    tickets = _batch_tickets(name, requests, notes, now) if len(requests) > 1 else [ticket]
    return Draft(captured, address, keys, schema.document, turns, tickets, dates[0].day if dates else day_at(now))


def _settings(capture: Capture) -> Json:
    settings = dict(capture.settings)
    if settings["max_tokens"] in (None, -1, -2):  # the negative ones are Ollama's for no cap
        settings["max_tokens"] = ASSUMED_MAX_TOKENS  # for the quota's estimates
    return {key: value for key, value in settings.items() if value is not None and value is not False}


def _template(capture: Capture, now: float) -> tuple[list[ChatMessage], str, list[FixedDate]]:
    """Returns the turns with placeholders, the words that became `{text}`, and the dates that became `{today}`."""
    turns = read_turns(capture.messages)
    last = last_user_turn(turns)
    template = [
        turn._replace(content="{text}" if at == last else escaped(turn.content)) for at, turn in enumerate(turns)
    ]
    dates = fixed_todays(template, now)
    for each in reversed(dates):
        before, rest = template[each.turn].content[: each.start], template[each.turn].content[each.start :]
        content = before + rest.replace(each.written, each.placeholder, 1)
        template[each.turn] = template[each.turn]._replace(content=content)
    return template, turns[last].content, dates


def _batch_tickets(name: str, requests: list[Captured], notes: list[str], now: float) -> list[str]:
    """A request is a ticket if it differs from the first only in its last user turn."""
    protocol, tickets = PROTOCOLS[name], []
    first = None
    for request in requests:
        with suppress(InputError, KeyError):  # a KeyError is a line in another protocol
            capture = protocol.capture(protocol.respelt(request.body))
            turns, text, _ = _template(capture, now)
            shape = turns, capture.settings["model"], capture.format, capture.tools
            if shape == (first := first or shape):
                tickets.append(text)
    cut = " No more were read." if len(requests) == MAX_REQUESTS else ""
    notes.append(
        f"This is a batch, and the config is that of its first request. Of {len(requests):,} requests, "
        f"{len(tickets):,} have the same model, schema and other turns, and are the tickets.{cut}"
    )
    return list(dict.fromkeys(tickets))


def _texts(draft: Draft, path: Path) -> dict[Path, str]:
    build_config({"suite": SUITE, "targets": [draft.target]}, path.parent, "as a config")
    # Written as a table and then renamed, since a short list of tables would be put on one line.
    config = tomli_w.dumps({"suite": SUITE, "targets": draft.target}).replace("\n[targets]\n", "\n[[targets]]\n")
    tickets = (
        {"id": f"captured-{n}" if n > 1 else "captured", "text": text} for n, text in enumerate(draft.tickets, 1)
    )
    return {
        path.parent / SUITE["messages"]: pretty_json([turn.as_json() for turn in draft.turns]),
        path.parent / SUITE["schema"]: pretty_json(draft.schema),
        path.parent / SUITE["tickets"]: "".join(json.dumps(ticket) + "\n" for ticket in tickets),
        path: _TOP + config.encode(errors="replace").decode(),  # TOML has no escape for a lone surrogate
    }


def _compare_written(path: Path, draft: Draft, notes: list[str]) -> list[str]:
    """Builds the request from the files as `run` would, so that a loss on any step of the way shows."""
    [target] = load_config(path).targets
    prompt = read_template(path.parent / SUITE["messages"]).filled({"text": draft.tickets[0]}, draft.day)
    request = request_of(target, load_schema(path.parent / SUITE["schema"])).asking(prompt)
    notes += cautions(target, request)
    protocol = PROTOCOLS[target.adapter]
    captured = dict(draft.captured)
    if target.adapter == "gemini":
        captured.pop("model", None)  # it is in the address
    found = differences(captured, body_of(protocol, request, target, target.extra_body))
    url = url_of(protocol, str(target.base_url), request).partition("?")[0]
    if protocol_named_by(draft.address) and not unquote(url).endswith(unquote(draft.address).rstrip("/")):
        found.insert(0, f"address: production posts to {draft.address}; we post to {url}")
    return found
