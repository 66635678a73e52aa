"""Times as the report shows them: in the zone of the setting `timezone`."""

import re
from datetime import datetime, tzinfo

from stream_app.model.records import nanoseconds, timestamp
from stream_app.settings.values import DAY, HOUR, MINUTE, SECOND

_TICKS = 6
_THINNEST = 0.4
_STEPS = [
    *(n * unit for unit in (SECOND, MINUTE) for n in (1, 5, 15, 30)),
    *(n * HOUR for n in (1, 2, 3, 6, 12)),
    *(n * DAY for n in (1, 2, 7, 14, 30, 61, 122, 365, 3650, 36500)),
]
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z")


class Axis:
    """Spells times, and places those from `start` to `end` from 0 to 100 across the page."""

    def __init__(self, start: int, end: int, zone: tzinfo) -> None:
        self.start, self.end, self._zone = start, max(end, start + SECOND), zone

    def local(self, time: int | str) -> datetime:
        return datetime.fromisoformat(time if isinstance(time, str) else timestamp(time)).astimezone(
            self._zone
        )

    def clock(self, time: int | str) -> str:
        return f"{self.local(time):%Y-%m-%d %H:%M:%S}"

    def in_sentence(self, text: str) -> str:
        """A record's sentence has its times in UTC."""
        return _TIMESTAMP.sub(lambda found: self.clock(found[0]), text)

    def place(self, time: int | str) -> float:
        at = nanoseconds(time) if isinstance(time, str) else time
        return round(min(max(100 * (at - self.start) / (self.end - self.start), 0), 100), 2)

    def bar(self, start: int | str, end: int | str) -> dict[str, str]:
        """The attributes of a rectangle from `start` to `end`, wide enough to be seen."""
        left = min(self.place(start), 100 - _THINNEST)
        return {"x": f"{left}%", "width": f"{max(self.place(end) - left, _THINNEST):.2f}%"}

    def ticks(self) -> list[tuple[float, str]]:
        """Round times of the zone, each with its place and its label."""
        step = next(step for step in _STEPS if step * _TICKS >= self.end - self.start)
        shown = slice(10) if step >= DAY else slice(5, 16) if step >= MINUTE else slice(11, 19)
        start, end = (nanoseconds(f"{self.clock(each)}Z") for each in (self.start, self.end))
        rounds = range(start // step * step, end + 1, step)
        times = (round(self._at(each).timestamp()) * SECOND for each in rounds)
        return [(self.place(time), self.clock(time)[shown]) for time in times if 4 < self.place(time) < 96]

    def _at(self, wall: int) -> datetime:
        """The moment at which the zone's clocks show what UTC's do at `wall`."""
        return datetime.fromisoformat(timestamp(wall)).replace(tzinfo=self._zone)
