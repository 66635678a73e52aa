"""The search of the `optimized` method: all frequent episodes of one length, then of the next.

An infrequent episode has no frequent extension. A level is reported whole or not at all, so a search that
runs out of budget is complete to some length and favours no type.
"""

import threading
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pfse.arrays import Bools, Floats, Ints, Places
from pfse.episodes.core import cost
from pfse.episodes.core.index import EventIndex
from pfse.episodes.core.workspace import LIMIT, PROBABILITY, SPENT, Ends, Workspace, make_ends, workspace
from pfse.episodes.probability.evaluate import NO_SPANS, PRUNED, EpisodeBatch, evaluate
from pfse.episodes.probability.tail import PROBABILITY_ONLY, WHOLE_PASS, make_criteria
from pfse.episodes.query import Progress, Query
from pfse.episodes.search.extensions import Extensions, pack, sweep
from pfse.episodes.search.pool import WorkerPool

#: A level with more ends than this, and this many more for each event, keeps none. The next level then finds
#: them again, one episode at a time.
MOST_ENDS, ENDS_AN_EVENT = 4_000_000, 8

#: Fewer events than this are searched on the caller's thread.
_FEW_EVENTS = 500

#: A job extends episodes with about this many ends in all.
_JOB_ENDS = 40_000

_NO_ENDS = make_ends(0)


@dataclass(slots=True)
class EpisodeBlock:
    """Episodes of one length, a row each, with their ends if those were kept."""

    episodes: Places
    spans: Ints
    ends: Ends | None

    def batch(self, start: int = 0) -> EpisodeBatch:
        episodes = self.episodes[start:]
        bounds = np.arange(0, episodes.size + 1, episodes.shape[1], dtype=np.int64)
        if self.ends is None:
            return EpisodeBatch(episodes.ravel(), bounds, NO_SPANS, _NO_ENDS)
        return EpisodeBatch(episodes.ravel(), bounds, self.spans[start:], self.ends)


class LevelResult(NamedTuple):
    """The frequent episodes among some candidates, with their rows of `evaluate`'s table."""

    block: EpisodeBlock
    table: Floats
    candidates: int
    computed: int


@dataclass(slots=True)
class Levels:
    """For each length the frequent episodes, sorted, and their rows of `evaluate`'s table."""

    episodes: list[Places] = field(default_factory=list)
    tables: list[Floats] = field(default_factory=list)
    candidates: int = 0
    pruned: int = 0
    work: int = 0
    complete_to_length: int | None = None


class LevelSearch:
    """One search. Without `prune`, every episode that can occur at all has its probability computed."""

    def __init__(self, index: EventIndex, query: Query, prune: bool = True) -> None:
        # The ends alone do not give the distinct count, so certain events are then treated as any others.
        self._index, self._query = (
            index._replace(certain=index.certain and query.frequency != "distinct"),
            query,
        )
        self._criteria = make_criteria(query, len(index.codes), PROBABILITY_ONLY if prune else WHOLE_PASS)
        self._least = self._criteria.target if prune else 1
        self._most_ends = MOST_ENDS + ENDS_AN_EVENT * len(index.codes)
        self._held = 0
        #: The frequent episodes of the last length that is finished.
        self._shorter: Places = np.empty((0, 0), np.uint32)
        self._spare_extensions: list[Extensions] = []
        self._lock = threading.Lock()

    def run(self, threads: int, progress: Progress | None) -> Levels:
        levels = Levels()
        sizes = np.diff(self._index.groups.astype(np.int64))
        codes = np.flatnonzero(sizes >= self._least).astype(np.uint32)
        spans = np.zeros((len(codes), 2), np.int64)
        spans[:, 1] = sizes[codes]
        jobs = _split(EpisodeBlock(codes[:, None], spans, None))
        levels.candidates = levels.pruned = int(np.count_nonzero(sizes)) - len(codes)
        with WorkerPool(
            threads if len(self._index.codes) >= _FEW_EVENTS else 0, self._query.work_budget
        ) as pool:
            while jobs and len(levels.episodes) != self._query.max_length:
                length = len(levels.episodes) + 1

                def report(done: int, length: int = length, total: int = len(jobs)) -> None:
                    if progress:
                        progress(length, done / total)

                self._held = 0
                done = pool.run(self._grow if length > 1 else self._seed, jobs, report)
                if done is None:
                    levels.complete_to_length, levels.work = length - 1, self._query.work_budget or 0
                    break
                levels.work = pool.spent
                jobs = self._close([result for results in done for result in results], levels)
        return levels

    def _close(self, results: list[LevelResult], levels: Levels) -> list[EpisodeBlock]:
        """Add a finished level to `levels`, and return the jobs of the next."""
        levels.candidates += sum(result.candidates for result in results)
        levels.pruned += sum(result.candidates - result.computed for result in results)
        levels.episodes.append(np.concatenate([result.block.episodes for result in results]))
        self._shorter = levels.episodes[-1]
        levels.tables.append(np.concatenate([result.table for result in results]))
        if self._held > self._most_ends:
            for result in results:
                result.block.ends = None
        return [job for result in results for job in _split(result.block)]

    def _seed(self, block: EpisodeBlock, meter: Ints) -> list[LevelResult]:
        return [self._select(block, len(block.episodes), meter)]

    def _grow(self, parents: EpisodeBlock, meter: Ints) -> list[LevelResult]:
        extensions = self._take_extensions()
        results, start = [], 0
        while start < len(parents.episodes) and meter[SPENT] <= meter[LIMIT]:
            done, born, seen = sweep(
                self._index, parents.batch(start), self._least, extensions, self._space(), meter
            )
            order = np.argsort(extensions.parents[:born] * len(extensions.sizes) + extensions.codes[:born])
            episodes = np.column_stack(
                (parents.episodes[start + extensions.parents[order]], extensions.codes[order])
            )
            if self._criteria.distinct and self._criteria.enough < WHOLE_PASS:
                possible = _parts_are_among(episodes, self._shorter)
                episodes, order = episodes[possible], order[possible]
            result = self._select(
                EpisodeBlock(episodes, extensions.spans[order], extensions.ends), seen, meter
            )
            result.block.ends = self._keep(result.block, extensions.ends)
            results.append(result)
            start += done
        self._spare_extensions.append(extensions)
        return results

    def _take_extensions(self) -> Extensions:
        """One that no thread is using. It has room for the extensions of any one episode, and more."""
        with self._lock:
            if self._spare_extensions:
                return self._spare_extensions.pop()
        events, types = len(self._index.codes), len(self._index.groups)
        room = events + min(3 * _JOB_ENDS, 50 * events)
        rows = types + room // self._least
        children = np.empty(rows, np.int64), np.empty(rows, np.uint32), np.empty((rows, 2), np.int64)
        return Extensions(*children, make_ends(room), np.zeros(types, np.uint32), np.zeros(types, np.uint32))

    def _keep(self, block: EpisodeBlock, ends: Ends) -> Ends | None:
        """A copy of the block's ends, if they will be needed and the level has room for them."""
        size = int((block.spans[:, 1] - block.spans[:, 0]).sum())
        with self._lock:
            self._held += size
        if self._held > self._most_ends or block.episodes.shape[1] == self._query.max_length:
            return None
        kept = make_ends(size, self._index.certain)
        pack(ends, block.spans, kept)
        return kept

    def _select(self, block: EpisodeBlock, candidates: int, meter: Ints) -> LevelResult:
        table = np.zeros((len(block.episodes), 4))
        evaluate(self._index, block.batch(), self._criteria, table, self._space(), meter)
        probabilities = table[:, PROBABILITY]
        keep = (probabilities >= self._criteria.threshold) & (probabilities > 0)
        frequent = EpisodeBlock(block.episodes[keep], block.spans[keep], block.ends)
        meter[SPENT] += len(frequent.episodes) * cost.RESULT + frequent.episodes.size * cost.RESULT_STEP
        return LevelResult(frequent, table[keep], candidates, int(np.count_nonzero(probabilities != PRUNED)))

    def _space(self) -> Workspace:
        return workspace(len(self._index.codes), len(self._index.groups), self._criteria.states)


def _parts_are_among(episodes: Places, shorter: Places) -> Bools:
    """Whether each episode is in the sorted `shorter` with any one step left out, as a frequent one is.

    This pays for the distinct count, whose bounds rule out less and whose probabilities cost more.
    """
    row = np.dtype([("", shorter.dtype)] * shorter.shape[1])
    known, among = shorter.view(row).ravel(), np.ones(len(episodes), np.bool_)
    for step in range(shorter.shape[1]):
        rows = np.flatnonzero(among)
        parts = np.ascontiguousarray(np.delete(episodes[rows], step, axis=1))
        places = known.searchsorted(parts.view(row).ravel()).clip(max=len(known) - 1)
        among[rows] = (shorter[places] == parts).all(axis=1)
    return among


def _split(block: EpisodeBlock) -> list[EpisodeBlock]:
    """Cut `block` into jobs of about equal work."""
    if not len(block.episodes):
        return []
    job = np.cumsum(block.spans[:, 1] - block.spans[:, 0]) // _JOB_ENDS
    cuts = [0, *(np.flatnonzero(job[1:] != job[:-1]) + 1).tolist(), len(job)]
    return [EpisodeBlock(block.episodes[a:b], block.spans[a:b], block.ends) for a, b in pairwise(cuts)]
