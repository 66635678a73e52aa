"""Each single-source scenario, once, at default settings."""

import pytest

from benchmarks.alerts import Score, incidents_in
from benchmarks.scenarios import MACHINE_GROUPS
from benchmarks.scenarios.faults import reversed_cycle
from benchmarks.scenarios.normal import self_exciting
from pfse.synthetic.scenarios import name_of
from stream_app.model.batch import Batch


@pytest.mark.parametrize("make", [each for group in MACHINE_GROUPS.values() for each in group], ids=name_of)
def test_each_fault_fires_once_and_normal_life_no_more_than_is_fair(make):
    score = Score()
    score.add(0, make(0))
    assert score.wrongs == []


def test_a_reversed_cycle_whose_ends_stand_out_first_is_one_incident():
    assert len(incidents_in(Batch.of(reversed_cycle(3000)))) == 1


def test_a_cycle_that_keeps_out_of_the_clusters_does_not_make_their_commonest_types_a_chain():
    assert incidents_in(Batch.of(self_exciting(104))) == []
