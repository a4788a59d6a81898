"""Set SCREENSHOTS to a folder to keep pictures of the pages."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

pytestmark = pytest.mark.stack


def test_three_clicks_lead_from_the_overview_to_a_malformed_reply(project):
    with project.serving("--serve", command="demo") as client, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, width, scheme in (("desktop", 1280, "light"), ("dark", 1280, "dark"), ("phone", 390, "dark")):
            page = browser.new_page(viewport={"width": width, "height": 900}, color_scheme=scheme)
            problems, fetched = [], []
            page.on("console", lambda message, found=problems: message.type == "error" and found.append(message.text))
            page.on("pageerror", lambda error, found=problems: found.append(error))
            page.on("request", lambda request, found=fetched: found.append(request.url))

            def look(step, page=page, name=name, width=width):
                assert page.evaluate("document.documentElement.scrollWidth") <= width, f"{step} overflows"
                if folder := os.environ.get("SCREENSHOTS"):
                    page.screenshot(path=f"{folder}/{name}-{step}.png", full_page=True)

            page.goto(str(client.base_url))
            look("overview")
            page.locator("a.drifting").click()
            expect(page.locator(".callout").first).to_contain_text("served model changed")
            expect(page.locator("figure svg")).to_have_count(4)
            look("target")
            page.locator(".group", has=page.locator("h3 code", has_text="syntax")).locator("a.example").first.click()
            expect(page.locator(".attempts pre .mistake").first).to_be_visible()
            look("ticket")
            page.goto(str(client.base_url.join("/docs")))
            expect(page.get_by_text("/extract").first).to_be_visible()
            assert problems == []
            assert all(url.startswith((str(client.base_url), "data:")) for url in fetched)
        browser.close()
