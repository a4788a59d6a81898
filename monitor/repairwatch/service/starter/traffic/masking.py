"""Masks e-mail addresses, card numbers and phone numbers in text that is about to be written to a file."""

import json
import re
from functools import lru_cache
from typing import Any

from phonenumbers import Leniency, PhoneNumberMatch, PhoneNumberMatcher, is_valid_number
from stdnum import luhn

from repairwatch.core.request import ChatMessage
from repairwatch.traffic.requests import MASKS

_EMAIL = re.compile(r"[\w.%+'-]{1,64}(?:@|%40)[\w-]{1,63}(?:\.[\w-]{1,63}){0,8}\.[^\W\d_]{2,24}")
_DIGIT_GROUPS = re.compile(r"\d+(?:[ \u00a0.-]{1,3}\d+)*")
_CARD_LENGTHS = range(13, 20)
# A number without a country code is tried as one of each of these. The last three have no trunk prefix that would
# tell it from an order number, so it must be written in groups.
_REGIONS = ("US", "GB", "DE", "FR", "IN", "JP", "AU")
_GROUPED_REGIONS = ("ES", "IT", "BR")
_AMERICAN = re.compile(r"\d{3}\W{1,2}\d{3}\W\d{4}\b")
_DATE_OR_ADDRESS = re.compile(r"\d{4}([./-])\d\d?\1\d\d?\b|\d\d?([./-])\d\d?\2\d{4}\b|\d{1,3}(\.\d{1,3}){3}$")
_MOST_TRIES = 10**9  # the library gives up after this many false starts, and would leave the rest unmasked


def reminder(is_masked: bool) -> str:
    masks = "E-mail addresses, phone numbers and card numbers are masked, but names and the like are not."
    return (
        f"This is production's text. {masks if is_masked else 'Nothing is masked.'} "
        "Read it before it is sent anywhere: probes send it to the provider."
    )


@lru_cache(maxsize=256)  # most turns are the same in every call
def masked(text: str) -> str:
    text = _EMAIL.sub(MASKS["email"], text)
    text = _DIGIT_GROUPS.sub(lambda run: _without_cards(run[0]), text)
    for region in (*_REGIONS, *_GROUPED_REGIONS) if len(re.findall(r"\d", text)) >= 7 else ():
        leniency = Leniency.POSSIBLE if region == "US" else Leniency.VALID
        for match in reversed(list(PhoneNumberMatcher(text, region, leniency, _MOST_TRIES))):
            if _is_phone_number(match, region):
                text = text[: match.start] + MASKS["phone"] + text[match.end :]
    return text


def masked_turn(turn: ChatMessage) -> ChatMessage:
    calls = tuple(call._replace(arguments=_masked_arguments(call.arguments)) for call in turn.calls)
    return turn._replace(content=masked(turn.content), calls=calls)


def _masked_arguments(text: str) -> str:
    """Masks a tool call's arguments. They must stay JSON, so a masked number becomes a string."""

    def number(written: str) -> Any:
        return int(written) if masked(written) == written else masked(written)

    if masked(text) == text:
        return text
    try:
        return masked(json.dumps(json.loads(text, parse_int=number), ensure_ascii=False))
    except (ValueError, RecursionError):
        return masked(text)


def _without_cards(run: str) -> str:
    """A card's groups may stand among others, as in `4242 4242 4242 4242 12 28`."""
    groups, kept, done = list(re.finditer(r"\d+", run)), [], 0
    for at, first in enumerate(groups):
        digits, end = "", 0
        for group in groups[at : at + 6] if first.start() >= done and len(first[0]) >= 4 else ():
            digits += group[0]
            if len(digits) in _CARD_LENGTHS and 2 <= int(digits[0]) <= 6 and luhn.is_valid(str(int(digits))):
                end = group.end()
        if end:
            kept += [run[done : first.start()], MASKS["card"]]
            done = end
    return "".join(kept) + run[done:]


def _is_phone_number(match: PhoneNumberMatch, region: str) -> bool:
    written = match.raw_string
    if _DATE_OR_ADDRESS.match(written):
        return False
    if region in _GROUPED_REGIONS:
        return bool(re.search(r"\d[ )-]+\d", written))
    return "+" in written or bool(_AMERICAN.search(written)) or is_valid_number(match.number)
