"""The numbers of given episodes, frequent or not, under the `optimized` method."""

from collections.abc import Sequence

import numpy as np

from pfse.arrays import Floats
from pfse.episodes.judge import ERROR, MEAN, MEAN_ERROR, NO_SPANS, Batch, judge
from pfse.episodes.probability import WHOLE_PASS, make_goal
from pfse.episodes.query import Query
from pfse.episodes.results import Episode
from pfse.episodes.sampling import WORLDS, largest_error
from pfse.episodes.timeline import Span, Timeline, encode, lay_out, span_in_ticks
from pfse.episodes.workspace import LANES, make_meter, workspace
from pfse.events import Events

#: Sampling this many worlds costs about as much as carrying one state of the automaton.
_WORLDS_A_STATE = 16


def tabulate(line: Timeline, events: Events, episodes: Sequence[Episode], query: Query) -> Floats:
    """`judge`'s table for `episodes`. Once the work budget is spent, the rest share about as much again."""
    steps, bounds = encode(events.names, episodes)
    goal = make_goal(query, len(line.codes), WHOLE_PASS)
    space = workspace(len(line.codes), len(line.groups), goal.states)
    table = np.empty((len(episodes), 4))
    done = judge(
        line, Batch(steps, bounds, NO_SPANS, space.ends), goal, table, space, make_meter(query.work_budget)
    )
    if done < len(episodes):
        involved = int(np.diff(line.groups)[steps[bounds[done] :]].sum())
        worlds = min(max((query.work_budget or 0) // (2 * involved + 1) // LANES, 1) * LANES, WORLDS)
        rough = goal._replace(states=min(goal.states, worlds // _WORLDS_A_STATE), worlds=worlds)
        judge(
            line,
            Batch(steps, bounds[done:], NO_SPANS, space.ends),
            rough,
            table[done:],
            space,
            make_meter(None),
        )
    return table


def expected_counts(events: Events, episodes: Sequence[Episode], max_span: Span) -> Floats:
    """The mean of each episode's non-overlapped count."""
    query = Query(min_count=1, max_span=span_in_ticks(events, max_span))
    return tabulate(lay_out(events, query.max_span), events, episodes, query)[:, MEAN].copy()


def count_distribution(events: Events, episode: Episode, max_span: Span) -> tuple[Floats, float]:
    """The probability of each count from 0 up, and the error of any tail's sum: 0 unless sampled."""
    query = Query(min_count=len(events) + 1, max_span=span_in_ticks(events, max_span))
    line = lay_out(events, query.max_span)
    numbers = tabulate(line, events, [episode], query)[0]
    if line.certain:
        return np.append(np.zeros(int(numbers[MEAN])), 1.0), 0.0
    needed = workspace(len(line.codes), len(line.groups), query.state_budget).scales.needed
    chances = np.trim_zeros(needed[len(line.codes) + 1 : 0 : -1], "b").copy()
    return chances, largest_error(WORLDS) if numbers[ERROR] else 0.0


class Expectations:
    """The expected counts of a search's results, worked out when they are asked for."""

    def __init__(self, line: Timeline, events: Events, query: Query) -> None:
        self._line, self._events = line, events
        self._query = Query(min_count=1, state_budget=query.state_budget)

    def __call__(self, episode: Episode) -> tuple[float, float]:
        numbers = tabulate(self._line, self._events, [episode], self._query)[0]
        return float(numbers[MEAN]), float(numbers[MEAN_ERROR])
