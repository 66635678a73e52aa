"""Release 0.2.0 kept quiet about a habit, and about a problem that was "back again". Both now page.

That release wrote both samples from `EVENTS`. They must never be recorded again.
"""

from pathlib import Path

import pytest

from stream_app.kafka.repartition import messages
from stream_app.settings import Settings
from tests.support.engine import DAY, HOUR, as_json, chain, of_kind
from tests.support.recorded import Partition, read_sample

SAMPLE = Path(__file__).with_name("state_v2_returns.json")
SETTINGS = Settings(every="5m", min_count=10**6)

#: By second `CUT` the mixer's chain had come on four days, and the pump's short fault was back.
CUT = 3 * DAY + 17 * HOUR
EVENTS = [
    *(e for name in ("mixer", "pump") for e in chain(0, 5 * DAY, period=700, types="RS", source=name)),
    *(
        e
        for day in range(5)
        for e in chain(day * DAY + 12 * HOUR, day * DAY + 13 * HOUR, 120, "mixer", "ABC")
    ),
    *chain(3 * DAY + 3 * HOUR, 3 * DAY + 3 * HOUR + 540, period=60, types="XYZ"),
    *chain(3 * DAY + 15 * HOUR, 3 * DAY + 20 * HOUR, period=120, types="XYZ"),
]


@pytest.fixture(scope="module")
def carried_on():
    partition = Partition(SETTINGS, read_sample(SAMPLE))
    stored = {problem.state.id: problem for problem in partition.fleet.problems.by_id.values()}
    assert [problem.closed for problem in stored.values()] == [True, True]
    return stored, partition.play(EVENTS, CUT, 5 * DAY, period=300)


@pytest.mark.parametrize("source", ["pump", "mixer"], ids=["back again", "habit"])
def test_the_fault_opens_a_new_problem_that_names_the_stored_one(carried_on, source):
    stored, records = carried_on
    [opened] = of_kind(records, "problem.opened", sources=[source])
    assert list(stored[opened["previous"]].members) == [source]


def test_the_stored_problems_do_not_close_twice(carried_on):
    stored, records = carried_on
    assert not stored.keys() & {record.get("problem") for record in records}


def test_summaries_that_it_left_in_the_forward_topic_open_and_close_their_problem():
    """They are the mixer's, from its first night."""
    [batch] = read_sample(SAMPLE.with_name("forward_v2.json")).values()
    summaries = messages.read_message(batch).read()
    assert {type(each).__name__ for each in summaries} == {"IncidentSummary", "PairSummary", "RoutineSummary"}
    records = as_json(Partition(SETTINGS, {}).fleet.step(summaries, summaries[-1].time, played=True))
    assert [(each["kind"], each["episode"]) for each in (records[0], records[-1])] == [
        ("problem.opened", ["A", "B", "C"]),
        ("problem.closed", ["A", "B", "C"]),
    ]
