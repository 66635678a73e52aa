import numpy as np
import pytest

from stream_app.engine.events.buffer import Buffer
from stream_app.model.batch import Batch
from stream_app.settings import Settings
from tests.support.engine import Worker, assert_same_records, chain, of_kind, replayed


def emerged(records):
    return {"".join(record["episode"]) for record in of_kind(records, "episode.emerged")}


@pytest.mark.parametrize("together", [True, False])
def test_a_batch_delivered_twice_changes_nothing(together):
    first, second = chain(0, 600, probability=0.9), chain(600, 900, probability=0.9)
    worker = Worker()
    for events in [first + first + second] if together else [first, first, second]:
        worker.feed(events, at=10**6)
    assert (worker.counts.accepted, worker.counts.merged) == (90, 60)
    assert_same_records(worker.finish(), replayed(first + second))
    assert emerged(worker.records) == {"A", "B", "AB"}


def test_a_delayed_reading_that_joins_two_events_makes_no_count_fall():
    worker = Worker(id_field="id")
    for time, id_ in [(9, 1), (4, 2), (4, 1)]:
        counts = worker.feed([("cam", "X", time, 1.0, id_)]).counts
    assert (counts.accepted, counts.merged) == (0, 1)


@pytest.mark.parametrize("drift", [0, 0.1])
def test_one_id_sent_twenty_times_is_one_event_with_its_first_time_and_best_score(drift):
    scores = [0.5 + 0.02 * ((7 * i) % 20) for i in range(20)]
    updates = [
        ("cam", "X", at + drift * i, p, at + 1) for at in range(0, 600, 20) for i, p in enumerate(scores)
    ]
    worker = Worker(id_field="id")
    worker.live(updates)
    assert (worker.counts.accepted, worker.counts.merged) == (30, 570)
    assert_same_records(
        worker.finish(), replayed([("cam", "X", at, max(scores)) for at in range(0, 600, 20)])
    )
    assert emerged(worker.records) == {"X"}


def test_an_id_is_a_new_event_for_another_type_or_after_a_window():
    worker = Worker(id_field="id")
    worker.live(
        [("cam", "X", 0, 1, 7), ("cam", "Y", 1, 1, 7), ("cam", "X", 3600, 1, 7), ("cam", "X", 3601, 1, 7)]
    )
    assert (worker.counts.accepted, worker.counts.merged) == (3, 1)


def test_debounce_folds_chatter_from_its_first_reading():
    chatter = [("door", "X", at + i / 2, 1.0) for at in range(0, 600, 20) for i in range(5)]
    assert "XX" in emerged(replayed(chatter))
    assert emerged(replayed(chatter, debounce="2s")) == {"X"}
    assert of_kind(replayed(chatter, debounce="1.9s"), "window.mined")[-1]["events"] == 60


@pytest.mark.parametrize("order", ["AB", "BA"])
def test_equal_times_give_no_arrow(order):
    events = [("pump", type_, at, 1.0) for at in range(0, 600, 20) for type_ in order]
    worker = Worker()
    worker.live([*events, ("pump", "C", 600, 1.0)])
    assert emerged(worker.finish()) == {"A", "B"}
    assert worker.counts.tied == 60


def test_the_same_reading_in_two_plans_is_one_event_but_two_steps():
    buffer = Buffer(Settings(plan_field="job"))
    zeros = np.zeros(2, np.int32)
    plans = np.array([1, 2], np.uint64)
    accepted, _, _ = buffer.add_batch(
        Batch(["s"], ["A"], zeros, zeros, np.array([5, 5]), np.array([0.6, 0.9]), None, plans)
    )
    assert accepted == 1
    assert buffer.events(0, 10).probabilities.tolist() == [0.9]
    steps, plan = buffer.steps(0, 10)
    assert (steps.probabilities.tolist(), plan.tolist()) == ([0.6, 0.9], [1, 2])
