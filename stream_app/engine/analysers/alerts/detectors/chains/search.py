"""One search through the links of a log. Each joins an incident, opens one, or is learned as usual."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import compress

import numpy as np
from msgspec.structs import replace

from pfse.arrays import Ints
from pfse.chains import Chain, Link, LinkCandidate, new_at
from pfse.steps import Pair
from stream_app.engine.analysers.alerts.detectors.base import Look
from stream_app.engine.analysers.alerts.detectors.chains.anomaly import (
    Judgement,
    Suspect,
    has_risen,
    is_old_link_of_routines,
    judge,
    near_miss,
    quick_failure,
)
from stream_app.engine.analysers.alerts.detectors.chains.finding import (
    ChainFinding,
    chance_share,
    links_of,
    of_chains,
)
from stream_app.engine.analysers.alerts.detectors.chains.link_cache import LinkCache
from stream_app.engine.analysers.alerts.incidents import Incident
from stream_app.model.findings import Miss


class LinkSearch:
    """`_firing` has the links of the firing incidents."""

    def __init__(self, look: Look, cache: LinkCache) -> None:
        self._look, self._cache = look, cache
        self._history, self._parameters = cache.history, cache.parameters
        self._firing = links_of(look.incidents.firing)
        self._of_types = self._history.of_types()
        self._resolved: dict[Pair, Incident[ChainFinding]] | None = None

    def has_suspect(self) -> bool:
        """Whether a link of the window is worth a search of the whole log."""
        cache = self._cache
        for link in (each.link for each in self._suspects(cache.candidates)):
            if not quick_failure(cache, link) and cache.is_frequent(Chain.of(link), cache.window.start):
                return True
        return False

    def run(self) -> Iterator[ChainFinding | Miss]:
        """Judge the links that have had a hit since the last review, the most telling first.

        A finding takes the other links of its chain with it, so that one fault is one incident. Once
        `most_grown` chains have come to nothing, the other links wait. They are not noted, so not learned.
        """
        look, cache = self._look, self._cache
        candidates = new_at(look.reviewed, cache.candidates, cache.log)
        self._learn_warm_up(candidates)
        self._track_incidents(candidates)
        suspects = {each.link.pair: each for each in self._suspects(candidates)}
        links = sorted((each.link for each in suspects.values()), key=self._rank)
        for incident in of_chains(look.incidents.firing):
            if links:
                links = self._absorb(incident, links)
        left: list[Link] = []
        opened_so_far = 0
        while links and cache.grown - opened_so_far < self._parameters.most_grown:
            link = links.pop(0)
            if found := self._judge(suspects[link.pair]):
                yield found
            if isinstance(found, ChainFinding) and (opened := look.incidents.find(found)):
                self._resolved, opened_so_far = None, opened_so_far + 1
                links, left = self._absorb(opened, links), self._absorb(opened, left)
            else:
                left.append(link)
        warming, history = look.warming_up, self._history
        noted = {link.pair for link in left if link.pair not in self._remembered}
        unconfirmed: defaultdict[int, list[LinkCandidate]] = defaultdict(list)
        for candidate in candidates:
            pair = candidate.first, candidate.second
            if pair not in self._firing and (pair in noted or history.usual(pair)):
                since = history.note(candidate).unconfirmed_since
                if since is not None and not warming:
                    unconfirmed[since].append(candidate)
        for since, each in unconfirmed.items():
            self._confirm(each, since)

    def _confirm(self, candidates: list[LinkCandidate], since: int) -> None:
        """Keep for good the links of a warm-up that have gone on `since`. A chance hit or two is too few."""
        cache, parameters, doubtful = self._cache, self._parameters, []
        for candidate in candidates:
            if cache.window.start >= since and candidate.excess >= parameters.fewest_hits:
                self._history.confirm(candidate)
            else:
                doubtful.append(candidate)
        for place, _ in cache.strong_links(doubtful, since):
            self._history.confirm(doubtful[place])

    @property
    def _remembered(self) -> dict[Pair, Incident[ChainFinding]]:
        """Each link's last resolved incident.

        Broken routines are left out, since their links are those of the healthy routine too.
        """
        if self._resolved is None:
            past = (each for each in of_chains(self._look.incidents.past) if each.finding.routine is None)
            self._resolved = {pair: each for each in past for pair in each.finding.pairs()}
        return self._resolved

    def _rank(self, link: Link) -> tuple[int, float]:
        """A fault is best named by the types that no routine has. Among equals, the strongest goes first."""
        known = self._cache.routine_types
        return (link.first in known) + (link.second in known), -link.evidence

    def _learn_warm_up(self, candidates: list[LinkCandidate]) -> None:
        """Take the links that ran in the warm-up as usual, with the count that a whole window would have."""
        look, cache, window = self._look, self._cache, self._cache.window
        if not (look.in_warm_up(window.start) or look.warming_up):
            return
        warming, length = look.in_warm_up(max(look.reviewed, window.born)), cache.config.window
        quiet = (each for each in candidates if each.pair not in self._firing)
        candidates = [each for each in quiet if warming or not self._history.usual(each.pair)]
        for place, link in cache.strong_links(candidates):
            candidate, times = candidates[place], link.onsets(cache.log).tolist()
            if look.in_warm_up(times[: self._parameters.warm_up_hits][-1]):
                covered = min(max(times[-1] - times[0], length / 3), length) if len(times) > 4 else length
                self._history.learn(candidate, candidate.excess * length / float(covered))

    def _track_incidents(self, candidates: list[LinkCandidate]) -> None:
        """Move each incident whose links go on to this window's timeline."""
        window = self._cache.window
        for incident in of_chains(self._look.incidents.firing):
            if incident.timeline != window.timeline:
                own = {link.pair for link in incident.finding.links}
                if any(each.pair in own for each in candidates):
                    incident.move_to(window)

    def _suspects(self, candidates: list[LinkCandidate]) -> Iterator[Suspect]:
        """The candidates' links, but for those that are chance, at their usual count, muted or firing."""
        cache, unusual = self._cache, list(self._unusual(candidates))
        strong = dict(cache.strong_links([candidate for candidate, _, _ in unusual]))
        for place, (candidate, usual, earlier) in enumerate(unusual):
            link, start = strong.get(place), earlier.resumes_from(cache.window.end) if earlier else None
            if start is not None:
                link = dict(cache.strong_links([candidate], start)).get(0)
            if link and (not usual or has_risen(cache, link.excess(cache.log, cache.window.start), usual)):
                yield Suspect(link, start, earlier is not None or usual > 0)

    def _unusual(
        self, candidates: list[LinkCandidate]
    ) -> Iterator[tuple[LinkCandidate, float, Incident[ChainFinding] | None]]:
        """Those that are worth the test: they are neither firing nor muted, nor at about their usual count.

        Each comes with its usual excess, and with the resolved incident in which it was new, if any.
        """
        usual_of, of_types, has_mutes = self._history.usual, self._of_types, bool(self._look.config.mutes)
        for candidate in candidates:
            if (pair := (candidate.first, candidate.second)) in self._firing:
                continue
            likely = usual = usual_of(pair)
            # A usual link goes on after a fault has stopped, so its hits do not show that the fault is back.
            earlier = None if usual else self._remembered.get(pair)
            earlier = earlier if earlier and earlier.finding.reason == "new" else None
            if of_types and not (usual or earlier):
                likely = min(of_types.get(name, 0.0) for name in pair)
            if likely and not has_risen(self._cache, candidate.excess, likely):
                continue
            if not (has_mutes and self._look.is_muted(candidate.steps)):
                yield candidate, usual, earlier

    def _absorb(self, incident: Incident[ChainFinding], links: list[Link]) -> list[Link]:
        """Give the incident the links that rest on its events, and return the others."""
        left = self._join(incident.finding, links)
        for pair in incident.finding.pairs() - self._firing:
            self._firing.add(pair)
            self._history.unlearn(pair)
        return left

    def _join(self, finding: ChainFinding, links: list[Link]) -> list[Link]:
        """A link joins the finding if half its hits are on the finding's events. Returns the other links.

        The events of a link that joins count as the finding's too, so further links can join through it. That
        does not hold for a weak link that is in few of the runs: two faults that coincide a few times by
        chance have such a link, and must stay apart.
        """
        times, parameters = self._cache.log.times, self._parameters
        used, joined = np.zeros(len(times), np.bool_), finding.tested_links(self._cache)
        runs = len(max(joined, key=lambda link: link.evidence).rows)
        while joined:
            for link in joined:
                needed = parameters.link_evidence if 2 * len(link.rows) >= runs else parameters.alert_evidence
                if link.evidence >= needed:
                    used[link.rows] = True
            moments = set(times[used].tolist())
            joins = [2 * sum(map(moments.isdisjoint, times[e.rows].tolist())) <= len(e.rows) for e in links]
            joined = list(compress(links, joins))
            links = [link for link, has_joined in zip(links, joins, strict=True) if not has_joined]
            known = finding.pairs()
            finding.links += [link.candidate for link in joined if link.pair not in known]
        return links

    def _judge(self, suspect: Suspect) -> ChainFinding | Miss | None:
        """The finding if the suspect's chain is an anomaly, and otherwise why it is not."""
        look, cache, link = self._look, self._cache, suspect.link
        if look.warming_up:
            return None
        if failed := quick_failure(cache, link):
            return near_miss(cache, link, failed)
        if cache.grown >= self._parameters.always_grown and is_old_link_of_routines(look, cache, suspect):
            self._learn_if_from_warm_up(link)
            return replace(near_miss(cache, link, "not routine"), passed=())
        judgement = judge(look, cache, suspect)
        if look.is_muted(judgement.fullest.steps):
            return None
        if judgement.failed is None:
            return self._finding(suspect, judgement)
        # Timers, and chains that began in the warm-up, will never alert at this rate. Learning them at once
        # saves judging them again at each review.
        if judgement.failed == "not timers":
            # Timers can come to be in step at every tick, so the number of ticks is what is usual.
            ticks = cache.log.rows(link.first, link.min_probability)
            ticks = ticks[cache.log.times[ticks] >= cache.window.start]
            self._history.learn(link.candidate, float(cache.log.probabilities[ticks].sum()))
        elif judgement.failed == "not routine":
            self._learn_if_from_warm_up(link)
        return near_miss(cache, link, judgement.failed, judgement.fullest.steps)

    def _learn_if_from_warm_up(self, link: Link) -> None:
        if self._look.in_warm_up(self._cache.onset(link)):
            self._history.learn(link.candidate, link.excess(self._cache.log, self._cache.window.start))

    def _finding(self, suspect: Suspect, judgement: Judgement) -> ChainFinding:
        cache, window, seed, usual = self._cache, self._cache.window, suspect.link, self._history.usual
        risen = suspect.start is None and usual(seed.pair) > 0
        links = [seed, *(link for link in judgement.links[1:] if risen or not usual(link.pair))]
        times = seed.onsets(cache.log)
        times = self._without_early_strays(times[times >= judgement.counted_from])
        finding = ChainFinding.of(
            *("chains", "rate" if risen else "new", window.id("chain", seed.pair)),
            *(judgement.chain, judgement.fullest),
            links=[link.candidate for link in links],
            first=int(times[0]) - sum(judgement.fullest.max_gaps),
            last=int(times[0]),
            pace=0 if risen or len(times) < 2 else int(np.median(np.diff(times))),
            evidence=judgement.evidence - cache.allowance(seed),
        )
        if risen:
            finding.usual_excess = usual(seed.pair)
            finding.usual_count = (
                finding.usual_excess * cache.count(finding.chain) / seed.excess(cache.log, window.start)
            )
        same = filter(None, map(self._remembered.get, (seed.pair, *finding.whole.pairs())))
        earlier = next((each for each in same if each.finding.reason == finding.reason), None)
        finding.begin(cache, earlier, judgement.counted_from, chance_share(judgement.links, judgement.chain))
        return finding

    def _without_early_strays(self, times: Ints) -> Ints:
        """Drop a chance hit or two that came long before the others. They are not the start of the fault."""
        gaps, most = np.diff(times), self._parameters.most_strays
        if len(gaps) < most + 2:
            return times
        strays = np.flatnonzero(gaps[:most] > self._parameters.stray_gap * np.median(gaps))
        return times[strays[-1] + 1 :] if len(strays) else times
