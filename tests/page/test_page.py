"""The page in Chromium, on a real engine and fleet stage with no broker."""

import itertools
import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from stream_app.engine.result import StepResult
from stream_app.model.batch import Batch, concatenate
from stream_app.model.rejections import Rejection
from stream_app.settings.values import MINUTE, SECOND
from stream_app.telemetry import intake
from tests.support.detectors import BURSTS, bursting, register
from tests.support.engine import batch_of
from tests.support.faults import OVER, PAIR, QUIET, START, WHOLE, events

SCRIPT = "<script>alert(1)</script>"
IMAGE = "<img src=x onerror=alert(2)>&#%/?"


def firing(source="pump", chain=("heat", "noise", "trip")):
    return [events(part, source, chain) for part in (QUIET, PAIR, WHOLE)]


def many(sources):
    """The fault on each of these sources, with their chains."""
    return [concatenate(parts) for parts in zip(*itertools.starmap(firing, sources), strict=True)]


def figure(card, label):
    return card.locator("dl > div", has_text=label).locator("b")


def test_a_card_follows_its_fault_from_rise_to_end(page, show):
    chain = (SCRIPT, "noise", "trip")
    worker, card = show(events(QUIET, IMAGE, chain)), page.locator(".problem")
    expect(page.locator("#problems")).to_contain_text("No problem is open.")
    expect(page.locator("#status")).to_have_text("Healthy")
    page.evaluate("window.notReloaded = true")

    rise = events(PAIR, IMAGE, chain)
    worker.feed(rise.take(rise.time < START + 42 * MINUTE))
    expect(card.locator(".headline")).to_have_text(f"{SCRIPT} → noise")
    expect(card.locator(".where")).to_have_text(f"On {IMAGE}")
    expect(card).to_contain_text("steady")
    expect(page.locator("main script, main img")).to_have_count(0)
    expect(page).to_have_title("(1) pfse")
    early = float(figure(card, "In the last 20m").inner_text())

    worker.feed(rise.take(rise.time >= START + 42 * MINUTE), events(WHOLE, IMAGE, chain))
    expect(card.locator(".headline")).to_have_text(f"{SCRIPT} → noise → trip")
    expect(card.locator(".trend svg")).to_have_attribute(
        "aria-label", re.compile(r"From [\d.]+ to 3\d, against")
    )
    assert early < float(figure(card, "In the last 20m").inner_text())
    expect(card.locator("dl")).to_contain_text(re.compile(r"Last occurred01:1\d"))
    pies = card.locator("figure").first.locator(".pie").all()
    assert sorted(float(pie.get_attribute("stroke-dasharray").split()[0]) for pie in pies) == [0.8, 0.9, 0.95]
    assert [pie.get_attribute("cx") for pie in pies] == ["0%", "50%", "100%"]

    end = events(OVER, IMAGE, chain)
    worker.feed(end.take(end.time < START + 92 * MINUTE))
    expect(card).to_contain_text("stopped")
    expect(card.locator("dl")).to_contain_text("Last occurred01:19 11\u00a0min ago")

    worker.feed(end.take((end.time >= START + 92 * MINUTE) & (end.time < START + 102 * MINUTE)))
    expect(card.locator(".tag.warn")).to_have_text("dying down")
    expect(figure(card, "In the last 20m")).to_have_text("0")

    worker.feed(end.take(end.time >= START + 102 * MINUTE))
    expect(page.locator("#closed")).to_contain_text(re.compile(r"00:30 to 01:19 · peak \d\d in 20m"))
    expect(page.locator("#resolved summary")).to_contain_text(f"{SCRIPT} → noise → trip")
    expect(card).to_have_count(0)
    assert page.evaluate("window.notReloaded")


@pytest.mark.parametrize(("status", "body"), [(502, {"error": "bad gateway"}), (200, {"login": "needed"})])
def test_a_bad_poll_gives_a_notice_in_sight_and_the_next_one_clears_it(page, show, status, body):
    page.set_viewport_size({"width": 800, "height": 300})
    show(*firing())
    expect(page.locator(".problem")).to_be_visible()
    page.locator("footer").scroll_into_view_if_needed()
    page.route("**/state.json*", lambda route: route.fulfill(status=status, json=body))
    expect(page.locator(".notice.bad")).to_contain_text(re.compile(r"how things stood \d+\ss ago"))
    expect(page.locator(".notice")).to_be_in_viewport()
    expect(page.locator("#status")).to_have_text("No connection")
    expect(page.locator("main")).to_have_css("opacity", "1")
    expect(page.locator(".problem")).to_have_count(1)
    page.unroute("**/state.json*")
    expect(page.locator("#status")).to_have_text("Healthy")
    expect(page.locator(".notice")).to_have_count(0)


def test_a_feed_that_stops_or_goes_bad_is_not_healthy(page, show, monkeypatch):
    worker = show(events(QUIET))
    expect(page.locator("#status")).to_have_text("Healthy")
    monkeypatch.setattr(intake, "QUIET_SECONDS", 0)
    expect(page.locator("#status .warn")).to_have_text("No events")
    expect(page.locator("#problems .warn")).to_be_visible()

    monkeypatch.setattr(intake, "QUIET_SECONDS", 600)
    letter = Rejection(
        0, 0, "bad_time", f"{SCRIPT} is no time", json.dumps({IMAGE: "hunter2"}).encode(), "pump", 500
    )
    step = StepResult([letter.dead_letter(partition=0, offset=7)])
    step.counts.rejected["bad_time"] = 500
    worker.report(step)
    expect(page.locator("#status")).to_have_text("Dropping events")
    page.get_by_role("link", name="Dropped").click()
    expect(page.locator(".drop")).to_contain_text(
        f"offset 7 · 500 events{SCRIPT} is no timeIts fields: {IMAGE}"
    )
    for path in ("drops.json", "source.json?name=pump"):
        answer = page.request.get(page.url.partition("#")[0] + path).text()
        assert "is no time" in answer and "hunter2" not in answer
    page.locator(".drop").get_by_role("link", name="pump").click()
    expect(page.locator("#source")).to_contain_text("Dropped500")


def test_a_worker_that_is_restoring_gives_no_all_clear(page, show):
    monitor = show().monitor
    monitor.ready = False
    expect(page.locator("#status")).to_have_text("Not ready")
    expect(page.locator("#problems")).to_contain_text("not known yet")
    expect(page.locator("#sources")).to_contain_text("cannot list its sources just now")


def test_search_puts_the_exact_name_first(page, show):
    codes = np.arange(500, dtype=np.int32)
    names = [f"pump-{code + 1}" for code in codes[:-1]] + ["a-pump-1"]
    worker = show(Batch(names, ["on"], codes, 0 * codes, np.full(500, START), np.ones(500)))
    page.get_by_label("Find a source").fill("Pump-1")
    expect(page.locator("#sources .pages")).to_contain_text("of 112")
    assert page.locator(".source h3").all_inner_texts()[:3] == ["pump-1", "pump-10", "pump-11"]
    page.reload()
    expect(page.get_by_label("Find a source")).to_have_value("Pump-1")
    expect(page.locator(".source h3").first).to_have_text("pump-1")
    worker.feed(events(QUIET, "pump-199"))
    page.get_by_role("link", name="Busiest first").click()
    expect(page.locator(".source h3").first).to_have_text("pump-199")


def test_each_view_has_an_address_that_opens_it_again(page, show):
    show(*firing(IMAGE))
    for link, shown in [
        (".source h3 a", "#source"),
        ("#firing summary > a", ".card.incident"),
        (".problem .headline a", "#parts"),
    ]:
        page.locator(link).click()
        expect(page.locator(shown)).to_contain_text(IMAGE)
        address = page.url
        page.goto("about:blank")
        page.goto(address)
        expect(page.locator(shown)).to_contain_text(IMAGE)
    page.context.grant_permissions(["clipboard-read"])
    page.get_by_role("button", name="Copy").click()
    assert page.evaluate("navigator.clipboard.readText()") == f"pfse accept {address.partition('=')[2]}"
    page.goto(f"{address}0")
    expect(page.locator("main")).to_contain_text("There is no such problem")


def every_page(page, section, selector):
    texts, pager = [], page.locator(f"{section} .pages")
    while True:
        expect(pager).to_contain_text(re.compile(f"^{len(texts) + 1}–"))
        texts += page.locator(f"{section} {selector}").all_inner_texts()
        if pager.get_by_text("Next").get_attribute("aria-disabled") == "true":
            return texts
        pager.get_by_text("Next").click()


def test_every_problem_and_incident_can_be_reached(page, show):
    sources = [(f"pump-{n}", (f"a{n}", f"b{n}", f"c{n}")) for n in range(25)]
    show(*many(sources))
    assert every_page(page, "#firing", "summary b") == [name for name, _ in sources]
    assert every_page(page, "#problems", ".where a") == [name for name, _ in sources]
    page.locator("#problems .below").get_by_text("Previous").click()
    expect(page.locator(".problem")).to_have_count(20)
    expect(page.locator(".problem").first).to_be_in_viewport()


def test_every_episode_of_a_source_can_be_reached(page, show):
    rows = np.arange(9 * 30)
    times = START + (rows // 9 * 30 + rows % 9) * SECOND
    batch = Batch(
        ["mixer"],
        list("abcdefghi"),
        np.zeros(270, np.int32),
        (rows % 9).astype(np.int32),
        times,
        np.ones(270),
    )
    show(batch)
    page.get_by_role("link", name="mixer").click()
    expect(page.locator("#source")).to_contain_text("warming up")
    episodes = every_page(page, "#episodes", ".chain")
    assert len(set(episodes)) == int(figure(page.locator("#source"), "Episodes").inner_text()) > 200
    page.get_by_label("Find a type").fill("G → h → i")
    expect(page.locator("#episodes .chain").last).to_have_text("g → h → i")


def test_a_redraw_keeps_focus_selection_and_open_evidence(page, show):
    other = ("x", "y", "z")
    worker = show(events(QUIET), concatenate([events(PAIR), events((0, 50), "fan", other)]))
    summary = page.locator("#firing details", has_text="pump").locator("summary")
    summary.press("Enter")
    page.evaluate("getSelection().selectAllChildren(document.querySelector('.accept code'))")
    summary.focus()
    command = page.locator(".accept code").inner_text()
    worker.feed(events(WHOLE), events(WHOLE, "fan", other))
    expect(page.locator(".problem")).to_have_count(2)
    expect(summary).to_contain_text("trip")
    expect(summary).to_be_focused()
    expect(page.locator("#firing details[open]")).to_have_count(1)
    assert page.evaluate("getSelection().toString()") == command


def test_long_names_fit_a_phone_and_stay_apart(page, show):
    chain = tuple(f"{'plant.line.' * 20}{end}" for end in ("heat", "noise", "trip"))
    show(*firing("s" * 256, chain))
    expect(page.locator(".problem .lanes bdi")).to_have_text(
        [re.compile(f"^….{{1,12}}{c[220:]}$") for c in chain]
    )
    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.locator(".problem figure").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize("chain", [("חום", "רעש", "תקלה"), ("11", "22", "33")])
def test_right_to_left_names_do_not_reverse_a_chain(page, show, chain):
    show(*firing("משאבה", chain))
    lefts = """(node, names) => names.map((name) => {
        const walker = document.createTreeWalker(node, NodeFilter.SHOW_TEXT), range = new Range();
        while (!walker.nextNode().data.includes(name));
        const at = walker.currentNode.data.indexOf(name);
        range.setStart(walker.currentNode, at);
        range.setEnd(walker.currentNode, at + 1);
        return range.getBoundingClientRect().left;
    })"""
    for selector in (".problem .headline", ".problem .sentence"):
        places = page.locator(selector).evaluate(lefts, chain)
        assert places == sorted(set(places))


def test_a_code_is_explained_and_an_old_count_says_when_it_was(page, show, tmp_path):
    table = tmp_path / "codes.csv"
    table.write_text(f"code,description\n11,{SCRIPT}\n33,Link down\n")
    worker = show(*firing("7", ("11", "22", "33")), dimension=table)
    for selector in (".problem .headline", ".problem .sentence", "#firing summary", ".source"):
        expect(page.locator(selector)).to_contain_text(f"11 ({SCRIPT}) → 22 → 33 (Link down)")
    worker.now += 60 * MINUTE
    expect(page.locator(".problem dt").first).to_have_text("In the 20m to 01:19")


def test_a_forecast_is_shown_until_it_closes(page, show, tmp_path):
    rules = tmp_path / "rules.jsonl"
    rules.write_text('{"episode": ["noise"], "target": "trip", "within": 3600}\n')
    worker = show(events(QUIET), events(PAIR), forecasts=rules)
    expect(page.locator("#forecasts article").first).to_contain_text(
        re.compile("trip on pump.*After noise at")
    )
    worker.feed(events(WHOLE), events(OVER))
    expect(page.locator("#outcomes .tag").first).to_have_text("late")
    score = r"tripwithin 1h after noise1 of \d+ came true in time, and \d+ too soon to be forecast"
    expect(page.locator("#scores")).to_contain_text(re.compile(score))
    expect(page.locator("#forecasts")).to_have_count(0)


def test_the_finding_of_a_new_detector_has_a_card(page, show, monkeypatch):
    register(monkeypatch, BURSTS)
    show(batch_of(bursting()[:200]))
    expect(page.locator(".problem .headline")).to_have_text("alarm")
    expect(page.locator(".problem .tag", has_text="burst")).to_be_visible()
    expect(page.locator(".problem .sentence")).to_contain_text(
        "On pump, alarm came about 60 times in a window."
    )
    expect(page.locator("#firing .incident")).to_contain_text("alarm")
