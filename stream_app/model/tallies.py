"""The running figures of one chain on one source. Every count of a problem is made of these."""

from typing import Self

import msgspec
from msgspec.structs import replace

from pfse.steps import Steps


class Tally(msgspec.Struct, array_like=True, gc=False):
    """How often `steps` has occurred within `max_span`. With no steps, it counts all the source's events.

    Counts are expected counts, and times are event times in nanoseconds. A *spell* is a stretch of time in
    which the chain is a fault, or a routine that runs.
    """

    steps: Steps
    max_span: int | None
    #: `total` is the count of the spell, from `since` up to `until`.
    since: int
    until: int
    total: float
    #: The start of the spell's first likely occurrence, and the end of its last.
    first: int
    last: int
    #: The count in the window that ends at `until`, and the highest in any window of the spell.
    count: float
    peak: float
    peak_time: int
    #: The source has counted the chain since `origin`, and had come to `before` when the spell began.
    origin: int = 0
    before: float = 0.0
    #: False if some occurrences may have gone uncounted.
    is_whole: bool = True
    #: The time of the source's last event, if it has sent nothing for far longer than is usual for it.
    silent_since: int | None = None

    def last_window(self, window: int) -> Self:
        """The tally of a spell that begins with the window that ends at `until`."""
        since, before = self.until - window, self.before + self.total - self.count
        counts = {"total": self.count, "before": before, "peak": self.count, "peak_time": self.until}
        return replace(self, since=since, first=max(self.first, since), **counts)

    def followed_by(self, later: Self) -> Self:
        """One tally from the start of this one to the end of a `later` one, which may be of another spell.

        If the source has counted all along, that takes in what occurred between the spells. For example, a
        spell of 10 is followed by one of 5 whose `before` is 12. Together they have 17.
        """
        before, is_whole = self.before, self.is_whole and later.is_whole
        if later.origin != self.origin:
            if later.since <= self.first:
                return later
            # The source has begun to count anew. Where the two overlap, nothing may be counted twice.
            before, is_whole = later.before - (self.total if later.since > self.last else 0.0), False
        highest = later if later.peak > self.peak else self
        return replace(
            later,
            since=min(self.since, later.since),
            total=max(later.before + later.total - before, self.total),
            first=min(self.first, later.first),
            last=max(self.last, later.last),
            peak=highest.peak,
            peak_time=highest.peak_time,
            before=before,
            is_whole=is_whole,
            max_span=self.max_span and later.max_span and max(self.max_span, later.max_span),
        )
