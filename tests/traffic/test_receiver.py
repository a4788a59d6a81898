"""OTLP/HTTP, against a real `serve`."""

import asyncio
import gzip
import json
import re
from concurrent.futures import Future
from unittest import mock

import httpx
from fastapi import FastAPI

from repairwatch.config.load import load_config
from repairwatch.service.shards import Shard
from repairwatch.service.traffic.receiver import MAX_BODY_BYTES, Answer
from repairwatch.web import traffic
from tests.project import eventually, samples
from tests.traffic.sending import BAD, LISTENING, export, figures, protobuf, span

JSON, PROTOBUF = {"content-type": "application/json"}, {"content-type": "application/x-protobuf"}
GZIP = {"content-encoding": "gzip"}


def test_every_encoding_is_taken_and_shown_and_bad_bodies_are_refused(project):
    project.setup(tickets=0, **LISTENING)
    with project.serving(env={"REPAIRWATCH_TOKEN": "open-sesame"}) as client:
        assert client.post("/v1/traces", json=export([span()])).status_code == 401
        client.headers["authorization"] = "Bearer open-sesame"
        first = protobuf([span(BAD, "A private matter.", at=0)])
        for body, headers in [
            (first, PROTOBUF),
            (first, PROTOBUF),
            (gzip.compress(protobuf([span(at=100)])), PROTOBUF | GZIP),
            (iter([json.dumps(export([span(at=101)])).encode()]), JSON),
            (gzip.compress(json.dumps(export([span(at=102)], "other")).encode()), JSON | GZIP),
            (b"", PROTOBUF),
        ]:
            answer = client.post("/v1/traces", content=body, headers=headers)
            assert (answer.status_code, answer.headers["content-type"]) == (200, headers["content-type"])
        assert client.post("/v1/logs", json={"resourceLogs": []}).json() == {}
        for body, headers, status in [
            (b"{oops", JSON, 400),
            (b"not gzip", JSON | GZIP, 400),
            (b"{}", {"content-type": "text/plain"}, 415),
            (b"{}", JSON | {"content-encoding": "br"}, 415),
            (bytes(MAX_BODY_BYTES + 1), JSON, 413),
            (iter([bytes(2**20)] * 17), JSON, 413),
            (gzip.compress(bytes(2**22)) * 250, JSON | GZIP, 413),
        ]:
            answer = client.post("/v1/traces", content=body, headers=headers)
            assert (answer.status_code, bool(answer.json()["message"])) == (status, True)

        eventually(lambda: samples(client.get("/metrics").text)["repairwatch_traffic_calls_total", "a", "valid"] == 2)
        metrics = samples(client.get("/metrics").text)
        assert metrics["repairwatch_traffic_failed_ratio", "a"] == 1 / 3
        assert metrics[("repairwatch_traffic_unmatched_calls_total",)] == 1
        assert metrics["repairwatch_traffic_exports_total", "413"] == 3
        [failed] = client.get("/api/results", params={"source": "traffic", "cause": "enum"}).json()["results"]
        assert "only listens" in client.get("/").text
        assert failed["id"] in client.get("/targets/a").text
        assert "A private matter." in client.get(f"/results/{failed['id']}").text
        assert client.post("/extract", json={"text": "Help."}).status_code == 400
    assert "private" not in (project.folder / "serve.log").read_text()
    assert "urgent" not in project("report", "-o", "-").out


def test_what_was_acknowledged_outlives_sigterm_and_calls_to_extract_count_too(project):
    project.setup(traffic={"service": "triage"}, cron="0 0 1 1 *")
    with project.serving() as client:
        assert client.post("/v1/traces", json=export([span(BAD), span(), span(None)])).status_code == 200
        assert client.post("/extract", json={"text": "Fault 1", "id": "T-1"}).status_code == 200
    assert figures(project, "calls", "valid", "without_record", "without_content") == (4, 2, 1, 1)
    assert [each["source"] for each in project.exported("--source", "all")].count("extract") == 1


def test_exports_that_cannot_wait_get_429_with_a_short_retry_after(monkeypatch):
    monkeypatch.setattr(traffic, "MAX_WAITING_BYTES", 3)
    app, answer = FastAPI(), Future()
    receiver = mock.Mock(submit=mock.Mock(return_value=answer))
    app.include_router(traffic.traffic_router(receiver, lambda _: None))

    async def post_three():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as client:
            first = asyncio.create_task(client.post("/v1/traces", json={}))
            while not receiver.submit.called:
                await asyncio.sleep(0)
            second = await client.post("/v1/traces", json={})
            answer.set_result(Answer(200))
            return await first, second, await client.post("/v1/traces", json={})

    answers = asyncio.run(post_three())
    assert [each.status_code for each in answers] == [200, 429, 200]
    assert answers[1].headers["retry-after"] == "1"


def test_a_shard_counts_only_its_own_targets_and_a_killed_serve_loses_nothing(project):
    names = ["a", "b", "c", "d"]
    targets = [LISTENING | {"name": name, "traffic": {"service": name}} for name in names]
    project.setup(tickets=0, others=targets[1:], **targets[0])
    own = [each.name for each in Shard(1, 2).of(load_config(project.config).targets)]
    assert 0 < len(own) < len(names)
    with project.spawn("serve", "--port", "0", "--shard", "1/2") as child:
        try:
            url = next(found[1] for line in child.stderr if (found := re.search(r"url=(\S+)", line)))
            for name in names:
                assert httpx.post(f"{url}/v1/traces", json=export([span(BAD)], name), timeout=60).status_code == 200
        finally:
            child.kill()
        child.stderr.read()  # it ends when the worker does
    assert [each["name"] for each in project("status", "--json").json["targets"] if each["traffic"]] == own
