"""Grows a pair that is a fleet's anomaly into the whole chain, from the sightings that share its events."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import groupby, pairwise
from operator import itemgetter
from statistics import median_low

from msgspec.structs import replace

from pfse.steps import Steps
from stream_app.fleet.evidence.history import LastSighting
from stream_app.model.findings import Finding
from stream_app.model.records import occurrence_events
from stream_app.model.summaries import Sighting

#: The time and the probability of each type's event in one occurrence.
StepEvents = dict[str, tuple[int, float]]


def steps_in(sighting: Sighting) -> StepEvents:
    return {
        sighting.first: (sighting.time, sighting.first_probability),
        sighting.second: (sighting.time + sighting.gap, sighting.second_probability),
    }


def grow(
    last_sightings: Mapping[str, LastSighting],
    neighbours: Iterable[Mapping[str, LastSighting]],
    most_steps: int,
) -> tuple[Steps, dict[str, StepEvents]]:
    """The chain, and what each source in `last_sightings` saw of it.

    A type is a step if at least half of those sources saw it close to one of the same two events. Steps are
    ordered by their median distance from the pair's first event, and are tied if that is equal. The chain is
    the fullest part of that which half of the sources have seen in just that order, or else that most have.
    """
    seen = {source: steps_in(last.sighting) for source, last in last_sightings.items()}
    for others in neighbours:
        for source in last_sightings.keys() & others.keys():
            extend(seen[source], last_sightings[source].sighting, others[source].sighting)
    offsets: defaultdict[str, list[int]] = defaultdict(list)
    for source, steps in seen.items():
        for name, (time, _) in steps.items():
            offsets[name].append(time - last_sightings[source].sighting.time)
    common = [name for name in sorted(offsets) if 2 * len(offsets[name]) >= len(seen)]
    common = sorted(common, key=lambda name: -len(offsets[name]))[: max(most_steps, 2)]
    form = _in_order((median_low(offsets[name]), name) for name in common)
    seen_forms = Counter(_seen_of(form, steps) for steps in seen.values())
    support = {each: sum(n for other, n in seen_forms.items() if other.contains(each)) for each in seen_forms}
    return max(support, key=lambda e: (min(2 * support[e], len(seen)), len(e.types), e == form)), seen


def extend(steps: StepEvents, seed: Sighting, other: Sighting) -> None:
    """Add the events of `other` to `steps`, if it shares one with `seed`."""
    more = steps_in(other)
    if more.items() & steps_in(seed).items():
        for name, event in more.items():
            steps.setdefault(name, event)


def finding_of(form: Steps, steps: StepEvents) -> Finding | None:
    """One source's sighting of the chain. None unless it has three of the steps, or all there are.

    Its tally is of the steps that the source has seen, in the order in which it saw them.
    """
    seen = _seen_of(form, steps)
    if len(seen.types) < min(len(form.types), 3):
        return None
    events = [(name, *steps[name]) for name in seen.episode]
    times, probability = [time for _, time, _ in events], math.prod(each for _, _, each in events)
    finding = Finding("fleet", "pooled", "", form, probability, 0.0, None, times[0], times[-1])
    finding.tally = replace(finding.tally_at(times[-1]), steps=seen, origin=times[0])
    if seen == form:
        finding.examples = [occurrence_events(events)]
        finding.gaps = [(later - earlier) / 1e9 for earlier, later in pairwise(times)]
    return finding


def _seen_of(form: Steps, steps: StepEvents) -> Steps:
    return _in_order((steps[name][0], name) for name in form.types & steps.keys())


def _in_order(events: Iterable[tuple[int, str]]) -> Steps:
    """The chain of some types that each have a time. Those with the same time are tied."""
    return Steps(tuple(name for _, name in tied) for _, tied in groupby(sorted(events), itemgetter(0)))
