"""The figures of a running fault in Chromium, at the default window, `every` and `lateness`."""

import itertools
import random
import re
import time

import pytest
from playwright.sync_api import expect

from stream_app.model.records import timestamp
from stream_app.telemetry import intake
from tests.support.engine import HOUR, batch_of, ns
from tests.support.paging import CHEAP, once

DEFAULTS = {
    "window": "1h",
    "every": "1m",
    "keep_for": None,
    "lateness": "30s",
    "min_count": CHEAP["min_count"],
}
BEGIN = 2 * HOUR


def ticking(source, stop):
    dice = random.Random(source)
    return [(source, "tick", at + dice.random() * 14, 1.0) for at in range(0, int(stop) - 15, 15)]


def fault(source, times, types="AB"):
    return [event for at in times for event in once(source, types, at)]


def in_steps(events, stop, length=120):
    """The events up to `stop`, some seconds at a time."""
    events = sorted((each for each in events if each[2] <= stop), key=lambda each: each[2])
    return [batch_of(list(part)) for _, part in itertools.groupby(events, lambda each: each[2] // length)]


def figure(card, label):
    return card.locator("dl > div", has_text=label).locator("dd")


def test_a_card_counts_up_to_the_newest_event_and_shows_the_latest_occurrences(page, show):
    times = [BEGIN + 3 + 20 * n for n in range(103)]
    now = times[-1] + 2 + 5
    events = [*ticking("pump", now), *fault("pump", times), ("pump", "tick", now, 1.0)]
    show(*in_steps(events, now), **DEFAULTS)
    card = page.locator(".problem")
    expect(figure(card, "In the last 1h")).to_have_text("103 steady")
    expect(figure(card, "In all")).to_have_text("103")
    expect(figure(card, "Last occurred")).to_contain_text("5\u00a0s ago")
    latest = [re.compile(f"^{timestamp(ns(at))[11:19]}") for at in times[-3:]]
    expect(card.locator("figcaption")).to_have_text(latest)
    expect(page.locator("#firing summary")).to_contain_text("103 in the last 1h · last 5\u00a0s ago")
    expect(page.locator("#firing figcaption")).to_have_text(latest)


def test_faults_that_speed_up_keep_on_slow_down_and_stop_get_four_words(page, show):
    now, half = BEGIN + 1800, BEGIN + 900
    paces = {
        "rising": [*range(BEGIN, half, 60), *range(half, now, 20)],
        "steady": range(BEGIN, now, 30),
        "falling": [*range(BEGIN, half, 20), *range(half, now, 60)],
        "stopped": range(BEGIN, half + 300, 30),
    }
    events = [
        event
        for n, (word, times) in enumerate(paces.items())
        for event in (*ticking(f"pump-{n}", now), *fault(f"pump-{n}", times, (f"a{n}", f"b{n}")))
    ]
    show(*in_steps(events, now), **DEFAULTS)
    for n, word in enumerate(paces):
        card = page.locator(".problem", has_text=f"pump-{n}")
        expect(figure(card, "In the last 1h")).to_have_text(f"{len(paces[word])} {word}")


def test_a_source_that_stops_sending_is_silent_and_not_dying_down(page, show):
    stop = BEGIN + 1200
    events = [*ticking("pump", stop), *fault("pump", range(BEGIN, stop, 20)), *ticking("fan", 5 * HOUR)]
    early, later = (
        in_steps(events, stop + 240),
        in_steps([e for e in events if e[2] > stop + 240], stop + 4000),
    )
    worker, card = show(*early, **DEFAULTS), page.locator(".problem", has_text="A → B")
    expect(card.locator(".tag").first).to_have_text("silent")
    expect(page.locator(".source", has_text="pump")).to_contain_text("silent")
    worker.feed(*later)
    expect(figure(card, "In the last 1h")).to_have_text("0")
    expect(card.locator(".tag").first).to_have_text("silent")
    worker.feed(batch_of([("pump", "tick", stop + 4010, 1.0)]))
    expect(card.locator(".tag").first).to_have_text("dying down")


def test_the_last_source_of_a_pooled_problem_is_found(page, show):
    dice, names = random.Random(0), [f"pump-{n}" for n in range(130)]
    beats = [
        (name, "beat", at + dice.random() * 900, 1.0) for name in names for at in range(0, 4 * HOUR, 900)
    ]
    faults = [event for n, name in enumerate(names) for event in once(name, "AB", 3 * HOUR + 10 * n)]
    show(*in_steps([*beats, *faults], 3.7 * HOUR, 600), **DEFAULTS)
    expect(page.locator(".problem .where")).to_contain_text("and 125 more")
    page.get_by_label("Find a source").fill(names[-1])
    expect(page.locator(".source")).to_have_text([re.compile(f"^{names[-1]}in a problem")])
    expect(page.locator(".problem .headline")).to_have_text("A → B")


@pytest.mark.parametrize(
    ("pauses", "outage", "status"), [(1, True, "No events"), (2, True, "No events"), (2, False, "Healthy")]
)
def test_an_outage_of_the_broker_is_no_usual_pause_of_the_feed(
    page, show, monkeypatch, pauses, outage, status
):
    """Each pause takes a minute, and the last event came 21 seconds ago."""
    monitor = show().monitor
    monkeypatch.setattr(intake, "QUIET_SECONDS", 20)
    last = time.monotonic() - 21
    for before in range(pauses, -1, -1):
        monitor.reachable = not outage
        monitor.reachable = True
        monitor.intake.add(last - 60 * before, 1, 0)
    monitor.heard_problems({})
    expect(page.locator("#status")).to_have_text(status)
