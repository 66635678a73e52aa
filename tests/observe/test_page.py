import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.faults import OVER, PAIR, QUIET, WHOLE, events
from tests.support.monitoring import program
from tests.support.worker import Worker

SCRIPT = "<script>alert(1)</script>"
IMAGE = "<img src=x onerror=alert(2)>"

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """A page on which a dialog, a script error or a request to another host fails the test."""
    page, troubles = browser.new_page(), []
    page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("console", lambda line: "Content Security Policy" in line.text and troubles.append(line.text))
    page.on("request", lambda request: "//127.0.0.1:" in request.url or troubles.append(request.url))
    yield page
    page.close()
    assert not troubles


def test_an_incident_appears_grows_and_resolves_without_a_reload(page):
    worker, chain = Worker(), (SCRIPT, "noise", "trip")
    worker.feed(events(QUIET, IMAGE, chain))
    with worker.serving() as port:
        page.goto(f"http://127.0.0.1:{port}/")
        expect(page.locator("#firing")).to_contain_text("Nothing is firing")
        expect(page.locator("#status")).to_have_text("Healthy")
        page.evaluate("window.notReloaded = true")

        worker.feed(events(PAIR, IMAGE, chain))
        expect(page.locator(".incident .headline")).to_have_text(f"{SCRIPT} → noise")
        expect(page.locator(".incident h3")).to_have_text(IMAGE)
        expect(page.locator("#sources")).to_contain_text(SCRIPT)
        expect(page.locator("main script, main img")).to_have_count(0)
        expect(page).to_have_title("(1) pfse")

        worker.feed(events(WHOLE, IMAGE, chain))
        expect(page.locator(".incident .headline")).to_have_text(f"{SCRIPT} → noise → trip")
        drawing = page.locator(".incident figure").first
        labels = drawing.locator("text").all_text_contents()
        shares = [
            float(pie.get_attribute("stroke-dasharray").split()[0]) for pie in drawing.locator(".pie").all()
        ]
        assert sorted(labels) == ["80%", "90%", "95%"]
        assert [f"{share:.0%}" for share in shares] == labels
        assert [pie.get_attribute("cx") for pie in drawing.locator(".pie").all()] == ["0%", "50%", "100%"]

        worker.feed(events(OVER, IMAGE, chain))
        expect(page.locator("#resolved summary")).to_contain_text(f"{SCRIPT} → noise → trip")
        expect(page.locator(".incident")).to_have_count(0)
        assert page.evaluate("window.notReloaded")
    expect(page.locator("#status")).to_have_text("No connection")


def test_long_names_fit_a_phone_and_a_source_can_be_found(page):
    worker, source, chain = Worker(), "s" * 256, ("a" * 256, "b" * 256, "c" * 256)
    worker.feed(events(QUIET, "Boiler"), *(events(part, source, chain) for part in (QUIET, PAIR, WHOLE)))
    page.set_viewport_size({"width": 360, "height": 700})
    with worker.serving() as port:
        page.goto(f"http://127.0.0.1:{port}/")
        expect(page.locator(".incident figure").first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.get_by_label("Find a source").fill("boil")
        expect(page.locator(".source h3")).to_have_text(["Boiler"])
