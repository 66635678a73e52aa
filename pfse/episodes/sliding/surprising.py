"""The episodes of a sliding window that are both frequent and surprising, found without the rest.

Nearly all frequent episodes are chance, and nearly all the work of finding them is wasted if only the
surprising ones are wanted. This search follows links instead, and misses none:

1. Each step of a surprising episode is linked from one of the two steps before it. That is part of the
   definition, so each of its prefixes is such a *linked chain* too.
2. Each prefix of a frequent episode is frequent.

So it is enough to start from the links, and to extend only the frequent chains, along links. With the links
A → B and B → C, the chains are A → B, B → C, A → B → C, and the few that repeat a step, such as A → B → B.

Nothing is carried from one window to the next, except which episodes have entered.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import accumulate, chain
from typing import Any

import numpy as np

from pfse.arrays import Floats
from pfse.episodes.core import cost
from pfse.episodes.core.index import EventIndex, code_of, index_events
from pfse.episodes.core.workspace import LIMIT, PROBABILITY, PROBABILITY_ERROR, SPENT, make_meter, workspace
from pfse.episodes.mining import search
from pfse.episodes.probability.evaluate import NO_SPANS, EpisodeBatch, evaluate
from pfse.episodes.probability.sampling import WORLDS, largest_error
from pfse.episodes.probability.tail import PROBABILITY_ONLY, Criteria, make_criteria
from pfse.episodes.query import Query
from pfse.episodes.results import Episode, Slide, in_order
from pfse.episodes.surprise import LEVEL, surprise
from pfse.episodes.surprise.significance import SignificanceTest
from pfse.events import Events, possible

#: A chain whose exact probability is costly seldom proves surprising. So it first gets a rough estimate, from
#: this many states and worlds, which is too low by more than the error once in a million million times.
_ROUGH_STATES, _ROUGH_WORLDS = 12, 64
_ROUGH_ERROR = math.sqrt(math.log(1e12) / (2 * _ROUGH_WORLDS))

#: An episode as the codes of its types.
Steps = tuple[int, ...]


class SurprisingMiner:
    """Follows one sequence. An episode enters when it is frequent and surprising, and leaves when infrequent.

    `frequent` has those that have entered and not left. It may start with those from before a restart.
    """

    __slots__ = ("_query", "frequent")

    def __init__(self, query: Query, frequent: Iterable[Episode] = ()) -> None:
        self._query = query
        self.frequent: set[Episode] = set(frequent)

    def update(self, events: Events, returning: Collection[Episode] = ()) -> Slide:
        """Move to the window that holds `events`. The episodes in `returning` need only be frequent to enter.

        `candidates` and `pruned` count linked chains, and `frequent` only the episodes that have entered. If
        the budget runs out, longer episodes keep their status.
        """
        followed = self.frequent.union(returning)
        look = _by_links if self._query.method == "optimized" else _by_search
        slide = look(possible(events), self._query, followed)
        entered = in_order(episode for episode in slide.entered if episode not in self.frequent)
        left = in_order(self.frequent.intersection(slide.left))
        self.frequent.difference_update(left)
        self.frequent.update(entered)
        return slide._replace(entered=entered, left=left)


def _by_links(events: Events, query: Query, followed: set[Episode]) -> Slide:
    """`entered` has the frequent episodes that are surprising or followed, and `left` the other followed."""
    common = np.count_nonzero(np.bincount(events.codes, events.probabilities) >= query.least_mass)
    if not common or (common < 2 and not followed):
        return Slide([], list(followed), 0, 0, 0, None, 0, 0, settled=True)
    test, counter, names = SignificanceTest(events, query.max_span), _Counter(events, query), events.names
    links = test.links(query.least_mass)
    chains, candidates, cut = _follow(links, counter, query.max_length)
    work = counter.restart()

    entered: list[Episode] = []
    doubtful: list[Episode] = []
    rest = set(followed)
    for steps, sure in chains:
        episode = tuple([names[code] for code in steps])
        if episode in followed or test.is_surprising(steps):
            (entered if sure else doubtful).append(episode)
            rest.discard(episode)
    # An episode that is followed stays for as long as it is frequent, even if its links have gone.
    left = [episode for episode in rest if len(episode) > (query.max_length or len(episode))]
    doubtful += in_order(episode for episode in rest.difference(left) if cut is None or len(episode) <= cut)
    for episode, frequent in zip(doubtful, counter.decide(names, doubtful), strict=False):
        (entered if frequent else left).append(episode)
    effort = work + counter.restart()
    return Slide(entered, left, candidates, candidates - len(chains), work, cut, len(entered), effort)


def _follow(
    links: list[Steps], counter: "_Counter", max_length: int | None
) -> tuple[list[tuple[Steps, bool]], int, int | None]:
    """The linked chains that may be frequent, each with whether it surely is.

    Also returns how many were examined, and the length to which that is complete if the budget ran out.
    """
    onward: defaultdict[int, set[int]] = defaultdict(set)
    for first, second in links:
        onward[first].add(second)
    chains: list[tuple[Steps, bool]] = []
    # Repeats of one type are never surprising, so they matter only if they can lead on to another.
    level: list[Steps] = [(first, second) for first, second in links if onward[first] != {first}]
    length, candidates = 2, 0
    while level and length <= (max_length or length):
        if (found := counter.screen(level)) is None:
            return chains, candidates, length - 1
        chains, candidates = chains + found, candidates + len(level)
        if length == max_length:
            break
        nexts = [(steps, onward[steps[-2]] | onward[steps[-1]]) for steps, _ in found]
        if not counter.charge(cost.CHAIN * sum(len(codes) for _, codes in nexts)):
            return chains, candidates, length
        level, length = [(*steps, code) for steps, codes in nexts for code in sorted(codes)], length + 1
    return chains, candidates, None


class _Counter:
    """Finds out which episodes of one window are frequent, under the budget."""

    def __init__(self, events: Events, query: Query) -> None:
        self._events, self._query = events, query
        enough = min(query.threshold + largest_error(WORLDS), PROBABILITY_ONLY)
        self._criteria = make_criteria(query, len(events), enough)
        self._rough = self._criteria._replace(
            states=min(query.state_budget, _ROUGH_STATES), worlds=_ROUGH_WORLDS
        )
        self._least = max(query.threshold, math.ulp(0.0))
        self._meter = make_meter(query.work_budget)

    @cached_property
    def _index(self) -> EventIndex:
        """Not built for a window without links."""
        return index_events(self._events, self._query.max_span)

    def screen(self, level: list[Steps]) -> list[tuple[Steps, bool]] | None:
        """Those that may be frequent, each with whether it surely is. None if the budget runs out.

        Each is charged for its test of significance, whether or not it will need one.
        """
        table = self._evaluate(level, self._rough)
        numbers = zip(
            level, table[:, PROBABILITY].tolist(), table[:, PROBABILITY_ERROR].tolist(), strict=False
        )
        found = [
            (steps, not error) for steps, p, error in numbers if p + _ROUGH_ERROR * bool(error) >= self._least
        ]
        start = self._index.groups.item
        events = sum([start(code + 1) - start(code) for steps, _ in found for code in steps])
        return found if self.charge(cost.WINDOW_RESULT * len(found) + cost.TEST_EVENT * events) else None

    def decide(self, names: Sequence[Any], episodes: list[Episode]) -> list[bool]:
        """Whether each is frequent. The list stops short if the budget runs out."""
        coded = [tuple([code_of(names, name) for name in episode]) for episode in episodes]
        return (
            (self._evaluate(coded, self._criteria)[:, PROBABILITY] >= self._least).tolist() if coded else []
        )

    def charge(self, work: int) -> bool:
        """Returns whether the budget holds."""
        self._meter[SPENT] += work
        return bool(self._meter[SPENT] <= self._meter[LIMIT])

    def restart(self) -> int:
        """Start on a new budget of the same size. Returns what was used of the last."""
        used, self._meter[SPENT] = min(self._meter.tolist()), 0
        return int(used)

    def _evaluate(self, episodes: list[Steps], criteria: Criteria) -> Floats:
        steps = np.fromiter(chain.from_iterable(episodes), np.uint32)
        bounds = np.fromiter(accumulate(map(len, episodes), initial=0), np.int64)
        space = workspace(len(self._events), len(self._index.groups), self._criteria.states)
        batch = EpisodeBatch(steps, bounds, NO_SPANS, space.ends)
        table = np.empty((len(episodes), 4))
        done = evaluate(self._index, batch, criteria, table, space, self._meter)
        return table[:done]


def _by_search(events: Events, query: Query, followed: set[Episode]) -> Slide:
    """As `_by_links`, for the paper's methods, which have their own idea of what is frequent."""
    result = search(events, query)
    found, cut = [each.episode for each in result], result.complete_to_length
    tests = surprise(events, found, query.max_span, [each.expected_count for each in result])
    entered = [e for e, test in zip(found, tests, strict=True) if e in followed or test.p_value <= LEVEL]
    left = [episode for episode in followed.difference(found) if cut is None or len(episode) <= cut]
    figures = result.candidates, result.pruned, result.work, cut, len(entered), result.work
    return Slide(entered, left, *figures, settled=not found and cut is None)
