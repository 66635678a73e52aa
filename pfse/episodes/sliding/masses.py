"""The one pass over a window that most windows of a sparse source need."""

import numpy as np

from pfse.arrays import Codes, Floats
from pfse.jit import as_index, quick_kernel


@quick_kernel
def summarise(codes: Codes, probabilities: Floats, names: int, least_mass: float) -> tuple[int, int, int]:
    """How many events and types are possible, and how many types have `least_mass` expected events."""
    masses = np.zeros(names)
    events, types, common = 0, 0, 0
    for row in range(len(codes)):
        events += probabilities[row] > 0
        masses[as_index(codes[row])] += probabilities[row]
    for mass in masses:
        if mass > 0:
            types, common = types + 1, common + int(mass >= least_mass)
    return events, types, common
