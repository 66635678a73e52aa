"""Progress marks: how far each partition has got with forwarding, and so how far windows may be mined.

Any input partition may hold events of a source whose home is elsewhere, so to a home all partitions are
upstream. A partition's mark is the arrival time up to which it has passed on all its events.

1. A partition that sees a record which is not keyed by its source, or not at home, asks for marks until
   `MARKS_FOR` from now. Its own marks and batches carry that request to every home.
2. A partition sends its mark to every home, after the events that it covers, until one is past the request.
3. While some mark is short of the request, a home's watermarks wait for the slowest partition.
4. A partition pauses when it is far ahead, or when its own engine is full. The slowest never does.
"""

import msgspec

from stream_app.settings.values import MINUTE, SECOND

MARKS_FOR = 10 * MINUTE

#: How far a partition may run ahead of the slowest. All that it forwards meanwhile waits in memory.
MAX_LEAD = MINUTE


class UpstreamMarks(msgspec.Struct):
    """One partition's view. `marks[own]` is the last mark that it sent, and `mark` is where it has got to.

    `newest` is the latest arrival time of a partition that forwarded events here.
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

    def receive(self, upstream: int, mark: int) -> None:
        """A partition that was added a moment ago may not be known yet. It will send its mark again."""
        if upstream < len(self.marks):
            self.marks[upstream] = max(self.marks[upstream], mark)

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
        # Every partition writes to every home, so marks are sparser among many partitions.
        interval = SECOND // 2 * max(1, len(self.marks) // 8)
        sent = self.marks[self.own]
        return sent < self.until and self.mark - sent >= interval

    def should_pause(self, saturated: bool) -> bool:
        # Partitions compare what they have sent, so that two cannot each wait for the other.
        lead = self.marks[self.own] - self._slowest_other()
        return self.slowest() is not None and lead > (0 if saturated else MAX_LEAD)

    def _slowest_other(self) -> int:
        return min((mark for other, mark in enumerate(self.marks) if other != self.own), default=self.mark)
