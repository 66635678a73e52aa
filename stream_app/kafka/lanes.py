"""Progress marks: how far each partition has got with forwarding, and so how far a home's clocks may move.

Each input partition is a lane. Its mark is the arrival time up to which it has passed on all its events.

1. A lane that sees a record which is not keyed by its source, or not at home, asks for marks until `QUIET`
   from now. Its own marks and parcels carry that request to every home.
2. A lane sends its mark to every home, after the events that it covers, until one is past the request.
3. While some lane's mark is short of the request, a home's clocks wait for the slowest lane.
4. A lane pauses when it is far ahead, or when its own home is full. The slowest lane never does.
"""

import msgspec

from stream_app.settings.values import MINUTE, SECOND

QUIET = 10 * MINUTE

#: How far a lane may run ahead of the slowest. All that it forwards meanwhile waits in memory.
LEAD = MINUTE


class Lanes(msgspec.Struct):
    """One partition's view. `marks[own]` is the last mark that it sent, and `mark` is where it has got to.

    `newest` is the latest arrival time of a lane that forwarded events here.
    """

    own: int
    marks: list[int]
    mark: int = 0
    until: int = 0
    newest: int = 0

    def advance(self, mark: int) -> None:
        self.mark = max(self.mark, mark)

    def request(self, until: int) -> None:
        self.until = max(self.until, until)

    def receive(self, lane: int, mark: int) -> None:
        self.marks[lane] = max(self.marks[lane], mark)

    def slowest(self) -> int | None:
        """The least mark, or None while nobody forwards."""
        least = min(self.mark, self._slowest_other())
        return least if least < self.until else None

    def take_mark(self) -> int | None:
        """The mark to send with this commit, if one is due."""
        if not self.mark_due():
            return None
        self.marks[self.own] = self.mark
        return self.mark

    def mark_due(self) -> bool:
        # Every lane writes to every home, so marks are sparser among many partitions.
        interval = SECOND // 2 * max(1, len(self.marks) // 8)
        sent = self.marks[self.own]
        return sent < self.until and self.mark - sent >= interval

    def should_pause(self, saturated: bool) -> bool:
        # Lanes compare what they have sent, so that two cannot each wait for the other.
        lead = self.marks[self.own] - self._slowest_other()
        return self.slowest() is not None and lead > (0 if saturated else LEAD)

    def _slowest_other(self) -> int:
        return min((mark for lane, mark in enumerate(self.marks) if lane != self.own), default=self.mark)
