"""The search of the `optimized` method: all frequent episodes of one length, then of the next.

An infrequent episode has no frequent extension. A level is reported whole or not at all, so a search that
runs out of budget is complete to some length and favours no type.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pfse.arrays import Floats, Ints, Places
from pfse.episodes.crew import Crew
from pfse.episodes.judge import NO_SPANS, PROBABILITY, PRUNED, Batch, judge
from pfse.episodes.probability import PROBABILITY_ONLY, WHOLE_PASS, make_goal
from pfse.episodes.query import Query
from pfse.episodes.sweep import Brood, pack, sweep
from pfse.episodes.timeline import Timeline
from pfse.episodes.workspace import LIMIT, SPENT, Ends, Workspace, make_ends, workspace

#: Told the length being searched, and the share of it that is done.
Progress = Callable[[int, float], None]

#: A level with more ends than this, and this many more for each event, keeps none. The next level then finds
#: them again, one episode at a time.
MOST_ENDS, ENDS_AN_EVENT = 4_000_000, 8

#: The work charged for a frequent episode, and for each of its steps. It stands for the result's memory.
_RESULT_WORK, _STEP_WORK = 10_000, 400

#: Fewer events than this are searched on the caller's thread.
_FEW_EVENTS = 500

#: A job extends episodes with about this many ends in all.
_JOB_ENDS = 40_000

_NO_ENDS = make_ends(0)


@dataclass(slots=True)
class Block:
    """Episodes of one length, a row each, with their ends if those were kept."""

    episodes: Places
    spans: Ints
    ends: Ends | None

    def batch(self, start: int = 0) -> Batch:
        episodes = self.episodes[start:]
        bounds = np.arange(0, episodes.size + 1, episodes.shape[1], dtype=np.int64)
        if self.ends is None:
            return Batch(episodes.ravel(), bounds, NO_SPANS, _NO_ENDS)
        return Batch(episodes.ravel(), bounds, self.spans[start:], self.ends)


class Harvest(NamedTuple):
    """The frequent episodes among some candidates, with their rows of `judge`'s table."""

    block: Block
    table: Floats
    candidates: int
    weighed: int


@dataclass(slots=True)
class Levels:
    """For each length the frequent episodes, sorted, and their rows of `judge`'s table."""

    episodes: list[Places] = field(default_factory=list)
    tables: list[Floats] = field(default_factory=list)
    candidates: int = 0
    pruned: int = 0
    work: int = 0
    complete_to_length: int | None = None


class Search:
    """One search. Without `prune`, every episode that can occur at all has its probability computed."""

    def __init__(self, line: Timeline, query: Query, prune: bool = True) -> None:
        self._line, self._query = line, query
        self._goal = make_goal(query, len(line.codes), PROBABILITY_ONLY if prune else WHOLE_PASS)
        self._least = self._goal.target if prune else 1
        self._most_ends = MOST_ENDS + ENDS_AN_EVENT * len(line.codes)
        self._held = 0
        self._broods: list[Brood] = []
        self._lock = threading.Lock()

    def run(self, threads: int, progress: Progress | None) -> Levels:
        levels = Levels()
        sizes = np.diff(self._line.groups.astype(np.int64))
        codes = np.flatnonzero(sizes >= self._least).astype(np.uint32)
        spans = np.zeros((len(codes), 2), np.int64)
        spans[:, 1] = sizes[codes]
        jobs = _split(Block(codes[:, None], spans, None))
        levels.candidates = levels.pruned = int(np.count_nonzero(sizes)) - len(codes)
        with Crew(threads if len(self._line.codes) >= _FEW_EVENTS else 0, self._query.work_budget) as crew:
            while jobs and len(levels.episodes) != self._query.max_length:
                length = len(levels.episodes) + 1

                def report(done: int, length: int = length, total: int = len(jobs)) -> None:
                    if progress:
                        progress(length, done / total)

                self._held = 0
                done = crew.run(self._grow if length > 1 else self._seed, jobs, report)
                if done is None:
                    levels.complete_to_length, levels.work = length - 1, self._query.work_budget or 0
                    break
                levels.work = crew.spent
                jobs = self._close([harvest for harvests in done for harvest in harvests], levels)
        return levels

    def _close(self, harvests: list[Harvest], levels: Levels) -> list[Block]:
        """Add a finished level to `levels`, and return the jobs of the next."""
        levels.candidates += sum(harvest.candidates for harvest in harvests)
        levels.pruned += sum(harvest.candidates - harvest.weighed for harvest in harvests)
        levels.episodes.append(np.concatenate([harvest.block.episodes for harvest in harvests]))
        levels.tables.append(np.concatenate([harvest.table for harvest in harvests]))
        if self._held > self._most_ends:
            for harvest in harvests:
                harvest.block.ends = None
        return [job for harvest in harvests for job in _split(harvest.block)]

    def _seed(self, block: Block, meter: Ints) -> list[Harvest]:
        return [self._harvest(block, len(block.episodes), meter)]

    def _grow(self, parents: Block, meter: Ints) -> list[Harvest]:
        brood = self._take_brood()
        harvests, start = [], 0
        while start < len(parents.episodes) and meter[SPENT] <= meter[LIMIT]:
            done, born, seen = sweep(
                self._line, parents.batch(start), self._least, brood, self._space(), meter
            )
            order = np.argsort(brood.parents[:born] * len(brood.sizes) + brood.codes[:born])
            episodes = np.column_stack((parents.episodes[start + brood.parents[order]], brood.codes[order]))
            harvest = self._harvest(Block(episodes, brood.spans[order], brood.ends), seen, meter)
            harvest.block.ends = self._keep(harvest.block, brood.ends)
            harvests.append(harvest)
            start += done
        self._broods.append(brood)
        return harvests

    def _take_brood(self) -> Brood:
        """One that no thread is using. It has room for the extensions of any one episode, and more."""
        with self._lock:
            if self._broods:
                return self._broods.pop()
        events, types = len(self._line.codes), len(self._line.groups)
        room = events + min(3 * _JOB_ENDS, 50 * events)
        rows = types + room // self._least
        children = np.empty(rows, np.int64), np.empty(rows, np.uint32), np.empty((rows, 2), np.int64)
        return Brood(*children, make_ends(room), np.zeros(types, np.uint32), np.zeros(types, np.uint32))

    def _keep(self, block: Block, ends: Ends) -> Ends | None:
        """A copy of the block's ends, if they will be needed and the level has room for them."""
        size = int((block.spans[:, 1] - block.spans[:, 0]).sum())
        with self._lock:
            self._held += size
        if self._held > self._most_ends or block.episodes.shape[1] == self._query.max_length:
            return None
        kept = make_ends(size, self._line.certain)
        pack(ends, block.spans, kept)
        return kept

    def _harvest(self, block: Block, candidates: int, meter: Ints) -> Harvest:
        table = np.zeros((len(block.episodes), 4))
        judge(self._line, block.batch(), self._goal, table, self._space(), meter)
        chances = table[:, PROBABILITY]
        keep = (chances >= self._goal.threshold) & (chances > 0)
        frequent = Block(block.episodes[keep], block.spans[keep], block.ends)
        meter[SPENT] += len(frequent.episodes) * _RESULT_WORK + frequent.episodes.size * _STEP_WORK
        return Harvest(frequent, table[keep], candidates, int(np.count_nonzero(chances != PRUNED)))

    def _space(self) -> Workspace:
        return workspace(len(self._line.codes), len(self._line.groups), self._goal.states)


def _split(block: Block) -> list[Block]:
    """Cut `block` into jobs of about equal work."""
    if not len(block.episodes):
        return []
    job = np.cumsum(block.spans[:, 1] - block.spans[:, 0]) // _JOB_ENDS
    cuts = [0, *(np.flatnonzero(job[1:] != job[:-1]) + 1).tolist(), len(job)]
    return [Block(block.episodes[a:b], block.spans[a:b], block.ends) for a, b in pairwise(cuts)]
