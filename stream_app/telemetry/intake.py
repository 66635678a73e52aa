"""How a worker's input is doing just now: whether events still come, and which are dropped."""

from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec

from stream_app.model.records import EventRejected

#: A feed is quiet after this many seconds without a usable event, or three of its usual pauses.
QUIET_SECONDS = 20

#: The share of dropped events is that of the steps in this many seconds up to the latest.
_RECENT_SECONDS = 10

#: A pause is forgotten once it is this many times its own length ago.
_REMEMBERED = 20

_PAUSES, _EXAMPLES, _SOURCES, _FIELDS, _LONGEST_FIELD = 100, 10, 5000, 30, 60


class Drop(NamedTuple):
    """A dead letter as the page shows it. `time` is when it was published, in nanoseconds.

    The page needs no login, and a payload may hold a secret. So this has only the names of its `fields`.
    """

    time: int
    source: str | None
    reason: str
    detail: str
    events: int
    origin: dict[str, Any]
    fields: list[str]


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
        #: The end and the length of each recent pause. One in which Kafka was away says nothing of the feed.
        self._pauses: deque[tuple[float, float]] = deque(maxlen=_PAUSES)
        self.interrupted = False
        self._recent: deque[tuple[float, int, int]] = deque()

    def add(self, now: float, usable: int, dropped: int) -> None:
        if usable:
            if self.last_usable is not None and now - self.last_usable >= 0.5 and not self.interrupted:
                self._pauses.append((now, now - self.last_usable))
            self.last_usable, self.interrupted = now, False
        if usable or dropped:
            self._recent.append((now, usable, dropped))
            while now - self._recent[0][0] > _RECENT_SECONDS:
                self._recent.popleft()

    def add_drops(self, time: int, letters: Iterable[EventRejected]) -> None:
        for letter in letters:
            self._add_drop(time, letter)

    def _add_drop(self, time: int, letter: EventRejected) -> None:
        source, fields = letter.source, _field_names(letter.original or "")
        drop = Drop(time, source, letter.reason, letter.detail, letter.count, letter.origin, fields)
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
        """A sparse feed is allowed its usual pauses, up to a window. A pause that came once is not usual."""
        recent = sorted(length for end, length in self._pauses if now - end <= _REMEMBERED * length)
        return self.silence(now) > max(QUIET_SECONDS, min(3 * recent[-2], window) if len(recent) > 1 else 0)

    def dropped_share(self) -> float:
        usable, dropped = (sum(step[column] for step in self._recent) for column in (1, 2))
        return dropped / (usable + dropped) if dropped else 0.0


def _field_names(payload: str) -> list[str]:
    """The names at the top of a JSON object, or of the first in an array."""
    try:
        found = msgspec.json.decode(payload, type=dict[str, msgspec.Raw] | list[dict[str, msgspec.Raw]])
    except (ValueError, RecursionError):
        return []
    names = found if isinstance(found, dict) else next(iter(found), {})
    return [name[:_LONGEST_FIELD] for name in list(names)[:_FIELDS]]
