"""Names our own side of the exchange, and opens each run under it. A change to it is never blamed on the provider."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path
from urllib.parse import parse_qsl

from repairwatch.adapters.requests import request_of
from repairwatch.adapters.secrets.credentials import is_secret_name, public_url
from repairwatch.config.importing import source_of
from repairwatch.config.model import Target
from repairwatch.config.values import SECRET_NAME
from repairwatch.detection.state import Run, Setup, SetupChange, changed_parts
from repairwatch.store.store import Store
from repairwatch.suite.load import Suite, digest

FIRST_RUN = "first run"


class Intent(Enum):
    """What a run does when its setup is not the one in force."""

    ADOPT = auto()
    TRY = auto()  # but it adopts if the target has never answered
    ONLY_TRY = auto()  # the config has the target, and says otherwise


@dataclass(frozen=True)
class RunStart:
    run: Run
    changed: list[str]  # the parts in which its setup differs from the one that was in force
    note: str | None  # if it has put another in force


def start_run(store: Store, target: str, parts: dict[str, str], suite: Suite, intent: Intent, now: float) -> RunStart:
    """Begins a run, and puts its setup in force unless it is a trial. Call it in a transaction."""
    setup = in_force = store.setups.in_force(target)
    changed, note, is_trial = changed_parts(in_force.parts, parts) if in_force else [], None, False
    if setup is None or changed:
        setup = store.setups.find_or_add(target, parts)
        has_answered = store.targets.state(target).last_reply is not None
        is_trial = intent is Intent.ONLY_TRY or (intent is Intent.TRY and has_answered)
        if not is_trial:
            note = f"our own side changed: {', '.join(changed)}" if changed else FIRST_RUN
            note += "; this setup has been in force before, and its history resumes" if setup.baseline.runs else ""
            store.setups.put_in_force(
                target, SetupChange(now, note, setup.id, parts | {"tickets": suite.tickets_digest})
            )
    # An earlier release recorded fewer parts. Filling them in must not part the setup from its reply histories.
    store.setups.save(Setup(setup.id, parts, replace(setup.baseline, scope=scope_of(setup))))
    return RunStart(store.runs.begin(target, setup.id, now, is_trial), changed, note if in_force else None)


def scope_of(setup: Setup) -> str:
    """Names the first request. The repair strategy only shapes what follows the first reply."""
    return setup.baseline.scope or digest(sorted(pair for pair in setup.parts.items() if pair[0] != "repair strategy"))


def setup_of(target: Target, suite: Suite, folder: Path) -> dict[str, str]:
    """Keys, limits and schedules are not part of it, and nor are the tickets and how they are scored."""
    headers = {name.lower(): value for name, value in target.headers.items() if not SECRET_NAME.search(name)}
    output, settings = request_of(target, suite.schema).output, target.request_settings()
    if output.sends_schema and (output.name, output.description) != ("record", None):
        settings["named"] = (output.name, output.description)
    if output.schema != suite.schema.document:  # it has been rewritten for `strict`
        settings["sent schema"] = output.schema
    return suite.digests | {
        "sampling": digest(settings),
        **endpoint_of(target),
        "headers": digest(headers),
        "token cap field": target.max_tokens_field,
        "repair strategy": target.strategy.value,
        **({"function": digest(source_of(target.function, folder))} if target.function else {}),
    }


def endpoint_of(target: Target) -> dict[str, str]:
    return {"requested model": target.model or target.function or "", "address": digest(_address(target))}


def _address(target: Target) -> list[object]:
    address, _, query = public_url(target).partition("?")
    asked = sorted(pair for pair in parse_qsl(query) if not _holds_a_secret(*pair))
    path = address.rstrip("/").removesuffix("/chat/completions")
    return [target.adapter, path, asked, target.http and target.http.answer]


def _holds_a_secret(name: str, value: str) -> bool:
    return name.lower().endswith(("key", "token")) or (is_secret_name(name) and "${" not in value)
