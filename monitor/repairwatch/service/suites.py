"""Loads the suites of targets, some of which may only listen."""

from collections.abc import Sequence
from functools import cache

from repairwatch.config.model import Config, Target
from repairwatch.config.suite_files import SuiteFiles
from repairwatch.suite.load import Suite, load_suite, load_suites
from repairwatch.suite.messages import Template, read_template
from repairwatch.suite.schemas import load_schema


def suites_of(config: Config, targets: Sequence[Target]) -> dict[str, Suite]:
    """Returns each target's suite by the target's name. For a target that only listens, only the schema is read."""

    @cache
    def without_tickets(name: str | None) -> Suite:
        files = config.suite if name is None else config.suites[name]
        return Suite(Template.of_task("{text}"), load_schema(files.schema_file, formats=files.formats), ())

    probed = load_suites(config, [target for target in targets if target.is_probed])
    return {target.name: probed.get(target.name) or without_tickets(target.suite) for target in targets}


def template_of_suite(files: SuiteFiles) -> Template:
    """Reads no tickets, since they may be many, or may be the file that is yet to be written."""
    if files.messages:
        return read_template(files.messages)
    return load_suite(files.model_copy(update={"tickets": None})).template
