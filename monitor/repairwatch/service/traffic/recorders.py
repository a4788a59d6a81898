"""Puts together what records the traffic of a config's targets."""

from collections.abc import Iterable, Mapping

from repairwatch.adapters.secrets.in_traffic import TrafficSecrets
from repairwatch.config.model import Target
from repairwatch.probing.status import Statuses
from repairwatch.recording.events import Listener
from repairwatch.recording.traffic import TrafficRecorder
from repairwatch.suite.load import Suite


def traffic_recorders(
    statuses: Statuses, targets: Iterable[Target], suites: Mapping[str, Suite], emit: Listener
) -> list[TrafficRecorder]:
    """Returns a recorder for each target. `suites` has their suites by name."""
    config, store = statuses.config, statuses.store
    secrets, recorders = TrafficSecrets(config.targets), []
    for target in targets:
        notifier = statuses.notifier(target)
        recorders.append(TrafficRecorder(store, target, suites[target.name], notifier, emit, statuses.clock, secrets))
    return recorders
