"""Algorithm 1: grow each frequent episode by each frequent type.

The paper goes depth first. This tries the same candidates one length at a time, so that a search which runs
out of budget is complete to some length and favours no type. To need no more memory than the paper does, it
keeps no occurrences between lengths, and recognises each parent once more.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from pfse.arrays import Floats, Ints, Places
from pfse.episodes.core import cost
from pfse.episodes.core.index import EventIndex, encode, index_events
from pfse.episodes.core.workspace import PROBABILITY, UNLIMITED
from pfse.episodes.paper.candidates import (
    LIMIT,
    PRUNED,
    SCANNED,
    WORK,
    PaperCriteria,
    PaperWorkspace,
    evaluate,
    grow,
)
from pfse.episodes.paper.frequency import Models
from pfse.episodes.paper.occurrences import make_holdings, make_occurrences
from pfse.episodes.query import Query
from pfse.episodes.results import Episode, Found, Result
from pfse.events import Events

#: A kernel call covers about this many events, so that Ctrl-C is noticed.
_CALL_EVENTS = 2_000_000


@dataclass(slots=True)
class PaperLevels:
    """For each length the frequent episodes, sorted, a row each, and their rows of results."""

    episodes: list[Places] = field(default_factory=list)
    tables: list[Floats] = field(default_factory=list)
    candidates: int = 0
    pruned: int = 0
    scanned: int = 0
    work: int = 0
    complete_to_length: int | None = None


def search(events: Events, query: Query) -> Result:
    """The episodes that `query.method` takes for frequent."""
    levels = search_levels(index_events(events, query.max_span), query)
    names = np.fromiter(events.names, object, len(events.names))
    found: list[Found] = []
    for episodes, table in zip(levels.episodes, levels.tables, strict=True):
        found.extend(map(Found, zip(*names[episodes.T].tolist(), strict=True), *table.T.tolist()))
    return Result(found, levels.candidates, levels.pruned, levels.complete_to_length, levels.work)


def measure(events: Events, episodes: Sequence[Episode], query: Query) -> list[Found]:
    """What `query.method` gives each of `episodes`, frequent or not."""
    index = index_events(events, query.max_span)
    table = np.empty((len(episodes), 3))
    evaluate(index, *encode(events.names, episodes), *_prepare(index, query, None), table)
    return list(map(Found, map(tuple, episodes), *table.T.tolist()))


def search_levels(index: EventIndex, query: Query) -> PaperLevels:
    """The search itself, with episodes as codes."""
    criteria, space = _prepare(index, query, query.work_budget)
    meter, levels = space.meter, PaperLevels()
    codes = np.flatnonzero(np.diff(index.groups)).astype(np.uint32)
    table = np.empty((len(codes), 3))
    evaluate(index, codes, np.arange(len(codes) + 1), criteria, space, table)
    tried, frequent = len(codes), table[:, PROBABILITY] >= criteria.threshold
    codes, table = codes[frequent], table[frequent]
    episodes = codes[:, None]
    _charge_results(meter, len(codes), 1)
    while meter[WORK] <= meter[LIMIT]:
        levels.episodes.append(episodes)
        levels.tables.append(table)
        levels.candidates += tried
        levels.pruned, levels.scanned, levels.work = meter[[PRUNED, SCANNED, WORK]].tolist()
        if not len(episodes) or episodes.shape[1] == query.max_length:
            return levels
        tried = len(episodes) * len(codes)
        episodes, table = _next_level(index, episodes, codes, criteria, space)
    levels.complete_to_length, levels.work = len(levels.episodes), int(meter[LIMIT])
    return levels


def _next_level(
    index: EventIndex, parents: Places, codes: Places, criteria: PaperCriteria, space: PaperWorkspace
) -> tuple[Places, Floats]:
    stride = min(len(parents), 1 + _CALL_EVENTS // len(index.codes))
    places, table = np.empty(stride * len(codes), np.int64), np.empty((stride * len(codes), 3))
    episodes, tables = [], []
    for start in range(0, len(parents), stride):
        born = grow(index, parents[start : start + stride], codes, criteria, space, places, table)
        rows, positions = np.divmod(places[:born], len(codes))
        episodes.append(np.column_stack((parents[start + rows], codes[positions])))
        tables.append(table[:born].copy())
        _charge_results(space.meter, born, parents.shape[1] + 1)
        if space.meter[WORK] > space.meter[LIMIT]:
            break
    return np.concatenate(episodes), np.concatenate(tables)


def _charge_results(meter: Ints, count: int, length: int) -> None:
    meter[WORK] += count * (cost.RESULT + length * cost.RESULT_STEP)


def _prepare(index: EventIndex, query: Query, budget: int | None) -> tuple[PaperCriteria, PaperWorkspace]:
    room = int(np.diff(index.groups).max())
    least = int(min(query.min_count, room + 1))
    criteria = PaperCriteria(
        least,
        # However small min_probability is, what cannot happen is not frequent.
        max(float(query.threshold), math.ulp(0.0)),
        Models(float(query.normal_above), float(query.gamma_normal), float(query.gamma_binomial)),
        approximates=query.method == "paper-approximate",
        prunes=query.method == "paper-optimized",
    )
    meter = np.zeros(4, np.int64)
    meter[LIMIT] = min(budget or UNLIMITED, UNLIMITED)
    holdings = make_holdings(len(index.codes), query.frequency == "distinct")
    return criteria, PaperWorkspace(
        make_occurrences(room), make_occurrences(room), holdings, np.empty(least + 1), meter
    )
