"""One sequence of uncertain events, as columns."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pfse.arrays import Codes, Floats


class Events:
    """Events sorted by time and then by type, with no two of the same type and time.

    `names` is sorted, and `codes[i]` is the position in it of event i's type. A name may have no event.
    """

    __slots__ = ("codes", "names", "probabilities", "times")

    names: Sequence[Any]
    codes: Codes
    times: NDArray[Any]
    probabilities: Floats

    def __init__(self, types: Any, times: Any, probabilities: Any = None) -> None:
        names, codes = np.unique(np.asarray(types), return_inverse=True)
        moments = np.asarray(times)
        chances = np.ones(len(codes)) if probabilities is None else np.asarray(probabilities, np.float64)
        order = np.lexsort((-chances, codes, moments))
        codes, moments, chances = codes[order], moments[order], chances[order]
        first = np.ones(len(codes), np.bool_)
        first[1:] = (codes[1:] != codes[:-1]) | (moments[1:] != moments[:-1])
        self.names = names.tolist()
        self.codes = codes[first].astype(np.int32)
        self.times = moments[first]
        self.probabilities = chances[first]

    @classmethod
    def from_columns(
        cls, names: Sequence[Any], codes: Codes, times: NDArray[Any], probabilities: Floats
    ) -> Self:
        """Wrap columns that already keep the rules above, without checking or copying them."""
        events = cls.__new__(cls)
        events.names, events.codes, events.times, events.probabilities = names, codes, times, probabilities
        return events

    def __len__(self) -> int:
        return len(self.codes)
