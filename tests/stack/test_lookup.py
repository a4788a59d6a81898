"""Finding things in a real browser. Set SCREENSHOTS to a folder to keep pictures of the pages."""

import asyncio
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.project import FakeClock, Project, run_once
from tests.provider import Server, record
from tests.traffic.sending import BAD, ingest, span

pytestmark = pytest.mark.stack
NEVER = "0 0 29 2 *"
RUNS, TRACE = 64, 0xABCDEF


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """T-0 is sent for more runs than one page holds, then reworded and failed, then posted to /extract."""
    with Server() as provider:
        project = Project(tmp_path_factory.mktemp("lookup"), provider.url)
        project.setup(1, cron=NEVER)
        with project.monitor(clock := FakeClock(1_700_000_000)) as monitor:
            monitor.start()
            for _ in range(RUNS):
                clock.time += 3600
                asyncio.run(run_once(monitor))
        tickets = [{"id": f"T-{n}", "text": f"Reworded {n}", "tags": ["billing"]} for n in range(20)]
        provider.answer = lambda _: "no"
        project.setup(tickets, cron=NEVER)("run")
        provider.answer = lambda call: record(call.ticket)
        ingest(project, [span(BAD, trace=TRACE)], "--target", "a")
        with project.serving() as client:
            client.post("/extract", json={"id": "T-0", "text": "From a customer"}).raise_for_status()
            *old, reworded, extracted = (r for r in project.exported("--source", "all") if r["ticket"] == "T-0")
            yield project, client, [each["id"] for each in old], reworded, extracted


@pytest.fixture(scope="module")
def page(site):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page(base_url=str(site[1].base_url))
        browser.close()


def look(page, name):
    for width in (390, 1280):
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth") <= width, f"{name} overflows"
        for scheme in ("light", "dark") if (folder := os.environ.get("SCREENSHOTS")) else ():
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=f"{folder}/{name}-{width}-{scheme}.png")


def test_tickets_that_share_an_id_are_told_apart(site, page):
    project, _, old, reworded, extracted = site
    page.goto("/history?target=a&ticket=T-0")
    expect(page.locator("main pre").first).to_have_text("Reworded 0")
    expect(page.locator("form .example")).to_have_count(1)
    look(page, "wordings")
    page.locator(".others a", has_text=f"{RUNS} results").click()
    expect(page.locator("main pre").first).to_have_text("Fault 0")
    page.locator(".others a", has_text="Production's calls").click()
    expect(page.locator("main pre").first).to_have_text("From a customer")
    page.goto(f"/history?target=a&ticket=T-0&before={old[0]}&after={reworded['id']}")
    expect(page.locator("main")).to_contain_text("different texts were sent")
    for result in (reworded, extracted):
        page.goto(f"/results/{result['id']}")
        expect(page.locator("a.good")).to_have_count(0)
    page.goto("/results?ticket=T-0")
    expect(page.locator("a.example", has_text="another wording")).to_have_count(48)
    shown = project("show", "T-0").out
    assert all(words in shown for words in ("Reworded 0", f"show {old[-1]}", f"show {extracted['id']}"))


def test_a_history_compares_the_two_that_were_chosen_in_time_order(site, page):
    old = site[2]
    for first, second in (("before", "after"), ("after", "before")):
        page.goto(f"/history?target=a&ticket=T-0&after={old[-1]}")
        page.locator(f"[name={first}][value='{old[-9]}']").check()
        page.get_by_role("button", name="Older").click()
        page.locator(f"[name={second}][value='{old[1]}']").check()
        page.get_by_role("button", name="Compare").click()
        for side, name in (("Before", old[1]), ("After", old[-9])):
            card = page.locator("section", has=page.get_by_role("heading", name=side))
            expect(card.get_by_role("link")).to_have_attribute("href", f"./results/{name}")
    look(page, "history")


def test_a_bad_filter_says_what_is_wrong_with_it(site, page):
    project, client, *_ = site
    for query, words in {
        "field=severity": 'there is no filter "field"; did you mean "wrong"?',
        "ticket=T-99": 'no stored result has the ticket "T-99"',
        "run=999": "run 999 has no stored results",
        "tag=nope": 'there is no tag "nope"; choose from billing',
        "since=1h&until=2h": "is after until",
        "wrong=Severity": 'there is no scored field "Severity"; did you mean "severity"?',
    }.items():
        assert page.goto(f"/results?{query}").status == 400
        expect(page.locator("main")).to_contain_text(words)
        assert words in client.get(f"/api/results?{query}").json()["error"]
    look(page, "filter")
    page.get_by_label("wrong field").fill("severity")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("main")).to_contain_text("No stored result fits")
    assert 'there is no tag "nope"; choose from billing' in project("failures", "--tag", "nope").err
    assert "is after until" in project("export", "--since", "1h", "--until", "2h").err


def test_the_search_box_finds_each_kind_of_name_and_every_address_has_a_page(site, page):
    _, client, _, reworded, _ = site
    [traffic] = client.get("/api/results?source=traffic").json()["results"]
    assert page.goto("/nope/deeper").status == 404
    look(page, "missing")
    for words, place in {
        reworded["id"]: f"/results/{reworded['id']}",
        f" {reworded['trace_id'].upper()} ": f"/results/{reworded['id']}",
        f"00-{TRACE:032x}-{1:016x}-01": f"/results/{traffic['id']}",
        "#1": "/incidents/1",
        "T-0": "/history?target=a&ticket=T-0",
        "a": "/targets/a",
        "nothing": "/search?q=nothing",
    }.items():
        page.get_by_role("searchbox").first.fill(words)
        page.keyboard.press("Enter")
        expect(page).to_have_url(place)
    expect(page.locator("main")).to_contain_text("Nothing stored goes by")
    look(page, "search")
    page.goto("/targets")
    expect(page).to_have_url("/")
    assert ((answer := client.get("/api/nope")).status_code, list(answer.json())) == (404, ["error"])
