"""One browser for all journeys. Each has a server of its own, which as a fork costs little."""

import pytest
from playwright.sync_api import sync_playwright

from tests.conftest import eventually
from tests.page.browsing import Tab, start_browser


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield start_browser(playwright) or pytest.skip("Chromium is not installed")


class Site:
    """`goalgraph serve`, and a browser profile that must meet no script error and ask no other host."""

    def __init__(self, cli, context):
        self.cli = cli
        self.context = context
        self.troubles = []
        self.origins = []
        context.on("weberror", lambda event: self.troubles.append(event.error))
        context.on("console", lambda line: "Content Security" in line.text and self.troubles.append(line.text))
        context.on("request", lambda it: it.url.startswith((*self.origins, "blob:")) or self.troubles.append(it.url))

    def serve(self, *flags, port=0):
        self.process = self.cli.fork("serve", "--port", port, *flags)
        self.url = eventually(lambda: self.printed()[0].endswith("\n") and self.printed()[0]).split()[-1]
        self.origins.append(self.url.partition("?")[0])

    def printed(self):
        return [file.read_text() if file.exists() else "" for file in self.process._outputs]

    def open(self, place=""):
        if not self.origins:
            self.serve()
        page = self.context.new_page()
        page.goto(f"{self.url}#{place}")
        return Tab(page)


@pytest.fixture
def site(browser, cli, server):
    permissions = ["clipboard-read", "clipboard-write"]
    with browser.new_context(reduced_motion="reduce", permissions=permissions) as context:
        yield (site := Site(cli, context))
    assert not site.troubles
    assert "Traceback" not in site.printed()[1]
