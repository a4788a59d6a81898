"""Failed attempts, grouped by target and cause."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from repairwatch.core.advice import advise
from repairwatch.core.result import CAUSES, ParseCause, UnavailableCause, ValidationCause, Verdict
from repairwatch.core.ticket import Source
from repairwatch.documents.failures import Example, FailureGroupDocument, FailuresDocument, TrafficFailureGroup
from repairwatch.service.archive import Archive
from repairwatch.store.tables.filters import ResultFilter
from repairwatch.store.tables.traffic import HOUR

_PRODUCTION = (Source.TRAFFIC, Source.EXTRACT)
STAGES = {ParseCause: Verdict.PARSE, ValidationCause: Verdict.VALIDATION, UnavailableCause: Verdict.UNAVAILABLE}


def failures(archive: Archive, wanted: ResultFilter, examples: int) -> FailuresDocument:
    results, groups = archive.store.results, []
    for group in results.failure_groups(wanted):
        found = results.examples(replace(wanted, target=group.target), group.cause, examples)
        attempt = found[0].result.attempt_with(group.cause)
        advice = advise(group.cause, attempt.answer)
        shown = [Example.of(item, group.cause) for item in found]
        groups.append(
            FailureGroupDocument(
                **vars(group), stage=attempt.verdict, look_at=advice.fault, advice=advice.line, examples=shown
            )
        )
    names = [] if wanted.tag else [wanted.target] if wanted.target else archive.store.traffic.targets()
    traffic = [group for name in names for group in traffic_failures(archive, replace(wanted, target=name), examples)]
    return FailuresDocument(since=wanted.since, until=wanted.until, failures=groups, traffic=traffic)


def traffic_failures(archive: Archive, wanted: ResultFilter, examples: int) -> Iterator[TrafficFailureGroup]:
    """The filter must name the target."""
    store, name = archive.store, wanted.target or ""
    calls: Counter[str] = Counter()
    last_hour: dict[str, float] = {}
    for hour in store.traffic.hours(name, wanted.since, wanted.until):
        calls.update(hour.counts.causes)
        last_hour = dict.fromkeys(hour.counts.causes, hour.last_call) | last_hour
    for cause, number in ((CAUSES[word], number) for word, number in calls.most_common()):
        if wanted.cause not in (None, cause):
            continue
        pages = (store.results.page(replace(wanted, cause=cause, source=each), examples) for each in _PRODUCTION)
        found = sorted((item for page in pages for item in page.items), key=lambda item: -item.finished)[:examples]
        advice = advise(cause, found[0].result.attempt_with(cause).answer if found else None)
        yield TrafficFailureGroup(
            target=name,
            stage=STAGES[type(cause)],
            cause=cause,
            calls=number,
            last_seen=max(last_hour[cause] // HOUR * HOUR, found[0].finished) if found else last_hour[cause],
            look_at=advice.fault,
            advice=advice.line,
            examples=[Example.of(item, cause) for item in found],
        )
