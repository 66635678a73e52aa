"""Turns a survey's nominees into incidents, and learns from those that are no news."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from pfse.arrays import Ints
from pfse.chains import Chain, Link, Nominee, Pair
from stream_app.engine.analysers.alerts.detection.news import (
    Candidate,
    Judgement,
    Past,
    has_enough_hits,
    is_promising,
    judge,
)
from stream_app.engine.analysers.alerts.lifecycle.incident import Incident
from stream_app.engine.analysers.alerts.lifecycle.incidents import Incidents
from stream_app.engine.analysers.alerts.memory.history import LinkHistory
from stream_app.engine.analysers.alerts.memory.routines import Routines
from stream_app.engine.analysers.alerts.survey import Survey
from stream_app.engine.analysers.alerts.thresholds import LINKED, has_risen
from stream_app.engine.result import Miss, Test
from stream_app.model.records import AlertRecord

#: A link that had this many hits in the warm-up belongs to it.
_WARM_UP_HITS = 3

#: So many first hits can be strays, if the gap after them is this many times the median.
_MOST_STRAYS, _STRAY_GAP = 2, 6


class Detector:
    """Lives for one survey. `is_muted` tells ignored and accepted chains, and `age` is the source's."""

    def __init__(
        self,
        survey: Survey,
        history: LinkHistory,
        routines: Routines,
        incidents: Incidents,
        in_warm_up: Callable[[int], bool],
        is_muted: Callable[[Sequence[str]], bool],
        age: int,
    ) -> None:
        self._survey, self._history, self._routines, self._incidents = survey, history, routines, incidents
        self._in_warm_up, self._is_muted, self._age = in_warm_up, is_muted, age
        self._now = survey.window.end
        self._remembered = incidents.remembered()
        self._owners = {pair: incident for incident in incidents.firing for pair in incident.pairs}
        self.misses: list[Miss] = []

    def has_candidate(self) -> bool:
        """Whether a link of the window is worth a search of the whole log."""
        survey = self._survey
        for link, _, _ in filter(None, map(self._candidate, survey.nominees)):
            if is_promising(survey, link) and survey.is_frequent(_chain_of(link), survey.window.start):
                return True
        return False

    def search(self, new_from: int) -> Iterator[AlertRecord]:
        """Judge the links that are new at `new_from`. One that fires absorbs the rest of its chain."""
        survey = self._survey
        nominees = [nominee for nominee in survey.nominees if nominee.is_new_at(new_from, survey.log)]
        self._learn_warm_up(nominees, new_from)
        self._track_incidents(nominees)
        candidates = {each.link.pair: each for each in map(self._candidate, nominees) if each}
        links = sorted((each.link for each in candidates.values()), key=self._rank)
        for incident in self._incidents.firing:
            if links:
                links = self._absorb(incident, links)
        left: list[Link] = []
        while links:
            link = links.pop(0)
            if record := self._raise(candidates[link.pair]):
                yield record
                incident = self._incidents.firing[-1]
                links, left = self._absorb(incident, links), self._absorb(incident, left)
            else:
                left.append(link)
        noted = {link.pair for link in left if link.pair not in self._remembered}
        for nominee in nominees:
            owner = self._owners.get(nominee.pair)
            if (owner is None or owner.is_usual) and (nominee.pair in noted or self._usual(nominee.pair)):
                self._history.note(nominee, self._now, self._age)

    def _rank(self, link: Link) -> tuple[int, float]:
        """A fault is best named by the types that no routine has. Among equals, the strongest goes first."""
        return len(self._survey.routine_types & set(link.pair)), -link.evidence

    def _usual(self, pair: Pair) -> float:
        return self._history.usual(pair, self._now)

    def _learn_warm_up(self, nominees: list[Nominee], new_from: int) -> None:
        """Take what ran in the warm-up as usual, at the level that it would reach in a whole window."""
        survey, window = self._survey, self._survey.window
        if not (self._in_warm_up(window.start) or self._in_warm_up(window.end - 1)):
            return
        warming, length = self._in_warm_up(max(new_from, window.born)), survey.thresholds.window
        for nominee in nominees:
            if nominee.pair in self._owners or (self._usual(nominee.pair) and not warming):
                continue
            link = survey.link(nominee)
            times = survey.log.times[link.rows[:, 0]]
            if link.evidence >= LINKED and self._in_warm_up(int(times[:_WARM_UP_HITS][-1])):
                covered = np.clip(times[-1] - times[0], length / 3, length) if len(times) > 4 else length
                self._learn(nominee, nominee.excess * length / float(covered))

    def _track_incidents(self, nominees: list[Nominee]) -> None:
        """An incident moves to the timeline on which its links go on, and notes how high they get."""
        levels = {nominee.pair: nominee.excess for nominee in nominees if nominee.pair in self._owners}
        for incident in self._incidents.firing:
            if not levels.keys().isdisjoint(link.pair for link in incident.links):
                incident.move_to(self._survey.window)
                incident.links = [
                    link._replace(excess=max(link.excess, levels.get(link.pair, 0.0)))
                    for link in incident.links
                ]

    def _candidate(self, nominee: Nominee) -> Candidate | None:
        """The nominee's link, if it is one and has not been accounted for."""
        pair, survey = nominee.pair, self._survey
        owner, earlier, usual = self._owners.get(pair), self._remembered.get(pair), self._usual(pair)
        if owner is not None and not owner.is_usual:
            return None
        if usual and earlier is not None and not earlier.is_usual:
            # The link is a routine's, and was only swollen by that incident.
            earlier = None
        returning = owner is None and earlier is not None and earlier.reason == "new"
        if usual and not returning and not has_risen(nominee.excess, usual):
            return None
        if self._is_muted(pair):
            return None
        start = earlier.resumes_from(self._now) if earlier is not None and returning else None
        link = survey.link(nominee, start)
        if link.evidence < LINKED:
            return None
        if usual and not returning and not has_risen(link.level(survey.log, survey.window.start), usual):
            return None
        return Candidate(link, start, known=returning or usual > 0)

    def _absorb(self, incident: Incident, links: list[Link]) -> list[Link]:
        """Give the incident the links that rest on its events, and return the others.

        The links of a habit are usual from then on. One that has risen above that is a fault of its own.
        """
        owned = {pair for pair, owner in self._owners.items() if owner is incident}
        left = self._incidents.absorb(
            self._survey, incident, [each for each in links if each.pair not in owned]
        )
        if incident.is_usual:
            level = max(link.excess for link in incident.links)
            for link in (each for each in incident.links if each.pair not in owned):
                self._learn(link, level)
        for pair in incident.pairs - owned:
            self._owners[pair] = incident
            self._history.unlearn(pair)
        return [each for each in links if each.pair in owned] + left

    def _raise(self, candidate: Candidate) -> AlertRecord | None:
        """Open an incident if the candidate's chain is news, and otherwise note why it is not."""
        survey, link = self._survey, candidate.link
        if self._in_warm_up(self._now - 1):
            return None
        if not is_promising(survey, link):
            self._miss(link, _chain_of(link), "surprising" if has_enough_hits(survey, link) else "frequent")
            return None
        past = Past(
            lambda pair: self._usual(pair) > 0 or self._is_muted(pair),
            self._history.was_noted_before,
            self._in_warm_up,
            len(self._routines.all),
        )
        judgement = judge(survey, candidate, past)
        if self._is_muted(judgement.whole.episode):
            return None
        if judgement.failed is None:
            return self._open(candidate, judgement)
        self._miss(link, judgement.whole, judgement.failed)
        # Neither timers nor what began in the warm-up will ever be news at this rate.
        if judgement.failed == "not timers":
            # They can be in step at every tick.
            ticks = survey.log.rows(link.first, link.floor)
            ticks = ticks[survey.log.times[ticks] >= survey.window.start]
            self._learn(link.nominee, float(survey.log.probabilities[ticks].sum()))
        elif judgement.failed == "not routine" and self._in_warm_up(survey.onset(link)):
            self._learn(link.nominee, link.level(survey.log, survey.window.start))
        return None

    def _learn(self, nominee: Nominee, level: float) -> None:
        self._history.learn(nominee, level, self._now, self._age)

    def _miss(self, link: Link, chain: Chain, failed: Test) -> None:
        figures = len(link.rows), link.chance, math.exp(-link.evidence), self._survey.onset(link), self._now
        self.misses.append(Miss(chain.episode, chain.together, link.pair, failed, *figures))

    def _open(self, candidate: Candidate, judgement: Judgement) -> AlertRecord:
        survey, window, seed = self._survey, self._survey.window, candidate.link
        risen = candidate.start is None and self._usual(seed.pair) > 0
        links = [seed, *(link for link in judgement.links[1:] if risen or not self._usual(link.pair))]
        times = survey.log.times[seed.rows[:, 0]]
        times = _without_early_strays(times[times >= judgement.counted_from])
        incident = Incident(
            id=window.id("incident", judgement.chain.episode),
            reason="rate" if risen else "new",
            chain=judgement.chain,
            whole=judgement.whole,
            links=[link.nominee for link in links],
            timeline=window.timeline,
            started=window.end,
            first=int(times[0]) - sum(judgement.whole.reaches),
            last=int(times[0]),
            pace=0 if risen else int(np.median(np.diff(times))) if len(times) > 1 else 0,
            evidence=judgement.evidence,
            day=window.end,
        )
        if risen:
            incident.usual_level = self._usual(seed.pair)
            count = survey.found(incident.chain, window.start).expected_count
            incident.usual = incident.usual_level * count / seed.level(survey.log, window.start)
        same = (self._remembered.get(pair) for pair in (seed.pair, *judgement.whole.pairs()))
        earlier = next((each for each in same if each is not None and each.reason == incident.reason), None)
        record = self._incidents.open(survey, incident, earlier, judgement.counted_from, seed.chance_share)
        self._remembered = self._incidents.remembered()
        return record


def _without_early_strays(times: Ints) -> Ints:
    """A hit or two by chance, long before the others, must not pass for the start of the fault."""
    gaps = np.diff(times)
    if len(gaps) < _MOST_STRAYS + 2:
        return times
    strays = np.flatnonzero(gaps[:_MOST_STRAYS] > _STRAY_GAP * np.median(gaps))
    return times[strays[-1] + 1 :] if len(strays) else times


def _chain_of(link: Link) -> Chain:
    return Chain.of(link.pair, link.reach) if link.reach else Chain((link.pair,), ())
