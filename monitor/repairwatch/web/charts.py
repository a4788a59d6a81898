"""Charts of a target's runs, as coordinates for `chart.html`. Runs stand evenly, and a gap is never a zero."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import groupby

from repairwatch.core.result import Verdict
from repairwatch.core.words import moment
from repairwatch.detection.state import Run
from repairwatch.detection.tally import Tally
from repairwatch.service.queries.timeline import Happening
from repairwatch.stats.intervals import Rate

FIELDS_A_CHART = 6
LEFT, RIGHT, TOP, BOTTOM = 52, 470, 14, 186
Series = dict[str, list[float | None]]


@dataclass(frozen=True)
class Chart:
    """A chart has no paths when there is nothing to draw."""

    name: str
    title: str
    legend: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    levels: list[tuple[float, str]] = field(default_factory=list)


@dataclass(frozen=True)
class TimeAxis:
    ticks: list[tuple[float, str]]
    marks: list[tuple[float, str, str]]  # with the kind of happening, and its words


def time_axis(runs: Sequence[Run], happenings: Sequence[Happening]) -> TimeAxis:
    """A happening stands just before the first run that it bears on."""
    if not runs:
        return TimeAxis([], [])
    length, starts = runs[-1].started - runs[0].started, [run.started for run in runs]
    pattern = "%H:%M:%S" if length < 600 else "%H:%M" if length < 86400 else "%d %b %H:%M"
    places = sorted({round(step * (len(runs) - 1) / 3) for step in range(4)})
    return TimeAxis(
        [(_x(place, len(runs)), f"{datetime.fromtimestamp(starts[place], UTC):{pattern}}") for place in places],
        [
            (_x(bisect_left(starts, each.at) - 0.5, len(runs)), each.kind, f"{moment(each.at)}: {each.words}")
            for each in happenings
            if each.at >= starts[0]
        ],
    )


def target_charts(runs: Sequence[Run], baseline: float | None) -> list[Chart]:
    """`runs` are oldest first."""
    tallies = [run.tally for run in runs]

    def each(of: Callable[[Tally], float | None]) -> list[float | None]:
        return list(map(of, tallies))

    def part(rates: Sequence[Rate | None], name: str = "value") -> list[float | None]:
        return [getattr(rate, name, None) for rate in rates]

    def tokens(side: int) -> list[float | None]:
        return each(lambda t: t.tokens and t.tokens[side] / (t.answered - t.replies_without_usage))

    rates = [tally.exhaustion for tally in tallies]
    exhaustion = {"exhaustion": part(rates), "95% interval": part(rates, "high"), "": part(rates, "low")}
    if baseline is not None:
        exhaustion["baseline"] = [baseline] * len(runs)
    endings = {
        "valid first try": each(lambda tally: tally.valid_at(1)),
        "repaired": each(lambda tally: tally.repaired),
        "exhausted": each(lambda tally: tally.exhausted),
        "unavailable": each(lambda tally: tally.unavailable),
    }
    stages = {s.value: part([t.first_failure_rate(s) for t in tallies]) for s in (Verdict.PARSE, Verdict.VALIDATION)}
    novel = {"new for their ticket": each(lambda tally: tally.novel / tally.compared if tally.compared else None)}
    latency = {"median": each(lambda t: t.latency(0.5)), "95th percentile": each(lambda t: t.latency(0.95))}
    return [
        _chart("exhaustion", "Exhaustion", exhaustion),
        _chart("endings", "Where tickets end up", endings, "{:,.0f}", is_stacked=True),
        _chart("stages", "First-attempt failures", stages),
        _chart("novelty", "Answer changes", novel),
        _chart("latency", "Latency", latency, "{:g} s"),
        _chart("tokens", "Tokens a call", {"input": tokens(0), "output": tokens(1)}, "{:,.0f}"),
        *_accuracy_charts(tallies),
    ]


def _accuracy_charts(tallies: Sequence[Tally]) -> list[Chart]:
    fair = [tally.fair for tally in tallies]
    fields = sorted({name for tally in fair for name in tally.scored})
    return [
        _chart(
            "accuracy",
            "Field accuracy of valid records" + ", continued" * bool(start),
            {
                name: [tally.right[name] / tally.scored[name] if tally.scored[name] else None for tally in fair]
                for name in fields[start : start + FIELDS_A_CHART]
            },
        )
        for start in range(0, len(fields) or 1, FIELDS_A_CHART)
    ]


def sparkline(runs: Sequence[Run]) -> str | None:
    """The trend of exhaustion, as an SVG path in a chart's coordinates."""
    values = [getattr(run.tally.exhaustion, "value", None) for run in runs]
    known = [value for value in values if value is not None]
    return _line(values, max(0.05, *known)) if len(known) > 1 else None


def _chart(name: str, title: str, series: Series, form: str = "{:.0%}", *, is_stacked: bool = False) -> Chart:
    columns = [[value for value in column if value is not None] for column in zip(*series.values(), strict=True)]
    if not any(columns):
        return Chart(name, title)
    highest = max(sum(column) if is_stacked else max(column, default=0) for column in columns)
    highest = max(highest, 4 if "," in form else 0.04)
    magnitude = 10 ** math.floor(math.log10(highest / 4))
    step = next(n * magnitude for n in (1, 2, 5, 10) if 5 * n * magnitude >= highest)
    levels = [round(step * index, 9) for index in range(math.ceil(highest / step - 1e-9) + 1)]
    paths = _bars(columns, levels[-1]) if is_stacked else [_line(values, levels[-1]) for values in series.values()]
    return Chart(name, title, list(series), paths, [(_y(level, levels[-1]), form.format(level)) for level in levels])


def _line(values: Sequence[float | None], top: float) -> str:
    """A point that stands alone is a line of no length, which a round cap shows as a dot."""
    points = [None if v is None else f"{_x(place, len(values))} {_y(v, top)}" for place, v in enumerate(values)]
    return "".join(f"M{'L'.join(filter(None, stretch))}h0" for is_known, stretch in groupby(points, bool) if is_known)


def _bars(columns: Sequence[Sequence[float]], top: float) -> list[str]:
    paths, width = [""] * len(columns[0]), round(0.8 * (RIGHT - LEFT) / len(columns), 1)
    for place, column in enumerate(columns):
        for layer, value in enumerate(column):
            low, high = _y(sum(column[:layer]), top), _y(sum(column[: layer + 1]), top)
            paths[layer] += f"M{_x(place - 0.4, len(columns))} {low}V{high}h{width}V{low}z" if value else ""
    return paths


def _x(place: float, size: int) -> float:
    return round(LEFT + (RIGHT - LEFT) * (place + 0.5) / size, 1)


def _y(value: float, top: float) -> float:
    return round(BOTTOM - (BOTTOM - TOP) * value / top, 1)
