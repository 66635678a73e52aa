"""Chains that are too rare on each source, and the history that tells them from a fleet's usual pairs."""

import numpy as np
import pytest

from pfse import Events
from stream_app.engine.analysers.summaries.sightings import sightings_in
from stream_app.fleet.evidence import history
from stream_app.model.summaries import Cadence
from tests.support.fleet import Driver, incident, routines, sighted

DAY = 24 * 60


def wave(chain, start, sources=40, minutes=20, first=0, **more):
    """One occurrence on each of that many sources, spread over those minutes."""
    ends = (start + 5 + 5 * (n * minutes // 5 // sources) for n in range(sources))
    return [sighted(f"s{first + n:03d}", chain, end, **more) for n, end in enumerate(ends)]


def test_a_chain_that_is_new_across_the_fleet_opens_with_its_whole_name_and_closes_in_silence():
    fleet = Driver()
    assert fleet.feed(*wave("ABC", 300))[0] == "opened"
    opened = fleet.records[0]
    assert (opened["reason"], opened["episode"], opened["typical_gaps"]) == ("pooled", list("ABC"), [1, 1])
    assert opened["p_value"] < 1e-6 and [event["type"] for event in opened["occurrences"][0]] == list("ABC")
    assert (fleet.status.source_count, fleet.status.count) == (40, 40)
    assert "closed" not in fleet.feed(until=370)
    assert fleet.feed(until=430) == ["closed"]
    assert (fleet.records[-1]["source_count"], fleet.records[-1]["peak_count"]) == (40, 40)


def test_each_return_opens_a_problem_unless_the_last_is_held_open():
    fleet = Driver()
    days = [fleet.feed(*wave("AB", 300 + d * DAY), until=600 + d * DAY) for d in (0, 0.5, 1, 4, 7, 10)]
    assert [kinds.count("opened") for kinds in days] == [1, 1, 0, 1, 1, 1]


@pytest.mark.parametrize(
    "summaries",
    [
        [sighted("noisy", "AB", minute) for minute in range(300, 600, 5)],
        wave("AB", 300, repeats={"A": 40.0, "B": 40.0}),
        wave("AB", 300, minutes=5, repeats={"B": 20.0}),
        wave("AB", 10),
        [each for start in range(0, 600, 60) for each in wave("AB", start, 12, 60, first=start)],
        [routines(name, 75, "AB") for name in "xy"] + wave("AB", 300),
        wave("AB", 0, 3) + wave("AB", 300, first=100, born=295),
        wave("AB", 0, 3) + wave("AB", 300, first=100, born=220),
    ],
    ids=[
        "one source",
        "chance",
        "one heartbeat",
        "warm-up",
        "usual",
        "routine elsewhere",
        "sources that join",
        "that joined lately",
    ],
)
def test_what_is_no_news_opens_nothing(summaries):
    assert Driver().feed(*summaries) == []


def test_a_usual_link_opens_when_it_is_far_more_widespread_than_ever():
    fleet = Driver()
    fleet.feed(*(each for start in range(0, 600, 60) for each in wave("AB", start, 4, 60, first=start)))
    assert fleet.feed(*wave("AB", 600, first=700)).count("opened") == 1
    assert 4 <= fleet.records[0]["usual_count"] <= 8


def test_partitions_that_report_a_backlog_one_after_another_raise_nothing():
    def partition(first):
        return [each for start in range(0, 300, 60) for each in wave("AB", start, 6, 60, first=first + start)]

    assert Driver().feed(*partition(0), *partition(10), *partition(20), *partition(30)) == []


def test_incidents_join_the_pooled_problem_and_decide_its_end():
    fleet = Driver()
    fleet.feed(*wave("ABC", 300, minutes=5), *(incident(f"s{n:03d}", "AB", 310) for n in range(40)))
    fleet.feed(*(incident(f"s{n:03d}", "AB", 320, 310, "stopped") for n in range(40)))
    assert [(r["kind"], r["reason"]) for r in fleet.records] == [
        ("problem.opened", "pooled"),
        ("problem.closed", "new"),
    ]


def test_a_link_that_was_never_seen_is_news_on_a_few_sources_of_a_young_fleet():
    assert Driver().feed(*wave("AB", 180, sources=8))[0] == "opened"


def test_one_occurrence_on_all_sources_at_one_moment_is_news():
    assert Driver().feed(*wave("AB", 300, minutes=5)) == ["opened"]


def test_what_follows_a_fault_on_its_own_sources_is_no_second_problem():
    fleet = Driver()
    fleet.feed(*(incident(f"s{n:03d}", "AB", 290) for n in range(40)))
    assert "opened" not in fleet.feed(*wave("BX", 300))
    assert "opened" in fleet.feed(*wave("BY", 330, first=100))


def test_accepting_closes_it():
    fleet = Driver()
    fleet.feed(*wave("ABC", 300))
    assert fleet.accept("ABC") == ["closed"]
    assert fleet.feed(*wave("ABC", 320, first=100), until=DAY) == []


def test_pairs_are_bounded_and_the_widespread_ones_stay(monkeypatch):
    monkeypatch.setattr(history, "MOST_PAIRS", 40)
    fleet = Driver()
    fleet.feed(*wave("AB", 0), *(sighted("x", (f"a{n}", f"b{n}"), 100) for n in range(500)))
    assert len(fleet.stage.save(whole=True)) < 10_000
    assert fleet.feed(*wave("AB", 300)) == []


def test_sightings_and_repeats_equal_a_plain_count():
    random = np.random.default_rng(3)
    events = Events(random.choice(list("ABCDE"), 40), random.integers(0, 700, 40), random.uniform(0, 1, 40))
    rows = zip(events.codes.tolist(), events.times.tolist(), events.probabilities.tolist(), strict=True)
    likely = [(events.names[code], time, p) for code, time, p in rows if p >= 0.4]
    pairs = [(a, b) for i, a in enumerate(likely) for b in likely[i + 1 :] if 300 <= b[1] < 600]
    sightings, repeats = sightings_in(events, 300, Cadence(300, 30), False, lambda link: link != ("A", "B"))
    near = {(a[0], b[0]) for a, b in pairs if a[0] != b[0] and b[1] - a[1] <= 30}
    assert {(each.first, each.second) for each in sightings} == near - {("A", "B")} != set()
    same = [(a[0], 2 * a[2] * b[2]) for a, b in pairs if a[0] == b[0] and a[1] >= 300]
    assert repeats == pytest.approx({name: sum(p for other, p in same if other == name) for name, _ in same})
