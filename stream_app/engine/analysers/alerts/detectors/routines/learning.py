"""Makes routines of a source's usual links, and measures them so that a change in one can be noticed."""

from pfse.arrays import Bools, Ints
from pfse.chains import Chain, EventLog, as_occurrences, occurrence_table, typical_gaps
from stream_app.engine.analysers.alerts.detectors.base import Look
from stream_app.engine.analysers.alerts.detectors.chains.link_cache import LinkCache
from stream_app.engine.analysers.alerts.detectors.routines.parameters import RoutineParameters
from stream_app.engine.analysers.alerts.routines import Routine, types_of


def learn_routines(look: Look, cache: LinkCache, parameters: RoutineParameters) -> list[Routine]:
    """The source's routines after a review: counted again, with the new ones and without the forgotten.

    A link starts a routine only if it has a type that no routine has yet. So a scan of 40 tags, with its 780
    links, makes a few routines and not hundreds.
    """
    age, warming = look.warm_up.age, look.in_warm_up(max(look.reviewed, look.window.born))
    candidates, usual = {(each.first, each.second): each for each in cache.candidates}, cache.history.usual
    # An unsettled routine has too few runs to be trusted, and is grown and measured again.
    kept, unsettled = [], []
    for routine in look.routines:
        pairs = routine.chain.steps.pair_set()
        running = any(pair in candidates and usual(pair) for pair in pairs)
        routine.count = cache.count(routine.chain)
        routine.seen = age if running else routine.seen
        if running and (warming or routine.runs < parameters.enough_runs):
            unsettled.append(routine)
        elif routine.seen >= age - cache.config.remember_for and any(map(usual, pairs)):
            kept.append(routine)
    covered, early = types_of(kept), types_of([each for each in unsettled if each.from_warm_up])
    seeds = [each for pair, each in candidates.items() if not covered.issuperset(pair)]
    for candidate in sorted(seeds, key=lambda each: (-round(each.excess / 10), each.scale)):
        pair = candidate.first, candidate.second
        if covered.issuperset(pair) or not usual(pair) or len(kept) >= parameters.most_routines:
            continue
        if (link := cache.link(candidate)).evidence >= parameters.routine_evidence:
            chain = cache.grow(link).chains[-1]
            count, types = cache.count(chain), chain.steps.types
            usual_count = count * max(usual(pair) / max(candidate.excess, 1.0), 1.0)
            kept.append(Routine(chain, usual_count, count, age, warming or not early.isdisjoint(types)))
            _measure(cache.log, kept[-1], parameters)
            covered |= types
    return kept + [each for each in unsettled if not covered.issuperset(each.chain.steps.types)]


def widened(chain: Chain, parameters: RoutineParameters) -> Chain:
    """The chain with maximum gaps that are long enough to take in its slow runs too."""
    return chain._replace(max_gaps=tuple(parameters.gap_factor * gap for gap in chain.max_gaps))


def incomplete(partial: Ints, whole: Ints) -> Bools:
    """For each run of a part of a routine, whether no run of the whole routine overlaps it.

    Both are tables with a row of times for each run.
    """
    return whole[:, -1].searchsorted(partial[:, 0]) >= whole[:, 0].searchsorted(partial[:, -1], "right")


def _measure(log: EventLog, routine: Routine, parameters: RoutineParameters) -> None:
    """Note how long the routine's runs take and how often they miss each step, if there are enough runs."""
    chain = widened(routine.chain, parameters)
    start = log.start_of(*chain.steps.episode)
    times, probabilities = occurrence_table(log, chain, start)
    routine.runs = len(times)
    if len(times) < parameters.enough_runs:
        return
    runs = as_occurrences(times, probabilities)
    durations = sorted(run.duration for run in runs)
    median, nearly_all = durations[len(runs) // 2], durations[len(runs) * 9 // 10]
    routine.slow = int(max(parameters.slower * median, 1.1 * nearly_all)) + log.resolution
    routine.gaps = typical_gaps(runs)
    for name in dict.fromkeys(chain.steps.episode):
        missed = incomplete(occurrence_table(log, chain.without(name), start)[0], times)
        # The estimate is doubled, because a few dozen runs can understate how often a step is left out.
        miss_rate = max(2 * (missed.sum() + 1) / (len(missed) + 2), parameters.least_bad_share)
        if miss_rate <= parameters.highest_miss_rate:
            routine.miss_rates[name] = float(miss_rate)
