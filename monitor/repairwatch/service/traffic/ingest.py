"""`ingest`: reads saved traffic into the store. It makes no call, so it needs no key."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from repairwatch.config.model import Config
from repairwatch.core.clock import Clock
from repairwatch.core.errors import InputError
from repairwatch.documents.figures import ProblemDocument
from repairwatch.documents.traffic import IngestDocument, IngestedTarget, TrafficDocument, call_counts
from repairwatch.probing.status import Statuses
from repairwatch.problems.status import TargetStatus
from repairwatch.problems.traffic_figures import TrafficCounts
from repairwatch.recording.events import Event, TrafficCounted
from repairwatch.service.actions import deliver
from repairwatch.service.ownership import follow_config
from repairwatch.service.suites import suites_of
from repairwatch.service.traffic.recorders import traffic_recorders
from repairwatch.store.store import Store
from repairwatch.traffic.files import read_calls
from repairwatch.traffic.intake import BATCH, Intake
from repairwatch.traffic.ordering import in_order


@dataclass(frozen=True)
class Progress:
    """All the files are read before any call is judged, since the calls must be put in order."""

    on_bad_line: Callable[[str], None]
    on_bytes_read: Callable[[int], None]
    on_calls_judged: Callable[[int], None]


def ingest(
    config: Config, paths: Sequence[Path], only: str | None, progress: Progress, clock: Clock
) -> tuple[IngestDocument, list[TargetStatus]]:
    targets = [config.target(only)] if only else [each for each in config.targets if each.traffic]
    if not targets:
        raise InputError(
            f'{config.file}: no target has `traffic`; add a line such as traffic = {{ service = "triage" }} to one, '
            "or give every call to one with --target NAME"
        )
    suites, bad_lines = suites_of(config, targets), 0
    counts: defaultdict[str, TrafficCounts] = defaultdict(TrafficCounts)

    def count(news: Event) -> None:
        if isinstance(news, TrafficCounted):
            counts[news.target].add(news.counts)

    def on_bad_line(problem: str) -> None:
        nonlocal bad_lines
        bad_lines += 1
        progress.on_bad_line(problem)

    with Store(config.state_dir) as store:
        follow_config(statuses := Statuses(config, store, clock))
        intake = Intake(config.targets, traffic_recorders(statuses, targets, suites, count), only and targets[0].name)
        with closing(in_order(read_calls(paths, on_bad_line, progress.on_bytes_read), config.state_dir)) as calls:
            while some := list(islice(calls, BATCH)):
                intake.add(some, now=0)  # in a file, only the calls' own times say how long a re-ask is waited for
                progress.on_calls_judged(len(some))
        intake.settle(None)
        while store.texts.prune(config.retention, clock.now()):
            pass
        found = [statuses.of(target) for target in targets]
    deliver(config)
    documents = [
        IngestedTarget(
            name=status.name,
            **call_counts(counts[status.name]),
            already_counted=intake.targets[status.name].repeated,
            traffic=TrafficDocument.of(status),
            problems=list(map(ProblemDocument.of, status.problems)),
        )
        for status in found
    ]
    return IngestDocument(
        targets=documents,
        unmatched=intake.unmatched.total(),
        unmatched_services={service: calls for service, calls in intake.unmatched.most_common() if service},
        misdated=intake.misdated,
        bad_lines=bad_lines,
    ), found
