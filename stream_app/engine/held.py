"""The fast path of a large fleet: events that close no window wait here, and their sources get no turn.

Live, a sparse source's events come one by one. Each would cost a turn and a write of that source's state,
though nothing can be published before the source's next window is due. So until then they are *held* in one
saved log that all sources share. A source takes all of its events before anything else happens to it.

For example, windows end each minute and `lateness` is 5 s. Events at seconds 10, 30 and 62 are held. At
second 65, or with the first event from then on, the source takes all three and mines its window.

To the source that is only another batching of its input, so no record changes and none comes later. An event
is held only if it is sure to be accepted as a new one, since it is counted at once and has no dead letter.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import lt

import msgspec

from stream_app.engine.events.reports import Reports
from stream_app.engine.source import Source
from stream_app.engine.time.timers import TimerQueue


class HeldEvent(msgspec.Struct, array_like=True, gc=False):
    source: str
    time: int
    type: str
    probability: float
    arrival: int


@dataclass(slots=True)
class _Hold:
    """One source's `events`, of which the first so many have been `saved`.

    It takes `room` further events, if they are later than `newest` and earlier than `until`.
    """

    newest: int
    until: int
    room: int
    events: list[HeldEvent] = field(default_factory=list)
    saved: int = 0


class HeldEvents:
    """The events that wait for their source's next window. `count` is the number of these events.

    Each source with waiting events has an entry in `timers`, so it gets its turn even if no more arrive.
    """

    def __init__(self, timers: TimerQueue) -> None:
        self._timers = timers
        self._holds: dict[str, _Hold] = {}
        self._unsaved: dict[str, _Hold] = {}
        self.count = 0

    def __contains__(self, name: str) -> bool:
        return name in self._holds

    def hold(self, source: Source, new: Reports, arrivals: Sequence[int]) -> bool:
        """Hold all of these reports, or none. The source must not be waiting for a turn."""
        name, times, timing = source.name, new.time, source.config.timing
        if new.value or times[-1] - times[0] > timing.every + timing.lateness:
            return False
        if (hold := self._holds.get(name)) is None:
            if (room := source.room()) is None:
                return False
            hold = _Hold(*room)
            hold.until = min(hold.until, timing.end_after(times[0]) + timing.lateness)
        in_order = hold.newest < times[0] and (len(times) == 1 or all(map(lt, times, times[1:])))
        if not in_order or times[-1] >= hold.until or len(times) > hold.room:
            return False
        hold.events += map(HeldEvent, [name] * len(times), times, new.type, new.probability, arrivals)
        hold.newest, hold.room, self.count = times[-1], hold.room - len(times), self.count + len(times)
        self._holds[name] = self._unsaved[name] = hold
        self._timers.plan(name, arrivals[-1] + hold.until - times[-1])
        return True

    def release(self, name: str) -> list[HeldEvent]:
        """The source's events, which are no longer held. It must take them, and then be saved."""
        if (hold := self._holds.pop(name, None)) is None:
            return []
        self._unsaved.pop(name, None)
        self.count -= len(hold.events)
        return hold.events

    def save(self, whole: bool) -> list[HeldEvent]:
        """All the events, or those that are new since the last call."""
        holds, self._unsaved, events = self._holds if whole else self._unsaved, {}, []
        for hold in holds.values():
            events += hold.events[0 if whole else hold.saved :]
            hold.saved = len(hold.events)
        return events


def reports_of(events: Sequence[HeldEvent], source: Source) -> tuple[Reports, list[int]]:
    """Held events as their source takes them, and their arrival times."""
    times, arrivals = [each.time for each in events], [each.arrival for each in events]
    types, probabilities = [each.type for each in events], [each.probability for each in events]
    settings, none = source.config.settings, [0] * len(times)
    ids, plans = none if settings.id_field else None, none if settings.plan_field else None
    return Reports(times, types, probabilities, ids, plans), arrivals
