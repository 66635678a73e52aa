import msgspec
import numpy as np
import pytest

from stream_app.engine.engine import Engine
from stream_app.engine.time.watermark import Watermark
from stream_app.model.batch import Batch
from stream_app.settings import Settings
from stream_app.settings.values import SECOND
from tests.support.engine import DAY, HOUR, Worker, assert_same_records, chain, of_kind, replayed, stamp, told

AB = ["A", "B"]
NOW = 30 * DAY


def ends(records):
    return [record["window_end"] for record in of_kind(records, "window.mined")]


def test_a_window_is_mined_when_the_clock_passes_its_end():
    worker = Worker()
    worker.feed(chain(0, 89, period=2), at=NOW)
    assert worker.records == []
    worker.feed([("pump", "A", 90, 1.0)])
    (mined,) = of_kind(worker.records, "window.mined")
    assert (mined["window_start"], mined["window_end"], mined["events"]) == (stamp(60 - HOUR), stamp(60), 60)


def test_an_event_that_misses_its_window_counts_in_later_ones():
    worker = Worker()
    worker.feed(chain(0, 120), at=NOW)
    worker.feed([("pump", "C", 5, 1.0), *chain(120, 180)])
    assert [record["events"] for record in of_kind(worker.records, "window.mined")] == [6, 13]


def test_only_an_event_too_old_for_any_window_starts_a_timeline():
    worker = Worker()
    worker.feed(chain(0, 2 * HOUR), at=NOW)
    worker.feed([("pump", "C", HOUR, 1.0), ("pump", "C", HOUR - 0.001, 1.0)])
    newest = {r.get("timeline", 0): r["events"] for r in of_kind(worker.finish(), "window.mined")}
    assert newest == {0: 361, 1: 1}


def test_sources_do_not_share_a_clock():
    worker = Worker()
    worker.feed(chain(5 * DAY, 5 * DAY + 600, source="new") + chain(0, 600, source="old"), at=NOW)
    assert not worker.counts.rejected
    assert {r["source"] for r in of_kind(worker.records, "episode.emerged", episode=AB)} == {"old", "new"}


@pytest.mark.parametrize("ahead", [10 * 60 + 10, DAY, 100 * 365 * DAY])
@pytest.mark.parametrize("place", [0, 1, 40])
@pytest.mark.parametrize("live", [True, False])
def test_one_event_dated_ahead_moves_no_clock(live, place, ahead):
    good = chain(0, 600)
    worker = Worker()
    for i, event in enumerate(good):
        if i == place:
            worker.feed([("pump", "A", event[2] + ahead, 1.0)], at=event[2] if live else NOW)
        worker.feed([event], at=event[2] if live else NOW)
    expected = [r for r in replayed(good) if r["window_end"] <= stamp(540)]
    assert told(worker.records, before=HOUR) == told(expected)
    assert not worker.counts.rejected


def test_a_wrong_date_at_the_end_of_a_live_feed_leaves_it_to_its_silence():
    worker = Worker()
    worker.live(chain(0, 600))
    worker.feed([("pump", "A", DAY, 1.0)] * 5 + [("pump", "B", DAY + i, 1.0) for i in range(5)])
    worker.wait_until(700)
    assert ends(worker.records)[-2:] == [stamp(600), stamp(DAY + 60)]
    assert not of_kind(worker.records, "episode.faded")


def test_a_jump_that_only_silence_followed_is_taken_back():
    worker = Worker()
    worker.feed([*chain(0, 600), ("pump", "A", DAY, 1.0)], at=NOW)
    worker.wait_until(NOW + 120)
    assert ends(worker.records)[-1] == stamp(DAY + 60)
    worker.restart()
    later = of_kind(worker.feed(chain(600, 900)).records, "window.mined")
    assert [record["events"] for record in later] == [66, 72, 78, 84]


def test_a_lone_event_after_a_real_day_of_silence_is_mined():
    worker = Worker()
    worker.live([*chain(0, 600), ("pump", "A", DAY, 1.0)])
    worker.wait_until(DAY + 90)
    assert ends(worker.records)[-1] == stamp(DAY + 60)


def test_the_end_of_input_does_not_run_on_to_a_wrong_date():
    good = chain(0, 600)
    worker = Worker()
    worker.feed([*good[:30], ("pump", "A", DAY, 1.0), *good[30:]], at=NOW)
    *records, last = worker.finish()
    assert_same_records(records, replayed(good))
    assert (last["window_end"], last["events"]) == (stamp(DAY + 60), 1)


def test_a_source_whose_clock_is_reset_for_good_is_followed():
    events = chain(0, 600) + chain(2 * HOUR, 2 * HOUR + 600)
    worker = Worker()
    for event in events:
        worker.feed([event], at=event[2] % (2 * HOUR) + 600 * (event[2] > 600))
    assert ends(worker.records)[-1] == stamp(2 * HOUR + 540)


@pytest.mark.parametrize("live", [True, False])
def test_a_source_that_returns_after_a_day_is_accepted(live):
    events = chain(0, 600) + chain(DAY, DAY + 600)
    worker = Worker()
    worker.live(events) if live else worker.feed(events, at=NOW)
    assert len(of_kind(worker.records, "episode.emerged", episode=AB)) == 2
    assert_same_records(worker.finish(), replayed(events))


def test_a_sparse_backlog_is_mined_to_its_last_event():
    worker = Worker()
    worker.feed([("pump", "A", hour * HOUR, 1.0) for hour in range(5)], at=NOW)
    worker.wait_until(NOW + 1)
    assert ends(worker.records)[-1] == stamp(3 * HOUR + 60)
    worker.wait_until(NOW + 90)
    assert ends(worker.records)[-1] == stamp(4 * HOUR + 60)


def test_a_quiet_source_has_its_last_window_mined_and_its_incident_resolved():
    worker = Worker(warm_up=0)
    worker.live(chain(0, 3000, period=60, types="ABC"))
    assert not of_kind(worker.records, "alert.resolved")
    worker.wait_until(3029)
    assert ends(worker.records)[-1] == stamp(2940)
    worker.wait_until(3030)
    assert ends(worker.records)[-1] == stamp(3000)
    worker.wait_until(3 * HOUR)
    assert [r["kind"] for r in worker.records if r["kind"] in ("alert.firing", "alert.resolved")] == [
        "alert.firing",
        "alert.resolved",
    ]
    assert len(of_kind(worker.records, "episode.faded")) == len(of_kind(worker.records, "episode.emerged"))


def test_a_source_that_only_repeats_its_last_event_is_silent():
    worker = Worker()
    worker.live(chain(0, 600))
    for at in range(600, 900, 10):
        worker.feed([("pump", "B", 581, 1.0)], at=at)
    assert ends(worker.records)[-1] == stamp(600)


def test_a_gateway_that_flushes_after_an_outage_loses_nothing():
    before, held = chain(0, HOUR), chain(HOUR, 3 * HOUR)
    worker = Worker()
    worker.feed(before, at=HOUR)
    worker.wait_until(3 * HOUR)
    assert of_kind(worker.records, "episode.faded", episode=AB)
    worker.restart()
    flushed = worker.feed(held).records
    assert not worker.counts.rejected
    assert ends(flushed) == [stamp(end) for end in range(HOUR + 60, 3 * HOUR, 60)]
    assert {record["events"] for record in of_kind(flushed, "window.mined")} == {360}
    assert len(of_kind(flushed, "episode.emerged", episode=AB)) == 1
    assert len({record["id"] for record in worker.records}) == len(worker.records)


def test_a_gap_of_years_costs_no_more_windows_than_a_gap_of_hours():
    def windows(gap):
        return len(ends(replayed(chain(0, 600) + chain(gap, gap + 600))))

    assert windows(20 * 365 * DAY) == windows(2 * HOUR) < 100


def test_the_end_of_input_mines_every_source_up_to_the_last_event():
    events = chain(0, 300, source="early") + chain(0, 601, source="late")
    records = replayed(events, window="5m", keep_for=0)
    assert of_kind(records, "episode.faded", source="early", episode=AB)
    assert max(ends(records)) == stamp(660)


@pytest.mark.parametrize("restarts", [False, True])
def test_a_slow_partition_changes_no_result(restarts):
    """One partition has worked off three hours before the other, which holds every other event, begins."""
    events = chain(0, 3 * HOUR)
    worker = Worker()
    for first in range(0, len(events), 6):
        worker.feed(events[first : first + 6 : 2], at=events[first + 4][2], settled=-1)
    assert worker.records == []
    for first in range(0, len(events), 60):
        slow = events[first + 1 : first + 60 : 2]
        worker.feed(slow, at=slow[-1][2], settled=slow[-1][2])
        if restarts:
            worker.restart()
    assert ends(worker.records)[-1] == stamp(3 * HOUR - 60)
    assert not worker.counts.rejected
    assert_same_records(worker.finish(), replayed(events))


def test_silence_waits_for_the_slowest_partition():
    worker = Worker()
    worker.feed(chain(0, 600), at=581, settled=581)
    assert worker.wait_until(DAY, settled=600).records == []
    assert ends(worker.wait_until(DAY, settled=700).records) == [stamp(600)]


@pytest.mark.parametrize("size", [1, 3, 10**6])
@pytest.mark.parametrize("live", [True, False])
def test_scattered_wrong_dates_move_no_clock_while_partitions_forward(live, size):
    good = chain(0, 1200)
    events = [
        each for i, e in enumerate(good) for each in [e, ("pump", "X", e[2] + DAY, 1.0)][: 1 + (10 < i < 40)]
    ]
    worker = Worker()
    for first in range(0, len(events), size):
        at = max(event[2] % DAY for event in events[first : first + size]) if live else NOW + first / 100
        worker.feed(events[first : first + size], at=at, settled=at - 5)
    worker.feed(chain(1200, 1800), at=1781 if live else NOW + 10, settled=1781 if live else NOW + 10)
    assert not worker.counts.rejected
    assert told(worker.finish(), before=HOUR) == told(replayed(chain(0, 1800)))


def test_a_source_that_only_repeats_itself_is_silent_while_partitions_forward():
    worker = Worker()
    worker.feed(chain(0, 600), at=581, settled=576)
    for at in range(582, 900, 2):
        worker.feed([("pump", "B", 581, 1.0)], at=at, settled=at - 5)
    assert ends(worker.records)[-1] == stamp(600)


def test_a_logger_that_uploads_every_two_hours_is_not_silent_in_between():
    worker = Worker()
    for at in range(2 * HOUR, 12 * HOUR, 2 * HOUR):
        worker.wait_until(at)
        worker.feed(chain(at - 2 * HOUR, at))
        worker.restart()
    assert [
        r["window_end"] < stamp(4 * HOUR) for r in of_kind(worker.records, "episode.faded", episode=AB)
    ] == [True]
    assert of_kind(worker.wait_until(13 * HOUR).records, "episode.faded", episode=AB), (
        "when it stops for good"
    )


def test_an_outage_is_not_silence():
    worker = Worker()
    worker.feed(chain(0, HOUR), at=HOUR)
    worker.resumed = 4 * HOUR
    assert worker.feed([("other", "A", 4 * HOUR, 1.0)], at=4 * HOUR).records == []
    assert not of_kind(worker.wait_until(5 * HOUR).records, "episode.faded")
    assert of_kind(worker.wait_until(6 * HOUR).records, "episode.faded", episode=AB)


def test_a_silent_source_costs_nothing_after_its_last_change():
    worker = Worker()
    worker.live([("pump", "A", 0, 1.0)])
    worker.wait_until(2 * HOUR)
    assert ends(worker.records) == [stamp(60)]
    stored = dict(worker.stored)
    step = worker.wait_until(6 * DAY)
    assert (step.records, step.views, worker.stored) == ([], {}, stored)


def test_a_longer_lateness_mines_no_window_whose_events_are_gone():
    worker = Worker(window="10m")
    worker.feed(chain(0, HOUR), at=NOW)
    worker.restart(lateness="10m")
    step = worker.feed([("pump", "C", HOUR - 500, 1.0), *chain(HOUR, HOUR + 700)])
    assert ends(step.records)[0] == stamp(HOUR)
    assert {record["events"] for record in of_kind(step.records, "window.mined")} == {61}


def test_a_fading_episode_is_counted_until_it_has_faded():
    worker = Worker(window="10m", keep_for="30m")
    worker.feed(chain(0, 600), at=600)
    worker.wait_until(1800)
    assert worker.engine.views()["pump"].episodes == 3
    worker.wait_until(HOUR)
    assert len(of_kind(worker.records, "episode.faded")) == 3
    assert worker.engine.views()["pump"].episodes == 0


@pytest.mark.parametrize("seed", range(30))
def test_following_a_steady_run_is_observing_each_event(seed, monkeypatch):
    random = np.random.default_rng(seed)
    gaps = random.choice([1, 20, -25, -40, 85, 100, 2 * HOUR], 300, p=[0.5, 0.3, 0.1, 0.03, 0.04, 0.02, 0.01])
    times = (DAY + gaps.cumsum()) * SECOND
    arrivals = (DAY + random.choice([0, 1, 30, 200], 300, p=[0.5, 0.3, 0.18, 0.02]).cumsum()) * SECOND
    codes = np.zeros(300, np.int32)
    batch = Batch(["pump"], ["A"], codes, codes, times, np.ones(300))

    def states():
        engine = Engine(Settings())
        for rows in np.split(np.arange(300), 6):
            engine.step(batch.take(rows), arrivals[rows], int(arrivals[rows[-1]]))
            yield msgspec.msgpack.encode(engine.save(whole=True))

    quick = list(states())
    monkeypatch.setattr(Watermark, "follow", lambda self, times, arrivals, first, *_: first)
    assert quick == list(states())
