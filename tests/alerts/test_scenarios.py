"""Each scenario of one source, and each of rare types, floods and stops, once."""

import pytest

from benchmarks.alerts import Score, incidents_in
from benchmarks.fleet import run
from benchmarks.scenarios import MACHINE_GROUPS
from benchmarks.scenarios.faults import reversed_cycle
from benchmarks.scenarios.normal import self_exciting
from benchmarks.scenarios.unusual import UNUSUAL_FAULTS, UNUSUAL_LIFE
from pfse.synthetic.scenarios import name_of
from stream_app.model.batch import Batch

#: These count as wrong in the benchmark. A first change of the mix is many types that have never come, and a
#: chatterer can be far larger than any before it. Neither can be told from a fault, but few must alert.
UNAVOIDABLE = {"changing-mix": 3, "lone-chatterers": 1}


@pytest.mark.parametrize("make", [each for group in MACHINE_GROUPS.values() for each in group], ids=name_of)
def test_each_fault_fires_once_and_normal_life_no_more_than_is_fair(make):
    score = Score()
    score.add(0, make(0))
    assert len(score.wrongs) <= UNAVOIDABLE.get(name_of(make), 0), score.wrongs


@pytest.mark.parametrize("make", [*UNUSUAL_FAULTS, *UNUSUAL_LIFE], ids=name_of)
def test_rare_types_floods_and_stops_open_one_problem_in_time_and_their_look_alikes_few(make):
    right, _, problems = run(make, 0)
    assert right, [life[0].summary for life in problems]


def test_a_reversed_cycle_whose_ends_stand_out_first_is_one_incident():
    assert len(incidents_in(Batch.of(reversed_cycle(3000)))) == 1


def test_a_cycle_that_keeps_out_of_the_clusters_does_not_make_their_commonest_types_a_chain():
    assert incidents_in(Batch.of(self_exciting(104))) == []
