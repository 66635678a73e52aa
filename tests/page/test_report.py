"""`pfse replay --report` in Chromium, opened as a mailed file would be."""

import csv
import re

import pytest
from playwright.sync_api import expect

from stream_app.model.records import timestamp
from tests.support.alerts import write_csv
from tests.support.cli import pfse
from tests.support.engine import HOUR, ORIGIN
from tests.support.faults import OVER, PAIR, QUIET, SETTINGS, WHOLE, events
from tests.support.forecasts import save_rules
from tests.support.kafka_site import flags
from tests.support.paging import CHEAP, machine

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
    expect(page.locator("#problems")).to_contain_text(
        "heat → noise came too seldom. If it is a fault, lengthen window"
    )
    expect(page.locator("#misses")).to_contain_text("It came too seldom: it was reported within")

    page.goto(report([]))
    expect(page.locator("#quality")).to_contain_text("0 accepted")
    page.close()


@pytest.fixture
def written(browser, tmp_path):
    """Replays rows of (source, type, seconds, probability), and opens their report."""
    page = browser.new_page(java_script_enabled=False)

    def write(rows, *options):
        feed = write_csv(tmp_path / "feed.csv", [(s, t, ORIGIN + at, p) for s, t, at, p in rows])
        result = pfse("replay", feed, "--report", tmp_path / "report.html", "--only", "problems", *options)
        assert result.exit_code == 0, result.stderr
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield write
    page.close()


def fleet_of(count):
    """Each machine has a fault of its own, and the later the fault, the longer it lasts."""
    spells = ((n, (2 * HOUR + 60 * n, 600 + 3000 * (n == count - 1))) for n in range(count))
    return [e for n, spell in spells for e in machine(f"m{n}", 4 * HOUR, spell, types=(f"a{n}", f"b{n}"))]


def test_the_worst_problem_comes_first_and_the_time_line_has_them_all(written, tmp_path):
    (tmp_path / "types.csv").write_text("type,severity\na7,critical\na0,info\nb0,info\n")
    page = written(fleet_of(45), "--dimension", tmp_path / "types.csv", *flags(CHEAP))
    names = page.locator(".story h3").all_inner_texts()
    assert (len(names), names[:2], names[-1]) == (45, ["a7 → b7", "a44 → b44"], "a0 → b0")
    expect(page.locator("#time-line a")).to_have_text([re.compile(f": {name}$") for name in names])
    second = page.locator(".story").nth(1)
    expect(second.locator(".facts")).to_have_text(
        re.compile(r"about 54 times\s+over \d\dm \d+s from 2026-03-01 02:44\s+on m44\s+still open\s+score")
    )
    expect(page.locator(".story").nth(2)).to_be_in_viewport()
    colours = {
        page.locator(".story").nth(n).evaluate("e => getComputedStyle(e).borderLeftColor") for n in (0, 1, 44)
    }
    assert len(colours) == 3


def test_the_time_line_has_every_spell(written):
    spells = [(hour * HOUR, 1200) for hour in (3, 6, 9, 12)]
    page = written(machine("pump", 14 * HOUR, *spells), *flags(CHEAP))
    assert [row.locator(".fault").count() for row in page.locator("#time-line svg.warning").all()] == [3, 1]


def test_paper_has_every_detail_and_a_phone_every_column(written, tmp_path):
    rules = save_rules(tmp_path / "rules.jsonl", {"episode": ["R", "S"], "target": "a0", "within": 600})
    shared = [e for name in ("a-machine-with-a-long-name", "x") for e in machine(name, 4 * HOUR, (9000, 900))]
    page = written(
        [*fleet_of(8), *shared, *machine("few", 4 * HOUR, (9000, 240), types="XY")],
        "--forecasts",
        rules,
        *flags(CHEAP),
    )
    expect(page.locator(".story .about").last).to_be_hidden()
    page.emulate_media(media="print")
    assert (
        page.locator(".story .about").evaluate_all("all => all.map(e => e.checkVisibility())") == [True] * 9
    )
    page.emulate_media(media="screen")
    page.set_viewport_size({"width": 390, "height": 800})
    page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    for section in ("#forecasts", "#misses", "#routines", "#alerts", ".counts"):
        rights = page.locator(f"{section} td").evaluate_all(
            "all => all.map(e => e.getBoundingClientRect().right)"
        )
        assert rights and max(rights) <= 390, section


def test_forecasts_of_two_horizons_are_scored_apart(written, tmp_path):
    """Of ten targets, two come at once, four after five minutes, two after 30, and two with no warning."""
    leads = [5, 5, *[300] * 4, 1800, 1800]
    rows = [("pump", "A", n * 4 * HOUR, 1.0) for n in range(8)] + [("pump", "end", 44 * HOUR, 1.0)]
    rows += [("pump", "F", n * 4 * HOUR + lead, 1.0) for n, lead in enumerate([*leads, 0, 0])]
    rules = ({"episode": ["A"], "target": "F", "within": within} for within in ("10m", "1h"))
    page = written(rows, "--forecasts", save_rules(tmp_path / "rules.jsonl", *rules))
    assert [row.locator("td").all_inner_texts() for row in page.locator("#forecasts tr").all()[1:]] == [
        ["A", "F", "10m", "4", "2", "2", "50%", "40%", "5m", "–"],
        ["A", "F", "1h", "6", "2", "0", "75%", "60%", "5m", "–"],
    ]
    expect(page.locator("#forecasts")).to_contain_text("A forecast is a hit if")


@pytest.mark.parametrize("strays", [1, 3, 15])
def test_bad_rows_and_stray_dates_have_a_line_and_times_follow_the_zone(written, strays):
    rows = machine("pump", 4 * HOUR, (2 * HOUR, 1800))[:210]
    rows[20:20] = [("pump", "R", 500, "n/a"), ("pump", "", 600, 1.0)]
    rows[40:40] = [("fan", "boot", -9000 * 24 * HOUR + n, 1.0) for n in range(strays)]
    page = written(rows, "--skip-bad", "--timezone", "Asia/Kolkata", *flags(CHEAP))
    quality = page.locator("#quality")
    expect(quality).to_contain_text(re.compile(r"1 as bad_probability. The first is at line 22: .*'n/a'"))
    expect(quality).to_contain_text("1 as bad_type. The first is at line 23")
    expect(quality).to_contain_text(
        re.compile(rf"{strays} events? far .* line 42: boot on fan, dated 2001-07-10 05:30:00")
    )
    expect(page.locator("header")).to_contain_text(
        re.compile("from 2026-03-01 05:3.* Times are in Asia/Kolkata")
    )
    expect(page.locator(".story .length")).to_contain_text("from 2026-03-01 07:30")
    expect(page.locator("#time-line text").first).to_have_text("03-01 06:00")
