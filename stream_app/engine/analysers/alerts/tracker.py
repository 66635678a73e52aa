"""The routine and the incidents of one source, window by window.

1. Until `warm_up` has passed, learn the routine and say nothing.
2. A frequent, surprising episode that is not ignored, and is either no routine or one that has risen, joins
   the incident whose events it rests on, or else opens one.
3. An incident resolves when it has been low for `keep_for` and none of its pieces would open it again.

Records depend on the windows and the saved state alone. The work in a window and the state are both bounded.
"""

import math
from collections.abc import Set
from itertools import pairwise

import msgspec

from pfse.episodes.results import Episode
from pfse.episodes.surprise.scene import LOOSE
from stream_app.engine.analysers.alerts.evidence import report, sightings
from stream_app.engine.analysers.alerts.highlights import highlights
from stream_app.engine.analysers.alerts.ignore import is_ignored
from stream_app.engine.analysers.alerts.incident import DOUBTFUL, Fields, Incident
from stream_app.engine.analysers.alerts.look import MOST_CHAINS, Look, strongest
from stream_app.engine.analysers.alerts.routine import CALM, RISE, Habit, Routine, has_risen, warm_up_of
from stream_app.engine.analysers.window import Window
from stream_app.engine.result import Highlight
from stream_app.settings import Settings

#: A further fault waits until one of a source's incidents resolves.
MOST_INCIDENTS = 50

#: The most episodes put to the full test in one window, the most strongly linked first.
MOST_TESTS = 100

#: Episodes that chance explains with ease are tested again only once in this many windows.
RETEST_EVERY = 5


class SavedAlerts(msgspec.Struct, omit_defaults=True):
    """All that a restart needs. `last_end` and `window` are the end and the length of the last window."""

    last_end: int | None = None
    window: int = 0
    routine: list[Habit] = []
    incidents: list[Incident] = []
    explained: list[tuple[str, ...]] = []
    timeline: int = 0


class Tracker:
    __slots__ = (
        "_explained",
        "_incidents",
        "_last_end",
        "_look",
        "_needed",
        "_query",
        "_settings",
        "_top",
        "routine",
        "timeline",
    )

    def __init__(self, settings: Settings, saved: SavedAlerts | None = None) -> None:
        saved = saved or SavedAlerts()
        self._settings = settings
        self._query = settings.query(settings.window_budget)
        self._last_end, self.timeline = saved.last_end, saved.timeline
        self._incidents = [msgspec.structs.replace(incident) for incident in saved.incidents]
        # Usual counts are for a whole window, and a restart may have made that shorter.
        scale = settings.window / (saved.window or settings.window)
        self.routine = Routine(habit._replace(usual=habit.usual * scale) for habit in saved.routine)
        for incident in self._incidents:
            incident.usual, incident.peak = incident.usual and incident.usual * scale, incident.peak * scale
        self._explained: set[Episode] = set(saved.explained)
        # The count at which an episode is news. Dropped when the routine or the incidents change.
        self._needed: dict[Episode, float] = {}
        self._top: tuple[Highlight, ...] = ()
        # The window that `top` is yet to be worked out from.
        self._look: Look | None = None

    @property
    def open(self) -> bool:
        return bool(self._incidents)

    @property
    def due(self) -> int | None:
        return self._last_end if self._incidents else None

    @property
    def firing(self) -> tuple[Fields, ...]:
        """The newest record of each firing incident."""
        return tuple(incident.record for incident in self._incidents)

    @property
    def top(self) -> tuple[Highlight, ...]:
        """A few episodes for display. They may be some windows old."""
        if self._look is not None:
            names = [incident.name for incident in self._incidents]
            self._top, self._look = highlights(self._look, names, self.routine, self._settings.ignore), None
        return self._top

    def incident_of(self, episode: Episode) -> Incident | None:
        return next((incident for incident in self._incidents if incident.covers(episode)), None)

    def update(self, window: Window, frequent: Set[Episode], complete_to_length: int | None) -> list[Fields]:
        settings = self._settings
        look = Look(window, frequent, complete_to_length, self._query)
        last_end = window.born if self._last_end is None else self._last_end
        self._last_end, self.timeline = window.end, window.timeline
        # Windows overlap, so what is slow to change need only be looked at a few times in a window's length.
        period = max(min(settings.window, settings.forget_after) // 4, 1)
        short_period = min(RETEST_EVERY * settings.every, period)
        checkpoint = window.end // period != last_end // period
        retest = window.end // short_period != last_end // short_period

        warm_up = warm_up_of(settings)
        warming = window.end <= window.born + warm_up
        # The first window after the warm-up still holds its last moments.
        if warm_up and (checkpoint if warming else last_end <= window.born + warm_up):
            self.routine.learn(look, warm_up)
            self._needed = {}
        if checkpoint and self.routine.habits:
            self.routine.refresh(look, settings.forget_after)
            self._needed = {}
        if retest:
            self._explained.clear()

        records = self._resolve(look, checkpoint) if self._incidents else []
        if not warming:
            records += self._raise(look)
        if records or retest or self._look is not None or not (self._top and frequent):
            self._look = look
        return records

    def rewind(self, end: int) -> None:
        """The clock went back, and the next window ends at `end`."""
        if self._last_end is not None:
            self._last_end = min(self._last_end, end - self._settings.every)
        self.routine.rewind(end)
        for incident in self._incidents:
            incident.started = min(incident.started, end)
            if incident.low_since is not None:
                incident.low_since = min(incident.low_since, end)

    def save(self) -> SavedAlerts:
        incidents = [msgspec.structs.replace(incident) for incident in self._incidents]
        habits = list(self.routine.habits.values())
        return SavedAlerts(
            self._last_end, self._settings.window, habits, incidents, sorted(self._explained), self.timeline
        )

    def _raise(self, look: Look) -> list[Fields]:
        fresh = {chain: sigmas for chain, sigmas in look.chains.items() if self._may_be_news(look, chain)}
        changed: dict[str, Incident] = {}
        # The fullest forms go first, which leaves nothing for their pieces to say.
        for episode in sorted(strongest(fresh, MOST_TESTS), key=lambda e: (-len(set(e)), len(e))):
            if not self._may_be_news(look, episode):
                continue
            if look.verdict(episode).p_value > LOOSE:
                self._explained.add(episode)
            elif look.surprising(episode):
                if incident := self._place(look, episode):
                    changed[incident.id] = incident
                self._needed = {}
        for incident in changed.values():
            incident.record = report("alert.updated" if incident.record else "alert.firing", incident, look)
            incident.last_seen = {key: incident.record[key] for key in ("occurrences", "typical_gaps")}
            incident.peak = incident.record["expected_count"]
        return [incident.record for incident in changed.values()]

    def _may_be_news(self, look: Look, episode: Episode) -> bool:
        """Runs for every linked chain of every window, so it seldom does more than look things up."""
        needed = self._needed.get(episode)
        if needed is None:
            if len(self._needed) > 4 * MOST_CHAINS:
                self._needed = {}
            known = len(set(episode)) < 2 or self.incident_of(episode) is not None
            muted = known or is_ignored(episode, self._settings.ignore)
            needed = self._needed[episode] = math.inf if muted else RISE * (self.routine.usual(episode) or 0)
        if needed == math.inf or episode in self._explained:
            return False
        if not needed:
            return True
        mass = look.mass
        for step in episode:
            if mass[step] < needed:
                return False
        return has_risen(look.count(episode), needed / RISE)

    def _place(self, look: Look, episode: Episode) -> Incident | None:
        """Give a surprising episode to an incident. Returns the incident if it is new or has a new name."""
        overlaps = [incident.overlap(look, episode) for incident in self._incidents]
        if max(overlaps, default=0) >= 0.5:
            incident: Incident | None = self._incidents[overlaps.index(max(overlaps))]
        else:
            incident = next((known for known in self._incidents if known.coincides(look, episode)), None)
        if incident is None:
            if len(self._incidents) >= MOST_INCIDENTS:
                return None
            window = look.window
            key = window.id("incident", episode)
            incident = Incident(key, window.end, episode, [episode], self.routine.usual(episode))
            self._incidents.append(incident)
            return incident
        if not incident.join(look, episode, self.routine):
            return None
        if incident.usual is not None:
            incident.usual = self.routine.usual(episode)
        return incident

    def _resolve(self, look: Look, checkpoint: bool) -> list[Fields]:
        records = []
        for incident in list(self._incidents):
            if ending := self._ending(incident, look, checkpoint):
                records.append(report("alert.resolved", incident, look, ending))
                self._incidents.remove(incident)
                self._needed = {}
        return records

    def _ending(self, incident: Incident, look: Look, checkpoint: bool) -> str | None:
        """Follow the incident's count, and say why it is over if it is."""
        end = look.window.end
        if self._settings.ignore and is_ignored(incident.name, self._settings.ignore):
            return "is now ignored"
        # What the search did not reach is measured, but an estimate is no ground for resolving.
        if not look.searched(incident.name) and look.found(incident.name).expected_count_error:
            return None
        if not incident.is_low(look, closely=checkpoint or incident.low_since is not None):
            incident.low_since = None
            return None
        if incident.low_since is None:
            incident.low_since = end
            if (seen := sightings(look, incident.name))["occurrences"]:
                incident.last_seen = seen
        if end - incident.low_since < self._settings.patience or self._lingers(incident, look):
            return None
        return "has died down" if incident.usual is None else "is back near its usual rate"

    def _lingers(self, incident: Incident, look: Look) -> bool:
        """Whether a piece of the chain goes on without the rest, and would fire as soon as this resolved."""
        pieces = {pair for form in incident.forms for pair in pairwise(form)}
        pieces.update(chain for chain in look.chains if incident.covers(chain))
        return any(
            look.count(piece) >= max(look.query.min_count / 2, CALM * (self.routine.usual(piece) or 0))
            and not is_ignored(piece, self._settings.ignore)
            and look.verdict(piece).p_value <= DOUBTFUL
            for piece in sorted(pieces, key=lambda piece: (len(piece), piece))[:MOST_TESTS]
        )
