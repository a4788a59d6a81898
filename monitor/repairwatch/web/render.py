"""Renders the templates. Every value is escaped, and has its invisible characters spelled out."""

import base64
import hashlib
import json
import shlex
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from repairwatch.config.model import Target
from repairwatch.core import words
from repairwatch.core.advice import advise
from repairwatch.core.paths import differences
from repairwatch.core.scoring import value_at
from repairwatch.core.version import __version__
from repairwatch.detection.changes.sensitivity import describe_sensitivity
from repairwatch.detection.incidents import Kind
from repairwatch.detection.rates.explain import SIGNAL_NAMES, finding_of
from repairwatch.detection.served import describe_served_with
from repairwatch.probing.schedule import describe_schedule
from repairwatch.problems.attribution import whose_doing
from repairwatch.problems.describe import (
    describe,
    describe_ending,
    describe_move,
    describe_trait,
    in_plain_words,
    title_of,
)
from repairwatch.problems.traffic_figures import TRAFFIC_FIGURES
from repairwatch.service.queries.evidence import result_view
from repairwatch.service.queries.incident import incident_view, ticket_pairs
from repairwatch.service.queries.search import CHOICES
from repairwatch.service.queries.views import PROBLEM_CHOICES, Views
from repairwatch.telemetry.breadcrumbs import breadcrumb_data
from repairwatch.web.charts import sparkline, target_charts, time_axis
from repairwatch.web.glossary import TERMS, VARIABLES, VERDICTS
from repairwatch.web.links import Links, ReportLinks
from repairwatch.web.marking import excerpts, plain_stretches, reply_stretches, shell_variables, with_isolated_phrases

_FOLDER = Path(__file__).with_name("templates")
_LIVE = (_FOLDER / "live.js").read_text("utf-8")
# The pages load nothing, and the one script that may run is the one that keeps the overview up to date.
CONTENT_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'self'; "
    f"connect-src 'self'; script-src 'sha256-{base64.b64encode(hashlib.sha256(_LIVE.encode()).digest()).decode()}'"
)
REPORT_EXAMPLES = 2


def _with_code(sentence: str) -> Markup:
    parts = [escape(words.visible(part)) for part in sentence.split("`")]
    return Markup().join(Markup("<code>%s</code>") % part if index % 2 else part for index, part in enumerate(parts))


def _sentence(text: str) -> Markup:
    return _with_code(f"{text[:1].upper()}{text[1:]}.")


def _linked(text: object, link: str | None, kind: str = "") -> Markup:
    """With nowhere to lead, as in a report, it is not made to look like a link."""
    shown, kind = words.visible(text) if type(text) is str else text, kind and Markup(' class="%s"') % kind
    if link:
        return Markup('<a%s href="%s">%s</a>') % (kind, link, shown)
    return Markup("<span%s>%s</span>") % (kind, shown)


_templates = Environment(
    loader=PackageLoader("repairwatch.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: words.visible(value) if type(value) is str else value,
)
_templates.filters |= {
    "percent": words.percent,
    "money": words.money,
    "moment": words.moment,
    "dated": words.dated,
    "iso": words.iso,
    "span": words.span,
    "quoted": shlex.quote,
    "excerpts": excerpts,
    "linked": _linked,
    "sentence": _sentence,
    "shell_variables": shell_variables,
    "count": words.count,
    "one_line": words.one_line,
    "with_code": _with_code,
    "json": lambda value: json.dumps(value, ensure_ascii=False),
    "stretches": plain_stretches,
    "reply_stretches": reply_stretches,
}
_templates.globals |= {
    "advise": advise,
    "value_at": value_at,
    "differences": differences,
    "breadcrumb_data": breadcrumb_data,
    "sparkline": sparkline,
    "target_charts": target_charts,
    "describe_ending": describe_ending,
    "time_axis": time_axis,
    "describe_trait": describe_trait,
    "describe_sensitivity": describe_sensitivity,
    "describe_move": describe_move,
    "describe_served_with": describe_served_with,
    "describe": describe,
    "in_plain_words": in_plain_words,
    "whose_doing": whose_doing,
    "variables": VARIABLES,
    "problem_choices": PROBLEM_CHOICES,
    "title_of": title_of,
    "finding_of": finding_of,
    "describe_schedule": describe_schedule,
    "signal_names": SIGNAL_NAMES,
    "version": __version__,
    "policy": CONTENT_POLICY,
    "styles": Markup((_FOLDER / "styles.css").read_text("utf-8")),
    "live": Markup(_LIVE),
    "terms": TERMS,
    "verdicts": VERDICTS,
    "choices": CHOICES,
    "traffic_figures": TRAFFIC_FIGURES,
}


def _render(template: str, **values: Any) -> str:
    return with_isolated_phrases(_templates.get_template(template).render(**values))


def render_page(template: str, now: float, root: str, notice: str, **values: Any) -> str:
    return _render(template, now=now, root=root, notice=notice, links=Links(root), **values)


def render_report(views: Views, targets: list[Target], notice: str) -> str:
    """One file that needs nothing else: each open incident with its evidence, each target, and its examples' trails.

    It is sent to other people, so it quotes nothing of production's.
    """
    sections, archive = [views.target(target, REPORT_EXAMPLES) for target in targets], views.archive
    numbers = [each.id for view in sections for kind in Kind for each in view.status.open(kind)]
    incidents = [view for number in numbers if (view := incident_view(archive, number, quotes_traffic=False))]
    items = {item.id: item for view in sections for group in view.groups for item, _ in group.examples}
    items |= {view.pair.after.item.id: view.pair.after.item for view in incidents if view.pair.after}
    return _render(
        "report.html",
        now=views.now,
        root=None,
        can_act=False,
        own_problems=archive.monitor_problems(),
        notice=notice,
        overview=views.overview(targets),
        incidents=[(view, ticket_pairs(archive, view)) for view in incidents],
        sections=sections,
        trails=[result_view(archive, item) for item in items.values()],
        links=ReportLinks([target.name for target in targets], numbers, items),
    )
