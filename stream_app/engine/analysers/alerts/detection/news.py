"""Whether a link is the sign of a fault. A chain is news when it beats chance and also beats its own past.

`judge` grows the link into a chain and puts it to these tests, in order:

| Test | It fails when |
| --- | --- |
| frequent | It has not probably occurred `alert_count` times in the window, or twice that since it began |
| surprising | Its links have too little evidence, for a source with that many types |
| not timers | Its types are timers that have drifted into step |
| not routine | It came about as often before, or there is too little of a past to tell |
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pfse.arrays import Ints
from pfse.chains import Chain, Growth, Link, Pair, are_timers, binomial_evidence, occurrences
from stream_app.engine.analysers.alerts.survey import Survey
from stream_app.engine.analysers.alerts.thresholds import (
    COMMONER,
    FIRST_SEEN,
    MANY_TYPES,
    NEW_TURN,
    PROMISING,
    RISE,
    SLOW_COUNT,
    SURPRISING,
)
from stream_app.engine.result import Test

#: The evidence that the best of a type's reaches, floors and runs has by luck.
_LUCK = 5.5

#: A routine is running if this many of its events came before the chain did.
_RUNNING = 16


class Candidate(NamedTuple):
    """A link to judge, from `start` on. `known` says that its past has been weighed already."""

    link: Link
    start: int | None
    known: bool


class Judgement(NamedTuple):
    """`failed` is the first test that the chain failed, or None if it is news.

    `whole` is its fullest form, and `chain` the fullest that is frequent from `counted_from` on.
    """

    failed: Test | None
    chain: Chain
    whole: Chain
    links: list[Link]
    counted_from: int
    evidence: float


class Past(NamedTuple):
    """What the source's history has to say about a chain. A link that is muted counts as usual."""

    is_usual: Callable[[Pair], bool]
    was_noted_before: Callable[[Pair, int], bool]
    in_warm_up: Callable[[int], bool]
    routine_count: int


def judge(survey: Survey, candidate: Candidate, past: Past) -> Judgement:
    link = candidate.link
    growth = survey.grow(link, candidate.start)
    chain, counted_from = fullest_frequent(survey, growth, candidate.start)
    whole, evidence = growth.chains[-1], _evidence(survey, growth, past)
    failed: Test | None = None
    if chain is None:
        failed = "frequent"
    elif evidence < SURPRISING + 2 * math.log(max(survey.log.type_count / MANY_TYPES, 1)):
        failed = "surprising"
    elif are_timers(survey.log, link.pair, None if past.is_usual(link.pair) else survey.onset(link)):
        failed = "not timers"
    elif not candidate.known and not _is_new(survey, whole, link, past):
        failed = "not routine"
    return Judgement(failed, chain or whole, whole, growth.links, counted_from, evidence)


def is_promising(survey: Survey, link: Link) -> bool:
    """A quick test that the strongest link of a chain passes if that chain is news."""
    return link.evidence >= PROMISING and has_enough_hits(survey, link)


def has_enough_hits(survey: Survey, link: Link) -> bool:
    times, needed = survey.log.times[link.rows[:, 0]], survey.thresholds.query.min_count
    return len(times) >= SLOW_COUNT * needed or bool((times >= survey.window.start).sum() >= needed)


def fullest_frequent(survey: Survey, growth: Growth, start: int | None) -> tuple[Chain | None, int]:
    """The longest form that is frequent, if any, and the time from which it was counted."""
    window, seed = survey.window, growth.links[0]
    times = survey.log.times[seed.rows[:, 0]]
    stretches = []
    if np.count_nonzero(times >= window.start) >= survey.thresholds.query.min_count:
        stretches.append((window.start, 1))
    if times[0] < window.start:
        began = int(times[0]) - sum(growth.chains[-1].reaches)
        windows = -(-(window.end - max(began, start or began)) // survey.thresholds.window)
        stretches.append((max(window.end - windows * survey.thresholds.window, survey.log.start), SLOW_COUNT))
    for counted_from, multiple in stretches:
        if survey.is_frequent(growth.chains[0], counted_from, multiple):
            frequent = (c for c in growth.chains[::-1] if survey.is_frequent(c, counted_from, multiple))
            return next(frequent), counted_from
    return None, window.start


def _evidence(survey: Survey, growth: Growth, past: Past) -> float:
    """The evidence of a chain's links adds up, less what was spent on finding each further one.

    Two links that tie one type to the steps of a routine say the same thing, so then only the first counts.
    Nor does a routine's own link, or a lucky step beside it would be news.
    """
    seed, *others = growth.links
    if any(map(past.is_usual, growth.chains[-1].pairs())):
        return seed.evidence
    spent = math.log(survey.log.type_count) + _LUCK
    types, evidence = set(seed.pair), seed.evidence
    for link in others:
        if not types.issuperset(link.pair):
            evidence += max(link.evidence - spent, 0.0)
        types.update(link.pair)
    return evidence


def _is_new(survey: Survey, chain: Chain, seed: Link, past: Past) -> bool:
    """Whether, from one of its occurrences after the warm-up on, the chain comes more often than before.

    Had it always come at one rate, each occurrence would fall in the later stretch with a probability of
    that stretch's share of the time. Five in the last ten minutes of three hours have (1/18)⁴, not counting
    the one that opens the stretch.
    """
    log = survey.log
    start = log.start_of(*chain.episode)
    times = np.array([each.times[0] for each in occurrences(log, chain, start)], np.int64)
    if len(times) < 2:
        return False
    if not survey.thresholds.warm_up and survey.onset(seed) - survey.window.born < survey.thresholds.window:
        return True
    # The log of a busy source does not reach far back, but the history would have noted an earlier link.
    if not any(past.was_noted_before(pair, start) for pair in chain.pairs() if not past.is_usual(pair)):
        start = log.start
    time_before, time_after, in_routine = _elapsed(survey, chain, times, max(start, survey.window.born))
    first_seen = min(FIRST_SEEN + 2 * math.log(max(past.routine_count, 1)), NEW_TURN)
    for count_before in range(len(times) - 2):
        count_after = len(times) - count_before - 1
        before, after = float(time_before[count_before]), max(float(time_after[count_before]), 1.0)
        if past.in_warm_up(int(times[count_before])) or count_after * before <= RISE * count_before * after:
            continue
        seen_before = count_before > seed.chance_share * count_after * before / after
        needed = COMMONER if seen_before else NEW_TURN if in_routine else first_seen
        if binomial_evidence(count_after, count_before, after / (before + after)) >= needed:
            return True
    return False


def _elapsed(survey: Survey, chain: Chain, times: Ints, start: int) -> tuple[Ints, Ints, bool]:
    """The time from `start` to each of `times`, and from each to the last.

    If one of the chain's types is in a running routine, time is counted in that type's events, so that a rare
    branch is not new each morning. The third value says so. Those that a full log has lost are taken to have
    come at the rate of the others.
    """
    log = survey.log
    for name in sorted(survey.routine_types & set(chain.episode)):
        ticks = log.times[log.rows(name, chain.floor)]
        passed = ticks.searchsorted(times) - ticks.searchsorted(start)
        if passed[0] >= _RUNNING or passed[-1] - passed[0] > RISE * len(times):
            whole_from = log.start_of(name)
            lost = max(len(ticks) - len(times), 0) * max(whole_from - start, 0) // (log.end - whole_from)
            return passed + lost, passed[-1] - passed, True
    return times - start, times[-1] - times, False
