"""The life of a source's incidents.

    news ──► firing ──► low for keep_for ──► resolved, and remembered
               ▲                                  │ its chain comes back
               ├── alert.recurred ◄───────────────┤ within 30 hours for each day that it has come on,
               │                                  │ or at any time after three such days
               └── alert.firing, a new incident ◄─┘ later

A firing incident is never dropped without a record.
"""

from collections.abc import Iterable
from itertools import compress

import numpy as np

from pfse.chains import Link, Pair
from stream_app.engine.analysers.alerts.lifecycle.incident import Incident, Kind
from stream_app.engine.analysers.alerts.lifecycle.report import report, report_end, take_figures
from stream_app.engine.analysers.alerts.survey import Survey
from stream_app.engine.analysers.alerts.thresholds import LINKED, NEXT_DAY, SURPRISING
from stream_app.model.records import AlertRecord, Cause
from stream_app.model.text import Descriptions

MOST_REMEMBERED = 200


class Incidents:
    """`firing` and `past` are in the order in which they fired and resolved."""

    __slots__ = ("_descriptions", "firing", "past")

    def __init__(
        self, descriptions: Descriptions, firing: Iterable[Incident] = (), past: Iterable[Incident] = ()
    ) -> None:
        self._descriptions = descriptions
        self.firing, self.past = list(firing), list(past)

    def remembered(self) -> dict[Pair, Incident]:
        """The last resolved incident of each link, leaving out broken routines."""
        return {pair: each for each in self.past if each.routine is None for pair in each.pairs}

    def open(
        self, survey: Survey, incident: Incident, earlier: Incident | None, start: int, share: float
    ) -> AlertRecord:
        """Fire `incident`, or let it recur as `earlier`. Its figures are counted from `start`."""
        end = survey.window.end
        kind: Kind = "alert.firing"
        if earlier is not None:
            self.past = [each for each in self.past if each is not earlier]
            same_day = abs(end - earlier.day) < NEXT_DAY and earlier.days > 0
            incident.days, incident.day = earlier.days + (not same_day), earlier.day if same_day else end
            incident.links = list({link.pair: link for link in incident.links + earlier.links}.values())
            if earlier.recurs_at(incident.first):
                kind, incident.id, incident.started = "alert.recurred", earlier.id, earlier.started
                if set(incident.whole.episode) < set(earlier.whole.episode):
                    incident.whole = earlier.whole
        self.firing.append(incident)
        incident.sight(survey, start)
        incident.watch(survey)
        incident.figures = take_figures(survey, incident, kind, start, incident.evidence, share)
        return report(survey.window.source, incident, self._descriptions)

    def absorb(self, survey: Survey, incident: Incident, links: list[Link]) -> list[Link]:
        """Give the incident the links that have half their hits on its events. Returns the others.

        The events of a link that joins become the incident's, unless it is weak and in few of the runs.
        Two faults that coincide a few times by chance have such a link, and must stay apart.
        """
        used, joined = np.zeros(len(survey.log.times), np.bool_), incident.tested_links(survey)
        runs = len(max(joined, key=lambda link: link.evidence).rows)
        while joined:
            for link in joined:
                if link.evidence >= (LINKED if 2 * len(link.rows) >= runs else SURPRISING):
                    used[link.rows] = True
            moments = set(survey.log.times[used].tolist())
            joins = [_rests_on(survey, link, moments) for link in links]
            joined = list(compress(links, joins))
            links = [link for link, has_joined in zip(links, joins, strict=True) if not has_joined]
            incident.links += [link.nominee for link in joined if link.pair not in incident.pairs]
        return links

    def rename(self, survey: Survey, incident: Incident, regrow: bool) -> AlertRecord | None:
        """Name the incident by a fuller form of its chain, once one is frequent."""
        if incident.routine is not None or (incident.chain == incident.whole and not regrow):
            return None
        window = survey.window
        start = max(incident.stretch_start(survey), survey.log.start)
        forms = [incident.whole]
        if regrow and (seed := incident.strongest(survey, start)).evidence >= LINKED:
            forms = survey.grow(seed, start).chains[::-1]
            # This may drop a step that was never frequent, and had only joined by luck.
            if fullness(forms[0].episode) >= fullness(incident.chain.episode):
                incident.whole = forms[0]
        fuller = (form for form in forms if fullness(form.episode) > fullness(incident.chain.episode))
        chain = next((form for form in fuller if survey.is_frequent(form, start)), None)
        if chain is None:
            return None
        before = survey.found(incident.chain, window.start).expected_count
        incident.chain, incident.sightings, incident.gaps = chain, [], []
        incident.sight(survey, start)
        incident.watch(survey)
        if incident.usual is not None and before:
            incident.usual *= incident.count / before
        link = incident.strongest(survey, start)
        evidence = max(link.evidence, incident.evidence)
        incident.figures = take_figures(survey, incident, "alert.updated", start, evidence, link.chance_share)
        return report(window.source, incident, self._descriptions)

    def resolve(self, survey: Survey, incident: Incident, cause: Cause, age: int) -> AlertRecord:
        window = survey.window
        link = incident.strongest(survey, window.start)
        share = link.chance_share if len(link.rows) else 1.0
        incident.figures = take_figures(
            survey, incident, "alert.resolved", window.start, link.evidence, share
        )
        silent_since = window.silent_since if cause == "silent" else None
        record = report_end(window.source, incident, self._descriptions, cause, silent_since)
        self.firing = [each for each in self.firing if each is not incident]
        incident.figures, incident.sightings, incident.ended = None, [], age
        if cause in ("ignored", "accepted"):
            # Once it is no longer muted it is news again, however soon that is.
            incident.days = 0
        self.past = [*self.past, incident][-MOST_REMEMBERED:]
        return record

    def forget(self, before: int) -> None:
        """Drop the incidents that resolved before that age."""
        self.past = [each for each in self.past if each.ended >= before]


def _rests_on(survey: Survey, link: Link, moments: set[int]) -> bool:
    """Whether half the link's hits have an event at one of the `moments`."""
    return 2 * sum(map(moments.isdisjoint, survey.log.times[link.rows].tolist())) <= len(link.rows)


def fullness(episode: tuple[str, ...]) -> tuple[int, int]:
    return len(set(episode)), len(episode)
