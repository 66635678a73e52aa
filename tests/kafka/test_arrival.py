"""Arrival time and progress marks, without a broker. Times are in seconds here."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stream_app.kafka.arrival import Arrival
from stream_app.kafka.lanes import LEAD, Lanes
from stream_app.kafka.parcels import Located, open_parcel, pack
from stream_app.model.batch import Batch

SECOND = 10**9
WALL = 1_000_000


def stamp(arrival, times, broker_time=False):
    return (arrival.stamp([time * 1000 for time in times], broker_time, WALL * SECOND) // SECOND).tolist()


def test_the_brokers_timestamps_are_followed_and_never_go_back():
    arrival = Arrival()
    assert stamp(arrival, [10, 500, 490], broker_time=True) == [10, 500, 500]
    assert arrival.time == 500 * SECOND


@given(st.integers(2, 19), st.sampled_from([-1, 0, 1, 90_000, 2**50]), st.integers(1, 20))
def test_no_single_timestamp_moves_it_however_records_are_fetched(place, wrong, size):
    times = list(range(100, 120))
    times.insert(place, wrong)
    arrival = Arrival()
    for start in range(0, len(times), size):
        stamped = stamp(arrival, times[start : start + size])
        assert 100 <= arrival.time // SECOND < 120
        assert all(100 <= time < 120 for at, time in enumerate(stamped, start) if at != place)


def test_two_records_that_agree_move_it_but_not_past_the_wall_clock():
    arrival = Arrival()
    assert stamp(arrival, [100, 101, 90_000, 90_001]) == [100, 101, 90_000, 90_001]
    assert stamp(arrival, [3 * WALL, 3 * WALL]) == [WALL, WALL]
    assert arrival.time == WALL * SECOND


def test_it_grows_only_while_the_end_is_in_sight():
    arrival = Arrival()
    stamp(arrival, [100], broker_time=True)
    for steady, expected in [(7, 100), (9, 102)]:
        arrival.reach_end(steady * SECOND, 0)
        assert arrival.time == expected * SECOND
    arrival.lose_sight()
    for steady, expected in [(5000, 102), (5001, 103)]:
        arrival.reach_end(steady * SECOND, 0)
        assert arrival.time == expected * SECOND


def test_a_home_waits_for_the_slowest_lane_until_all_have_passed_the_request():
    lanes = Lanes(0, [0, 0, 0])
    lanes.advance(50 * SECOND)
    assert (lanes.slowest(), lanes.take_mark()) == (None, None)
    lanes.request(100 * SECOND)
    assert (lanes.slowest(), lanes.take_mark(), lanes.take_mark()) == (0, 50 * SECOND, None)
    lanes.receive(1, 101 * SECOND)
    lanes.receive(2, 20 * SECOND)
    assert lanes.slowest() == 20 * SECOND
    lanes.receive(2, 101 * SECOND)
    lanes.advance(102 * SECOND)
    assert (lanes.slowest(), lanes.take_mark()) == (None, 102 * SECOND)
    lanes.advance(200 * SECOND)
    assert lanes.take_mark() is None


@given(st.lists(st.integers(0, 3 * LEAD), min_size=2, max_size=5), st.booleans())
def test_lanes_far_ahead_pause_and_the_slowest_never_does(marks, saturated):
    for own, mark in enumerate(marks):
        paused = Lanes(own, marks, mark + SECOND // 4, until=10 * LEAD).should_pause(saturated)
        assert paused == (mark - min(marks) > (0 if saturated else LEAD))


def test_parcels_fit_a_record_and_keep_every_column():
    count, rows = 30_000, np.arange(30_000)
    names = [f"{number:0>256}" for number in range(count // 3)]
    codes = (rows // 3).astype(np.int32)
    batch = Batch(names, names, codes, codes[::-1], rows * 7, rows / count, rows.astype(np.uint64))
    parcels = list(pack(Located(2, batch, rows + 1, rows + 2, rows % 5), 0, 0))
    assert max(map(len, parcels)) <= 512 * 1024

    def as_rows(events):
        b = events.batch
        columns = (b.time, b.probability, b.id, events.arrival, events.offset, events.item)
        return [
            (b.sources[s], b.types[t], *rest) for s, t, *rest in zip(b.source, b.type, *columns, strict=True)
        ]

    opened = [row for parcel in parcels for row in as_rows(open_parcel(parcel).events())]
    assert opened == as_rows(Located(2, batch, rows + 1, rows + 2, rows % 5))
