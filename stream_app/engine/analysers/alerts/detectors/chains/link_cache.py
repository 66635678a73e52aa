"""The links, chains and counts of one log. Each is worked out when it is first asked for, and then kept."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from pfse import Found
from pfse.arrays import Ints
from pfse.chains import (
    Chain,
    EventLog,
    Growth,
    Link,
    LinkCandidate,
    LinkGraph,
    confirm_all,
    find_candidates,
    measure_chain,
    occurrence_table,
)
from stream_app.engine.analysers.alerts.detectors.base import Look
from stream_app.engine.analysers.alerts.detectors.chains.history import LinkHistory
from stream_app.engine.analysers.alerts.routines import types_of

#: The nanoseconds that a pass takes for each pair of types, that a link's test takes, and that it takes to
#: grow or count a chain.
_A_PAIR, _A_LINK, _A_CHAIN = 40, 40_000, 500_000


class LinkCache:
    """`log` ends with the window, and may begin well before it. `candidates` are its possible links."""

    def __init__(self, look: Look, history: LinkHistory, log: EventLog) -> None:
        self.window, self.config, self.history, self.log = look.window, look.config.alerts, history, log
        self.parameters, self._mutes, self._routines = history.parameters, look.config.mutes, look.routines
        self.candidates: list[LinkCandidate] = []
        self.grown = self._tested = 0
        self._links: dict[int, dict[LinkCandidate, Link]] = {}
        self._runs: dict[Chain, Ints] = {}
        self._in_runs: dict[str, set[int]] = {}
        self._found: dict[tuple[Chain, int, int], Found] = {}

    @property
    def work(self) -> int:
        """About how many nanoseconds its passes, tests and counts have taken."""
        tests = _A_PAIR * len(self.log.names) ** 2 + _A_LINK * self._tested
        return tests + _A_CHAIN * (self.grown + len(self._found))

    @cached_property
    def routine_types(self) -> set[str]:
        """The types that are in some routine of the source, as they were when this was first asked."""
        return types_of(self._routines)

    def is_within_routines(self, link: Link) -> bool:
        """Whether both its types are in routines, and most of its hits are on an event of a routine's run."""
        if not self.routine_types.issuperset(link.pair):
            return False
        times, half = self.log.times.take(link.rows).T, len(link.rows) / 2
        if len(self._run_times(link.first).intersection(times[0].tolist())) > half:
            return True
        return len(self._run_times(link.second).intersection(times[1].tolist())) > half

    def _run_times(self, name: str) -> set[int]:
        """The times of a type's events in the runs of routines."""
        if name not in self._in_runs:
            times = self._in_runs[name] = set()
            for chain, step in self._routine_steps[name]:
                if (runs := self._runs.get(chain)) is None:
                    runs = self._runs[chain] = occurrence_table(self.log, chain, self.log.start)[0]
                times.update(runs[:, step].tolist())
        return self._in_runs[name]

    @cached_property
    def _routine_steps(self) -> dict[str, list[tuple[Chain, int]]]:
        """For each type, the routines that have it, each with the place of its step."""
        steps = defaultdict(list)
        for routine in self._routines:
            for place, step in enumerate(routine.chain.steps):
                for name in step:
                    steps[name].append((routine.chain, place))
        return steps

    def quick_candidates(self, log: EventLog, new_from: int) -> list[LinkCandidate]:
        """The candidates among each type's latest events in a window's `log`, at the fast time scales."""
        parameters = self.parameters
        latest = parameters.latest_events * self.config.query.min_count
        return find_candidates(
            log, parameters.fast_scales, parameters.least_hits, new_from, self.window.start, latest
        )

    def link(self, candidate: LinkCandidate, start: int | None = None) -> Link:
        """The candidate, tested on the whole log or from `start` on."""
        return self.links([candidate], start)[0]

    def links(self, candidates: Sequence[LinkCandidate], start: int | None = None) -> list[Link]:
        """`link` for each of them, which is much quicker than one by one."""
        start = self._within(start)
        known = self._links.setdefault(start, {})
        if new := [each for each in candidates if each not in known]:
            known |= {new[place]: link for place, link in confirm_all(self.log, new, start)}
            self._tested += len(new)
        return [known[each] for each in candidates]

    def strong_links(
        self, candidates: Sequence[LinkCandidate], start: int | None = None
    ) -> list[tuple[int, Link]]:
        """Those of their `links` that have `link_evidence`, each with the place of its candidate.

        They are not kept, since a search seldom asks for one twice.
        """
        self._tested += len(candidates)
        return confirm_all(self.log, candidates, self._within(start), self.parameters.link_evidence)

    def allowance(self, link: Link) -> float:
        """What must come off a link's evidence before people are shown its p-value."""
        return link.allowance(len(self.parameters.scales))

    def onset(self, link: Link) -> int:
        """The time of the link's first hit."""
        return int(self.log.times.item(link.rows.item(0)))

    def grow(self, seed: Link, start: int | None = None) -> Growth:
        """The chain around a link. Ignored types stay out of it, and the types of routines join last."""
        graph, before = self._graph, self._graph.tests
        growth = graph.grow(seed, self._within(start), self.config.most_steps)
        self.grown, self._tested = self.grown + 1, self._tested + graph.tests - before
        return growth

    def found(self, chain: Chain, start: int, multiple: int = 1) -> Found:
        """The exact numbers from `start` on. The probability is of `multiple` times `alert_count` or more."""
        key = chain, start, multiple
        if key not in self._found:
            query = self.config.query_for(self.config.span(chain), multiple)
            self._found[key] = measure_chain(self.log, chain, start, query)
        return self._found[key]

    def count(self, chain: Chain) -> float:
        """The chain's expected count in the window."""
        return self.found(chain, self.window.start).expected_count

    def is_frequent(self, chain: Chain, start: int, multiple: int = 1) -> bool:
        probability = self.found(chain, start, multiple).probability
        return probability > 0 and probability >= self.config.query.threshold

    def _within(self, start: int | None) -> int:
        return self.log.start if start is None else max(start, self.log.start)

    @cached_property
    def _graph(self) -> LinkGraph:
        """The candidates that a chain can grow by.

        They include those of the latest events alone, which a day of older events can hide. When a cycle
        reverses, all its new links must be known at once, or its two ends would become two incidents.
        """
        window, fastest = self.window, self.parameters.longest_fast_gap
        known = {(each.first, each.second) for each in self.candidates if each.scale <= fastest}
        latest = self.quick_candidates(self.log.between(window.start, window.end), window.start)
        candidates = [*self.candidates, *(each for each in latest if each.pair not in known)]
        if self._mutes:
            candidates = [each for each in candidates if not self._mutes.ignores_a_type(each.pair)]
        return LinkGraph(self.log, candidates, self.parameters.link_evidence, self.routine_types)
