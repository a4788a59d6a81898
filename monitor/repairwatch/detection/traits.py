"""Takes a reply apart into traits that can be compared one by one. None of them holds free text."""

import base64
import json
import math
import re
import unicodedata
import zlib
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from enum import StrEnum
from functools import lru_cache
from itertools import islice, pairwise
from typing import Any, NamedTuple

from repairwatch.core.result import TokenLogprobs
from repairwatch.core.scoring import short_hash, value_hash

MAX_FIELDS = 60
MAX_WORDED_FIELDS = 4
WORDING_SIZE = 256
BLANK, TEXT, NUMBER, LIST, NULL = "empty or 'N/A'", "text", "a number", "a list", "null"
_LONGEST_LABEL = 60
_LONGEST_TEXT_READ = 8000
_FEWEST_WORDS = 3
_LARGEST_LABELLED_NUMBER = 100
_BLANK = re.compile(
    r"[\W_]*(?:n/?a|n\.a|none|null|nil|unknown|undefined|tbd|not (?:applicable|available|provided))?[\W_]*", re.I
)
# Scripts without spaces give a token for each character.
_TOKEN = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|\w+|\n+|[^\w\s]")
_SCRIPT_NAMES = {"CJK": "Chinese", "HIRAGANA": "Japanese", "KATAKANA": "Japanese", "HANGUL": "Korean"}
_SCRIPTS = {"CYRILLIC", "GREEK", "ARABIC", "HEBREW", "THAI", "DEVANAGARI", "BENGALI", "TAMIL", "GEORGIAN", "ARMENIAN"}


class TraitKind(StrEnum):
    """The kinds of trait, in order of how easy a change in them is to explain."""

    VALUE = "value"  # a value that the schema names, or else what sort of value it is
    ITEM = "item"  # whether a list holds a value that the schema names
    SCRIPT = "script"
    SIZE = "size"
    AMOUNT = "amount"
    LENGTH = "length"
    LAYOUT = "layout"
    WORDING = "wording"
    LOGPROBS = "logprobs"
    EXACT = "exact"  # a hash


ORDERED_KINDS = (TraitKind.SIZE, TraitKind.AMOUNT, TraitKind.LENGTH)
# A record that lacks such a trait has this value of it.
ABSENT = {TraitKind.VALUE: NULL, TraitKind.ITEM: "no"}


class Trait(NamedTuple):
    """`field` is a dotted path, or empty for the whole reply. `item` is the value that a list may hold."""

    kind: TraitKind
    field: str = ""
    item: str = ""

    @property
    def key(self) -> str:
        return f"{self.kind}\0{self.field}\0{self.item}"

    @staticmethod
    @lru_cache(maxsize=4096)
    def of(key: str) -> "Trait":
        kind, field, item = key.split("\0", 2)
        return Trait(TraitKind(kind), field, item)


def traits_of_record(
    record: Any, schema_words: Collection[str], clean: Callable[[str], str], *, has_wording: bool = True
) -> dict[str, str]:
    """Returns the record's traits by `Trait.key`. `clean` is applied to each free text first."""
    found: dict[str, str] = {}
    worded = MAX_WORDED_FIELDS if has_wording else 0
    for path, values in islice(_columns(record, schema_words).items(), MAX_FIELDS):
        found |= {trait.key: value for trait, value in _traits_of(path, values, schema_words, clean, worded > 0)}
        worded -= Trait(TraitKind.WORDING, path.removesuffix("[]")).key in found
    return found


def layout_of(text: str, record: Any) -> dict[str, str]:
    """How the JSON is spaced, and the order of its keys."""
    opening = re.search(r'[{\[](\s*)(?:"(?:[^"\\]|\\.){0,200}"\s*:( ?))?', text)
    gap, space = (opening[1], opening[2]) if opening else ("", "")
    spacing = f"indented by {len(gap.rpartition(chr(10))[2])}" if "\n" in gap else "on one line" if space else "compact"
    order = short_hash(json.dumps(list(record) if isinstance(record, dict) else None))
    return {Trait(TraitKind.LAYOUT).key: spacing, Trait(TraitKind.EXACT, item="key order").key: f"{order >> 16:x}"}


def logprobs_of(tokens: Sequence[TokenLogprobs]) -> dict[str, str]:
    """A candidate is known by a hash of itself and the tokens before it, since only then do two replies compare."""
    found: dict[str, float] = {}
    before = ""
    for each in tokens:
        found |= {f"{short_hash(before + chr(0) + token) >> 28:x}": round(logprob, 3) for token, logprob in each.top}
        before += each.token
    return {Trait(TraitKind.LOGPROBS).key: json.dumps(found, separators=(",", ":"))} if found else {}


def amount_of(kind: TraitKind, step: float) -> float:
    """The size, number or length that a step of an ordered trait stands for."""
    if kind is TraitKind.SIZE:
        return step
    return math.copysign((2 ** (abs(step) / 12) - 1) / (100 if kind is TraitKind.AMOUNT else 1), step)


def _step(amount: float) -> str:
    """Rounds an amount to steps of 6%, so that a history holds few values, and no exact amount."""
    return str(round(math.copysign(12 * math.log2(1 + min(abs(amount), 1e30)), 1 if amount > 0 else -1)))


def _columns(record: Any, schema_words: Collection[str]) -> dict[str, list[Any]]:
    """The values at each path. A path through a list has a value for each of its items."""
    columns: dict[str, list[Any]] = {}
    waiting = deque([("" if isinstance(record, dict) else "$", record)])
    while waiting:
        path, value = waiting.popleft()
        if path:
            columns.setdefault(path, []).append(value)
        if isinstance(value, dict):  # a key that the schema does not name may be free text itself
            inside = ((key if key in schema_words else "*", item) for key, item in value.items())
            waiting += ((f"{path}.{key}" if path else key, item) for key, item in inside)
        elif isinstance(value, list):
            waiting += ((f"{path}[]", item) for item in value)
    return columns


def _traits_of(
    path: str, values: Sequence[Any], schema_words: Collection[str], clean: Callable[[str], str], has_wording: bool
) -> Iterator[tuple[Trait, str]]:
    labels = [_label(value, schema_words) for value in values]
    if "[]" in path or "*" in path:
        path = path.removesuffix("[]")
        yield from (
            (Trait(TraitKind.ITEM, path, label), "yes") for label in labels if label not in (TEXT, NUMBER, LIST, None)
        )
    elif labels[0]:
        yield Trait(TraitKind.VALUE, path), labels[0]
    if lists := [value for value in values if isinstance(value, list)]:
        yield Trait(TraitKind.SIZE, path), str(min(sum(map(len, lists)), 100))
    numbers = [value for value in values if type(value) in (int, float)]
    texts = [clean(value[:_LONGEST_TEXT_READ]) for value, label in zip(values, labels, strict=True) if label == TEXT]
    if numbers:
        yield Trait(TraitKind.AMOUNT, path), _step(100 * sum(max(-1e30, min(each, 1e30)) for each in numbers))
    if texts or NUMBER in labels:
        yield Trait(TraitKind.EXACT, path), f"{value_hash([*texts, *numbers]) >> 16:x}"
    if text := "\n".join(texts)[:_LONGEST_TEXT_READ]:
        yield Trait(TraitKind.LENGTH, path), _step(len(text))
        yield Trait(TraitKind.SCRIPT, path), _script(text)
        is_prose = has_wording and (" " in text or not text.isascii())
        if is_prose and len(tokens := _TOKEN.findall(text)) >= _FEWEST_WORDS:
            yield Trait(TraitKind.WORDING, path), _wording(tokens)


def _label(value: Any, schema_words: Collection[str]) -> str | None:
    if isinstance(value, str):
        is_named = value in schema_words and 0 < len(value) <= _LONGEST_LABEL
        return value if is_named else BLANK if len(value) < 30 and _BLANK.fullmatch(value) else TEXT
    if isinstance(value, dict | list):
        return LIST if isinstance(value, list) else None
    if isinstance(value, bool) or value is None:
        return json.dumps(value)
    return str(int(value)) if abs(value) <= _LARGEST_LABELLED_NUMBER and value == int(value) else NUMBER


def _script(text: str) -> str:
    """The scripts other than Latin that it has letters of."""
    names = {unicodedata.name(letter, "").partition(" ")[0] for letter in set(text) if not letter.isascii()}
    found = {_SCRIPT_NAMES.get(name, name.title()) for name in names if name in _SCRIPTS or name in _SCRIPT_NAMES}
    return " and ".join(sorted(found)) or "Latin"


def _wording(tokens: Sequence[str]) -> str:
    """Words and pairs of words, hashed into a few signed sums (Weinberger and others 2009, ICML) of length 1.

    A model's habits show most in how it opens and closes, so those words count again. No word can be read back.
    """
    weights = dict.fromkeys([*tokens, *map(" ".join, pairwise(tokens))], 1.0)
    edge = math.sqrt(len(weights) / 15)
    weights |= {f"^{' '.join(tokens[:size])}": edge for size in (1, 2, 3, 5, 8, 16)}
    weights |= {f"{' '.join(tokens[-size:])}$": edge for size in (1, 2, 4)}
    sums = [0.0] * WORDING_SIZE
    for feature, weight in weights.items():
        place = zlib.crc32(feature.encode("utf-8", "surrogatepass")) * 0x9E3779B1 >> 20
        sums[place % WORDING_SIZE] += weight if place & WORDING_SIZE else -weight
    length = math.hypot(*sums) or 1
    return base64.b64encode(bytes(round(127 * each / length) % 256 for each in sums)).decode()
