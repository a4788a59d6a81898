"""Writes the gates' verdicts for a CI page or a pull request. Tickets' ids and replies stay text in both."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from repairwatch.core.words import count, percent, visible
from repairwatch.documents.gates import AgainstDocument, FlipDocument, MeasureDocument
from repairwatch.documents.runs import RunDocument
from repairwatch.service.gate.agreement import describe_agreement

WORDS = {True: "passed", False: "FAILED", None: "unscored"}
# A comment on a pull request holds 65,536 characters.
_FLIPS_QUOTED = 15
_FLIPS_NAMED = 200
_FIELDS_LISTED = 40
_NOT_IN_XML = re.compile("[\ufffe\uffff]")
_NOT_IN_CODE = re.compile("[`|<\n]")


class Case(NamedTuple):
    name: str
    passed: bool | None
    summary: str
    flips: Sequence[FlipDocument] = ()


def describe_pairing(found: AgainstDocument) -> str:
    words = f"{found.paired:,} of the {count(found.sent, 'ticket')} judged could be paired with the export"
    return words + (", which is too few for the gate to pass" if found.passed is None else "")


def describe_detectable(found: MeasureDocument) -> str:
    return "no loss could have shown" if found.detectable is None else f"{found.detectable * 100:.1f} points"


def junit(runs: Sequence[RunDocument]) -> str:
    """A gate that cannot be judged is an error, since it must not look green. A lone measure is skipped."""
    root = Element("testsuites", name="repairwatch")
    for run in runs:
        suite = SubElement(root, "testsuite", name=_xml(run.name))
        for case in _cases(run):
            element = SubElement(suite, "testcase", classname=_xml(f"repairwatch.{run.name}"), name=_xml(case.name))
            lines = _xml("\n".join([case.summary, *(f"{flip.ticket}: {flip.evidence}" for flip in case.flips)]))
            if not case.passed:
                kind = "failure" if case.passed is False else "skipped" if "." in case.name else "error"
                SubElement(element, kind, message=_xml(case.summary)).text = lines
            else:
                SubElement(element, "system-out").text = lines
    for holder in (root, *root):
        for name, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            holder.set(name, str(len(holder.findall(f".//{tag}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n'


def markdown(runs: Sequence[RunDocument]) -> str:
    return "\n".join(line for run in runs for line in _section(run))


def _cases(run: RunDocument) -> Iterator[Case]:
    for gate in run.gates:
        yield Case(gate.name, gate.passed, f"{percent(gate.value)}, against a limit of {percent(gate.limit)}")
    for each in run.against.measures if run.against else ():
        rates = f"{percent(each.before)} → {percent(each.after)} on {count(each.pairs, 'pair')}"
        moved = f"{len(each.worse):,} worse and {len(each.better):,} better, p = {each.p:.2g}"
        yield Case(
            each.measure,
            each.passed,
            f"{rates}; {moved}; smallest loss it could see: {describe_detectable(each)}",
            each.worse,
        )
    for field in run.against.agreement if run.against else ():
        yield Case(f"agreement.{field.field}", field.passed is not False, describe_agreement(field))


def _section(run: RunDocument) -> Iterator[str]:
    verdicts = [gate.passed for gate in run.gates] + ([run.against.passed] if run.against else [])
    yield f"### repairwatch: {_code(run.name)} {WORDS[False if False in verdicts else all(verdicts) or None]}\n"
    for gate in run.gates:
        yield f"- `{gate.name}` {percent(gate.limit)}: **{WORDS[gate.passed]}**, at {percent(gate.value)}\n"
    if not run.against:
        return
    yield f"{describe_pairing(run.against)}.\n"
    yield "| Measure | Verdict | Before | Now | Pairs | Worse | Better | Smallest loss it could see |"
    yield "|---|---|--:|--:|--:|--:|--:|--:|"
    for each in run.against.measures:
        verdict = "**FAILED**" if each.passed is False else WORDS[each.passed]
        cells = (percent(each.before), percent(each.after), each.pairs, len(each.worse), len(each.better))
        yield f"| {' | '.join(map(str, (_code(each.measure), verdict, *cells, describe_detectable(each))))} |"
    yield ""
    if fields := run.against.agreement:
        yield "Field by field, from the export to this run:\n"
        for field in fields[:_FIELDS_LISTED]:
            yield f"- {_code(field.field)}{' **FAILED**' * (field.passed is False)}: {_code(describe_agreement(field))}"
        yield f"- and {count(len(fields) - _FIELDS_LISTED, 'more field')}\n" if len(fields) > _FIELDS_LISTED else ""
    for each in sorted(run.against.measures, key=lambda measure: measure.passed is not False):
        if each.worse:
            yield f"Worse in {_code(each.measure)}:\n"
            quoted = _FLIPS_QUOTED if each.passed is False else 0
            yield from (f"- {_code(flip.ticket)}: {_code(flip.evidence)}" for flip in each.worse[:quoted])
            if rest := each.worse[quoted:]:
                more = f", and {len(rest) - _FLIPS_NAMED:,} more" if len(rest) > _FLIPS_NAMED else ""
                yield f"- {', '.join(_code(flip.ticket) for flip in rest[:_FLIPS_NAMED])}{more}"
            yield ""


def _spelt_out(found: re.Match[str]) -> str:
    return f"\\u{ord(found[0]):04x}"


def _xml(text: str) -> str:
    return _NOT_IN_XML.sub(_spelt_out, visible(text))


def _code(text: str) -> str:
    """In a code span nothing is a link, a mention or markup. What could end the span or its cell is spelt out."""
    return f"`{_NOT_IN_CODE.sub(_spelt_out, visible(text)) or ' '}`"
