"""`replay`: judge stored replies again, with no calls."""

from collections import Counter

from repairwatch.cli.options import AsJson, ConfigFile, SchemaFile, Since, Tag, TargetName, Until, make_filter, reading
from repairwatch.cli.output import Cell, draw, print_json, say, table
from repairwatch.core.judge import judge
from repairwatch.core.result import Attempt, Diagnosis
from repairwatch.documents import Document
from repairwatch.store.results import Results
from repairwatch.suite.load import load_schema
from repairwatch.words import count

MAX_LISTED = 10_000
MAX_PRINTED = 30


def replay(
    config_file: ConfigFile = None,
    schema: SchemaFile = None,
    target: TargetName = None,
    tag: Tag = None,
    since: Since = None,
    until: Until = None,
    as_json: AsJson = False,
) -> None:
    """Judge stored replies again under today's reader, or another schema, and list what changed. Nothing is stored."""
    replies = pruned = 0
    kinds: Counter[tuple[str, str]] = Counter()
    changes: list[Document] = []
    with reading(config_file) as (config, database):
        checked = load_schema(schema or config.suite.schema_file)
        for item in Results(database).stream(make_filter(config, database, target, None, tag, since, until)):
            pruned += item.pruned
            for attempt in item.result.attempts:
                if item.pruned or not attempt.reply:
                    continue
                replies += 1
                before, after = _judgement(attempt), _judgement(judge(attempt.reply, checked))
                if before != after:
                    kinds[_label(before), _label(after)] += 1
                    if len(changes) < MAX_LISTED:
                        where = {"id": item.id, "target": item.target, "ticket": item.ticket.id}
                        changes.append(where | {"attempt": attempt.number, "before": before, "after": after})
    if as_json:
        print_json({"replies": replies, "changed": kinds.total(), "pruned": pruned, "changes": changes})
        return
    skipped = f"; {count(pruned, 'result')} had been pruned" if pruned else ""
    say(f"Replies judged again: {replies:,}. Changed: {kinds.total():,}{skipped}.")
    if changes:
        say()
        draw(table(["replies", "was", "is now"], [[f"{n:,}", *kind] for kind, n in kinds.most_common()], range(1)))
        rows: list[list[Cell]] = [
            [c["id"], c["target"], c["ticket"], str(c["attempt"]), _label(c["before"]), _label(c["after"])]
            for c in changes[:MAX_PRINTED]
        ]
        say()
        draw(table(["id", "target", "ticket", "attempt", "was", "is now"], rows))
        if len(changes) > MAX_PRINTED:
            say(f"… and {kinds.total() - MAX_PRINTED:,} more; --json lists up to {MAX_LISTED:,}.")


def _judgement(found: Attempt | Diagnosis) -> Document:
    return {"verdict": found.verdict, "causes": found.causes, "wrappers": found.wrappers}


def _label(judgement: Document) -> str:
    wrappers = f" (in {', '.join(judgement['wrappers'])})" if judgement["wrappers"] else ""
    return (", ".join(judgement["causes"]) or "valid") + wrappers
