"""Puts incidents into words."""

from collections.abc import Sequence

from repairwatch.core.words import count, moment, percent
from repairwatch.detection.incidents import ChangeEvidence, Incident, Kind, Move, TraitShift
from repairwatch.detection.rates.explain import name_of
from repairwatch.detection.served import SERVED_NAMES, describe_served, describe_served_with
from repairwatch.detection.signals import REFUSED, Aspect, Signal, TrafficSignal
from repairwatch.detection.traits import TraitKind
from repairwatch.stats.intervals import describe_rate

_EXPLANATIONS_TOLD = 8
_OTHERS_NAMED = 3
MOVES_TOLD = 3


def title_of(incident: Incident) -> str:
    """A few words for what the incident is about."""
    if incident.is_of_a_rate:
        return name_of(incident.measure)
    if incident.kind is Kind.TRAFFIC_WORSE:
        return f"production's requests that {_WORSE[TrafficSignal(incident.signal)]}"
    if incident.kind is Kind.CHANGED:
        what = "the served model" if incident.signal == Aspect.MODEL else incident.signal.replace("_", " ")
        return f"a change in {what}"
    return "refused tickets" if incident.signal == REFUSED else _TITLES[incident.kind]


_TITLES = {
    Kind.FAILING: "exhaustion above its limit",
    Kind.BLOCKED: "stopped runs",
    Kind.DOWN: "an outage",
    Kind.LOSING_CALLS: "lost calls",
    Kind.CACHED: "cached replies",
    Kind.TRAFFIC_CHANGED: "a change in production's replies",
    Kind.OUTDATED: "probes that differ from production",
}
_GOES_WRONG = {
    Signal.EXHAUSTION: "tickets get no valid record in three attempts",
    Signal.PARSE: "first replies cannot be read as JSON",
    Signal.VALIDATION: "first replies do not fit the schema",
    Signal.WRAPPERS: "first replies come wrapped in a fence or in prose",
    Signal.ACCURACY: "valid records have the wrong `{field}`",
}
_WORSE = {
    TrafficSignal.WITHOUT_RECORD: "end without a valid record",
    TrafficSignal.FAILED: "fail on their first call",
    TrafficSignal.RE_ASKED: "need a re-ask",
    TrafficSignal.LOST: "are lost",
}


def describe(incident: Incident) -> str:
    calls, rates = incident.calls, incident.rates
    mostly = f"; mostly `{calls.cause}`" if calls.cause else ""
    match incident.kind:
        case Kind.CHANGED:
            return _describe_change(incident)
        case Kind.FAILING:
            where = "above" if calls.rate and calls.rate.low > calls.limit else "not yet clearly back under"
            return f"exhaustion is {describe_rate(calls.rate)}, {where} the limit of {percent(calls.limit)}{mostly}"
        case Kind.LOSING_CALLS if incident.signal == REFUSED:
            return f"{percent(rates.current)} of tickets get no reply, up from {percent(rates.healthy)}{mostly}"
        case Kind.LOSING_CALLS:
            return f"{describe_rate(calls.rate)} of recent calls were lost{mostly}"
        case Kind.BLOCKED:
            return f"runs are stopped by `{calls.cause}`"
        case Kind.DOWN:
            return f"no reply to judge: `{calls.cause}`"
        case Kind.CACHED:
            hits, made = calls.cached
            return f"{hits:,} of a run's {count(made, 'call')} came from a cache, and are in no quality figure"
        case Kind.TRAFFIC_WORSE:
            what = _WORSE[TrafficSignal(incident.signal)]
            return f"{percent(rates.current)} of production's requests {what}, up from {percent(rates.healthy)}{mostly}"
        case Kind.TRAFFIC_CHANGED:
            first = next(iter(what_moved(incident.change)), "a field has moved")
            also = [f"`{name}`" for name in incident.change.fields if f"`{name}`" not in first][:_EXPLANATIONS_TOLD]
            return f"production's replies changed: {first}" + f"; also {', '.join(also)}" * bool(also)
        case Kind.OUTDATED:
            traffic = incident.traffic
            calls_made = f"{traffic.differing:,} of production's last {count(traffic.requests, 'call')}"
            return f"{calls_made} differ from the probes in their {' and '.join(traffic.differences)}"
    return incident.explanation


def in_plain_words(incident: Incident) -> str:
    """What has happened, in one sentence without statistics or terms of ours. It has no capital and no full stop."""
    rates, change = incident.rates, incident.change
    if incident.is_of_a_rate:
        now, before = percent(rates.current), percent(rates.healthy)
        what = _GOES_WRONG[Signal(incident.signal)].format(field=incident.field)
        since = "since our own edit, " if incident.kind is Kind.REGRESSED and not rates.has_new_tickets else ""
        return f"{since}{now} of {what}, up from {before}"
    match incident.kind:
        case Kind.CHANGED if incident.signal == Aspect.ANSWERS:
            moved = what_moved(change)
            return "the same tickets now get different answers" + (f": {moved[0]}" if moved else "")
        case Kind.CHANGED:
            return _describe_change(incident).partition(" since ")[0]
        case Kind.FAILING if incident.calls.rate:
            share, limit = percent(incident.calls.rate.value), percent(incident.calls.limit)
            return f"{share} of {_GOES_WRONG[Signal.EXHAUSTION]}, and the limit is {limit}"
        case Kind.DOWN:
            return f"the endpoint gives no replies, because of `{incident.calls.cause}`"
    return describe(incident).partition("; ")[0]


def summarize_rates(incidents: Sequence[Incident]) -> str:
    """Gives the worst incident in plain words with its likeliest reasons, and the others by name."""
    first, *others = incidents
    reasons = describe(first).split("; ")[1:]
    also = ", ".join(title_of(each) for each in others[:_OTHERS_NAMED])
    also += f" and {len(others) - _OTHERS_NAMED} more" * (len(others) > _OTHERS_NAMED)
    return "; ".join([in_plain_words(first), *reasons]) + f". Also worse: {also}" * bool(others)


def describe_ending(incident: Incident) -> str:
    if incident.ended is None:
        return "open"
    return f"{incident.ending} {moment(incident.ended)}" + (f": {incident.note}" if incident.note else "")


def describe_move(move: Move, tickets: int | None = None) -> str:
    way = "differs" if move.old is None else f"{move.old} → {move.new}"
    return f"`{move.field}` {way}" + (f" on {count(tickets, 'ticket')}" if tickets else "")


def what_moved(change: ChangeEvidence) -> list[str]:
    """A phrase for each field or other trait that has moved, the plainest first."""
    found: dict[str, str] = {}
    for shift in change.traits:
        if shift.value is not None or shift.trait.kind is not TraitKind.VALUE:
            found.setdefault(shift.trait.field or shift.trait.kind, describe_trait(shift))
    for move, tickets in change.moves:
        if move.field in change.fields:
            found.setdefault(move.field, describe_move(move, tickets))
    for shift in change.traits:
        found.setdefault(shift.trait.field or shift.trait.kind, describe_trait(shift))
    vague = found.pop(TraitKind.EXACT, None)
    return list(found.values()) or list(filter(None, [vague]))


def describe_trait(shift: TraitShift) -> str:
    (kind, field, item), value = shift.trait, shift.value
    name, shares = f"`{field}`", f"on {_share(shift.after)} of replies, up from {_share(shift.before)}"
    amounts = f"about {shift.after:,.3g}, against {shift.before:,.3g} before"
    match kind:
        case TraitKind.VALUE if value is not None:
            return f"{name} is {value} {shares}"
        case TraitKind.ITEM:
            return f"{name} {({'yes': 'holds', 'no': 'lacks'}).get(value or '', 'has gained or lost')} {item} {shares}"
        case TraitKind.SCRIPT:
            return f"{name} has {f'{value} letters' if value else 'letters of another script'} {shares}"
        case TraitKind.SIZE:
            return f"{name} has {'more' if shift.after > shift.before else 'fewer'} items: {amounts}"
        case TraitKind.AMOUNT:
            return f"{name} is {'higher' if shift.after > shift.before else 'lower'}: {amounts}"
        case TraitKind.LENGTH:
            way = "longer" if shift.after > shift.before else "shorter"
            return f"{name} is {way}: about {shift.after:,.0f} characters, against {shift.before:,.0f} before"
        case TraitKind.LAYOUT:
            return f"the JSON is {value or 'laid out in another way'} {shares}"
        case TraitKind.WORDING:
            return f"{name} is worded differently"
        case TraitKind.LOGPROBS:
            return "the logprobs of the first tokens have moved"
    if not field:
        return f"{'the order of the keys' if item else 'the text'} is new for its ticket {shares}"
    return f"{name} has a value that is unusual for its ticket {shares}"


def summarize_changes(changes: Sequence[Incident]) -> str:
    """One sentence, which names every field that has moved. Each incident has the details."""
    first, *others = changes
    moved = what_moved(first.change)
    if first.signal != Aspect.ANSWERS:
        words = in_plain_words(first)
    elif not moved:
        words = f"answers changed on {first.change.differing:,} of {count(first.change.compared, 'ticket')}"
    else:
        words = f"answers changed: {moved[0].partition(': about ')[0]}"
    also = [f"`{name}`" for name in first.change.fields if f"`{name}`" not in words][:_EXPLANATIONS_TOLD]
    also += [each.signal.replace("_", " ") for each in others if each.signal != Aspect.MODEL]
    parts = [words, f"also {', '.join(also)}"] if also else [words]
    # A new model usually brings a new fingerprint too, so only the first name that changed is given.
    served = [each for incident in changes for each in incident.change.served]
    if served and first.signal != Aspect.MODEL:
        parts.append(describe_served_with(*min(served, key=lambda each: list(SERVED_NAMES).index(each[0]))))
    return "; ".join(parts)


def summary_of(incidents: Sequence[Incident]) -> str:
    """One swap moves several signals. What changed with it is said once."""
    said: list[str] = []
    sentences = []
    for incident in incidents[:_EXPLANATIONS_TOLD]:
        first, *rest = describe(incident).split("; ")
        if incident.is_of_a_rate:
            first = f"{in_plain_words(incident)}, since {moment(incident.since)}"
        sentences.append("; ".join([first, *(part for part in rest if part not in said or "`" in part)]))
        said += rest
    more = len(incidents) - _EXPLANATIONS_TOLD
    return ". Also ".join(sentences) + (f". And {more} more" if more > 0 else "")


def _share(value: float) -> str:
    return f"{value:.1%}" if 0 < value < 0.02 else f"{value:.0%}"


def _describe_change(incident: Incident) -> str:
    change, aspect = incident.change, Aspect(incident.signal)
    since = f"since {moment(incident.since)} (result {change.first_result}, run {incident.first_run})"
    if aspect is Aspect.MODEL:
        return (
            f"{describe_served(*change.served[0])} on {change.differing:,} of {count(change.compared, 'call')} {since}"
        )
    part = percent(change.differing / change.compared)
    tickets = f"{change.differing:,} of {count(change.compared, 'ticket')} ({part})"
    if not change.amounts:
        moves = ", ".join(what_moved(change)[: 2 * MOVES_TOLD])
        return f"answers changed on {tickets} {since}; {moves or 'no field of a valid record moved'}"
    old, new = change.amounts
    if aspect is Aspect.LATENCY:
        return f"latency went from a median of {old / 1000:.2f} s to {new / 1000:.2f} s on {tickets} {since}"
    words = f"{aspect.replace('_', ' ')} went from a median of {old:,.0f} to {new:,.0f} on {tickets} {since}"
    return words + ", which means another tokenizer, template or hidden prompt" * (aspect is Aspect.INPUT_TOKENS)
