"""One source: it admits events, and mines each window when its clock passes the window's end.

Windows are skipped while they are empty and nothing is open, so a gap costs nothing. If events arrive for
windows that only the provisional clock had passed, the source rewinds and mines those again under new ids.
"""

from collections.abc import Sequence

import msgspec
import numpy as np

from pfse.arrays import Ints
from stream_app.engine.analysers.alerts import Alerts, SavedAlerts
from stream_app.engine.analysers.base import Output
from stream_app.engine.analysers.registry import Analysers, SavedAnalysers
from stream_app.engine.analysers.window import Window
from stream_app.engine.config import EngineConfig
from stream_app.engine.events.buffer import Added, Buffer
from stream_app.engine.events.limits import (
    Refused,
    past_event_limit,
    past_hold_limit,
    past_type_limit,
    screen,
)
from stream_app.engine.events.taxonomy import Taxonomy
from stream_app.engine.result import SourceView
from stream_app.engine.state.version1 import FindingsV1, migrate_findings
from stream_app.engine.time.clock import Clock
from stream_app.model.batch import EARLIEST, LATEST, Batch

_WINDOWS_A_TURN = 2_000


class Former(msgspec.Struct):
    """What a source was before a long leap that only silence believes, in case that proves wrong."""

    born: int
    last_event: int
    rewinds: int
    alerts: SavedAlerts


class Progress(msgspec.Struct, omit_defaults=True):
    """The end of the last mined window, and the times of the first and last events that were mined.

    Events before `kept_from` have been dropped.
    """

    mined_to: int | None = None
    born: int = EARLIEST
    last_event: int = EARLIEST
    rewinds: int = 0
    kept_from: int = EARLIEST
    former: Former | None = None


class SavedSource(msgspec.Struct, omit_defaults=True):
    """`findings` is left out when no window was mined. With `afresh`, earlier findings no longer count."""

    name: str
    clock: Clock
    progress: Progress
    findings: FindingsV1 | None = None
    analysers: SavedAnalysers | None = None
    afresh: bool = False


class Source:
    __slots__ = (
        "_afresh",
        "_config",
        "_findings",
        "_stable_before",
        "_taxonomy",
        "_unsaved",
        "_work",
        "buffer",
        "clock",
        "name",
        "progress",
    )

    def __init__(self, name: str, config: EngineConfig) -> None:
        self.name = name
        self.clock = Clock()
        self.progress = Progress()
        self.buffer = Buffer(config.settings)
        self._config = config
        self._findings: Analysers | None = None
        self._work = 0
        self._stable_before: int | None = None
        self._unsaved = self._afresh = False
        level = config.settings.level
        self._taxonomy = Taxonomy(config.dimension, level) if config.dimension is not None and level else None

    def admit(self, batch: Batch, arrival: Ints, postponed: bool) -> tuple[Added, Refused]:
        """Take this source's rows. Returns what they added, and the refused rows by reason."""
        timing, times = self._config.timing, batch.time
        firm = self.clock.firm(timing)
        if postponed:
            newest = np.full(len(batch), self.clock.latest)
        else:
            self.clock.release(LATEST, timing)
            newest = self.clock.observe(times, arrival, timing)
        settings, now = self._config.settings, int(arrival[-1])
        batch, refused = screen(
            batch,
            late=lambda rows: np.flatnonzero(rows.time < timing.oldest_usable(newest)),
            future=lambda rows: past_hold_limit(self.buffer, rows, self.clock, now, timing),
            too_many_types=lambda rows: past_type_limit(self.buffer, rows, settings),
            too_many_events=lambda rows: past_event_limit(self.buffer, rows, settings),
        )
        added = self.buffer.add(batch)
        # A source that only repeats itself has nothing to say, and counts as silent.
        if added.changed_from is not None or any(reason != "late" for reason, _ in refused):
            self.clock.heard = max(self.clock.heard, int(arrival.max()))
            if postponed:
                self.clock.postpone(times, arrival, timing)
        if added.changed_from is not None:
            self._revisit(added.changed_from, firm)
        return added, refused

    def mine(self, until: int) -> list[Output]:
        """Mine the windows that end by `until`, or a fair share of them."""
        outputs: list[Output] = []
        for _ in range(_WINDOWS_A_TURN):
            end = self.next_end()
            if end is None or end > until:
                break
            outputs.append(self._mine_window(end))
            self._work = outputs[-1].work
            if self.heavy:
                break
        self._trim()
        return outputs

    def next_end(self) -> int | None:
        """The end of the next window that needs mining. None until there is a new event."""
        timing, mined_to = self._config.timing, self.progress.mined_to
        end = timing.end_after(EARLIEST if mined_to is None else mined_to)
        if self._findings is not None and self._findings.due(0) is not None:
            return end
        first = self.buffer.position(end - timing.window)
        if first == len(self.buffer):
            return None
        return max(end, timing.end_after(int(self.buffer.readings.time[first])))

    def expiry(self) -> int | None:
        """The clock reading at which this source is forgotten. None while it has windows to finish."""
        if self.progress.mined_to is None or self.clock.sightings:
            return None
        timing, forget_after = self._config.timing, self._config.settings.forget_after
        expiry = max(timing.end_after(self.progress.mined_to), self.progress.last_event + forget_after)
        if (end := self.next_end()) is None:
            return expiry
        # An event that is held back for longer than that must not keep a dead source for ever.
        believable = self.clock.believable(self.clock.heard + forget_after, timing)
        return expiry if end > max(expiry, believable + timing.window) else None

    @property
    def idle(self) -> bool:
        """Whether all its windows are mined and nothing is open, so that evicting it loses no record."""
        return self.next_end() is None and not self.clock.sightings

    @property
    def heavy(self) -> bool:
        """Whether the last window took enough work to hold up other sources."""
        return self._work > self._config.settings.window_budget // 4

    @property
    def unmined(self) -> int:
        return len(self.buffer) - self.buffer.position(self.progress.mined_to or EARLIEST)

    def last_time(self) -> int:
        """The time of the last event, leaving out those that later events showed to be far off."""
        stop = self.buffer.position(max([self.clock.latest, *self.clock.leaps]) + self._config.timing.window)
        return int(self.buffer.readings.time[stop - 1]) if stop else EARLIEST

    def view(self) -> SourceView:
        newest = max(self.clock.leaps, default=None) if self.clock.newest is None else self.clock.newest
        view = SourceView(self.name, len(self.buffer), newest, self.progress.mined_to)
        if self._findings:
            self._findings.show(view)
        return view

    def save(self, whole: bool) -> SavedSource:
        """All but the buffer. With `whole` off, only what changed since the last call."""
        findings = self._findings.save(whole) if self._findings and (whole or self._unsaved) else None
        saved = SavedSource(self.name, self.clock, self.progress, None, findings, self._afresh)
        self._unsaved = self._afresh = False
        return saved

    def restore(self, saved: Sequence[SavedSource], batch: Batch) -> None:
        """Become the source that was saved, from all that `save` returned and the rows that it took."""
        self.clock, self.progress = saved[-1].clock, saved[-1].progress
        start = max((i for i, part in enumerate(saved) if part.afresh), default=0)
        parts = migrate_findings(
            [part.findings for part in saved[start:] if part.findings], self.progress.born
        )
        if parts := parts + [part.analysers for part in saved[start:] if part.analysers is not None]:
            self._findings = Analysers(self._config, parts)
        self.buffer.add(batch)
        self._trim()

    def _revisit(self, changed_from: int, firm: int) -> None:
        """Note that events changed from that time on, and go back if only silence had passed it."""
        progress, timing = self.progress, self._config.timing
        if progress.mined_to is None or changed_from >= progress.mined_to:
            return
        self._stable_before = None
        resume = timing.end_after(max(changed_from, firm, progress.kept_from + timing.window - 1))
        if resume > progress.mined_to or self._findings is None:
            return
        settings, former = self._config.settings, progress.former
        if (
            former
            and changed_from < former.last_event + settings.forget_after
            and self._findings.members[1].due(0) is None
        ):
            progress.born, progress.rewinds, progress.former = former.born, former.rewinds, None
            self._findings.members[1] = Alerts(self._config, [former.alerts])
        progress.mined_to = resume - timing.every
        progress.born = min(progress.born, changed_from)
        progress.last_event = min(progress.last_event, changed_from)
        progress.rewinds += 1
        self._findings.rewind(0, resume)
        self._unsaved = True

    def _mine_window(self, end: int) -> Output:
        progress, settings = self.progress, self._config.settings
        start = end - settings.window
        items = self.buffer.events(start, end)
        if self._findings is None or self._returns_as_new(end):
            if self._findings is not None and progress.former is None:
                saved = self._findings.members[1].save(True) or SavedAlerts()
                progress.former = Former(progress.born, progress.last_event, progress.rewinds, saved)
            self._findings, self._afresh, self._stable_before = Analysers(self._config), True, None
            progress.born, progress.rewinds = int(self.buffer.readings.time[self.buffer.position(start)]), 0
        if len(items):
            progress.last_event = int(items.times[-1])
        events = self._taxonomy.lift(items) if self._taxonomy else items
        items, plans = (
            self.buffer.steps(start, end) if settings.plans and settings.plan_field else (items, None)
        )
        stable = None if self._stable_before is None else self.buffer.first_touched(self._stable_before, end)
        previous, progress.mined_to = progress.mined_to, end
        self._stable_before = end
        silent = progress.last_event if previous is not None and progress.last_event < previous else None
        self._unsaved = True
        return self._findings.update(
            Window(
                self.name,
                start,
                end,
                events,
                items,
                plans,
                progress.born,
                progress.rewinds,
                stable,
                0,
                progress.last_event,
                previous,
                silent,
            )
        )

    def _returns_as_new(self, end: int) -> bool:
        """Whether a gap in a backlog was so long that, lived through, it would have evicted the source."""
        progress, timing = self.progress, self._config.timing
        if progress.mined_to is None or end <= timing.end_after(progress.mined_to):
            return False
        first = int(self.buffer.readings.time[self.buffer.position(end - timing.window)])
        return first >= progress.last_event + self._config.settings.forget_after

    def _trim(self) -> None:
        progress, timing = self.progress, self._config.timing
        if progress.mined_to is None:
            return
        end = timing.end_after(min(progress.mined_to, self.clock.firm(timing)))
        progress.kept_from = max(progress.kept_from, end - timing.window)
        self.buffer.drop_before(progress.kept_from)
        if self.clock.latest >= progress.born:
            progress.former = None
