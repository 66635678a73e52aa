"""Proposes `publish`, and `min_count` if it must be higher, by mining a few busy windows.

Which `publish` is quicker depends on the events. `all` pays for each frequent episode that a new event
touches, so it is slow in dense noise. `surprising` looks for links and tests each linked chain in every
window, so it is slow on a sparse feed and on a long cycle. The two are compared by their counted work, which
is the same on every machine.
"""

from dataclasses import replace

import numpy as np

from pfse import Events, Query
from pfse.episodes.sliding import SlidingMiner, SurprisingMiner
from stream_app.model.batch import Batch
from stream_app.settings import Settings
from stream_app.suggest.proposal import Proposal

#: `all` follows about this many chance chains in the time that `surprising` needs to look for links.
_MOST_BY_CHANCE = 50

#: How many windows are mined after the first, from which `all` has nothing to reuse.
_SLIDES = 5

#: In the same time, `surprising` counts about this many times the work that `all` does.
_WORK_RATIO = 6

#: A busy window may use this share of `window_budget`, which leaves room for the busiest.
_SHARE_OF_BUDGET = 0.25


def propose_episodes(rows: Batch, start: int, span: int, window: int, every: int, proposal: Proposal) -> None:
    """`rows` are those of one source, which has a busy window from the time `start`."""
    defaults = Settings.of({})
    query = replace(defaults.query(defaults.window_budget), max_span=span)
    starts = range(start, start + (_SLIDES + 1) * every, every)
    windows = [_events(rows.take((rows.time >= at) & (rows.time < at + window))) for at in starts]
    if (chains := _by_chance(windows[0], span, query.min_count)) <= _MOST_BY_CHANCE:
        proposal.set(
            "publish", "all", "Few chains are frequent by chance, so all frequent ones are worth publishing."
        )
        return
    miner, most = SlidingMiner(query), _SHARE_OF_BUDGET * defaults.window_budget
    first, break_even = miner.update(windows[0], None).effort, most
    if first <= most:
        later = sum(miner.update(e, at + window).effort for at, e in zip(starts, windows[1:], strict=False))
        # What the first window decides is decided anew over a window's length.
        break_even = _WORK_RATIO * (first * every // window + later // _SLIDES)
    if SurprisingMiner(query).update(windows[0]).effort > break_even:
        proposal.set("publish", "all", "Here that is quicker than to publish only the surprising chains.")
        if first > most:
            reason = "With less, a busy window has too many chains to search. Alerts do not depend on it."
            proposal.set("min_count", _affordable_count(windows[0], query, most), reason)
        return
    reason = f"In a busy window about {chains:,} chains are frequent by chance. This leaves them out."
    proposal.set("publish", "surprising", reason)


def _events(rows: Batch) -> Events:
    return Events([rows.types[code] for code in rows.type.tolist()], rows.time, rows.probability)


def _by_chance(events: Events, span: int, min_count: int) -> int:
    """About how many chains of two and three steps are frequent in a window by chance alone."""
    near = events.times.searchsorted(events.times + span, "right") - np.arange(1.0, len(events) + 1)
    shares = np.sort(np.bincount(events.codes))[::-1][:100] / len(near)
    pairs = np.outer(shares, shares)
    triples = np.multiply.outer(pairs, shares) * (near * (near - 1) / 2).sum()
    return int(np.count_nonzero(pairs * near.sum() >= min_count) + np.count_nonzero(triples >= min_count))


def _affordable_count(events: Events, query: Query, most: float) -> int:
    """The first doubling of `min_count` at which the window takes no more than the `most` work."""
    while True:
        query = replace(query, min_count=2 * query.min_count)
        if SlidingMiner(query).update(events, None).effort <= most:
            return query.min_count
