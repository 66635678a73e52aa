"""Arrival time and progress marks, without a broker. Times are in seconds here."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stream_app.kafka.repartition.messages import LocatedEvents, pack, read_message
from stream_app.kafka.repartition.progress import MAX_LEAD, UpstreamMarks
from stream_app.kafka.task.arrival import ArrivalClock, Outages
from stream_app.model.batch import Batch

SECOND = 10**9
WALL = 1_000_000


def stamp(arrival, times, broker_time=False):
    return (arrival.stamp([time * 1000 for time in times], broker_time, WALL * SECOND) // SECOND).tolist()


def test_the_brokers_timestamps_are_followed_and_never_go_back():
    arrival = ArrivalClock()
    assert stamp(arrival, [10, 500, 490], broker_time=True) == [10, 500, 500]
    assert arrival.time == 500 * SECOND


@given(st.integers(2, 19), st.sampled_from([-1, 0, 1, 90_000, 2**50]), st.integers(1, 20))
def test_no_single_timestamp_moves_it_however_records_are_fetched(place, wrong, size):
    times = list(range(100, 120))
    times.insert(place, wrong)
    arrival = ArrivalClock()
    for start in range(0, len(times), size):
        stamped = stamp(arrival, times[start : start + size])
        assert 100 <= arrival.time // SECOND < 120
        assert all(100 <= time < 120 for at, time in enumerate(stamped, start) if at != place)


def test_two_records_that_agree_move_it_but_not_past_the_wall_clock():
    arrival = ArrivalClock()
    assert stamp(arrival, [100, 101, 90_000, 90_001]) == [100, 101, 90_000, 90_001]
    assert stamp(arrival, [3 * WALL, 3 * WALL]) == [WALL, WALL]
    assert arrival.time == WALL * SECOND


def test_it_grows_only_while_the_end_is_in_sight():
    arrival = ArrivalClock()
    stamp(arrival, [100], broker_time=True)
    for steady, expected in [(7, 100), (9, 102)]:
        arrival.reach_end(steady * SECOND, 0)
        assert arrival.time == expected * SECOND
    arrival.lose_sight()
    for steady, expected in [(5000, 102), (5001, 103)]:
        arrival.reach_end(steady * SECOND, 0)
        assert arrival.time == expected * SECOND


def test_a_home_waits_for_the_slowest_partition_until_all_have_passed_the_request():
    progress = UpstreamMarks(0, [0, 0, 0])
    progress.advance(50 * SECOND)
    assert (progress.slowest(), progress.take_mark()) == (None, None)
    progress.request(100 * SECOND)
    assert (progress.slowest(), progress.take_mark(), progress.take_mark()) == (0, 50 * SECOND, None)
    progress.receive(1, 101 * SECOND)
    progress.receive(2, 20 * SECOND)
    assert progress.slowest() == 20 * SECOND
    progress.receive(2, 101 * SECOND)
    progress.advance(102 * SECOND)
    assert (progress.slowest(), progress.take_mark()) == (None, 102 * SECOND)
    progress.advance(200 * SECOND)
    assert progress.take_mark() is None


@given(st.lists(st.integers(0, 3 * MAX_LEAD), min_size=2, max_size=5), st.booleans())
def test_partitions_far_ahead_pause_and_the_slowest_never_does(marks, saturated):
    for own, mark in enumerate(marks):
        paused = UpstreamMarks(own, marks, mark + SECOND // 4, until=10 * MAX_LEAD).should_pause(saturated)
        assert paused == (mark - min(marks) > (0 if saturated else MAX_LEAD))


def test_repartition_batches_fit_a_record_and_keep_every_column():
    count, rows = 30_000, np.arange(30_000)
    names = [f"{number:0>256}" for number in range(count // 3)]
    codes = (rows // 3).astype(np.int32)
    batch = Batch(names, names, codes, codes[::-1], rows * 7, rows / count, rows.astype(np.uint64))
    messages = list(pack(LocatedEvents(2, batch, rows + 1, rows + 2, rows % 5), 0, 0))
    assert max(map(len, messages)) <= 512 * 1024

    def as_rows(events):
        b = events.batch
        columns = (b.time, b.probability, b.id, events.arrival, events.offset, events.item)
        return [
            (b.sources[s], b.types[t], *rest) for s, t, *rest in zip(b.source, b.type, *columns, strict=True)
        ]

    opened = [row for value in messages for row in as_rows(read_message(value).events())]
    assert opened == as_rows(LocatedEvents(2, batch, rows + 1, rows + 2, rows % 5))


def test_a_gap_that_nobody_watched_is_an_outage_and_one_with_records_in_it_is_not():
    minute = 60 * 10**9
    outages = Outages(window=60 * minute, now=0, resumed=0)
    outages.advance(np.arange(0, 100, 10) * minute, 100 * minute)
    assert outages.resumed == 0
    outages.advance(np.array([101, 200, 201]) * minute, 202 * minute)
    assert outages.resumed == 200 * minute


def test_records_that_were_stamped_while_the_broker_was_lost_are_within_the_outage():
    minute = 60 * 10**9
    outages = Outages(window=60 * minute, now=0, resumed=0)
    outages.fetched(steady=0, after_outage=False)
    outages.fetched(steady=90 * minute, after_outage=True)
    outages.advance(np.arange(100) * minute, 99 * minute)
    assert outages.resumed == 90 * minute
