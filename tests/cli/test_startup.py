import re
import subprocess
import sys

import pytest

from tests.surface import COMMANDS

HEAVY = {"numpy", "httpx", "fastapi", "jinja2", "prometheus_client", "pydantic", "jsonschema", "rich", "sqlite3"}
REPORT = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"


@pytest.mark.parametrize(
    ("command", "needs"),
    [("--help", set()), ("diagnose", {"jsonschema"}), ("status", {"rich", "sqlite3"})],
)
def test_a_command_loads_only_what_it_needs(project, command, needs):
    code = [sys.executable, "-c", f"{REPORT}; from repairwatch.cli import main; main()", command]
    done = subprocess.run(code, cwd=project.setup().folder, input="{}", capture_output=True, text=True, check=False)
    loaded = HEAVY & set(done.stderr.split())
    assert (loaded - {"pydantic"} if needs else loaded, bool(done.stdout)) == (needs, True)  # typer uses it on options


def test_a_misspelt_command_is_refused_with_the_nearest(project):
    done = project("statsu")
    assert (done.code, "status" in done.err) == (2, True)


def test_help_names_a_flags_value_and_not_its_python_type(project):
    for command in COMMANDS:
        assert re.findall(r"--[\w-]+ <(?:list|str|int|float|path).*", project(command, "--help").out) == [], command
