"""The config that a command works under, and the targets of it that the command picks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from repairwatch.config.load import DEFAULT_PATH, build_config, load_config, unknown_preset
from repairwatch.config.model import Config, Target
from repairwatch.config.presets import presets
from repairwatch.config.values import Url
from repairwatch.core.errors import InputError
from repairwatch.store.store import Store


@dataclass(frozen=True)
class Selection:
    """`overridden` names the config's own targets that the command line has given another model."""

    config: Config
    targets: list[Target]
    overridden: frozenset[str] = frozenset()


def select(
    path: Path | None, names: Sequence[str] | None, preset_names: Sequence[str] | None, model: str | None = None
) -> Selection:
    if model and not preset_names:
        raise InputError("--model goes with --preset; a target's model is set in the config")
    config = optional_config(path) if preset_names else load_config(path or DEFAULT_PATH)
    overridden = set()
    for name in dict.fromkeys(preset_names or ()):
        if name not in presets():
            raise InputError(unknown_preset(name))
        own = config.find_target(name)
        if own and (not model or model == own.model):
            continue
        if own:
            overridden.add(name)
        target = own.model_copy(update={"model": model}) if own and own.preset == name else preset_target(name, model)
        targets = [*(each for each in config.targets if each.name != name), target]
        ad_hoc = config.ad_hoc if own else config.ad_hoc | {name}
        config = config.model_copy(update={"targets": targets, "ad_hoc": ad_hoc})
    targets = pick(config, [*(names or ()), *(preset_names or ())])
    if not targets and not Store.exists(config.state_dir):  # else the last one has been removed, which is to be told
        raise no_targets(config)
    return Selection(config, targets, frozenset(overridden))


def only_probed(selection: Selection, names: Sequence[str] | None) -> Selection:
    """Drops the targets that only listen or are paused, for the commands that send tickets."""
    probed = [target for target in selection.targets if target.is_probed]
    listening = [target.name for target in selection.targets if not target.is_probed]
    if listening and (names or not probed):
        raise InputError(
            f'target "{listening[0]}" only listens to traffic; give it base_url and model to send it tickets, '
            "or read saved calls with `repairwatch ingest FILE`"
        )
    paused = [target.name for target in probed if target.paused]
    if paused and (names or len(paused) == len(probed)):
        raise InputError(f'target "{paused[0]}" is paused; remove `paused` from the config to send it tickets')
    return replace(selection, targets=[target for target in probed if not target.paused])


def no_targets(config: Config) -> InputError:
    return InputError(f"{config.file}: there are no [[targets]]; add one, or use --preset")


def optional_config(path: Path | None) -> Config:
    return load_config(path or DEFAULT_PATH) if path or DEFAULT_PATH.exists() else build_config({}, Path())


def reached_at(config: Config, public_url: str | None) -> Config:
    if public_url is None:
        return config
    try:
        return config.model_copy(update={"public_url": TypeAdapter(Url).validate_python(public_url)})
    except ValidationError:
        raise InputError("--public-url must be an http:// or https:// address") from None


def pick(config: Config, names: Sequence[str] | None) -> list[Target]:
    return [config.target(name) for name in dict.fromkeys(names)] if names else config.targets


def preset_target(name: str, model: str | None) -> Target:
    if not model and "model" not in presets()[name].settings:
        raise InputError(f"the preset {name} has no default model; add --model. {presets()[name].note}")
    return build_config({"targets": [{"preset": name} | ({"model": model} if model else {})]}, Path()).targets[0]
