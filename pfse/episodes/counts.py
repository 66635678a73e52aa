"""The numbers of given episodes, frequent or not, under the `optimized` method."""

from collections.abc import Sequence

import numpy as np

from pfse.arrays import Floats
from pfse.episodes.core.index import EventIndex, encode, index_events
from pfse.episodes.core.workspace import (
    EXPECTED_COUNT,
    EXPECTED_COUNT_ERROR,
    LANES,
    PROBABILITY_ERROR,
    make_meter,
    workspace,
)
from pfse.episodes.probability.evaluate import NO_SPANS, EpisodeBatch, evaluate
from pfse.episodes.probability.sampling import largest_error
from pfse.episodes.probability.tail import WHOLE_PASS, make_criteria
from pfse.episodes.query import Frequency, Query, Span
from pfse.episodes.results import Episode
from pfse.events import Events

#: Sampling this many worlds costs about as much as carrying one state of the automaton.
_WORLDS_A_STATE = 16


def tabulate(index: EventIndex, events: Events, episodes: Sequence[Episode], query: Query) -> Floats:
    """`evaluate`'s table for `episodes`. If the budget runs out, the rest share about as much again."""
    steps, bounds = encode(events.names, episodes)
    criteria = make_criteria(query, len(index.codes), WHOLE_PASS)
    space = workspace(len(index.codes), len(index.groups), criteria.states)
    table = np.empty((len(episodes), 4))
    done = evaluate(
        index,
        EpisodeBatch(steps, bounds, NO_SPANS, space.ends),
        criteria,
        table,
        space,
        make_meter(query.work_budget),
    )
    if done < len(episodes):
        involved = int(np.diff(index.groups)[steps[bounds[done] :]].sum())
        worlds = min(max((query.work_budget or 0) // (2 * involved + 1) // LANES, 1) * LANES, criteria.worlds)
        rough = criteria._replace(states=min(criteria.states, worlds // _WORLDS_A_STATE), worlds=worlds)
        evaluate(
            index,
            EpisodeBatch(steps, bounds[done:], NO_SPANS, space.ends),
            rough,
            table[done:],
            space,
            make_meter(None),
        )
    return table


def expected_counts(
    events: Events, episodes: Sequence[Episode], max_span: Span, frequency: Frequency = "non-overlapped"
) -> Floats:
    """The mean of each episode's count."""
    query = Query(min_count=1, max_span=max_span, frequency=frequency)
    return tabulate(index_events(events, query.max_span), events, episodes, query)[:, EXPECTED_COUNT].copy()


def count_distribution(
    events: Events, episode: Episode, max_span: Span, frequency: Frequency = "non-overlapped"
) -> tuple[Floats, float]:
    """The probability of each count from 0 up, and the error of any tail's sum: 0 unless estimated."""
    query = Query(min_count=len(events) + 1, max_span=max_span, frequency=frequency)
    index = index_events(events, query.max_span)
    criteria = make_criteria(query, len(index.codes), WHOLE_PASS)
    numbers = tabulate(index, events, [episode], query)[0]
    if index.certain and not criteria.distinct:
        return np.append(np.zeros(int(numbers[EXPECTED_COUNT])), 1.0), 0.0
    needed = workspace(len(index.codes), len(index.groups), query.state_budget).scratch.needed
    probabilities, upper = needed.reshape(2, -1)[:, criteria.target : 0 : -1]
    error = largest_error(criteria.worlds) if numbers[PROBABILITY_ERROR] else 0.0
    if criteria.distinct:
        error += float(np.abs(np.cumsum(upper - probabilities)).max())
    return np.trim_zeros(probabilities, "b").copy(), error


class Expectations:
    """The expected counts of a search's results, worked out when they are asked for."""

    def __init__(self, index: EventIndex, events: Events, query: Query) -> None:
        self._index, self._events = index, events
        self._query = Query(min_count=1, frequency=query.frequency, state_budget=query.state_budget)

    def __call__(self, episode: Episode) -> tuple[float, float]:
        numbers = tabulate(self._index, self._events, [episode], self._query)[0]
        return float(numbers[EXPECTED_COUNT]), float(numbers[EXPECTED_COUNT_ERROR])
