"""How a worker's input is doing just now: whether events still come, and which are dropped."""

from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable
from typing import Any, NamedTuple

from stream_app.model.records import EventRejected

#: A feed is quiet after this many seconds without a usable event, or three of its longest recent pauses.
QUIET_SECONDS = 20

#: The share of dropped events is that of the steps in this many seconds up to the latest.
_RECENT_SECONDS = 10

_PAUSES, _EXAMPLES, _SOURCES, _CHARACTERS = 100, 10, 5000, 400


class Drop(NamedTuple):
    """A dead letter, cut short. `time` is when it was published, in nanoseconds."""

    time: int
    source: str | None
    reason: str
    detail: str
    events: int
    origin: dict[str, Any]
    original: str | None


class Intake:
    """`now` is in seconds, on a clock that never goes back.

    `examples` has the latest drops for each reason, so that a flood of one kind hides no other. `by_source`
    has the counts and the latest drop of the sources that lost events most recently.
    """

    def __init__(self, now: float) -> None:
        self.last_usable: float | None = None
        self.examples: defaultdict[str, deque[Drop]] = defaultdict(lambda: deque(maxlen=_EXAMPLES))
        self.by_source: OrderedDict[str, tuple[Counter[str], Drop]] = OrderedDict()
        self._started = now
        self._pauses: deque[float] = deque(maxlen=_PAUSES)
        self._recent: deque[tuple[float, int, int]] = deque()

    def add(self, now: float, usable: int, dropped: int) -> None:
        if usable:
            if self.last_usable is not None and now - self.last_usable >= 0.5:
                self._pauses.append(now - self.last_usable)
            self.last_usable = now
        if usable or dropped:
            self._recent.append((now, usable, dropped))
            while now - self._recent[0][0] > _RECENT_SECONDS:
                self._recent.popleft()

    def add_drops(self, time: int, letters: Iterable[EventRejected]) -> None:
        for letter in letters:
            self._add_drop(time, letter)

    def _add_drop(self, time: int, letter: EventRejected) -> None:
        source, original = letter.source, letter.original and letter.original[:_CHARACTERS]
        drop = Drop(time, source, letter.reason, letter.detail, letter.count, letter.origin, original)
        self.examples[letter.reason].append(drop)
        if source is not None:
            counts = self.by_source.pop(source)[0] if source in self.by_source else Counter[str]()
            counts[letter.reason] += letter.count
            self.by_source[source] = counts, drop
            if len(self.by_source) > _SOURCES:
                self.by_source.popitem(last=False)

    def silence(self, now: float) -> float:
        """Seconds since the last usable event, or since the start if there was none."""
        return now - (self._started if self.last_usable is None else self.last_usable)

    def is_quiet(self, now: float, window: float) -> bool:
        """A sparse feed is allowed its usual pauses, up to a window."""
        return self.silence(now) > max(QUIET_SECONDS, min(3 * max(self._pauses, default=0), window))

    def dropped_share(self) -> float:
        usable, dropped = (sum(step[column] for step in self._recent) for column in (1, 2))
        return dropped / (usable + dropped) if dropped else 0.0
