"""Each single-source scenario, once, at default settings."""

import pytest

from benchmarks.alerts import Score
from pfse.synthetic.scenarios import MACHINE_GROUPS, name_of


@pytest.mark.parametrize("make", [each for group in MACHINE_GROUPS.values() for each in group], ids=name_of)
def test_each_fault_fires_once_and_normal_life_no_more_than_is_fair(make):
    score = Score()
    score.add(0, make(0))
    assert score.wrongs == []
