import asyncio
import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import httpx
import pytest

from repairwatch.web.server import address_of, listen, serve_until_stopped
from tests.project import eventually, samples
from tests.provider import error, record

NEVER = "0 0 29 2 *"
OPENMETRICS = {"accept": "application/openmetrics-text; version=1.0.0"}


def test_serve_probes_on_schedule_and_restores_its_gauges(project, provider):
    provider.answer = lambda call: "no" if call.number == 0 else record(call.ticket)
    with project.setup().serving("--log-json") as client:
        eventually(lambda: "repairwatch_exhaustion_ratio{" in client.get("/metrics").text)
        assert '# {trace_id="' in client.get("/metrics", headers=OPENMETRICS).text
        assert client.get("/healthz").status_code == 200
    events = [json.loads(line)["event"] for line in (project.folder / "serve.log").read_text().splitlines()]
    assert events == ["serving", "run finished", "stopped"]
    with project.serving() as client:
        metrics = samples(client.get("/metrics").text)
    assert (metrics["repairwatch_exhaustion_ratio", "a"], metrics["repairwatch_tickets_total", "valid", "a"]) == (
        0.1,
        0,
    )
    assert len(provider.calls) == 12


def test_sigterm_ends_calls_in_flight_cleanly(project, provider):
    provider.answer = provider.hang
    with ThreadPoolExecutor() as pool, project.setup(1).serving() as client:
        pool.submit(client.post, "/extract", json={"text": "x"})
        eventually(lambda: len(provider.calls) == 2)
    assert "Traceback" not in (project.folder / "serve.log").read_text()


def test_extract_gives_typed_outcomes_within_quota_and_outside_probe_figures(project, provider):
    answers = {"good": record(), "bad": "no", "lost": error(500)}
    provider.answer = lambda call: answers[call.ticket]
    with project.setup(cron=NEVER, requests_per_day=14).serving() as client:
        replies = [client.post("/extract", json={"text": "x", "id": name}) for name in (*answers, "good")]
        metrics = samples(client.get("/metrics").text)
        assert "/extract" in client.get("/openapi.json").json()["paths"]
        assert "https://" not in client.get("/docs").text
    found = [(r.status_code, r.json()["outcome"], len(r.json()["attempts"])) for r in replies]
    assert found == [
        (200, "valid", 1),
        (422, "validation_budget_exhausted", 3),
        (503, "unavailable", 1),
        (503, "unavailable", 0),
    ]
    assert (replies[0].json()["record"], replies[3].json()["cause"]) == (json.loads(record()), "quota_exhausted")
    assert (
        metrics["repairwatch_extract_requests_total", "valid", "a"],
        metrics["repairwatch_quota_remaining", "a", "requests"],
    ) == (1, 9)
    assert not any(value for key, value in metrics.items() if key[0] == "repairwatch_tickets_total")
    assert (project.exported(), len(project.exported("--source", "extract"))) == ([], 3)
    assert project("status", "--json").target["drift"]["exhaustion"] == "no_data"


def test_a_caller_that_hangs_up_costs_no_more_calls(project, provider):
    provider.answer = lambda call: provider.hang() if call.ticket == "gone" else record()
    with project.setup(cron=NEVER, concurrency=1).serving() as client:
        callers = [HTTPConnection("127.0.0.1", client.base_url.port) for _ in range(3)]
        for caller in callers:
            caller.request("POST", "/extract", '{"text": "x", "id": "gone"}', {"content-type": "application/json"})
            eventually(lambda: provider.calls)
        for caller in reversed(callers):
            client.get("/healthz")
            caller.close()
        assert client.post("/extract", json={"text": "x", "id": "here"}).status_code == 200
    assert [call.ticket for call in provider.calls] == ["gone", "here"]
    assert "Traceback" not in (project.folder / "serve.log").read_text()


def test_bad_requests_are_refused_without_a_call(project, provider):
    bodies = ["{", "[]", "{}", '{"text": 5}', '{"text": " "}', '{"text": "x", "target": "b"}', "[" * 100_000]
    with project.setup(cron=NEVER).serving() as client:
        codes = [
            client.post("/extract", content=b, headers={"content-type": "application/json"}).status_code for b in bodies
        ]
        assert codes == [400] * len(bodies)
        assert (
            client.post("/extract", content='{"text": "x"}', headers={"content-type": "text/plain"}).status_code == 400
        )
        assert client.post("/extract", content=iter([b"x" * 300_000])).status_code == 413
        assert client.get("/", headers={"host": "rebound.example"}).status_code == 400
        with socket.create_connection(("127.0.0.1", client.base_url.port), 10) as raw:
            raw.sendall(b"POST /extract HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999999\r\n\r\n")
            assert raw.recv(100).startswith(b"HTTP/1.1 413")
    assert provider.calls == []


def test_every_route_words_a_bad_request_in_the_same_way(project):
    silence = "/api/targets/a/silence"
    with project.setup(cron=NEVER).serving() as client:
        with socket.create_connection(("127.0.0.1", client.base_url.port), 10) as raw:  # it hangs up in mid-body
            raw.sendall(f"POST {silence} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{{".encode())
        answers = [
            client.post("/extract", json={"txt": "x"}),
            client.post(silence, json={"note": "x", "fro": "2h"}),
            client.get("/api/results?tiket=1"),
            client.get("/api/results?field=severity"),
            client.get("/api/results?limit=0"),
            client.post(silence, content="[]"),
            client.post(silence, content="x" * 70_000),
        ]
        form = client.post("/actions/silence", data={"target": "a", "note": "x"})
    assert [(each.status_code, sorted(each.json()["error"].split("; "))) for each in answers] == [
        (400, ['"text" must be given', 'did you mean "text"?', 'there is no key "txt"']),
        (400, ['"for" must be given', 'did you mean "for"?', 'there is no key "fro"']),
        (400, ['did you mean "ticket"?', 'there is no filter "tiket"']),
        (400, ['did you mean "wrong"?', 'there is no filter "field"']),
        (400, ["limit: Input should be greater than or equal to 1"]),
        (400, ["the body: Input should be an object"]),
        (413, ["the body is larger than 64 KB"]),
    ]
    assert (form.status_code, "must be given" in form.text) == (400, True)
    assert "ClientDisconnect" not in (project.folder / "serve.log").read_text()


@pytest.mark.parametrize("env", [{}, {"REPAIRWATCH_TOKEN": "given"}])
def test_off_loopback_all_but_metrics_and_health_need_the_token(project, env):
    with project.setup(cron=NEVER).serving("--host", "0.0.0.0", env=env) as client:
        token = env.get("REPAIRWATCH_TOKEN") or (project.folder / "state" / "token").read_text().strip()
        paths = ("/metrics", "/healthz", "/", "/docs", "/openapi.json", "/extract", "/results/x")
        assert [client.get(path, headers={"host": "prober"}).status_code for path in paths] == [200] * 2 + [401] * 5
        assert client.get("/", auth=("anyone", token)).status_code == 200
        assert client.get("/", headers={"authorization": f"Bearer {token}"}).status_code == 200
        assert client.get("/", headers={"authorization": f"Bearer {token}x"}).status_code == 401
    assert token not in (project.folder / "serve.log").read_text()


def test_a_taken_port_is_a_clear_error(project, provider):
    done = project.setup()("serve", "--port", provider.server_address[1])
    assert (done.code, "already in use" in done.err, provider.calls) == (2, True, [])


def test_a_background_task_that_dies_is_logged_and_fails_the_health_check(project, caplog):
    async def die():
        raise RuntimeError("a bug")

    async def health(monitor, listener):
        serving = asyncio.create_task(serve_until_stopped(monitor, listener, [die], lambda: None))
        answer = await asyncio.to_thread(eventually, lambda: httpx.get(f"{address_of(listener)}/healthz"))
        signal.raise_signal(signal.SIGTERM)
        await serving
        return answer

    with project.setup().monitor() as monitor, listen("127.0.0.1", 0) as listener:
        assert asyncio.run(health(monitor, listener)).status_code == 503
    assert "a background task has died" in caplog.text
