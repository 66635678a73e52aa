"""Each single-source scenario, once, at default settings."""

import pytest

from benchmarks.alerts import Score
from pfse.synthetic.scenarios import MACHINE_SCENARIOS


@pytest.mark.parametrize("name", MACHINE_SCENARIOS)
def test_each_fault_fires_once_and_normal_life_no_more_than_is_fair(name):
    score = Score()
    score.add(0, MACHINE_SCENARIOS[name](0))
    assert score.wrongs == []
