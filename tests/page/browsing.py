"""Chromium, and one tab of it as a user works it."""

import os
import shutil

from playwright.sync_api import expect

expect.set_options(timeout=30_000)

_SET_HIDDEN = """value => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
}"""


def start_browser(playwright):
    """Not in a test's own temp folder, whose path is too long for Chromium's socket."""
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    environment = os.environ | {"TMPDIR": "/tmp"}
    return program and playwright.chromium.launch(executable_path=program, env=environment, args=["--disable-gpu"])


class Tab:
    def __init__(self, page):
        self.page = page

    def __call__(self, selector):
        return self.page.locator(selector)

    @property
    def dialog(self):
        return self("dialog[open]")

    def button(self, name):
        """In the open dialog, if there is one."""
        scope = self.dialog if self.dialog.count() else self.page
        return scope.get_by_role("button", name=name, exact=True)

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def press(self, *names):
        for name in names:
            self.button(name).click()

    def confirm(self, name):
        self.dialog.get_by_role("button", name=name, exact=True).click()
        expect(self.dialog).to_have_count(0)

    def fill(self, values):
        for label, value in values.items():
            self.field(label).fill(value)

    def send(self, text):
        self.field("Message").fill(text)
        self.field("Message").press("Enter")

    def follow(self, name):
        self.page.get_by_role("link", name=name).click()

    def option(self, label):
        return self("#options button").filter(has=self.page.locator("b").get_by_text(label, exact=True))

    def shows(self, selector, *texts):
        for text in texts:
            expect(self(selector)).to_contain_text(text)

    def lacks(self, selector, text):
        expect(self(selector)).not_to_contain_text(text)

    def set_hidden(self, hidden):
        """A headless browser shows every tab, so the page is told."""
        self.page.evaluate(_SET_HIDDEN, hidden)

    def tab_to(self, target):
        """By keyboard alone."""
        expect(target).to_be_enabled()
        handle = target.element_handle()
        for _ in range(60):
            if handle.evaluate("it => it === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        raise AssertionError(f"the keyboard does not reach {target}")

    def fits_its_window(self):
        overflowing = "all => all.filter(it => it.scrollWidth > it.clientWidth).map(it => it.id || it.tagName)"
        return not self("html, #scroller, #review, #question, dialog[open] .fields").evaluate_all(overflowing)
