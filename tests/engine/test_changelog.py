import pytest

from stream_app.engine.state.format import HEAD, VERSION, unpack_part
from stream_app.errors import BadInput
from tests.support.engine import DAY, HOUR, Worker, assert_same_records, chain, of_kind, stamp
from tests.support.readings import steady

NOW = 30 * DAY


def size(worker):
    """The state's bytes before compression."""
    return sum(len(value if key == HEAD else unpack_part(value)[0]) for key, value in worker.stored.items())


@pytest.fixture
def worker():
    worker = Worker(warm_up=0)
    worker.feed(chain(0, 3000, period=60, types="ABC"), at=NOW)
    assert of_kind(worker.records, "alert.firing")
    return worker


def test_a_restart_is_quiet(worker):
    worker.restart()
    assert worker.changelog.position == b"position"
    assert worker.engine.views()["pump"].incidents[0].episode == ("A", "B", "C")
    assert worker.wait_until(NOW).records == []
    later = worker.feed(chain(3000, 3300, period=60, types="ABC")).records
    assert {record["kind"] for record in later} == {"window.mined"}


@pytest.mark.parametrize("restarts", [False, True])
def test_reading_ahead_changes_no_record_and_is_stored(restarts):
    events, eager, ahead = chain(0, 6000, period=60, types="ABC"), Worker(warm_up=0), Worker(warm_up=0)
    for first in (0, 100, 200):
        eager.feed(events[first : first + 100], at=NOW)
        assert ahead.feed(events[first : first + 100], at=NOW, more=True).records == []
        if restarts:
            ahead.restart()
    assert ahead.engine.waiting == (0 if restarts else 300)
    ahead.wait_until(NOW)
    assert of_kind(eager.records, "alert.firing")
    assert_same_records(ahead.records, eager.records)


def test_mining_waits_for_only_so_much_of_a_backlog(monkeypatch):
    monkeypatch.setattr("stream_app.engine.engine._MOST_READ_AHEAD", 150)
    events, worker = chain(0, 12_000, period=60, types="ABC"), Worker()
    steps = [worker.feed(events[first : first + 100], at=NOW, more=True) for first in range(0, 400, 100)]
    assert [bool(step.records) for step in steps] == [False, True, False, True]


def test_a_new_threshold_applies_from_the_next_window(worker):
    worker.restart(min_count=100, keep_for=0)
    later = worker.feed(chain(3000, 3100, period=60, types="ABC")).records
    faded = of_kind(later, "episode.faded")
    assert (len(faded), {record["window_end"] for record in faded}) == (7, {stamp(2940)})


def test_a_shorter_window_and_another_step_are_served(worker):
    worker.restart(window="10m", every="5m")
    later = of_kind(worker.feed(chain(3000, 3400, period=60, types="ABC")).records, "window.mined")
    assert [(r["window_end"], r["events"]) for r in later] == [(stamp(3000), 30), (stamp(3300), 30)]


def test_a_longer_window_fills_and_says_where_it_starts(worker):
    worker.restart(window="10m", every="5m")
    worker.feed(chain(3000, 3400, period=60, types="ABC"))
    worker.restart(window="20m")
    later = of_kind(worker.feed(chain(3420, 4600, period=60, types="ABC")).records, "window.mined")
    assert [(r["window_start"], r["window_end"], r["events"]) for r in later] == [
        (stamp(start), stamp(end), (end - start) // 20)
        for start, end in [(3000, 3600), (3000, 3900), (3000, 4200), (3300, 4500)]
    ]


def test_ids_may_be_switched_on_and_off(worker):
    worker.restart(id_field="id")
    worker.feed([("pump", "A", 3000, 1.0, 9), ("pump", "A", 3001, 1.0, 9)])
    assert worker.counts.merged == 1
    worker.restart(id_field=None)
    assert worker.engine.buffered == 152


def test_a_newer_format_is_refused_with_advice(worker):
    worker.stored[HEAD] = (VERSION + 1).to_bytes(2) + b"whatever a later release writes"
    with pytest.raises(BadInput, match=rf"format version {VERSION + 1}.*Run the newer release"):
        worker.restart()


@pytest.mark.parametrize(
    ("key", "value", "fault"),
    [
        (b"part/0", None, "lacks the record part/0"),
        (HEAD, None, "no head"),
        (b"part/0", b"\0\2\1junk", "cannot be decoded"),
        (b"part/0", b"", "cannot be decoded"),
        (HEAD, b"\0\2junk", "cannot be decoded"),
    ],
)
def test_damaged_state_is_never_opened_in_part(worker, key, value, fault):
    worker.stored[key] = value
    with pytest.raises(BadInput, match=fault):
        Worker({key: value for key, value in worker.stored.items() if value is not None})


def test_a_large_commit_is_split_below_the_record_limit():
    worker = Worker(max_length=1)
    worker.feed([("pump", "A", i / 1000, 1.0) for i in range(100_000)], at=NOW)
    assert len(worker.stored) > 4
    assert max(map(len, worker.stored.values())) < 600_000
    worker.restart()
    assert worker.engine.buffered == 100_000


def test_the_state_stays_small_while_silent_sources_keep_their_windows(monkeypatch):
    monkeypatch.setattr("stream_app.engine.events.repeats.REMEMBERED", 1024)
    worker = Worker(window="10m", every="10m", max_length=1)
    sizes = []
    for at in range(0, 20 * HOUR, 600):
        worker.feed([(f"once{at}", "A", at, 1.0), *chain(at, at + 600, period=2)], at=at + 600)
        sizes.append(size(worker))
    assert len(worker.engine.sources) == 121
    assert max(sizes) < 700_000 < worker.counts.accepted * 24 / 2


def test_the_state_shrinks_when_its_sources_are_forgotten(monkeypatch):
    """What is left is bounded: the fingerprints of repeats, and the source's alerting memory."""
    monkeypatch.setattr("stream_app.engine.events.repeats.REMEMBERED", 1024)
    worker = Worker(max_length=1, every="1h")
    worker.feed([("pump", "A", i / 100, 1.0) for i in range(50_000)], at=500)
    assert size(worker) > 9 * 10**5
    worker.wait_until(8 * DAY)
    assert size(worker) < 10**5


def test_a_source_with_only_readings_takes_a_shorter_window():
    worker = Worker(threads=1)
    worker.feed(steady(3 * HOUR), at=3 * HOUR)
    worker.restart(window="30m")
    worker.feed(steady(4 * HOUR, (3 * HOUR + 600, 600, 90), start=3 * HOUR), at=4 * HOUR)
    assert [each["episode"] for each in of_kind(worker.records, "alert.firing")] == [["temp_high"]]


def test_readings_begin_the_warm_up_after_a_change_so_that_it_hides_no_later_excursion():
    worker = Worker(threads=1)
    worker.feed(steady(3 * HOUR), at=3 * HOUR)
    worker.restart(debounce="1s")
    worker.feed(steady(7 * HOUR, (6 * HOUR, 600, 90), start=3 * HOUR), at=7 * HOUR)
    assert [each["episode"] for each in of_kind(worker.records, "alert.firing")] == [["temp_high"]]
