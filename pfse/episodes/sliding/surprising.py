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

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import accumulate, chain, compress

import numpy as np

from pfse.episodes.core import cost
from pfse.episodes.core.index import code_of, index_events
from pfse.episodes.core.workspace import LIMIT, PROBABILITY, SPENT, make_meter, workspace
from pfse.episodes.mining import search
from pfse.episodes.probability.evaluate import NO_SPANS, EpisodeBatch, evaluate
from pfse.episodes.probability.sampling import WORLDS, largest_error
from pfse.episodes.probability.tail import PROBABILITY_ONLY, make_criteria
from pfse.episodes.query import Query
from pfse.episodes.results import Episode, Slide, in_order
from pfse.episodes.surprise import LEVEL, surprise
from pfse.episodes.surprise.scene import LINK, Scene
from pfse.events import Events, possible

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

        The figures count linked chains. If the budget runs out, longer episodes keep their status.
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
    least = query.least_mass
    common = np.count_nonzero(np.bincount(events.codes, events.probabilities) >= least)
    if not common or (common < 2 and not followed):
        return Slide([], list(followed), 0, 0, 0, None, 0, 0, settled=True)
    test, counter, names = Scene(events, query.max_span), _Counter(events, query), events.names
    links = test.linked_codes(LINK._replace(mass=max(LINK.mass, least))) if common > 1 else []
    frequent, examined, cut = _follow(links, counter, query.max_length)
    work = query.work_budget or 0 if cut is not None else counter.spent

    status = {tuple([names[code] for code in steps]): steps in frequent for steps in examined}
    entered = [
        episode
        for episode, steps in zip(status, examined, strict=True)
        if status[episode] and (episode in followed or test.is_surprising(steps))
    ]
    left = [episode for episode in followed if status.get(episode) is False]
    # An episode stays for as long as it is frequent, even if its links have gone.
    others = in_order(e for e in followed if e not in status and (cut is None or len(e) <= cut))
    counter.renew_budget()
    decided = counter.decide([tuple([code_of(names, name) for name in episode]) for episode in others])
    for episode, holds in zip(others, decided, strict=False):
        (entered if holds and len(episode) <= (query.max_length or len(episode)) else left).append(episode)
    count = len(frequent)
    return Slide(entered, left, len(examined), len(examined) - count, work, cut, count, work, settled=False)


def _follow(
    links: list[Steps], counter: "_Counter", max_length: int | None
) -> tuple[set[Steps], list[Steps], int | None]:
    """The frequent linked chains, all that were examined, and the length at which the budget ended that."""
    onward: defaultdict[int, set[int]] = defaultdict(set)
    for first, second in links:
        onward[first].add(second)
    frequent: set[Steps] = set()
    examined: list[Steps] = []
    level, length = links, 2
    while level and length <= (max_length or length):
        found = list(compress(level, counter.decide(level)))
        if not counter.charge(len(level), found):
            return frequent, examined, length - 1
        frequent.update(found)
        examined += level
        if length == max_length:
            break
        if not counter.affords(sum(len(onward[steps[-2]]) + len(onward[steps[-1]]) for steps in found)):
            return frequent, examined, length
        level = [(*steps, code) for steps in found for code in sorted(onward[steps[-2]] | onward[steps[-1]])]
        length += 1
    return frequent, examined, None


class _Counter:
    """Decides which episodes of one window are frequent, under the budget."""

    def __init__(self, events: Events, query: Query) -> None:
        self._index = index = index_events(events, query.max_span)
        enough = min(query.threshold + largest_error(WORLDS), PROBABILITY_ONLY)
        self._criteria = make_criteria(query, len(events), enough)
        self._space = workspace(len(events), len(index.groups), query.state_budget)
        self._meter = make_meter(query.work_budget)
        self._sizes = np.diff(index.groups)

    @property
    def spent(self) -> int:
        return int(self._meter[SPENT])

    def renew_budget(self) -> None:
        self._meter[SPENT] = 0

    def decide(self, episodes: list[Steps]) -> list[bool]:
        """Whether each is frequent. The list stops short if the budget runs out."""
        if not episodes:
            return []
        steps = np.fromiter(chain.from_iterable(episodes), np.uint32)
        bounds = np.fromiter(accumulate(map(len, episodes), initial=0), np.int64)
        batch, table = EpisodeBatch(steps, bounds, NO_SPANS, self._space.ends), np.empty((len(episodes), 4))
        done = evaluate(self._index, batch, self._criteria, table, self._space, self._meter)
        threshold = self._criteria.threshold
        return [
            probability >= threshold and probability > 0 for probability in table[:done, PROBABILITY].tolist()
        ]

    def charge(self, candidates: int, frequent: list[Steps]) -> bool:
        """Pay for a length, and for testing all its frequent chains. Returns whether the budget holds."""
        events = sum(map(self._sizes.item, chain.from_iterable(frequent)))
        self._meter[SPENT] += (
            cost.CHAIN * candidates + cost.WINDOW_RESULT * len(frequent) + cost.TEST_EVENT * events
        )
        return self.affords(0)

    def affords(self, candidates: int) -> bool:
        return bool(self._meter[SPENT] + cost.CHAIN * candidates <= self._meter[LIMIT])


def _by_search(events: Events, query: Query, followed: set[Episode]) -> Slide:
    """As `_by_links`, for the paper's methods, which have their own idea of what is frequent."""
    result = search(events, query)
    found, cut = [each.episode for each in result], result.complete_to_length
    tests = surprise(events, found, query.max_span, [each.expected_count for each in result])
    entered = [e for e, test in zip(found, tests, strict=True) if e in followed or test.p_value <= LEVEL]
    left = [episode for episode in followed.difference(found) if cut is None or len(episode) <= cut]
    figures = result.candidates, result.pruned, result.work, cut, len(found), result.work
    return Slide(entered, left, *figures, settled=not found and cut is None)
