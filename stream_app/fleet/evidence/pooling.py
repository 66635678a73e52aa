"""Grows a pair that is a fleet's anomaly into the whole chain, from the sightings that share its events."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import groupby, pairwise
from statistics import median_low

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
    ordered by their median distance from the pair's first event, and are tied if that is equal.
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
    placed = sorted((median_low(offsets[name]), name) for name in common)
    return Steps(
        tuple(name for _, name in tied) for _, tied in groupby(placed, key=lambda each: each[0])
    ), seen


def extend(steps: StepEvents, seed: Sighting, other: Sighting) -> None:
    """Add the events of `other` to `steps`, if it shares one with `seed`."""
    more = steps_in(other)
    if more.items() & steps_in(seed).items():
        for name, event in more.items():
            steps.setdefault(name, event)


def finding_of(form: Steps, steps: StepEvents, count: float) -> Finding | None:
    """One source's sighting of the chain. None unless it has three of the steps, or all there are."""
    events = [(name, *steps[name]) for name in form.episode if name in steps]
    if len(events) < min(len(form.types), 3):
        return None
    times = [time for _, time, _ in events]
    whole = len(events) == len(form.types)
    occurrences = [occurrence_events(events)] if whole else []
    gaps = [(later - earlier) / 1e9 for earlier, later in pairwise(times)] if whole else []
    return Finding("fleet", "pooled", "", form, count, 0.0, None, min(times), max(times), occurrences, gaps)
