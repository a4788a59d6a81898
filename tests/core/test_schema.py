import json
from enum import Enum
from pathlib import Path

import pytest
from pydantic import BaseModel, ConfigDict, Field

from repairwatch import InputError, Schema, diagnose
from repairwatch.core.schema import patterns
from repairwatch.core.schema.formats import FORMATS


class Size(Enum):
    S = "s"
    L = "l"


class Item(BaseModel):
    model_config = ConfigDict(extra="forbid")
    count: int = Field(ge=1)
    size: Size | None = None


class Order(BaseModel):
    items: list[Item] = []
    gift: Item | None = None
    note: str | None = None


@pytest.mark.parametrize(
    ("value", "cause", "path", "words"),
    [
        ({"items": [{"count": 0}]}, "constraint", "$.items[0].count", "is 0; the schema requires minimum 1"),
        ({"items": [{"count": 1, "size": "m"}]}, "enum", "$.items[0].size", 'is "m"; the schema allows "s", "l"'),
        ({"items": [{"count": 1, "size": 3}]}, "enum", "$.items[0].size", "is 3"),
        ({"gift": {}}, "required", "$.gift.count", "missing"),
        ({"gift": {"count": 1, "a b": 2}}, "additional_property", '$.gift["a b"]', "not allowed"),
        ({"note": 5}, "type", "$.note", "string or null"),
    ],
)
def test_nested_error_names_its_path_value_and_rule(value, cause, path, words):
    [violation] = Schema(Order.model_json_schema()).violations(value)
    assert (violation.cause, violation.error.path) == (cause, path)
    assert words in violation.error.message


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ({"properties": {"a": {"$ref": "http://127.0.0.1:1/a.json"}}}, "never fetched"),
        ({"items": {"$ref": "other.json#/a"}}, "never fetched"),
        ({"$ref": "#/$defs/gone"}, "points at nothing"),
        ({"$ref": "#"}, "circle"),
        ({"type": "text"}, r"\$.type"),
        ({"pattern": "("}, "regex"),
        ([], "JSON object"),
    ],
)
def test_unusable_schema_is_refused(document, words):
    with pytest.raises(InputError, match=words):
        Schema(document)


def test_a_property_named_ref_is_not_a_reference():
    assert Schema({"properties": {"$ref": {"const": {"$ref": "http://x"}}}}).violations({}) == []


CASES = [json.loads(line) for line in Path(__file__).with_name("schemas.jsonl").read_bytes().splitlines()]
MOOD = {"type": "object", "properties": {"mood": {"enum": ["calm", "angry"]}}, "required": ["mood"]}


def errors(document, value, **options):
    return [(cause, error.path) for cause, error in Schema(document, **options).violations(value)]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_labelled_schema_gives_its_result(case):
    try:
        found = diagnose(case["reply"], case["schema"])
    except InputError:
        assert case["right"] in ("refused", "not_valid")
    else:
        assert case["right"] in ((found.causes and [*found.causes, "not_valid"]) or ["valid"])


@pytest.mark.parametrize(
    "wrapped",
    [
        {"type": "json_schema", "json_schema": {"name": "m", "schema": MOOD}},
        {"response_format": {"type": "json_schema", "json_schema": {"name": "m", "schema": MOOD}}},
        {"type": "function", "function": {"name": "m", "parameters": MOOD}},
        {"name": "m", "description": "d", "input_schema": MOOD},
        [{"name": "m", "inputSchema": MOOD}],
        {"text": {"format": {"type": "json_schema", "name": "m", "schema": MOOD}}},
        {"format": {"type": "json_schema", "schema": MOOD}},
        {"toolSpec": {"name": "m", "inputSchema": {"json": MOOD}}},
        {"tools": [{"functionDeclarations": [{"name": "m", "parameters": MOOD | {"type": "OBJECT"}}]}]},
        {"responseMimeType": "application/json", "responseJsonSchema": MOOD},
    ],
)
def test_wrapper_is_taken_off(wrapped):
    assert Schema(wrapped).document == MOOD


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ({"title": "Login fails", "severity": "low"}, "looks like a record"),
        ({"type": "bug", "severity": "low"}, "looks like a record"),
        ({"items": [{"sku": "a"}], "total": 3}, "looks like a record"),
        ({"text": {"body": "hello"}}, "looks like a record"),
        (MOOD["properties"], "list of fields"),
        ({"tools": [{"name": "a", "input_schema": MOOD}] * 2}, "holds 2 tools"),
        ({"$ref": "#/parts/a", "parts": {"a": {"type": "text"}}}, r"\$.type of #/parts/a"),
        ({"properties": {"a": {"type": "str"}}}, '"str" is not a valid type; the types are string, number'),
        ({"properties": {"type": "string"}}, '"string" does not describe a field'),
        ({"properties": {"a": {"required": True}}}, 'list the required keys beside "properties"'),
        ({"type": "array", "items": [{"type": "string"}]}, "without the brackets"),
        ({"$ref": "#/parts/a", "parts": {"a": {"pattern": "("}}}, "regex"),
    ],
)
def test_what_is_no_schema_is_told_so(document, words):
    with pytest.raises(InputError, match=words):
        Schema(document)


@pytest.mark.parametrize(
    ("document", "options", "words"),
    [
        ({"title": "Mood"}, {}, ["accepts anything"]),
        ({"type": "object", "properties": MOOD["properties"]}, {}, ["any object"]),
        ({"type": "string", "format": "date"}, {}, ["(date) are not checked"]),
        ({"type": "string", "format": "date"}, {"formats": True}, []),
        ({"type": "string", "format": "phone"}, {"formats": True}, ["not known"]),
        (MOOD, {}, []),
    ],
)
def test_loose_schema_is_warned_of(document, options, words):
    warnings = Schema(document, **options).warnings
    assert all(word in warning for word, warning in zip(words, warnings, strict=True))


@pytest.mark.parametrize(
    ("pattern", "fits", "fails"),
    [
        (r"^\d+$", "42", "٤٢"),
        (r"^\w+$", "a_1", "é"),
        (r"^[\w-.]+$", "a-b.c", "a/b"),
        (r"^[^\W\d]+$", "ab", "a1"),
        (r"^[\S]+$", "a\x85", "a\ufeff"),
        (r"^\s$", "\xa0", "\x1c"),
        (r"\bé", "aé", " é"),
        (r"^a.b$", "a-b", "a\rb"),
        (r"^(?<x>[ab])\k<x>$", "aa", "ab"),
        (r"^(?P<x>a)(?=b)", "ab", "ac"),
        (r"^\u{1F600}\ud83d\ude00$", "😀😀", "😀"),
        (r"^[^]\cJ[$]\$$", "\n\n$$", "\n$$"),
        (r"^\p{Script=Greek}\P{Lu}$", "αb", "αB"),
        (r"^{e}[[:]$", "{e}[", "x["),
        (r"^[]a]$", "]", "b"),
        (r"(?s)^a.b$", "a\nb", "ab"),
    ],
)
def test_patterns_are_ecma_262s(pattern, fits, fails):
    assert errors({"pattern": pattern}, fits) == []
    assert errors({"pattern": pattern}, fails) == [("constraint", "$")]
    closed = {"allOf": [{"patternProperties": {pattern: True}}], "unevaluatedProperties": False}
    assert [cause for cause, _ in errors(closed, {fits: 1, fails: 2})] == ["additional_property"]


def test_a_pattern_that_runs_out_of_time_fails_the_reply_even_under_not(monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS_FOR_A_VALUE", 0.02)
    [violation] = Schema({"items": {"not": {"pattern": "^(a|aa)+$"}}}).violations(["a" * 80 + "b"] * 1000)
    assert violation.cause == "constraint"
    assert "in time" in violation.error.message


@pytest.mark.parametrize("part", [{"enum": ["a"]}, {"$ref": "#/$defs/a"}, {"allOf": [{"type": "string"}]}])
def test_nullable_allows_null_and_nothing_more(part):
    document = {"items": part | {"nullable": True}, "$defs": {"a": {"type": "string"}}}
    assert [path for _, path in errors(document, [None, "a", 1])] == ["$[2]"]


def test_multiples_are_decimal():
    assert errors({"items": {"multipleOf": 0.01}}, [0.07, 1e22, 4.35, "x", 1.005]) == [("constraint", "$[4]")]


def test_formats_are_asserted_only_when_asked():
    dates = {"$schema": "http://json-schema.org/draft-07/schema#", "items": {"format": "date"}}
    value = ["2026-02-28", "next Tuesday", "2026-02-30", "\ud800", 3]
    assert errors(dates, value) == []
    assert [path for _, path in errors(dates, value, formats=True)] == ["$[1]", "$[2]", "$[3]"]


FORMAT_CASES = {
    "date": (["2026-02-28"], ["20260228"]),
    "time": (["10:00:00+01:00"], ["10:00", "10:00:00Z\n"]),
    "date-time": (["2026-01-01T10:00:00.5Z"], ["2026-01-01T10:00:00", "2026-02-30T10:00:00Z"]),
    "duration": (["PT1H30M"], ["1 day", "PT1e9999999999S"]),
    "email": (["a.b+c@d.test", '"a b"@c', "a@[127.0.0.1]"], ["@", "a@", "ask a@b.co", "a@b.co, c@d.co", "é@b.co"]),
    "idn-email": (["é@é.de"], ["é é@b.de"]),
    "hostname": (["a.b", "localhost"], ["a_b", "é.de", "a\n", ""]),
    "idn-hostname": (["é.de"], ["a b"]),
    "ipv4": (["192.0.2.1"], ["192.0.2"]),
    "ipv6": (["::1"], ["::g"]),
    "uri": (["https://a.test/b?c#d"], ["a.test", "https://é.test"]),
    "uri-reference": (["/a"], ["a b"]),
    "iri": (["https://é.test/ü"], ["/ü", "https://a.test/\ud800"]),
    "iri-reference": (["/ü"], ["ü ü"]),
    "uri-template": (["/{a}"], ["/{a"]),
    "uuid": (["2eb8aa08-aa98-11ea-b4aa-73b441d16380"], ["2eb8aa08"]),
    "json-pointer": (["/a"], ["a"]),
    "relative-json-pointer": (["0/a"], ["/a"]),
    "regex": (["^a+$"], ["(", "a{99999999999999999999}"]),
}


@pytest.mark.parametrize("name", sorted(FORMATS))
def test_every_known_format_is_asserted(name):
    """jsonschema passes any text as a format whose package is not installed."""
    good, bad = FORMAT_CASES[name]
    assert [text for text in good + bad if errors({"format": name}, text, formats=True)] == bad


def tagged(kind, **fields):
    return {"type": "object", "properties": {"kind": {"const": kind}, **fields}, "required": ["kind", *fields]}


UNION = {"anyOf": [tagged("bug", level={"enum": ["low"]}), tagged("wish", votes={"type": "integer"})]}


@pytest.mark.parametrize(
    ("document", "value", "expected"),
    [
        (UNION, {"kind": "wish", "level": "low"}, [("required", "$.votes")]),
        (UNION, {"kind": "rant", "votes": 1}, [("enum", "$.kind")]),
        (UNION, {"votes": "many"}, [("type", "$.votes"), ("required", "$.kind")]),
        (UNION, {}, [("required", "$.kind")]),
        (UNION, 3, [("type", "$")]),
        ({"oneOf": [{"const": "a"}, {"const": "b"}]}, "c", [("enum", "$")]),
        ({"anyOf": [{"minLength": 5}, {"pattern": "x"}]}, "c", [("constraint", "$")]),
        ({"oneOf": [{"type": "number"}, {"type": "integer"}]}, 1, [("constraint", "$")]),
    ],
)
def test_union_gives_the_errors_of_the_branch_that_was_meant(document, value, expected):
    assert errors(document, value) == expected


@pytest.mark.parametrize("keyword", ["oneOf", "anyOf"])
def test_recursive_union_checks_each_child_once(keyword):
    """At 40 levels, checking each child once for each branch would never end."""
    branches = [tagged(kind, of={"$ref": "#"}) for kind in ("not", "all", "any")]
    document = {keyword: [*branches, tagged("leaf", n={"type": "integer"})]}
    for leaf, expected in ((1, []), ("x", [("type", "$" + ".of" * 40 + ".n")])):
        value = {"kind": "leaf", "n": leaf}
        for _ in range(40):
            value = {"of": value, "kind": "any"}
        assert errors(document, value) == expected


@pytest.mark.parametrize("draft", ["draft-04", "draft-07", "draft/2020-12"])
def test_a_plain_field_gets_the_same_errors_as_one_behind_a_reference(draft):
    fields = {
        "a": {"type": "integer", "minimum": 3, "multipleOf": 2},
        "b": {"type": "string", "pattern": "^x", "nullable": True},
        "c": {"enum": [1, "x"]},
    }
    referred = {key: {"$ref": f"#/definitions/{key}"} for key in fields}
    top = {"$schema": f"http://json-schema.org/{draft}/schema", "definitions": fields}
    plain, behind = (Schema(top | {"items": {"properties": each}}) for each in (fields, referred))
    records = [{"a": 4, "b": None, "c": 1}, {"a": 1, "b": "y", "c": True}, {"b": 2}, 7]
    assert plain.violations(records) == behind.violations(records)
    paths = [error.path for _, error in plain.violations(records)]
    assert paths == ["$[1].a", "$[1].a", "$[1].b", "$[1].c", "$[2].b"]
