"""Turns a file of saved traffic into a config, with a target and a suite for each prompt in it."""

import re
from collections.abc import Sequence
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import tomli_w

from repairwatch.adapters.json_values import Json
from repairwatch.config.load import build_config
from repairwatch.config.presets import presets
from repairwatch.core.errors import InputError
from repairwatch.core.schema.validator import Schema
from repairwatch.core.traffic import TrafficCall
from repairwatch.core.words import one_line
from repairwatch.documents.files import InitDocument
from repairwatch.service.files import pretty_json, write_private
from repairwatch.service.starter.address import address_keys, preset_settings
from repairwatch.service.starter.from_request import ASSUMED_MAX_TOKENS, NAME, SUITE
from repairwatch.service.starter.recognition import protocol_named_by
from repairwatch.service.starter.traffic.config_text import key_line
from repairwatch.service.starter.traffic.drafts import draft_of, request_keys, usual
from repairwatch.service.starter.traffic.masking import reminder
from repairwatch.service.starter.traffic.prompts import by_prompt, first_asks, messages_of
from repairwatch.service.starter.traffic.sample import as_lines, tickets_of
from repairwatch.service.starter.traffic.schemas import inferred_schema, reported_schema, schema_in_messages
from repairwatch.suite.messages import Template
from repairwatch.suite.readers.layout import MAX_TEXT_LENGTH
from repairwatch.traffic.files import read_calls
from repairwatch.traffic.requests import fixed_parts

MAX_CALLS = 20_000
_MOST_BAD_LINES = 5
_LONGEST_CONTAINS = 80
_SENTENCE = re.compile(r"\w.*?(?:(?=[.!?]\s|[.!?]$|。)|$)", re.MULTILINE)
_TOP = "# repairwatch, from production's traffic. Keys come from the environment, never from here.\n"
# The field that holds `max_tokens`, where a call may go without it.
CAP_FIELDS = {"responses": "max_output_tokens", "gemini": "maxOutputTokens", "ollama": "num_predict"}


class Found(NamedTuple):
    """One prompt's target, and the texts of its suite by their keys."""

    target: Json
    texts: dict[str, str]


def calls_in(source: Path, notes: list[str]) -> list[TrafficCall]:
    """Returns the first asks among the calls that the file starts with."""
    bad: list[str] = []
    calls = list(islice(read_calls([source], bad.append, lambda _: None), MAX_CALLS))
    notes += bad[:_MOST_BAD_LINES]
    if len(bad) > _MOST_BAD_LINES:
        notes.append(f"{len(bad) - _MOST_BAD_LINES:,} more lines could not be read.")
    if len(calls) == MAX_CALLS:
        notes.append(f"Only the first {MAX_CALLS:,} calls were read.")
    if not calls:
        raise InputError("\n".join([f"{source}: it holds no calls to a model", *notes]))
    if not (asks := first_asks(calls)):
        raise InputError(
            f"{source}: none of its {len(calls):,} calls has its messages, which are absent, redacted or cut. Turn on "
            "the instrumentation's capture of content, lift any limit on an attribute's length, and record again"
        )
    if without := sum(not messages_of(call) for call in calls):
        notes.append(
            f"{without:,} of {len(calls):,} calls are left out, as their messages are absent, redacted or cut."
        )
    return asks


def write_from_traffic(path: Path, source: Path, given: Json, *, mask: bool, force: bool) -> InitDocument:
    """`given` holds the targets' keys from the command line. Nothing is written unless all can be."""
    preset_settings(given)  # an unknown preset is refused before the file is read
    if path.exists() and not force:
        raise InputError(f"{path} exists already; refresh one target with --update NAME, or replace it with --force")
    notes: list[str] = []
    groups, found = by_prompt(calls_in(source, notes)), []
    names: set[str] = set()
    for calls in groups:
        own: list[str] = []
        rivals = [other for other in groups if other is not calls and other[0].service == calls[0].service]
        try:
            found.append(_found(calls, rivals, given, names, mask, own))
        except InputError as error:
            whose = f' of the service "{one_line(calls[0].service, 60)}"' if calls[0].service else ""
            notes.append(f"A prompt{whose}, with {len(calls):,} of the calls, is left out: {error}.")
            continue
        names.add(name := found[-1].target["name"])
        notes += [f"{name}: {note}" for note in own]
    if not found:
        raise InputError("\n".join([f"{source}: no prompt in it can be monitored.", *notes]))
    texts = _texts(found, path)
    if any(file.exists() and file.samefile(source) for file in texts):
        raise InputError(f"{source} is the traffic, and would be replaced; rename it")
    write_private(texts, force)
    targets = [each.target["name"] for each in found]
    notes.append(reminder(mask))
    return InitDocument(config=str(path), targets=targets, files=list(map(str, texts)), notes=notes, differences=[])


def _found(
    calls: list[TrafficCall],
    rivals: list[list[TrafficCall]],
    given: Json,
    taken: set[str],
    mask: bool,
    notes: list[str],
) -> Found:
    schema = _schema(calls, notes)
    template, inputs = draft_of(calls, schema, mask, notes)
    if not (tickets := tickets_of(template, inputs, mask=False)):
        raise InputError("its inputs are empty, or too long for a ticket")
    notes.insert(0, f"{len(tickets):,} tickets, from {len(calls):,} requests.")
    if too_long := sum(len(messages_of(call)[-1].content) > MAX_TEXT_LENGTH for call in calls):
        notes.append(f"{too_long:,} requests end in over {MAX_TEXT_LENGTH:,} characters, more than a ticket may hold.")
    traffic = {"service": calls[0].service, "contains": _contains(template, calls, rivals, notes)}
    stem = re.sub(r"[^a-z0-9]+", "-", (calls[0].service or "").lower()).strip("-")[:60] or NAME
    name = next(name for n in count(1) if (name := f"{stem}-{n}" if n > 1 else stem) not in taken)
    target = {"name": name, "traffic": {key: value for key, value in traffic.items() if value}}
    target |= _probe_keys(calls, given, notes)
    build_config({"targets": [target]}, Path(), "as a config")
    texts = {
        "messages": pretty_json(template.content),
        "schema": pretty_json(schema.document),
        "tickets": as_lines(tickets),
    }
    return Found(target, texts)


def _schema(calls: list[TrafficCall], notes: list[str]) -> Schema:
    if schema := reported_schema(calls) or schema_in_messages(calls[-1]):
        return schema
    if not (inferred := inferred_schema(calls)):
        raise InputError("no schema is reported, and most of its replies are not JSON or were not captured")
    notes.append(
        f"No schema is reported, so this one is inferred from {inferred[1]:,} replies. It checks only keys and types: "
        "add your enums and limits, and set response_format if production sends one."
    )
    return inferred[0]


def _contains(
    template: Template, calls: list[TrafficCall], rivals: list[list[TrafficCall]], notes: list[str]
) -> str | None:
    """Returns the first fixed sentence that all these calls have, and the service's other prompts do not."""

    def has(call: TrafficCall, words: str) -> bool:
        return any(words in turn.content for turn in messages_of(call))

    parts = (part for turn in template.turns for part in fixed_parts(template, turn.content))
    sentences = (words[:_LONGEST_CONTAINS].strip() for part in parts for words in _SENTENCE.findall(part))
    for words in sorted(islice(filter(str.isprintable, sentences), 500), key=lambda words: len(words) < 20):
        if all(has(call, words) for call in calls) and not any(has(group[-1], words) for group in rivals):
            return str(words)
    if rivals:
        notes.append("No fixed words tell its calls from those of the service's other prompts. Set traffic.contains.")
    return None


def _probe_keys(calls: list[TrafficCall], given: Json, notes: list[str]) -> Json:
    """A listening target keeps them too, so that an address is all that it lacks."""
    keys = request_keys(calls)
    address = given.get("base_url") or ("preset" not in given and usual(call.base_url for call in calls)) or ""
    protocol = protocol_named_by(address.partition("?")[0])
    # The file is not trusted with a key, so one is named only by the preset of that very host.
    if known := next((n for n, p in presets().items() if urlsplit(p.settings["base_url"])[:2] == _host(address)), None):
        given = {"preset": known} | ({"base_url": address} if protocol else {}) | given
    elif address:
        given = given | {"base_url": address}
    preset = preset_settings(given)
    adapter = protocol or preset.get("adapter", "openai")
    if address or preset:
        keys |= address_keys(adapter, given, address, keys.get("model"), notes)
    else:
        keys |= given
        notes.append("The endpoint's address is not known, so it only listens. To probe it too, set base_url.")
    omit = [] if "temperature" in keys else ["temperature"]
    if "max_tokens" not in keys:
        keys["max_tokens"] = ASSUMED_MAX_TOKENS  # for the quota's estimates
        if adapter != "anthropic":
            omit.append(CAP_FIELDS.get(adapter) or preset.get("max_tokens_field", "max_tokens"))
    if adapter == "anthropic" and keys.keys() & {"temperature", "top_p"}:
        keys["headers"] = {"anthropic-version": "2023-06-01"}  # the latest version takes neither
    # Beside a preset, an empty `omit` or `extra_body` lifts the preset's own.
    lifted: Json = {"omit": omit, "extra_body": {}}
    keys |= {key: value for key, value in lifted.items() if value or key in preset}
    return ({"adapter": adapter} if adapter != "openai" else {}) | keys


def _host(address: str) -> tuple[str, ...]:
    try:
        return urlsplit(address)[:2]
    except ValueError:
        raise InputError("its address is not a URL") from None


def _texts(found: Sequence[Found], path: Path) -> dict[Path, str]:
    """The files of one prompt stand beside the config. Several prompts get a folder each."""
    texts: dict[Path, str] = {}
    sections = [_TOP]
    for target, suite in found:
        folder = Path("suites", target["name"]) if len(found) > 1 else Path()
        files = {key: (folder / name).as_posix() for key, name in SUITE.items()}
        texts |= {path.parent / files[key]: text for key, text in suite.items()}
        sections.append(tomli_w.dumps({"suites": {target["name"]: files}} if len(found) > 1 else {"suite": files}))
        keys = target | ({"suite": target["name"]} if len(found) > 1 else {})
        sections.append("[[targets]]\n" + "".join(key_line(key, value) for key, value in keys.items()))
    return texts | {path: "\n".join(sections).encode(errors="replace").decode()}  # TOML has no lone surrogates
