"""The episodes of a sliding window that are both frequent and surprising, found without the rest.

Nearly all frequent episodes are chance, and nearly all the work of finding them is wasted if only the
surprising ones are wanted. This search follows links instead, and misses none:

1. Each step of a surprising episode is linked from one of the two steps before it, and no prefix of it is a
   dead end. That is part of the definition (see `significance`), so each prefix is a *linked chain* too.
2. Each prefix of a frequent episode is frequent.

So it is enough to start from the links, and to extend only the frequent chains that are no dead ends, along
links. `linked` does that, and tests the few that it comes to for significance. One that has entered is spared
both tests.

Nothing is carried from one window to the next, except which episodes have entered.
"""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from pfse.arrays import plain
from pfse.episodes.core.index import encode, index_events, of_types
from pfse.episodes.core.workspace import PROBABILITY, SPENT, make_meter, workspace
from pfse.episodes.mining import search
from pfse.episodes.probability.evaluate import NO_SPANS, EpisodeBatch, evaluate
from pfse.episodes.probability.sampling import largest_error
from pfse.episodes.probability.tail import PROBABILITY_ONLY, make_criteria
from pfse.episodes.query import Query
from pfse.episodes.results import Episode, Slide, in_order
from pfse.episodes.sliding.linked import Followed, follow_links
from pfse.episodes.sliding.masses import summarise
from pfse.episodes.surprise import LEVEL, surprise
from pfse.events import Events

_NOTHING = Followed(set(), ())


class SurprisingMiner:
    """Follows one sequence. An episode enters when it is frequent and surprising, and leaves when infrequent.

    `frequent` has those that have entered and not left. It may start with those from before a restart.
    """

    __slots__ = ("_followed", "_query", "frequent")

    def __init__(self, query: Query, frequent: Iterable[Episode] = ()) -> None:
        self._query, self._followed = query, _NOTHING
        self.frequent: set[Episode] = set(frequent)

    def update(self, events: Events, returning: Collection[Episode] = ()) -> Slide:
        """Move to the window that holds `events`. The episodes in `returning` need only be frequent to enter.

        `candidates` and `pruned` count linked chains, and `frequent` only the episodes that have entered. If
        the budget runs out, longer episodes keep their status.
        """
        followed = self.frequent.union(returning)
        if followed != self._followed.episodes or (followed and events.names is not self._followed.names):
            self._followed = Followed(followed, events.names)
        find = _by_links if self._query.method == "optimized" else _by_search
        slide = find(events, self._query, self._followed)
        entered = in_order(set(slide.entered) - self.frequent)
        left = in_order(self.frequent.intersection(slide.left))
        self.frequent.difference_update(left)
        self.frequent.update(entered)
        return slide._replace(entered=entered, left=left)


def _by_links(events: Events, query: Query, followed: Followed) -> Slide:
    """`entered` has the frequent episodes that are surprising or followed, and `left` the other followed."""
    codes, probabilities = plain(events.codes, np.int32), plain(events.probabilities, np.float64)
    _, _, common = summarise(codes, probabilities, len(events.names), query.least_mass)
    if not common or (common < 2 and not followed.episodes):
        return Slide([], list(followed.episodes), 0, 0, 0, None, 0, 0, settled=True)
    entered, doubtful, candidates, pruned, work, cut = follow_links(events, query, followed)

    # An episode that is followed stays for as long as it is frequent, even if its links have gone.
    unlinked = followed.episodes.difference(entered, doubtful)
    left = [episode for episode in unlinked if len(episode) > (query.max_length or len(episode))]
    doubtful = in_order(doubtful) + in_order(
        episode for episode in unlinked.difference(left) if cut is None or len(episode) <= cut
    )
    decisions, more_work = _decide(events, doubtful, query)
    for episode, frequent in zip(doubtful, decisions, strict=False):
        (entered if frequent else left).append(episode)
    return Slide(entered, left, candidates, pruned, work, cut, len(entered), work + more_work)


def _decide(events: Events, episodes: Sequence[Episode], query: Query) -> tuple[list[bool], int]:
    """Whether each is frequent, and the work. This has a budget of its own, at whose end the list stops."""
    if not episodes:
        return [], 0
    steps, bounds = encode(events.names, episodes)
    index = index_events(of_types(events, steps), query.max_span)
    criteria, meter = make_criteria(query, len(index.codes), PROBABILITY_ONLY), make_meter(query.work_budget)
    criteria = criteria._replace(
        enough=min(query.threshold + largest_error(criteria.worlds), PROBABILITY_ONLY)
    )
    space = workspace(len(index.codes), len(index.groups), criteria.states)
    table = np.empty((len(episodes), 4))
    done = evaluate(index, EpisodeBatch(steps, bounds, NO_SPANS, space.ends), criteria, table, space, meter)
    probabilities = table[:done, PROBABILITY].tolist()
    return [each >= query.threshold and each > 0 for each in probabilities], meter.item(SPENT)


def _by_search(events: Events, query: Query, followed: Followed) -> Slide:
    """As `_by_links`, for the paper's methods, which have their own idea of what is frequent."""
    result = search(events, query)
    found, cut = [each.episode for each in result], result.complete_to_length
    tests = surprise(events, found, query.max_span, [each.expected_count for each in result])
    known = followed.episodes
    entered = [e for e, test in zip(found, tests, strict=True) if e in known or test.p_value <= LEVEL]
    left = [episode for episode in known.difference(found) if cut is None or len(episode) <= cut]
    figures = result.candidates, result.pruned, result.work, cut, len(entered), result.work
    return Slide(entered, left, *figures, settled=not found and cut is None)
