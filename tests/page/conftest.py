from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from stream_app.telemetry import intake
from stream_app.web import health
from tests.support.monitoring import program
from tests.support.worker import Worker

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """A page on which a dialog, a script error or a request to another host fails the test.

    Its timers run ten times as fast, so that it polls ten times a second.
    """
    page, troubles = browser.new_page(), []
    page.add_init_script("const later = setTimeout; window.setTimeout = (call, ms) => later(call, ms / 10);")
    page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("console", lambda line: "Content Security Policy" in line.text and troubles.append(line.text))
    page.on("request", lambda request: "//127.0.0.1:" in request.url or troubles.append(request.url))
    yield page
    page.close()
    assert not troubles


@pytest.fixture
def show(page):
    """Makes a worker, and opens its page."""
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.setattr(intake, "QUIET_SECONDS", 600)
        patch.setattr(health, "OLD_SECONDS", 600)

        def opened(*batches, **settings):
            worker = Worker(**settings)
            worker.feed(*batches)
            page.goto(f"http://127.0.0.1:{stack.enter_context(worker.serving())}/")
            return worker

        yield opened
