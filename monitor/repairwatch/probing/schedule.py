"""When a target runs, and how a day's allowance is spread over those runs."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice, pairwise, takewhile
from zoneinfo import ZoneInfo

from cronsim import CronSim

from repairwatch.config.model import Target
from repairwatch.core.words import parse_span
from repairwatch.probing.quota.allowance import DAY, Cost, assumed_ticket, day_around, has_daily_limit, share_of_day

DEFAULT_INTERVAL = "1h"
# A clock that is corrected by less than this does not repeat a turn.
SMALL_STEP_BACK = 60.0


def interval_of(target: Target) -> float:
    return parse_span(target.every or DEFAULT_INTERVAL) or DAY


def describe_schedule(target: Target) -> str:
    return f'cron "{target.cron}" ({target.timezone})' if target.cron else f"every {target.every or DEFAULT_INTERVAL}"


def next_start(target: Target, last_start: float | None, now: float) -> float:
    """Nothing is caught up: after downtime an interval target runs once now, a cron target at its next time."""
    if last_start is not None and last_start > now + SMALL_STEP_BACK:  # by a clock that has since been set back
        last_start = None
    if target.cron:
        return next(_cron_times(target.cron, target.timezone, max(now, last_start or 0)), math.inf)
    return now if last_start is None else max(now, min(last_start, now) + interval_of(target))


def runs_between(target: Target, start: float, end: float) -> float:
    """How many runs fall after `start` and before `end`, for an interval target that ran at `start`."""
    if target.cron:
        return sum(1 for _ in takewhile(lambda at: at < end, _cron_times(target.cron, target.timezone, start)))
    return max(0, math.ceil((end - start) / interval_of(target) - 1e-6) - 1)


def runs_a_day(target: Target) -> float:
    return _cron_rhythm(target.cron, target.timezone)[0] if target.cron else DAY / interval_of(target)


def longest_gap(target: Target) -> float:
    return _cron_rhythm(target.cron, target.timezone)[1] if target.cron else interval_of(target)


def run_share(target: Target, sharing: int, spent: Cost, now: float) -> tuple[float, bool]:
    """The part of the day's allowance for a run starting now, and whether it is the day's last.

    Targets on one account get equal parts of the day, whatever their schedules.
    """
    if target.quota_reset == "rolling":
        return 1 / sharing / max(runs_a_day(target), 1), runs_a_day(target) <= 1
    reset = day_around(target, now)[1]
    later = runs_between(target, now, reset)
    return max(0, 1 - share_of_day(target, spent)) / sharing / (1 + later), not later


def stale_after(target: Target, sharing: int) -> float:
    """How long a healthy target can go without a reply: two of its gaps, and the time a call may take."""
    gap = longest_gap(target)
    if has_daily_limit(target):
        a_ticket = share_of_day(target, assumed_ticket(target))
        gap = max(gap, min(1, 2 * a_ticket * sharing) * DAY)
    return 2 * gap + 3 * target.timeout + 120


@lru_cache(maxsize=64)
def cron_times_between(cron: str, zone: str, start: float, end: float) -> tuple[float, ...]:
    return tuple(takewhile(lambda at: at < end, _cron_times(cron, zone, start)))


def _cron_times(cron: str, zone: str, after: float) -> Iterator[float]:
    times = (moment.timestamp() for moment in CronSim(cron, datetime.fromtimestamp(after, ZoneInfo(zone))))
    return (moment for moment in times if moment > after)  # in the hour that autumn repeats, it may look back


@lru_cache(maxsize=1024)
def _cron_rhythm(cron: str, zone: str) -> tuple[float, float]:
    """Runs on the busiest day and the longest gap, over five sample weeks."""
    start = datetime(2026, 1, 5, tzinfo=UTC).timestamp()
    times = list(takewhile(lambda at: at < start + 35 * DAY, islice(_cron_times(cron, zone, start), 12_000)))
    times = times if len(times) > 2 else list(islice(_cron_times(cron, zone, start), 4))
    gaps = [later - earlier for earlier, later in pairwise(times)] or [366.0 * DAY]
    busiest = max((sum(at < first + DAY for at in times[i : i + 1441]) for i, first in enumerate(times[:7])), default=1)
    return busiest if busiest > 1 else DAY * len(gaps) / sum(gaps), max(gaps)
