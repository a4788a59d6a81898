"""`serve`: the scheduler and the web server."""

import asyncio
import logging
import signal
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from repairwatch.cli.display.output import replay_notice
from repairwatch.cli.options import DEFAULT_PORT, ConfigFile, Host, ModelName, Port, PresetNames, TargetNames
from repairwatch.config.load import build_config
from repairwatch.config.presets import presets_with_keys
from repairwatch.core.log import event
from repairwatch.demo.provider import RecordedProvider, Serving, recording_of
from repairwatch.demo.story import LIVE_INTERVAL, LIVE_NOTICE, connect, demo_target, swap_now_and_then
from repairwatch.probing.supervisor import Supervisor
from repairwatch.service.monitor import Monitor
from repairwatch.service.reload import Reloader
from repairwatch.service.shards import Shard
from repairwatch.service.workspace import Selection, optional_config, reached_at, select
from repairwatch.telemetry.logs import start_logging


def serve(
    config_file: ConfigFile = None,
    host: Host = "127.0.0.1",
    port: Port = DEFAULT_PORT,
    target: TargetNames = None,
    preset: PresetNames = None,
    model: ModelName = None,
    auto: Annotated[
        bool,
        Option("--auto", help="If the config has no targets: probe each preset whose key is set, or else the demo."),
    ] = False,
    log_json: Annotated[bool, Option("--log-json", "--json", help="Log one JSON object per line.")] = False,
    shard: Annotated[
        str,
        Option(metavar="I/N", help="Be server I of N that split the targets. Those on one quota stay together."),
    ] = "1/1",
    public_url: Annotated[
        str | None, Option(metavar="URL", help="Where people reach this server, in place of the config's public_url.")
    ] = None,
) -> None:
    """Probe on schedule, and serve /metrics, /healthz, the pages and the API. Edits are taken up as it runs."""
    # FastAPI takes a third of a second to import, which the other commands need not pay.
    from repairwatch.web.server import listen, serve_until_stopped

    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there is something to reload
    start_logging(logging.INFO, log_json)
    own = Shard.parse(shard)
    with ExitStack() as stack:
        jobs: list[Any] = []
        provider = None

        def chosen() -> Selection:
            selection = select(config_file, target, preset, model)
            return replace(selection, config=reached_at(selection.config, public_url))

        config = optional_config(config_file) if auto else None
        if config and not config.targets and not (preset := preset or presets_with_keys()):
            provider = stack.enter_context(RecordedProvider())
            targets = build_config(
                {"targets": [demo_target(LIVE_INTERVAL, recording_of(Serving.GOOD))]}, Path()
            ).targets
            config = config.model_copy(update={"targets": targets})
            jobs.append(partial(swap_now_and_then, provider))
            notice = LIVE_NOTICE
            event(logging.INFO, "no target and no key: probing the demo's recorded replies")
        else:
            selection = chosen()
            config, targets = selection.config, selection.targets
            if notice := replay_notice(targets):
                event(logging.INFO, notice)
        monitor = stack.enter_context(Monitor(reached_at(config, public_url), targets, shard=own))
        if not monitor.targets:
            event(
                logging.WARNING,
                "there is nothing to probe: the config has no target, or none for this shard",
                shard=shard,
            )
        if provider:
            connect(monitor, provider)
        listener = stack.enter_context(listen(host, port))
        monitor.start()
        for runner in monitor.runners.values():
            runner.is_urgent = runner.has_something_to_show()
        supervisor = Supervisor(monitor.store, monitor.runners)
        reloader = Reloader(monitor, chosen, supervisor.start_runners)
        jobs += [partial(supervisor.run_forever, monitor.start), monitor.keep_watch]
        jobs += [] if provider else [reloader.keep_watch]
        asyncio.run(serve_until_stopped(monitor, listener, jobs, supervisor.problem, notice, reloader.ask))
