import re
from collections import Counter
from pathlib import Path

import repairwatch
from tests.provider import completion, record
from tests.surface import public_names
from tests.test_docs import EVERYTHING

CODE = re.findall(r"```.*?```|`[^`]+`", EVERYTHING, re.DOTALL)
SHOWN = set(re.findall(r"[\w-]+", " ".join(CODE)))
PINNED = Path(__file__).with_name("public_names.txt")


def is_documented(name):
    """Only what the manual shows is a promise. A name counts as shown if its last word stands there as code."""
    return name.startswith("route") or re.findall(r"[\w-]+", name)[-1] in SHOWN


def test_public_names_are_never_taken_away_or_added_by_accident(project, provider):
    project.setup(20, requests_per_day=10_000)
    for _ in range(2):
        project("run")
    provider.answer = lambda call: completion(record(severity="?") if call.number < 15 else record(), model="other")
    found, pinned = set(public_names(project)), set(PINNED.read_text().splitlines())
    assert sorted(pinned - found) == [], "programs rely on these: keep them working"
    new = sorted(filter(is_documented, found - pinned))
    assert not new, f"these become a promise; add them to {PINNED.name}:\n" + "\n".join(new)


def test_each_class_name_has_one_meaning():
    sources = Path(repairwatch.__file__).parent.rglob("*.py")
    names = Counter(name for path in sources for name in re.findall(r"(?m)^class (\w+)", path.read_text("utf-8")))
    assert [name for name, times in names.items() if times > 1] == []
