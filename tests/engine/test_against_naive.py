"""The engine beside a twin that folds and mines every window from scratch."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pfse
from pfse.synthetic import plant
from stream_app.engine.analysers import registry
from stream_app.engine.engine import Engine
from stream_app.engine.miners import Miners
from stream_app.model.batch import Batch
from stream_app.settings import Settings
from tests.support.alerts import cycle, noise
from tests.support.engine import (
    HOUR,
    ORIGIN,
    Worker,
    assert_same_records,
    ns,
    of_kind,
    played,
    replayed,
    stamp,
)


def fold(reports, key, reach):
    """Reports [type, time, probability, id], each joined to an earlier one of its key within reach."""
    events = []
    for report in sorted(reports, key=lambda report: report[1]):
        heads = [
            e for e in events if key(e) is not None and key(e) == key(report) and report[1] - e[1] <= reach
        ]
        if heads:
            heads[-1][2] = max(heads[-1][2], report[2])
        else:
            events.append(list(report))
    return events


def naive_events(reports, chosen):
    if chosen["id_field"]:
        reports = fold(
            reports, lambda report: (report[0], report[3]) if report[3] else None, chosen["window"]
        )
    return fold(reports, lambda report: report[0], chosen["debounce"])


def naive_records(reports, last, chosen):
    every, last_frequent, records = chosen["every"], {}, []
    for end in range(-ORIGIN % every, last + every + 1, every):
        before = naive_events([report for report in reports if report[1] < end], chosen)
        inside = [event[:3] for event in before if event[1] >= end - chosen["window"]]
        events = pfse.Events(*([event[i] for event in inside] for i in range(3)))
        found = pfse.mine(events, min_count=2, min_probability=0.6, max_span=4, max_length=3)
        changes = []
        for each in sorted(found, key=lambda each: (len(each.episode), each.episode)):
            if each.episode not in last_frequent:
                numbers = pytest.approx((each.probability, each.expected_count), abs=1e-9)
                changes.append(("episode.emerged", stamp(end), list(each.episode), numbers))
            last_frequent[each.episode] = end
        for episode in sorted(last_frequent, key=lambda episode: (len(episode), episode)):
            if end - (last_frequent[episode] + every) >= chosen["keep_for"]:
                del last_frequent[episode]
                changes.append(("episode.faded", stamp(end), list(episode)))
        if changes or any(end - every <= report[1] < end for report in reports):
            records += [*changes, ("window.mined", stamp(end), len(inside), len(found))]
    return records


def essence(record):
    head = record["kind"], record["window_end"]
    if record["kind"] == "window.mined":
        return *head, record["events"], record["frequent"]
    if record["kind"] == "episode.faded":
        return *head, record["episode"]
    return *head, record["episode"], (record["probability"], record["expected_count"])


@st.composite
def feeds(draw):
    gaps = st.sampled_from([0, 0, 1, 1, 1, 1, 2, 2, 3, 9, 25, 70])
    rows = st.tuples(
        st.sampled_from("xxy"),
        st.sampled_from("ABC"),
        gaps,
        st.sampled_from([0.3, 0.8, 1.0]),
        st.integers(0, 3),
    )
    events, time = [], 0
    for source, type_, gap, probability, id_ in draw(st.lists(rows, min_size=15, max_size=60)):
        time += gap
        events.append((source, type_, time, probability, id_))
    return events


choices = st.fixed_dictionaries(
    {
        "window": st.sampled_from([10, 25, 40]),
        "every": st.sampled_from([5, 10]),
        "lateness": st.sampled_from([0, 3, 15]),
        "keep_for": st.sampled_from([0, 7, 20]),
        "debounce": st.sampled_from([0, 0, 2]),
        "id_field": st.sampled_from([None, None, "id"]),
    }
)
FIXED = {"min_count": 2, "min_probability": 0.6, "max_span": 4, "max_length": 3}


@settings(max_examples=80)
@given(feeds(), choices)
def test_replay_equals_mining_each_window_afresh(events, chosen):
    records = replayed(events, **chosen, **FIXED)
    for source in {event[0] for event in events}:
        reports = [list(event[1:]) for event in events if event[0] == source]
        actual = [essence(r) for r in records if r["source"] == source and not r["kind"].startswith("alert")]
        assert actual == naive_records(reports, events[-1][2], chosen)


@settings(max_examples=120)
@given(feeds(), choices, st.booleans(), st.randoms(use_true_random=False))
def test_records_depend_on_the_events_alone(events, chosen, live, random):
    """Not on batches, restarts, silence, or disorder within lateness."""
    chosen |= {"warm_up": 0, **FIXED}
    # Live, the clock runs on while an event is under way, so each has half the allowance.
    arriving = sorted((event[2] + random.uniform(0, chosen["lateness"] / 2), event) for event in events)
    worker = Worker(**chosen)
    while arriving:
        size = 1 if live else random.randint(1, 12)
        worker.feed([event for _, event in arriving[:size]], at=arriving[0][0] if live else 10**6)
        if live and len(arriving) > 1:
            worker.wait_until(random.uniform(arriving[0][0], arriving[1][0]))
        arriving = arriving[size:]
        if random.random() < 0.3:
            worker.restart()
    assert_same_records(worker.finish(), replayed(events, **chosen))
    assert not worker.counts.rejected


SLOW = np.random.default_rng(0).integers(1200, 2400, 14).cumsum().tolist()


@pytest.mark.parametrize("publish", ["all", "surprising"])
@pytest.mark.parametrize("rate", [0, 0.004])
def test_skipping_windows_changes_no_record(monkeypatch, publish, rate):
    """Against an engine that shows every window to every analyser, through silences and a return."""

    def update(self, window, entered):
        shown.append(window.end)
        return update_if_due(self, window, entered)

    chains = [cycle("ABC", start * HOUR, (start + 1) * HOUR, period=150) for start in (2, 7)]
    events = [
        *cycle("XY", 0, HOUR, period=200),
        *chains[0],
        *chains[1],
        *(noise(6 * HOUR, rate, 5) if rate else []),
    ]
    # Its steps are minutes apart, so only a review finds it, and that is due after the last event.
    events += [("valve", step, 2 * HOUR + at + 150 * i, 1.0) for at in SLOW for i, step in enumerate("PQ")]
    events += [("valve", "first", 0, 1.0)]
    events.append(("pump", "last", 11 * HOUR, 1.0))
    shown, update_if_due = [], registry.Analysers.update
    monkeypatch.setattr(registry.Analysers, "update", update)
    skipping, skipping_shown = replayed(events, publish=publish), len(shown)
    assert of_kind(skipping, "alert.resolved")
    assert of_kind(skipping, "episode.faded")

    monkeypatch.setattr(registry.Analysers, "_due_times", lambda self, _: [ns(60)] * len(self.members))
    assert_same_records(replayed(events, publish=publish), skipping)
    assert len(shown) - skipping_shown >= 11 * 60 > 1.5 * skipping_shown


def test_plant_records_do_not_depend_on_threads_or_restarts():
    feed = plant.generate(seed=5, sources=2, hours=5)
    batch = Batch.of(feed)
    with Miners(2) as miners:
        expected = played(Engine(Settings(), miners=miners), batch)
    assert of_kind(expected, "alert.resolved")

    seconds = (feed.time / 10**9 - ORIGIN).tolist()
    names = np.array(feed.sources)[feed.source].tolist(), np.array(feed.types)[feed.type].tolist()
    events = list(zip(*names, seconds, feed.probability.tolist(), strict=True))
    worker = Worker()
    for first in range(0, len(events), 1111):
        worker.feed(events[first : first + 1111], at=seconds[-1])
        worker.restart()
    assert_same_records(worker.finish(), expected)
