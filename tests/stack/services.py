"""Starts real servers on loopback for the stack tests, installing them into a cache on first use."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import httpx

from tests.project import eventually

ROOT = Path(__file__).parents[2]
CACHE = Path(os.environ.get("REPAIRWATCH_CACHE", Path.home() / ".cache" / "repairwatch"))
UV = os.environ.get("UV") or shutil.which("uv") or str(ROOT / ".tools" / "bin" / "uv")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def output_of(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextlib.contextmanager
def service(command, log, ready, seconds=60, **options):
    """Runs `command` until the block ends. `ready` is a URL that answers 200, or a function."""
    with log.open("w") as file:
        child = subprocess.Popen([*map(str, command)], stdout=file, stderr=file, start_new_session=True, **options)

    def is_up():
        assert child.poll() is None, log.read_text()
        return ready() if callable(ready) else httpx.get(ready).status_code == 200

    try:
        eventually(is_up, seconds)
        yield child
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGTERM)
        child.wait(30)
