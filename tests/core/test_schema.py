from enum import Enum

import pytest
from pydantic import BaseModel, ConfigDict, Field

from repairwatch import InputError, Schema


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
