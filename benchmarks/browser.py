"""Real browsers for the tests and benchmarks of pages."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from benchmarks.harness import program

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def chromium():
    """A headless browser that makes no requests of its own. Hold it in a module-scoped fixture."""
    path = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=[*OFFLINE, "--disable-gpu"])
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def firefox():
    """Debian's own Firefox, driven over WebDriver BiDi. Playwright's profile turns its background requests off."""
    path = program("firefox-esr")
    with sync_playwright() as playwright:
        browser = playwright.firefox.launch(channel="moz-firefox", executable_path=path)
        try:
            yield browser
        finally:
            browser.close()
