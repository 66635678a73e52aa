"""`pfse replay --report` in Chromium, opened as a mailed file would be."""

import csv

import pytest
from playwright.sync_api import expect

from stream_app.model.records import timestamp
from tests.support.cli import pfse
from tests.support.faults import OVER, PAIR, QUIET, SETTINGS, WHOLE, events
from tests.support.kafka_site import flags

SCRIPT = "<script>alert(1)</script>"
IMAGE = '"><img src=x onerror=alert(2)>'


@pytest.fixture
def report(tmp_path):
    """Replays some batches, and gives the address of their report."""

    def write(batches, *options):
        feed, path = tmp_path / "<b>feed.csv", tmp_path / "report.html"
        with feed.open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["source", "type", "time", "probability"])
            for each in batches:
                rows = zip(each.type, each.time.tolist(), each.probability, strict=True)
                writer.writerows([each.sources[0], each.types[t], timestamp(at), p] for t, at, p in rows)
        result = pfse("replay", feed, "--report", path, "--only", "problems", *flags(SETTINGS), *options)
        assert result.exit_code == 0, result.stderr
        return path.as_uri()

    return write


@pytest.mark.parametrize("scripts", [True, False])
def test_the_report_tells_the_story_and_names_stay_text(browser, report, tmp_path, scripts):
    table = tmp_path / "codes.csv"
    table.write_text("code,description\n22,</td><i>Link down\n")
    chain = f"{SCRIPT} → 22 (</td><i>Link down) → 33"
    faulty = [events(part, IMAGE, (SCRIPT, "22", "33")) for part in (QUIET, PAIR, WHOLE, OVER)]
    fan = [events(part, "fan", ("open", "blow", SCRIPT)) for part in (WHOLE, OVER)]
    address = report([*faulty, *fan], "--dimension", table)
    page, seen = browser.new_page(java_script_enabled=scripts, viewport={"width": 380, "height": 700}), []
    page.on("request", lambda request: seen.append(request.url))
    page.on("dialog", lambda dialog: (seen.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda line: seen.append(line.text))
    page.goto(address)

    expect(page.locator("h1")).to_have_text("Backtest of <b>feed.csv")
    expect(page.locator("#time-line a")).to_have_text(f"On {IMAGE}: {chain}")
    expect(page.locator(".story h3")).to_have_text(chain)
    expect(page.locator(".story")).to_contain_text("From 2026-03-01 00:30:")
    expect(page.locator(".story figure" if scripts else ".story li")).to_have_count(3)
    expect(page.locator("#quality")).to_contain_text("In steps of 1s")
    expect(page.locator("#routines")).to_contain_text(f"open → blow → {SCRIPT}")
    expect(page.locator("main script, img, i, h1 b")).to_have_count(0)
    assert page.locator("html").evaluate("node => node.scrollWidth") <= 380
    assert seen == [address]
    page.close()


def test_a_problem_that_is_open_at_the_end_runs_to_its_last_occurrence(browser, report):
    page = browser.new_page()
    page.goto(report([events(part) for part in (QUIET, PAIR, WHOLE)]))
    expect(page.locator(".story")).to_contain_text("to 2026-03-01 01:19:")
    expect(page.locator(".story")).to_contain_text("still open at the end")

    page.goto(report([events(part) for part in (QUIET, PAIR)], "--alert-count", 60))
    expect(page.locator("#problems")).to_contain_text("No problem would have been opened")
    expect(page.locator("#misses")).to_contain_text("heat → noisepump fails “frequent”")

    page.goto(report([]))
    expect(page.locator("#quality")).to_contain_text("0 accepted")
    page.close()
