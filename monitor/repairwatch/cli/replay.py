"""`replay`: judge stored replies again, with no calls."""

from repairwatch.cli.display.output import Cell, print_json, say
from repairwatch.cli.display.tables import print_table
from repairwatch.cli.options import AsJson, ConfigFile, SchemaFile, Since, Tag, TargetName, Until
from repairwatch.core.words import count
from repairwatch.service.archive import Archive
from repairwatch.service.queries import replay as use_case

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
    """Judge stored replies again, by today's rules or another schema, and list what changed. Nothing is stored."""
    with Archive.open(config_file) as archive:
        found, kinds = use_case.replay(archive, archive.filter(target, None, tag, since, until), schema)
    if as_json:
        print_json(found)
        return
    skipped = f"; {count(found.pruned, 'result')} had no text left to judge" if found.pruned else ""
    say(f"Replies judged again: {found.replies:,}. Changed: {found.changed:,}{skipped}.")
    if found.changes:
        say()
        print_table(["replies", "was", "is now"], [[f"{n:,}", *kind] for kind, n in kinds.most_common()], range(1))
        rows: list[list[Cell]] = [
            [c.id, c.target, c.ticket, str(c.attempt), c.before.label, c.after.label]
            for c in found.changes[:MAX_PRINTED]
        ]
        say()
        print_table(["id", "target", "ticket", "attempt", "was", "is now"], rows)
        if found.changed > MAX_PRINTED:
            say(f"… and {found.changed - MAX_PRINTED:,} more; --json lists up to {use_case.MAX_LISTED:,}.")
