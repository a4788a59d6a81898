"""What the demo's provider does, and when."""

import asyncio
import itertools
import json
import shutil
import time
from collections.abc import Mapping
from pathlib import Path

from repairwatch.config.load import DEFAULT_PATH
from repairwatch.core.clock import Clock
from repairwatch.demo import silent
from repairwatch.demo.provider import RecordedProvider, Serving, recording_of
from repairwatch.service.monitor import Monitor

TARGET = "demo"
# Its model stays the same, and its users begin to send harder tickets.
INPUTS_TARGET = "support"
_RECORDED = "Demo: the replies are recorded from a real model, SmolLM2-360M, at several quantizations."
NOTICE = (
    f"{_RECORDED} The swaps between them, the outage, the clock and production's traffic are simulated."
    f' The replies of "{silent.TARGET}" were recorded with another prompt than the demo shows.'
)
LIVE_NOTICE = f"{_RECORDED} The swap between two of them is simulated, every ten minutes."
HOURS = (Serving.GOOD, Serving.GOOD, Serving.OUTAGE, Serving.GOOD, Serving.SWAPPED)
LIVE_INTERVAL = "15s"
LIVE_FIRST_SWAP = 60
LIVE_PHASE = 600


class BackdatedClock(Clock):
    """Lets the story's hourly runs lie in the past."""

    hours_ago = 0.0

    def now(self) -> float:
        return time.time() - self.hours_ago * 3600


def demo_target(every: str, recording: Path) -> dict[str, str | int]:
    """The target names no port, so its setup is the same in every process, and it outlives the provider."""
    replayed = {"adapter": "replay", "recording": str(recording)}
    return {"name": TARGET, **replayed, "model": "smollm2-360M", "max_tokens": 128, "every": every}


def connect(monitor: Monitor, provider: RecordedProvider) -> None:
    """Sends the demo's calls over HTTP to the provider, which can swap the recording and have an outage."""
    runner = monitor.runners[TARGET]
    over_http = runner.target.model_copy(update={"adapter": "openai", "base_url": provider.base_url, "recording": None})
    runner.sender.call_like(runner.sender_for(over_http))


def write_config(folder: Path) -> Path:
    """Writes the demo's config and files. Later runs in the folder go on from where the story ends."""
    folder.mkdir(parents=True, exist_ok=True)
    good, swapped = recording_of(Serving.GOOD), recording_of(Serving.SWAPPED)
    for recording in (good, swapped):
        shutil.copyfile(recording, folder / recording.name)
    loud = demo_target("1h", Path(swapped.name))
    hint = f'# To watch it recover, set recording = "{good.name}" and run it a few times.'
    silent.write_files(folder)
    quiet = demo_target("1h", silent.recording_name(silent.HOURS[-1])) | silent.SETTINGS
    tables = [
        _table("[[targets]]", loud),
        _table("[[targets]]", demo_target("1h", Path(good.name)) | {"name": INPUTS_TARGET}),
        _table("[[targets]]", quiet),
        _table(f"[suites.{silent.TARGET}]", silent.SUITE),
    ]
    path = folder / DEFAULT_PATH
    path.write_text("\n".join([f"# {NOTICE}", hint, *tables]), "utf-8")
    return path


def _table(header: str, keys: Mapping[str, object]) -> str:
    return f"{header}\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


def serve_silently(monitor: Monitor, quantization: str) -> None:
    runner = monitor.runners[silent.TARGET]
    recording = monitor.config.folder / silent.recording_name(quantization)
    runner.sender.call_like(runner.sender_for(runner.target.model_copy(update={"recording": recording})))


async def swap_now_and_then(provider: RecordedProvider) -> None:
    """For `serve`: the alert fires a minute or two after the start, resolves, and comes round again."""
    await asyncio.sleep(LIVE_FIRST_SWAP)
    for provider.serving in itertools.cycle((Serving.SWAPPED, Serving.GOOD)):
        await asyncio.sleep(LIVE_PHASE)
