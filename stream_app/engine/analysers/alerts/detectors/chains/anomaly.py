"""Whether the chain around a link is an *anomaly*: more frequent than both chance and its own past explain.

`judge` grows the link into a chain and puts it to these tests, in order. The manual has the same names.

| Test | It fails when |
| --- | --- |
| frequent | It has not probably occurred `alert_count` times in the window, or twice that since it began |
| surprising | Its links have too little evidence against chance, for a source with that many types |
| not timers | Its types are timers that have drifted into step |
| not routine | It came about as often before, or there is too little of a past to tell |
"""

import math
from bisect import bisect_left
from typing import NamedTuple

import msgspec

from pfse.arrays import Ints
from pfse.chains import Chain, Link, are_timers, occurrence_table
from pfse.stats import binomial_evidence, poisson_evidence
from pfse.steps import Pair, Steps
from stream_app.engine.analysers.alerts.config import AlertConfig
from stream_app.engine.analysers.alerts.detectors.base import Look
from stream_app.engine.analysers.alerts.detectors.chains.link_cache import LinkCache
from stream_app.model.findings import Miss
from stream_app.model.records import timestamp
from stream_app.model.text import chain_text, duration_text, p_text

TESTS = ("frequent", "surprising", "not timers", "not routine")


class Suspect(msgspec.Struct, frozen=True, gc=False):
    """A link to judge, on the events from `start` on.

    It is `known` if it has risen above its usual count or is back after an incident. Its past has then been
    weighed already, and the last test is left out.
    """

    link: Link
    start: int | None
    known: bool


class Judgement(NamedTuple):
    """`failed` is the first test that the chain failed, or None if it is an anomaly.

    `fullest` is its fullest form, and `chain` the fullest that is frequent from `counted_from` on.
    """

    failed: str | None
    chain: Chain
    fullest: Chain
    links: list[Link]
    counted_from: int
    evidence: float


def judge(look: Look, cache: LinkCache, suspect: Suspect) -> Judgement:
    link = suspect.link
    chains, joined = cache.grow(link, suspect.start)
    fullest, links = chains[-1], [link, *cache.links(joined, suspect.start)]
    chain, counted_from = _fullest_frequent(cache, chains, suspect)
    evidence = _evidence(look, cache, fullest, links)
    failed = None
    if chain is None:
        failed = "frequent"
    elif evidence < _needed(cache):
        failed = "surprising"
    elif are_timers(cache.log, link.pair, None if _is_normal(look, cache, link.pair) else cache.onset(link)):
        failed = "not timers"
    elif not suspect.known and not _is_new(look, cache, fullest, link):
        failed = "not routine"
    return Judgement(failed, chain or fullest, fullest, links, counted_from, evidence)


def quick_failure(cache: LinkCache, link: Link) -> str | None:
    """The test that the link's chain is sure to fail, if that can be told without growing the chain."""
    hits, needed = len(link.rows), cache.config.query.min_count
    if hits < cache.parameters.slow_count * needed and (
        hits < needed or cache.log.times[link.rows[-needed, 0]] < cache.window.start
    ):
        return "frequent"
    if link.evidence < cache.parameters.promising_evidence:
        return "surprising"
    # Its chain would grow into a routine, whose links add no evidence. A long cycle has thousands of these.
    return "surprising" if link.evidence < _needed(cache) and cache.is_within_routines(link) else None


def is_old_link_of_routines(look: Look, cache: LinkCache, suspect: Suspect) -> bool:
    """Whether a link joins two types of routines, and has come about as often before.

    A long cycle has thousands of these, which need not all be grown. If a chain through one has a new further
    type, the link to that type is new too, and is judged in its turn.
    """
    link = suspect.link
    in_routines = not suspect.known and cache.routine_types.issuperset(link.pair)
    return in_routines and not _is_new(look, cache, Chain.of(link), link)


def _needed(cache: LinkCache) -> float:
    """The evidence that a chain needs. A source with many types has more pairs that can be lucky."""
    parameters = cache.parameters
    return parameters.alert_evidence + 2 * math.log(max(cache.log.type_count / parameters.many_types, 1))


def has_risen(cache: LinkCache, count: float, usual: float) -> bool:
    """Whether `count` is several times `usual`, and further above it than a small count gets by chance."""
    parameters = cache.parameters
    return count >= parameters.rise * usual and poisson_evidence(count, usual) >= parameters.link_evidence


def near_miss(cache: LinkCache, link: Link, failed: str, grown: Steps | None = None) -> Miss:
    """A link, or the chain that was `grown` from it, has failed a test. The figures are the link's."""
    p_value, tested, config = math.exp(cache.allowance(link) - link.evidence), link.steps, cache.config
    steps = grown or tested
    figures = link.max_gap, len(link.rows), link.chance, p_value, cache.onset(link), cache.window.end
    why = _WhyMissed(None if steps == tested else tested, failed, *figures, config)
    return Miss(steps, tested, TESTS[: TESTS.index(failed)], failed, p_value, why)


class _WhyMissed(msgspec.Struct, frozen=True, gc=False):
    """The figures of a link whose chain has `failed` a test. `part` is the link, if the chain is longer.

    A long cycle has thousands of misses and few are shown, so they are put in words only then.
    """

    part: Steps | None
    failed: str
    max_gap: int
    hits: int
    chance: float
    p_value: float
    onset: int
    end: int
    config: AlertConfig

    def __str__(self) -> str:
        subject = chain_text(self.part) if self.part else "it"
        within = f" within {duration_text(self.max_gap)}" if self.max_gap else ""
        stretch = f"in the {duration_text(self.end - self.onset)} up to {timestamp(self.end)}"
        seen = f"{subject} was reported{within} at least {self.hits:,} times {stretch}"
        if self.failed == "frequent":
            needed = (
                f"{self.config.query.min_count} probably real ones in {duration_text(self.config.window)}"
            )
            return f"{seen}, but an alert needs {needed}, or twice as many over a longer time"
        if self.failed == "surprising":
            doubt = f"but among so many chains some are that lucky (p-value {p_text(min(self.p_value, 1))})"
            return f"{seen}, against about {self.chance:.1f} by chance, {doubt}"
        if self.failed == "not timers":
            return f"{seen}, but its types are steady timers that have drifted into step"
        return f"{seen}, but it came about as often before, or the source has too short a past to tell"


def _is_normal(look: Look, cache: LinkCache, pair: Pair) -> bool:
    """Whether a link has been learned as usual, or is muted."""
    return cache.history.usual(pair) > 0 or (bool(look.config.mutes) and look.is_muted(Steps.of(pair)))


def _fullest_frequent(cache: LinkCache, chains: list[Chain], suspect: Suspect) -> tuple[Chain | None, int]:
    """The longest form that is frequent, if any, and the time from which it was counted.

    It is counted in the window first. Failing that, it is counted over as many windows as it has gone on for.
    """
    window, length, start = cache.window, cache.config.window, suspect.start
    times = suspect.link.onsets(cache.log)
    stretches = []
    if len(times) - times.searchsorted(window.start) >= cache.config.query.min_count:
        stretches.append((window.start, 1))
    if times[0] < window.start:
        began = int(times[0]) - sum(chains[-1].max_gaps)
        windows = -(-(window.end - max(began, start or began)) // length)
        stretches.append((max(window.end - windows * length, cache.log.start), cache.parameters.slow_count))
    for counted_from, multiple in stretches:
        if cache.is_frequent(chains[0], counted_from, multiple):
            frequent = (c for c in chains[::-1] if cache.is_frequent(c, counted_from, multiple))
            return next(frequent), counted_from
    return None, window.start


def _evidence(look: Look, cache: LinkCache, chain: Chain, links: list[Link]) -> float:
    """A chain's evidence is that of its links, less an allowance for each that was picked among many.

    If any pair of the chain is normal, only the first link counts. The links of a routine are always strong,
    so a chance event next to a routine would otherwise alert.
    """
    seed, *others = links
    if any(_is_normal(look, cache, pair) for pair in chain.steps.pairs()):
        return seed.evidence
    allowance = math.log(cache.log.type_count) + cache.parameters.luck_evidence
    types, evidence = set(seed.pair), seed.evidence
    for link in others:
        if not types.issuperset(link.pair):
            evidence += max(link.evidence - allowance, 0.0)
        types.update(link.pair)
    return evidence


def _is_new(look: Look, cache: LinkCache, chain: Chain, seed: Link) -> bool:
    """Whether there is a moment after the warm-up since which the chain has come more often than before.

    Had it always come at one rate, each occurrence would fall in the later stretch with a probability of
    that stretch's share of the time. Five in the last ten minutes of three hours have (1/18)⁴, not counting
    the one that opens the stretch.
    """
    log, born, parameters = cache.log, cache.window.born, cache.parameters
    start = log.start_of(*chain.steps.episode)
    times = occurrence_table(log, chain, start)[0][:, 0]
    if len(times) < 2:
        return False
    if not cache.config.warm_up and cache.onset(seed) - born < cache.config.window:
        return True
    # A full log has lost the older events of common types. Had the chain come then, one of its links would
    # have been noted. If none was, that time counts as time without the chain. That does not hold between two
    # steps of a routine: a long cycle has thousands of links, and the weak ones are noted only now and then.
    unusual = (pair for pair in chain.steps.pairs() if not _is_normal(look, cache, pair))
    was_noted = any(cache.history.was_noted_before(pair, start) for pair in unusual)
    if not (was_noted or cache.routine_types.issuperset(seed.pair)):
        start = log.start
    if start <= born:
        # A history would have taught the chain, so it counts as time without it, as far as a log reaches.
        taught = 0 if cache.routine_types.issuperset(seed.pair) else look.warm_up.taught
        start = max(born - taught, min(born, log.end - cache.config.horizon))
    clock, in_routine = _elapsed(cache, chain, times, start)
    needed_if_unseen = parameters.new_branch_evidence
    if not in_routine:
        # A source with many routines also has rare ones that it has yet to show, so it needs more evidence.
        for_routines = 2 * math.log(max(len(look.routines), 1))
        needed_if_unseen = min(parameters.first_seen_evidence + for_routines, needed_if_unseen)
    for count_before, elapsed in enumerate(clock[:-2]):
        count_after = len(times) - count_before - 1
        before, after = float(elapsed), max(float(clock[-1] - elapsed), 1.0)
        is_faster = count_after * before > parameters.rise * count_before * after
        if not is_faster or look.in_warm_up(times.item(count_before)):
            continue
        seen_before = count_before > seed.chance_share * count_after * before / after
        needed = parameters.commoner_evidence if seen_before else needed_if_unseen
        if binomial_evidence(count_after, count_before, after / (before + after)) >= needed:
            return True
    return False


def _elapsed(cache: LinkCache, chain: Chain, times: Ints, start: int) -> tuple[list[int], bool]:
    """The time from `start` to each of `times`.

    If one of the chain's types is in a running routine, time is counted in that type's events, and the second
    value is True. A rare branch of the routine is then not new each morning, when the machine has been idle
    all night. Events that a full log has lost are taken to have come at the rate of the others.
    """
    log, parameters = cache.log, cache.parameters
    for name in sorted(cache.routine_types & chain.steps.types):
        ticks = log.times.take(log.rows(name, chain.min_probability))
        passed = (ticks.searchsorted(times) - bisect_left(ticks.data, start)).tolist()
        if passed[0] >= parameters.running_events or passed[-1] - passed[0] > parameters.rise * len(times):
            whole_from = log.start_of(name)
            lost = max(len(ticks) - len(times), 0) * max(whole_from - start, 0) // (log.end - whole_from)
            return [each + lost for each in passed], True
    return (times - start).tolist(), False
