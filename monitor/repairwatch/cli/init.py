"""`init` and `dashboards`: write out files to start from."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from repairwatch.cli.display.output import print_json, say
from repairwatch.cli.options import AsJson, ConfigFile, Force, NoMask, PresetNames
from repairwatch.config.load import DEFAULT_PATH
from repairwatch.config.presets import presets, presets_with_keys
from repairwatch.core.errors import InputError
from repairwatch.service.starter.from_keys import write_config, write_dashboards
from repairwatch.service.starter.from_request import write_from_request


def init(
    config_file: ConfigFile = None,
    preset: PresetNames = None,
    from_request: Annotated[
        Path | None, Option(metavar="FILE", help="A chat request body that production sent, or a batch of them.")
    ] = None,
    from_traffic: Annotated[
        Path | None, Option(metavar="FILE", help="Saved traffic, as for `ingest`. Each prompt in it gets a target.")
    ] = None,
    update: Annotated[
        str | None,
        Option(metavar="TARGET", help="Make this target send what its stored traffic, or --from-traffic, shows."),
    ] = None,
    base_url: Annotated[
        str | None, Option(metavar="URL", help="With --from-request or --from-traffic: where to probe.")
    ] = None,
    model: Annotated[
        str | None, Option(metavar="NAME", help="With either of those: probe this model, not production's own.")
    ] = None,
    no_mask: NoMask = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write a config: from traffic, from a captured request, or for each free provider's key in the environment."""
    path = config_file or DEFAULT_PATH
    given = {"preset": preset and preset[0], "base_url": base_url, "model": model}
    keys = {key: value for key, value in given.items() if value}
    if from_request and (from_traffic or update):
        raise InputError("--from-request cannot be combined with --from-traffic or --update")
    if (from_request or from_traffic) and preset and len(preset) > 1:
        raise InputError("--from-request and --from-traffic probe one address, so they take one --preset")
    if no_mask and not (from_traffic or update):
        raise InputError("--no-mask goes with --from-traffic or --update")
    if update:
        if keys:
            raise InputError("--update keeps the target's address, so it takes no --preset, --base-url or --model")
        return _update(path, update, from_traffic, not no_mask, force, as_json)
    if from_traffic:
        # The readers of traffic and the tables of phone numbers are slow to import.
        from repairwatch.service.starter.traffic.from_file import write_from_traffic

        written = write_from_traffic(path, from_traffic, keys, mask=not no_mask, force=force)
    elif from_request:
        written = write_from_request(path, from_request, keys, force)
    elif base_url or model:
        raise InputError("--base-url and --model go with --from-request or --from-traffic")
    else:
        written = write_config(path, preset or (), force)
    if as_json:
        return print_json(written)
    say(f"Wrote {', '.join(written.files)} with: {', '.join(written.targets)}.")
    for note in written.notes:
        say(f"- {note}")
    if from_traffic:
        chosen = f" -c {shlex.quote(str(config_file))}" if config_file else ""
        return say(f"Next: `repairwatch ingest {shlex.quote(str(from_traffic))}{chosen}`, then `repairwatch serve`.")
    if written.differences:
        say("The request that this config sends differs from the captured one:")
        for difference in written.differences:
            say(f"- {difference}")
    elif from_request:
        say("This config sends the captured body as it was.")
    if not (from_request or preset or presets_with_keys()):
        variables = [each.variables[0] for each in presets().values() if each.is_found_by_key]
        say("No provider key is set, so the target is a local Ollama. For a hosted one, export a key and")
        say(f"run `repairwatch init --force`. Looked for: {', '.join(variables)}.")
    return say("Next: `repairwatch check --live`, then `repairwatch serve`.")


def _update(path: Path, name: str, source: Path | None, mask: bool, force: bool, as_json: bool) -> None:
    from repairwatch.service.starter.traffic.update import update_target

    written = update_target(path, name, source, mask=mask, force=force)
    if as_json:
        print_json(written)
        return
    say(f"{written.targets[0]}: {'; '.join(written.differences) or 'the probes send what production sends'}.")
    for note in written.notes:
        say(f"- {note}")
    if written.files:
        say(f"Wrote {', '.join(written.files)}.")
        say("Next: `repairwatch check --live`.")


def dashboards(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Where to write them.")] = Path("repairwatch-dashboards"),
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write out the Grafana dashboards, Prometheus rules, and the configs of Alertmanager and a Collector."""
    written = write_dashboards(folder, force)
    if as_json:
        print_json(written)
    else:
        say("\n".join(str(folder / name) for name in written.files))
