"""Grows a link that is news in a fleet into the whole chain, from the sightings that share its events."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import groupby, pairwise
from statistics import median_low

from stream_app.fleet.evidence.history import Witness
from stream_app.fleet.forms import Form
from stream_app.model.records import OccurrenceEvent, timestamp
from stream_app.model.summaries import ChainFigures, Sighting

#: The time and the probability of each type's event in one occurrence.
StepEvents = dict[str, tuple[int, float]]


def steps_in(sighting: Sighting) -> StepEvents:
    return {
        sighting.first: (sighting.time, sighting.first_probability),
        sighting.second: (sighting.time + sighting.gap, sighting.second_probability),
    }


def grow(
    witnesses: Mapping[str, Witness], neighbours: Iterable[Mapping[str, Witness]], most_steps: int
) -> tuple[Form, dict[str, StepEvents]]:
    """The chain, and what each of the link's `witnesses` saw of it.

    A type is a step if at least half of them saw it linked to one of the same two events. Steps are ordered
    by their median distance from the link's first event, and are together if that is equal.
    """
    seen = {source: steps_in(witness.sighting) for source, witness in witnesses.items()}
    for others in neighbours:
        for source in witnesses.keys() & others.keys():
            extend(seen[source], witnesses[source].sighting, others[source].sighting)
    offsets: defaultdict[str, list[int]] = defaultdict(list)
    for source, steps in seen.items():
        for name, (time, _) in steps.items():
            offsets[name].append(time - witnesses[source].sighting.time)
    common = [name for name in sorted(offsets) if 2 * len(offsets[name]) >= len(seen)]
    common = sorted(common, key=lambda name: -len(offsets[name]))[: max(most_steps, 2)]
    placed = sorted((median_low(offsets[name]), name) for name in common)
    groups = [tuple(name for _, name in group) for _, group in groupby(placed, key=lambda pair: pair[0])]
    return Form(tuple(name for _, name in placed), tuple(group for group in groups if len(group) > 1)), seen


def extend(steps: StepEvents, seed: Sighting, other: Sighting) -> None:
    """Add the events of `other` to `steps`, if it shares one with `seed`."""
    more = steps_in(other)
    if more.items() & steps_in(seed).items():
        for name, event in more.items():
            steps.setdefault(name, event)


def finding_of(form: Form, steps: StepEvents, count: float) -> ChainFigures | None:
    """One source's sighting of the chain. None unless it has three of the steps, or all there are."""
    events = [(name, *steps[name]) for name in form.episode if name in steps]
    if len(events) < min(form.size, 3):
        return None
    times = [time for _, time, _ in events]
    whole = len(events) == form.size
    occurrences = [[OccurrenceEvent(name, timestamp(time), p) for name, time, p in events]] if whole else []
    gaps = [(later - earlier) / 1e9 for earlier, later in pairwise(times)] if whole else []
    return ChainFigures(form.episode, form.together, count, 0.0, min(times), max(times), occurrences, gaps)
