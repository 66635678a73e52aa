"""The one look at a window that most windows of a sparse source need."""

import numpy as np

from pfse.arrays import Codes, Floats
from pfse.jit import kernel


@kernel
def summarise(codes: Codes, probabilities: Floats, names: int) -> tuple[int, int, float]:
    """How many events and types are possible, and the highest expected number of events of one type."""
    masses = np.zeros(names)
    events, types, highest = 0, 0, 0.0
    for row in range(len(codes)):
        if probabilities[row] > 0:
            events += 1
            types += masses[codes[row]] == 0
            masses[codes[row]] += probabilities[row]
            highest = max(highest, masses[codes[row]])
    return events, types, highest
