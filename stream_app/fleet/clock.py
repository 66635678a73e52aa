"""What time it is in a fleet, which must be known also when its sources have nothing more to say."""

from statistics import median_low

import msgspec

_VOTERS = 5


class FleetClock(msgspec.Struct, array_like=True, gc=False):
    """`born` is the time of the fleet's first event.

    `offsets` has, for the last few sources to report, their event time less the arrival time. Their median
    holds, so one source with a wrong clock does not move the fleet's.
    """

    born: int
    offsets: dict[str, int] = {}

    def hear(self, source: str, time: int, arrival: int) -> None:
        self.offsets.pop(source, None)
        self.offsets[source] = min(max(time - arrival, -(2**63)), 2**63 - 1)
        if len(self.offsets) > _VOTERS:
            del self.offsets[next(iter(self.offsets))]

    def read(self, arrival: int) -> int:
        return arrival + median_low(self.offsets.values())
