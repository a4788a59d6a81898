"""Brings one target's probes up to date with what production sends, and leaves the rest of the config alone."""

import os
import tomllib
from collections import Counter
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from repairwatch.adapters.json_values import Json
from repairwatch.config.load import build_config
from repairwatch.config.model import Config, Target
from repairwatch.config.suite_files import SuiteFiles
from repairwatch.config.textfile import MEGABYTE, read_text
from repairwatch.core.errors import InputError
from repairwatch.core.traffic import SAMPLING, TrafficCall
from repairwatch.documents.files import InitDocument
from repairwatch.service.archive import Archive
from repairwatch.service.files import pretty_json, write_private
from repairwatch.service.starter.from_request import SUITE
from repairwatch.service.starter.tickets import stored_calls
from repairwatch.service.starter.traffic.config_text import edited
from repairwatch.service.starter.traffic.drafts import draft_of, request_keys
from repairwatch.service.starter.traffic.from_file import CAP_FIELDS, calls_in
from repairwatch.service.starter.traffic.masking import reminder
from repairwatch.service.starter.traffic.prompts import by_prompt, messages_of
from repairwatch.service.starter.traffic.sample import as_lines, tickets_of
from repairwatch.service.starter.traffic.schemas import RECENT, reported_schema
from repairwatch.suite.load import Suite, load_suite
from repairwatch.suite.messages import Template
from repairwatch.traffic.matching import Matcher
from repairwatch.traffic.requests import FixedMessages, differences

_REQUEST = {"model", "sampling"}  # the parts that a target's own keys hold, and not its suite
_REPLACED = {"messages": ("task",), "schema": (), "tickets": ("columns", "encoding")}  # what a new file outdates


def update_target(path: Path, name: str, source: Path | None, *, mask: bool, force: bool) -> InitDocument:
    """Without `force`, it only says what differs. New files go in a new folder, since other targets may use the old."""
    notes: list[str] = []
    with Archive.open(path) as archive:
        config, target = archive.config, archive.config.target(name)
        if not target.is_probed:
            raise InputError(f'target "{target.name}" only listens, so it has no probes to bring up to date')
        calls = _own(calls_in(source, notes), config, target, source) if source else stored_calls(archive, target)
    suite = load_suite(config.suite_of(target))
    newest = [differences(call, target, suite) for call in calls[-RECENT:]]
    parts = Counter(part for each in newest for part in each)
    found = {part: words for each in newest for part, words in each.items() if 2 * parts[part] > len(newest)}
    files: dict[Path, str] = {}
    if found and force:
        files = _updated(config, path, target, suite, calls, set(found), mask, notes)
        mode = path.stat().st_mode
        write_private(files, force=True)
        path.chmod(mode)  # the config holds none of production's text, and `serve` may read it as another user
    elif found:
        notes.append("Nothing was changed. Add --force to edit the config.")
    return InitDocument(
        config=str(path), targets=[target.name], files=list(map(str, files)), notes=notes, differences=[*found.values()]
    )


def _own(calls: Sequence[TrafficCall], config: Config, target: Target, source: Path) -> list[TrafficCall]:
    matcher = Matcher(config.targets)
    if not (own := [call for call in calls if not target.traffic or target.name in matcher.match(call).targets]):
        raise InputError(f'{source}: none of its calls matches the `traffic` key of target "{target.name}"')
    return own


def _updated(
    config: Config,
    path: Path,
    target: Target,
    suite: Suite,
    calls: Sequence[TrafficCall],
    parts: set[str],
    mask: bool,
    notes: list[str],
) -> dict[Path, str]:
    """Returns the files to write, with the config last."""
    text, index = read_text(path, MEGABYTE), config.targets.index(target)
    document = tomllib.loads(text)
    keys = _changed_keys(target, document["targets"][index], request_keys(calls), parts)
    table = dict(document["suites"][target.suite] if target.suite else document.get("suite", {}))
    folders = (_folder(target, number) for number in count(2))
    folder = next(each for each in folders if not (each.name in config.suites or os.path.lexists(path.parent / each)))
    texts = _new_suite(config.suite_of(target), suite, calls, parts, mask, notes) if parts - _REQUEST else {}
    for key in texts:
        table = {name: value for name, value in table.items() if name not in _REPLACED[key]}
        table[key] = (folder / SUITE[key]).as_posix()
    name = folder.name
    new = edited(text, index, keys | ({"suite": name} if texts else {}), {name: table} if texts else {})
    build_config(tomllib.loads(new), path.parent, f"{path}, once it is edited")
    notes += [f"{key} is now {value}." for key, value in keys.items() if key in ("model", "response_format", *SAMPLING)]
    notes.append(f"The config as it was is in {path}.bak.")
    notes += [reminder(mask)] if texts.keys() - {"schema"} else []
    files = {path.parent / table[key]: each for key, each in texts.items()}
    return files | {path.with_name(f"{path.name}.bak"): text, path: new}


def _folder(target: Target, number: int) -> Path:
    return Path("suites", "".join(c if c.isascii() and c.isalnum() else "-" for c in target.name) + f"-v{number}")


def _changed_keys(target: Target, written: Json, wanted: Json, parts: set[str]) -> Json:
    names = {"model": ["model"], "sampling": SAMPLING, "schema": ["response_format", "tool_name"]}
    if target.response_format not in ("off", "json_object"):  # the probes have their own way to send it
        del names["schema"]
    keys = {key: wanted[key] for part in parts for key in names.get(part, ()) if key in wanted}
    if fixed := keys.keys() & target.extra_body.keys():
        raise InputError(f'target "{target.name}" sets {min(fixed)} in extra_body; move it to a key of its own first')
    sent = {*keys, *((target.max_tokens_field, *CAP_FIELDS.values()) if "max_tokens" in keys else ())}
    if sent & set(target.omit):
        keys["omit"] = [field for field in target.omit if field not in sent]
    return {key: value for key, value in keys.items() if written.get(key) != value}


def _new_suite(
    files: SuiteFiles, suite: Suite, calls: Sequence[TrafficCall], parts: set[str], mask: bool, notes: list[str]
) -> dict[str, str]:
    """Returns the texts that change, by their keys. The tickets stay if they still fit, since they may have answers."""
    schema = (reported_schema(calls) if "schema" in parts else None) or suite.schema
    texts = {"schema": pretty_json(schema.document)} if schema is not suite.schema else {}
    newest = {call.id for call in calls[-RECENT:]}
    group = max(by_prompt(calls), key=lambda group: sum(call.id in newest for call in group))
    known = [name for name in suite.template.names if name in ("id", "text", *suite.template.fields)]
    template, inputs = draft_of(group, schema, mask, [], known)
    if "messages" in parts:
        template = _keeping_what_fits(suite, template, group[-1])
        texts["messages"] = pretty_json(template.content)
    else:
        template = suite.template
    is_same_input = {*template.names} & {"text", *template.fields} == {*known} - {"id"}
    problem = _problem(files, texts) if is_same_input else "the messages now take other inputs"
    if problem:
        notes.append(f"The tickets are new, from traffic, because the old ones no longer fit: {problem}")
        texts["tickets"] = as_lines(tickets_of(template, inputs, mask=False))
        if problem := _problem(files, texts):
            raise InputError(f"the suite would not load, so nothing was changed: {problem}")
    return texts


def _keeping_what_fits(suite: Suite, new: Template, call: TrafficCall) -> Template:
    """A turn that production still sends stays as its author wrote it, with its own placeholders."""
    old = suite.template
    if old.is_task:
        return new
    turns = list(new.turns)
    for at in range(-1, -1 - min(len(old.turns), len(turns)), -1):
        alone = FixedMessages(Suite(Template((old.turns[at]._replace(role="user"),)), suite.schema, ()))
        is_still_sent = not alone.difference([messages_of(call)[at]._replace(role="user")])
        if old.turns[at].role == turns[at].role and is_still_sent and not turns[at].calls:
            turns[at] = old.turns[at]
    return Template(tuple(turns))


def _problem(files: SuiteFiles, texts: dict[str, str]) -> str | None:
    """Loads the suite as it would be, and returns the first line of the error if there is one."""
    with TemporaryDirectory() as folder:
        write_private({Path(folder, SUITE[key]): text for key, text in texts.items()}, force=False)
        given = {"schema_file" if key == "schema" else key: Path(folder, SUITE[key]) for key in texts}
        defaults = {name: SuiteFiles.model_fields[name].default for key in texts for name in _REPLACED[key]}
        try:
            load_suite(files.model_copy(update=defaults | given))
        except InputError as error:
            return str(error).partition("\n")[0].replace(folder + os.sep, "")
    return None
