"""Grows one link into the whole chain.

Each hit of the first link is taken as one *run* of the chain. A neighbouring link adds a step if, in most
runs, one of its hits uses the very same event. So two chains that only share a type stay apart. The steps are
put in the order of their median times.

For example, B → C hits at 10/11, 70/71 and 130/131 s. A → B hits at 9/10, 69/70 and 129/130 s, on the same
three B's, so A joins. X → B hits at 40/41 and 100/101 s, on other B's, so X does not.

A step of a long cycle has hundreds of links, and testing them is most of the work. So each makes an *offer*
with the best figures that it could have, and only the best offer is tested. If its true figures are worse, it
goes back with those. No offer is ever better than it claims, so the one that keeps its claim is the best.
"""

from collections.abc import Container, Sequence
from typing import NamedTuple

import numpy as np

from pfse.arrays import Bools, Floats, Ints, plain
from pfse.chains.candidates import LinkCandidate
from pfse.chains.chain import Chain
from pfse.chains.links import Link, as_rows, confirm_rows, gap_range, stretch_of
from pfse.chains.log import EventLog, LogIndex
from pfse.chains.offers import best_case, find_partners, find_repeats, weigh
from pfse.chains.runs import CODE, LINK_GAP, MAX_GAP, STEP, STEP_COLUMNS, Runs, join, median_sign
from pfse.episodes import query
from pfse.jit import FixedTypes, as_int64, inlined, inner, kernel, short_loops
from pfse.steps import Steps

#: A new step must be in this share of the runs. A step that repeats a type must be in more of them, because
#: a type that chatters would often be there by chance.
_MOSTLY = 0.55
_NEARLY_ALWAYS = 0.8

#: The link of a new step must have this share of the first link's evidence. Chance links have far less.
_COMPARABLE = 0.25

#: Columns of the table of offers. The best is the lowest in the first three, and of equals the earliest made.
#: `_KIND` has a bit for a common type, for one that the chain has, and for an offer that has been withdrawn.
#: `_MISSES` is the expected number of runs that lack the step, rounded. It would join the step `_FROM` on
#: that `_SIDE`, by the candidate in that `_ROW`. A repeat has no row.
_KIND, _MISSES, _GAP, _TYPE, _FROM, _SIDE, _ROW = range(7)
_COLUMNS = 7
_COMMON, _KNOWN, _WITHDRAWN = 1, 2, 4
_NO_ROW = -1


class Growth(NamedTuple):
    """The chain after each step that was added, the shortest first, and the candidates that brought steps."""

    chains: list[Chain]
    candidates: list[LinkCandidate]


class _GraphArrays(NamedTuple):
    """A `LinkGraph` as one growth reads it.

    A link's `evidence` is infinite until it has been tested, and 0 if it has proved to be below `least`.
    """

    rows: Ints
    evidence: Floats
    #: Whether each type is common.
    common: Bools
    stretch: tuple[int, int, int]
    #: The evidence that a link needs to join any chain, and to join this one.
    least: float
    needed: float


class LinkGraph:
    """The `candidates` by which a log's chains can grow, if their links have the `least` evidence.

    New types join first, then the step that most runs have, then the nearest. The `common` types join last.
    Otherwise they could use up the steps and leave out the telling types. `tests` counts the links tested.
    """

    def __init__(
        self, log: EventLog, candidates: Sequence[LinkCandidate], least: float, common: Container[str] = ()
    ) -> None:
        self._log, self._candidates, self._least = log, candidates, float(least)
        self._rows = as_rows(log, candidates)
        self._common = np.array([name in common for name in log.names], np.bool_)
        #: What the tests from each start have shown, so that a weak link is tested only once.
        self._evidence: dict[int, Floats] = {}
        self.tests = 0

    def grow(self, seed: Link, start: int, most: int) -> Growth:
        """Extend `seed`, which must have a hit, to at most `most` steps. Links are tested from `start` on."""
        log, least = self._log, max(self._least, _COMPARABLE * seed.evidence)
        if (evidence := self._evidence.get(start)) is None:
            evidence = self._evidence[start] = np.full(len(self._rows), np.inf)
        graph = _GraphArrays(self._rows, evidence, self._common, stretch_of(log, start), self._least, least)
        # This bounds the memory. A chain of more steps would need nearly every event of the log twice.
        most = max(min(int(most), 2 * len(log.times) // len(seed.rows)), 2)
        first_link = plain(seed.rows, np.int64), int(seed.max_gap), float(seed.min_probability)
        added, orders, tests = _GROW(log.index, graph, *first_link, most)
        self.tests += tests
        chains, first, min_probability = [], 0, seed.min_probability
        for length, (_, its_least) in enumerate([(_NO_ROW, min_probability), *added], 2):
            min_probability = min(min_probability, its_least)
            chains.append(self._chain(orders[first : first + length], min_probability))
            first += length
        return Growth(chains, [self._candidates[row] for row, _ in added if row != _NO_ROW])

    def remove(self, candidates: Container[LinkCandidate]) -> None:
        """No chain may grow by these from now on."""
        self._rows[[row for row, each in enumerate(self._candidates) if each in candidates], :2] = -1

    def _chain(self, order: list[tuple[int, int]], min_probability: float) -> Chain:
        """The chain of these codes, each with the maximum gap before it."""
        steps: list[tuple[str, ...]] = []
        for code, max_gap in order:
            name = self._log.names[code]
            steps.append(tuple(sorted((*steps.pop(), name))) if steps and not max_gap else (name,))
        return Chain(Steps(steps), tuple([max_gap for _, max_gap in order if max_gap]), min_probability)


@kernel
def _grow(
    index: LogIndex,
    graph: _GraphArrays,
    seed: Ints,
    seed_gap: int,
    seed_probability: float,
    most: int,
) -> tuple[list[tuple[int, float]], list[tuple[int, int]], int]:
    """Returns each added step's row and minimum probability, each stage's codes and gaps, and the tests."""
    short_loops()
    rows, tests = graph.rows, 0
    events, steps = np.empty((most, len(seed)), np.int64), np.empty((most, STEP_COLUMNS), np.int64)
    order, gaps = np.zeros((most, 2), np.int64), np.empty(len(seed), np.int64)
    runs = Runs(index.times, events, steps, np.empty(most), np.zeros(len(index.times), np.bool_), order, gaps)
    added, orders, offers, made = [(0, 0.0)][:0], [(0, 0)][:0], np.empty((0, _COLUMNS), np.int64), as_int64(0)
    for new in range(most):
        if new < 2:
            for run in range(len(seed)):
                events[new, run] = seed[run, new]
            steps[new, CODE], steps[new, LINK_GAP] = index.codes[seed[0, new]], seed_gap
            runs.min_probabilities[new] = seed_probability
        else:
            for step in range(0 if new == 2 else new - 1, new):
                offers = _with_room(offers, made, len(rows) + 2)
                made += _make_offers(index, runs, step, graph, offers[made:])
            best = _best(offers[:made], runs, new)
            while best >= 0:
                offer = offers[best]
                step, row, side, share = offer[_FROM], offer[_ROW], offer[_SIDE], _NEARLY_ALWAYS
                max_gap, min_probability = steps[step, LINK_GAP], runs.min_probabilities[step]
                if row == _NO_ROW:
                    find_repeats(index, runs, step, side, events[new])
                else:
                    table, hits = confirm_rows(index, rows[row : row + 1], graph.stretch, graph.least)
                    graph.evidence[row], stop, share, tests = 0.0, 0, _MOSTLY, tests + 1
                    if len(table):
                        _, max_gap, min_probability, graph.evidence[row], _, stop, _, _ = table[0]
                    stop *= graph.evidence[row] >= graph.needed
                    find_partners(hits[:stop], events[step], side, events[new])
                steps[new, CODE], steps[new, LINK_GAP] = offer[_TYPE], max_gap
                runs.min_probabilities[new] = min_probability
                if _accept(index, runs, new, offer, share):
                    added.append((row, min_probability))
                    break
                best = _best(offers[:made], runs, new)
            if best < 0:
                break
        join(runs, new, graph.stretch[2])
        for place in range(new + 1 if new else 0):
            orders.append((steps[order[place, STEP], CODE], order[place, MAX_GAP]))
    return added, orders, tests


_GROW = FixedTypes(_grow)


@inlined
def _with_room(offers: Ints, made: int, more: int) -> Ints:
    if made + more <= len(offers):
        return offers
    larger = np.empty((2 * (made + more), _COLUMNS), np.int64)
    for offer in range(made):
        for column in range(_COLUMNS):
            larger[offer, column] = offers[offer, column]
    return larger


@inner
def _make_offers(index: LogIndex, runs: Runs, step: int, graph: _GraphArrays, offers: Ints) -> int:
    """Fill `offers` with those of a step's links, and then of its two repeats. Returns their number."""
    short_loops()
    code, events, rows, made = runs.steps[step, CODE], runs.events[step], graph.rows, 0
    for row in range(len(rows) + 2):
        if row >= len(rows):
            other, side, gap = code, 2 * (row - len(rows)) - 1, runs.steps[step, LINK_GAP]
            count, weight = len(events), float(len(events))
        elif (code == rows[row, 0] or code == rows[row, 1]) and graph.evidence[row] >= graph.needed:
            other, side = (rows[row, 1], 1) if code == rows[row, 0] else (rows[row, 0], -1)
            gap, longest = gap_range(rows[row, 2], graph.stretch[2])
            count, weight = best_case(index, events, other, side, longest)
        else:
            continue
        if count >= _MOSTLY * len(events):
            offer, made = offers[made], made + 1
            offer[_KIND], offer[_MISSES] = _COMMON * graph.common[other], len(events) - round(weight)
            offer[_GAP], offer[_TYPE], offer[_FROM], offer[_SIDE] = gap, other, step, side
            offer[_ROW] = row if row < len(rows) else _NO_ROW
    return made


@inner
def _best(offers: Ints, runs: Runs, new: int) -> int:
    """The best offer for the step `new`, or -1.

    No chain has both ties and repeats, as two steps could then share an event.
    """
    short_loops()
    has_tie = False
    for place in range(1, new):
        has_tie |= runs.order[place, MAX_GAP] == 0
    best, lowest = -1, (as_int64(_KNOWN if has_tie else _WITHDRAWN), as_int64(0), as_int64(0))
    for place in range(len(offers)):
        offer = offers[place]
        if (offer[_KIND], offer[_MISSES], offer[_GAP]) < lowest:
            for step in range(new):
                offer[_KIND] |= _KNOWN * (runs.steps[step, CODE] == offer[_TYPE])
            if (offer[_KIND], offer[_MISSES], offer[_GAP]) < lowest:
                best, lowest = place, (offer[_KIND], offer[_MISSES], offer[_GAP])
    return best


@inner
def _accept(index: LogIndex, runs: Runs, new: int, offer: Ints, share: float) -> bool:
    """Whether a tested offer joins as the step `new`. It must be in that `share` of the runs.

    An offer that is worse than it claimed stands with its true figures. Any other is withdrawn.
    """
    short_loops()
    events, steps = runs.events[new], runs.steps
    count, weight = weigh(index.probabilities, events)
    claimed = offer[_MISSES], offer[_GAP]
    offer[_MISSES], offer[_GAP] = len(events) - round(weight), steps[new, LINK_GAP]
    if count >= share * len(events) and (offer[_MISSES], offer[_GAP]) != claimed:
        return False
    offer[_KIND] = _WITHDRAWN
    if count < share * len(events):
        return False
    return _fits(index.probabilities, runs, new)


@inner
def _fits(probabilities: Floats, runs: Runs, new: int) -> bool:
    """Whether the step `new` keeps to the rules for chains that repeat a type, which may have no ties.

    A repeat also needs events of its own, about as probable as those of the step that it repeats. Fainter
    ones are a detector's echo, and events that the chain has already belong to the next run.
    """
    short_loops()
    codes, repeated, has_repeat = runs.steps[:, CODE], -1, False
    for step in range(new - 1, -1, -1):
        repeated = step if codes[step] == codes[new] else repeated
        for later in range(step + 1, new + 1):
            has_repeat |= codes[step] == codes[later]
    for step in range(new if has_repeat else 0):
        if median_sign(runs, step, new) == 0:
            return False
    own = 0.0
    for event in runs.events[new]:
        own += probabilities[event] if event >= 0 and not runs.taken[event] else 0.0
    return (
        repeated < 0
        or own >= _NEARLY_ALWAYS * weigh(probabilities, runs.events[repeated])[1] - query.TOLERANCE
    )
