"""What is known of the pauses of a source, or of one of its routines, and how long a pause may last.

A pause is *long* when it is three times any of the short ones so far, and at least half a window. What a long
pause means depends on the past:

| The pause | It is |
| --- | --- |
| Twice the longest so far, after the first days | *Unusual*, and raises an alert |
| Shorter, and begun at an hour at which the first days had a long pause | A night or a break |
| Any other | A pending finding, which opens a problem if siblings go on |

For example, a pump sends an event every few seconds, and rests from 18:00 to 06:00. If it stops at 18:00,
nothing is said for a day. If it stops at 10:00 while its siblings go on, a problem opens by 10:45.
"""

from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from pfse.steps import Steps
from stream_app.engine.analysers.alerts.config import AlertConfig
from stream_app.model.batch import EARLIEST
from stream_app.model.records import OccurrenceEvent
from stream_app.settings.values import HOUR


@dataclass(frozen=True, slots=True)
class SilenceParameters:
    config: AlertConfig
    #: A silence is given up after this long, and says nothing about the source's ways.
    given_up: int
    #: It is steady once it has had this many events or runs, and has run for this many short pauses.
    steady: int = 30
    #: A long pause is this many times the short ones, and an unusual one this many times the longest.
    long: float = 3.0
    unusual: float = 2.0


class Limits(NamedTuple):
    """How long the present pause must be to be `reported` at all, and to raise an alert, if it ever can."""

    reported: int
    alerting: int | None


class PauseWatch(msgspec.Struct, array_like=True, gc=False):
    """The events of a source, or the runs of its routine `steps`. The latest was at `last`."""

    steps: Steps
    last: int
    #: When it began or last ended a long pause, and the events of a routine's latest run.
    since: int = EARLIEST
    example: list[OccurrenceEvent] = []
    #: How many there have been, in how much time, and how much of that time was no long pause.
    count: int = 0
    watched: int = 0
    running: int = 0
    #: The longest short pause, and the longest of all that raised no alert. Both fade.
    short: float = 0.0
    longest: float = 0.0
    #: A bit for each hour of the day in which a long pause began in the first days.
    breaks: int = 0

    def add(self, times: list[int], accepted: int, parameters: SilenceParameters) -> None:
        """Learn the pauses before further events or runs. Pauses of up to `accepted` raise no alert."""
        long, config = self.long(parameters), parameters.config
        fade = config.fade(min(times[-1] - self.last, config.window))
        for time in times:
            pause = time - self.last
            if pause >= parameters.given_up:
                pause, self.since = 0, time
            elif self.count < parameters.steady and pause > self.longest:
                # The longest of the first pauses is set aside, since it may be the wait before work began.
                self.running += int(self.longest)
                self.short, self.longest = max(self.short, self.longest), pause
                long = self.long(parameters)
            elif pause < long or self.count < parameters.steady:
                self.running += pause
                if pause > self.short:
                    self.short = pause
                    long = self.long(parameters)
            else:
                self._add_long(pause, accepted, parameters)
            self.count, self.watched, self.last = self.count + 1, self.watched + pause, time
        self.short, self.longest = self.short * fade, self.longest * fade

    def learn(self, past: "PauseWatch") -> None:
        for name in ("count", "watched", "running", "short", "longest"):
            setattr(self, name, max(getattr(self, name), getattr(past, name)))
        self.breaks |= past.breaks

    def long(self, parameters: SilenceParameters) -> float:
        """How long a long pause is at least."""
        return max(parameters.long * self.short, parameters.config.window / 2)

    def is_steady(self, parameters: SilenceParameters) -> bool:
        """Whether it has run so evenly, and for so long, that its stop would mean something.

        An alarm log is mostly quiet between its bursts, and so is not steady.
        """
        config = parameters.config
        return (
            self.count >= parameters.steady
            and self.running >= max(parameters.steady * self.short, config.window)
            and self.watched >= config.warm_up
            and self.long(parameters) <= config.horizon
        )

    def limits(self, accepted: int, parameters: SilenceParameters) -> Limits:
        long, hour = max(self.long(parameters), accepted + 1), self.last // HOUR
        unusual = int(max(long, parameters.unusual * self.longest))
        is_break = self.breaks and any(self.breaks >> (hour + near) % 24 & 1 for near in (-1, 0, 1))
        return Limits(
            unusual if is_break else int(long), unusual if self.watched >= parameters.config.youth else None
        )

    def _add_long(self, pause: int, accepted: int, parameters: SilenceParameters) -> None:
        alerting = self.limits(accepted, parameters).alerting if self.is_steady(parameters) else None
        if alerting is None:
            self.breaks |= 1 << self.last // HOUR % 24
        if alerting is None or pause < alerting:
            self.longest = max(self.longest, pause)
        self.since = self.last + pause
