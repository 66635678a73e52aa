"""One fault of one source: the links that rest on the same events, named by their chain."""

from itertools import islice
from statistics import median
from typing import Literal

import msgspec

from pfse.chains import Chain, Link, Nominee, Pair, occurrences
from stream_app.engine.analysers.alerts.memory.history import LinkHistory
from stream_app.engine.analysers.alerts.survey import Survey
from stream_app.engine.analysers.alerts.thresholds import (
    CALM,
    HABITUAL_DAYS,
    LINKED,
    RECURRENCE,
)
from stream_app.engine.analysers.window import Window

AlertReason = Literal["new", "rate", "missing_step", "slower"]
Kind = Literal["alert.firing", "alert.recurred", "alert.updated", "alert.resolved"]

#: One occurrence, as the type, time and probability of each event.
OccurrenceRows = list[tuple[str, int, float]]

#: An incident is followed by this many of its links, those that joined first.
_FOLLOWED = 16

#: A slow chain has stopped when this many occurrences in a row have failed to come.
_MISSED = 12


class AlertFigures(msgspec.Struct, omit_defaults=True, kw_only=True):
    """The numbers of an incident's chain in [start, end), as its newest record gave them under `id`."""

    kind: Kind
    id: str
    start: int
    end: int
    span: int | None
    probability: float
    count: float
    chance: float
    p_value: float
    probability_error: float = 0.0
    count_error: float = 0.0
    sightings: list[OccurrenceRows] = []
    gaps: list[int] = []


class Incident(msgspec.Struct, omit_defaults=True, kw_only=True):
    """A fault that is firing, or one that has resolved and is remembered."""

    id: str
    reason: AlertReason
    #: Its name, which is the fullest form that has been frequent, and the fullest form that is known.
    chain: Chain
    whole: Chain
    #: Each link that belongs to it, with its highest level in `excess`.
    links: list[Nominee]
    #: For `rate`, the chain's usual count in a window, and the usual level of its first link.
    usual: float | None = None
    usual_level: float = 0.0
    #: For a broken routine, the routine and its usual gaps.
    routine: Chain | None = None
    usual_gaps: list[int] = []
    #: The timeline on which it last occurred, and the end of the window in which it first fired.
    timeline: int = 0
    started: int
    #: Its first and last occurrence since it last fired or recurred, and the median time between two.
    first: int
    last: int
    pace: int = 0
    #: Its expected count in the window that ended at `watched`, and the highest so far.
    watched: int = 0
    count: float = 0.0
    peak: float = 0.0
    low_since: int | None = None
    #: The evidence on which it fired.
    evidence: float = 0.0
    #: On how many days it has fired or recurred, and when the last of those began. `days` is 0 once
    #: it has been muted, so that its return is news.
    days: int = 1
    day: int
    #: The source's age when it resolved.
    ended: int = 0
    #: Its latest occurrences and their typical gaps.
    sightings: list[OccurrenceRows] = []
    gaps: list[int] = []
    figures: AlertFigures | None = None

    @property
    def pairs(self) -> set[Pair]:
        tied = {(link.second, link.first) for link in self.links if not link.scale}
        return tied.union(link.pair for link in self.links)

    @property
    def is_habit(self) -> bool:
        return self.days >= HABITUAL_DAYS

    @property
    def is_usual(self) -> bool:
        """Whether its links are in the history, as a night shift's cycle is from its third night on."""
        return self.is_habit and self.reason == "new"

    def recurs_at(self, time: int) -> bool:
        """Whether its return at that time is a recurrence, and no news."""
        return self.days > 0 and (self.is_habit or abs(time - self.last) <= self.days * RECURRENCE)

    def resumes_from(self, end: int) -> int | None:
        """After it has resolved, only the events from this time on can bring it back."""
        return self.last + 1 if self.last < end else None

    def move_to(self, window: Window) -> None:
        """Its chain goes on in this window, which may be of another timeline than before."""
        if window.timeline != self.timeline:
            self.timeline, self.low_since = window.timeline, None
            self.first = self.last = window.start

    def tested_links(self, survey: Survey) -> list[Link]:
        return [survey.link(nominee) for nominee in islice(self.links, _FOLLOWED)]

    def watch(self, survey: Survey) -> None:
        """Bring its count and its latest occurrences up to date."""
        self.count = survey.found(self.chain, survey.window.start).expected_count
        self.peak, self.watched = max(self.peak, self.count), survey.window.end
        if self.low_since is None:
            self.sight(survey, survey.window.start)

    def sight(self, survey: Survey, start: int) -> None:
        found = occurrences(survey.log, self.chain, max(start, self.first))
        if found and (found[-1].times[-1] > self.last or not self.sightings):
            mean = sum(each.probability for each in found) / len(found)
            likely = [each for each in found if 2 * each.probability >= mean]
            self.sightings = [each.events(survey.log, self.chain) for each in likely[-3:]]
            self.gaps = [int(median(gaps)) for gaps in zip(*(each.gaps for each in likely), strict=True)]
            self.last = found[-1].times[-1]

    def strongest(self, survey: Survey, start: int) -> Link:
        links = (survey.link(nominee, start) for nominee in islice(self.links, _FOLLOWED))
        return max(links, key=lambda link: link.evidence)

    def stretch_start(self, survey: Survey) -> int:
        """The start of the window or, for a chain too slow for one, of as many windows as it needs."""
        length = survey.thresholds.window
        return survey.window.end - length * max(-(-_MISSED * self.pace // length), 1)

    def goes_on(self, survey: Survey, history: LinkHistory) -> bool:
        """Whether one of its links still has half of `alert_count` in hits, beyond chance and routine."""
        start = self.stretch_start(survey)
        for nominee in islice(self.links, 1 if self.reason == "rate" else _FOLLOWED):
            link = survey.link(nominee, start)
            # A routine may have two of its types in the same order. The links of a habit are its own.
            routine_level = 0.0 if self.is_usual else history.usual(link.pair, survey.window.end)
            if (
                2 * len(link.rows) >= survey.thresholds.query.min_count
                and link.evidence >= LINKED
                and link.level(survey.log, start) >= CALM * (self.usual_level or routine_level)
            ):
                return True
        return False
