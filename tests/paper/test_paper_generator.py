import numpy as np
import pytest
from scipy.stats import truncnorm

import pfse
from pfse.synthetic.paper import GAUSSIANS, generate


def test_the_shape_follows_the_parameters_and_the_seed():
    events = generate(2000, 30, 120, "uniform", 1)
    times, sizes = np.unique(events.times, return_counts=True)
    assert (times.tolist(), sizes.min(), sizes.max()) == (list(range(1, 2001)), 1, 30)
    checked = pfse.Events(np.array(events.names)[events.codes], events.times, events.probabilities)
    assert (list(checked.names), checked.codes.tolist()) == (events.names, events.codes.tolist())
    assert len(events.names) == 120
    assert (generate(2000, 30, 120, "uniform", 1).probabilities == events.probabilities).all()
    assert (generate(2000, 30, 120, "g4", 1).codes == events.codes).all()
    assert len(generate(2000, 30, 120, "uniform", 2)) != len(events)


@pytest.mark.parametrize("name", ["uniform", *GAUSSIANS])
def test_the_distributions_of_table_5(name):
    chances = generate(2000, 30, 100, name, 1).probabilities
    expected = (0.5, 0.289)
    if name in GAUSSIANS:
        mean, deviation = GAUSSIANS[name]
        cut = truncnorm(-mean / deviation, (1 - mean) / deviation, mean, deviation)
        expected = (cut.mean(), cut.std())
    assert (chances.mean(), chances.std()) == pytest.approx(expected, abs=0.005)
    assert 0 < chances.min() < chances.max() <= 1


@pytest.mark.parametrize("skew", [1.2, 2])
def test_zipf_probabilities(skew):
    _, counts = np.unique(generate(2000, 30, 100, f"zipf:{skew}", 1).probabilities, return_counts=True)
    assert counts[0] / counts[1] == pytest.approx(2**skew, rel=0.05)


@pytest.mark.parametrize(
    "arguments", [(0, 1, 1), (1, 5, 4), (1, 1, 1, "zipf"), (1, 1, 1, "g5"), (1, 1, 1, "zipf:-1")]
)
def test_bad_parameters_are_refused(arguments):
    with pytest.raises(ValueError, match="must be"):
        generate(*arguments)
