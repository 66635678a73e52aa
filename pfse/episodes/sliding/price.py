"""The price of a length: what its candidates would cost a miner with no past, judged from the window alone.

The work that a slide really does depends on what it can reuse, so the budget cannot count that. It counts the
price instead, which has a small part for every candidate and a part for the exact probabilities. Those can
cost anything from nothing to seconds, so that part is found in two steps.

**A ceiling** assumes that no bound settles any candidate. It is the events that are read times the
automaton's states, and both follow from a type's *crowd*: its number of events within the span of one.

- Each segment has an event of the episode's rarest type, and each of those brings in every step's crowd.
- A state of an episode of n steps is n − 1 falling deadlines. If an event of the first or last type has m
  others in its crowd, there are about m + 1 deadlines to choose from, which makes C(m + n, n − 1) states.

**Probes** replace a ceiling that would take much of the budget. The candidates' ceilings are laid end to end,
and the candidates at evenly spaced points are decided afresh. If these take a tenth of their ceilings on
average, then the length is taken to cost a tenth of its own.
"""

import math

from pfse.arrays import Codes, Floats, Ints, Places
from pfse.episodes.core import cost
from pfse.episodes.core.ends import seek, trace
from pfse.episodes.core.index import EventIndex
from pfse.episodes.core.workspace import LIMIT, SPENT, UNLIMITED, Workspace
from pfse.episodes.probability import frequency
from pfse.episodes.probability.tail import Criteria
from pfse.episodes.sliding.certificates import by_bounds
from pfse.episodes.sliding.tree import CODE, FIRST, LAST, ROOT, candidates_of, parts_are_frequent, spell
from pfse.jit import as_index, as_int64, inlined, inner, short_loops

#: Columns of the table of types: the number of events, their mean crowd and mean states, and the ceiling of
#: the candidate that ends in this type, for the node in hand.
_EVENTS, _CROWD, _STATES, _CEILING = range(4)

#: A type's crowds are averaged over at most this many of its events, evenly spaced.
_SAMPLE = 48

#: A length has this many probes for each time that its ceiling would take what is left, up to the most.
_PROBES_A_BUDGET, _MOST_PROBES = 3, 64

#: A ceiling is paid without probes if it takes no more than this part of what is left of the budget.
_AFFORDABLE = 1 / 12


@inner
def _describe_type(index: EventIndex, code: int, length: int, criteria: Criteria, row: Floats) -> None:
    """Fill a type's row of the table, for episodes of `length` steps."""
    short_loops()
    members = index.members[index.groups[code] : index.groups[code + 1]]
    # If the whole window lies within one span, a state is only a number of steps.
    expires = index.reach[0] < len(index.codes)
    beyond = crowds = as_int64(0)
    all_states = 0.0
    stride = len(members) // _SAMPLE + 1
    sample = range(stride // 2, len(members), stride)
    for place in sample:
        beyond = seek(members, max(beyond, place), len(members), as_int64(index.reach[members[place]]))
        others, ways, orders = (beyond - place - 1) * expires, 1.0, 1.0
        for step in range(1, min(length, cost.PRICED_STEPS)):
            ways, orders = ways * (others + 1 + step), orders * step
        states = ways / orders
        all_states += states if states <= criteria.states else criteria.states + cost.SAMPLING_STATES
        crowds += beyond - place
    row[_EVENTS], row[_CROWD], row[_STATES] = len(members), crowds / len(sample), all_states / len(sample)


@inner
def _price_node(nodes: Codes, node: int, steps: Places, target: int, types: Floats) -> tuple[float, float]:
    """The small part and the ceiling of a node's candidates. Leaves each one's ceiling in `types`."""
    short_loops()
    spell(nodes, node, steps)
    events, rarest, crowd = 0.0, types[steps[0], _EVENTS], 0.0
    for code in steps:
        events, crowd = events + types[code, _EVENTS], crowd + types[code, _CROWD]
        rarest = min(rarest, types[code, _EVENTS])
    move = cost.AUTOMATON_MOVE + cost.AUTOMATON_WORD + min(target, cost.PRICED_COUNTS) / cost.COUNTS_A_UNIT
    fixed, ceiling, opening = float(cost.NODE), 0.0, types[steps[0], _STATES]
    first, last = candidates_of(nodes, node)
    for candidate in range(first, last):
        row = as_index(nodes[as_index(candidate), CODE])
        fewest = min(rarest, types[row, _EVENTS])
        read = min(events + types[row, _EVENTS], fewest * (crowd + types[row, _CROWD]))
        types[row, _CEILING] = read * min(opening, types[row, _STATES]) * move
        fixed, ceiling = fixed + cost.CANDIDATE + cost.PRICE_EVENT * fewest, ceiling + types[row, _CEILING]
    return fixed, ceiling


@inlined
def _probe(
    index: EventIndex, nodes: Codes, episode: Places, criteria: Criteria, space: Workspace, meter: Ints
) -> int:
    """The work of the exact probability of `episode`, or 0 if deciding on it needs none."""
    if not parts_are_frequent(nodes, episode):
        return 0
    span = trace(index, episode, as_int64(0), space.ends, 2 * len(index.codes), meter)
    if by_bounds(index.after, space.ends, span, criteria, space.scratch.needed, meter).made:
        return 0
    before = meter[SPENT]
    frequency.outcome_of(index, episode, space.ends, span, criteria, space.scratch, meter)
    return as_int64(meter[SPENT] - before)


@inlined
def price_of_length(
    index: EventIndex,
    nodes: Codes,
    parents: tuple[int, int],
    episode: Places,
    criteria: Criteria,
    left: int,
    space: Workspace,
    meter: Ints,
) -> float:
    """The price of the candidates of the nodes `parents`, worked out only until it is more than `left`.

    `episode` is room for a candidate's steps.
    """
    if parents[0] == ROOT:
        return float(cost.PRICE_EVENT * len(index.codes))
    types, steps = space.types, episode[:-1]
    for node in range(nodes[ROOT, FIRST], nodes[ROOT, LAST]):
        _describe_type(index, as_int64(nodes[node, CODE]), len(episode), criteria, types[nodes[node, CODE]])
    price = ceiling = 0.0
    for node in range(parents[0], parents[1]):
        fixed, more = _price_node(nodes, node, steps, criteria.target, types)
        price, ceiling = price + fixed, ceiling + more
        if price > left:
            return price
    if ceiling * cost.PRICED_SHARE <= (left - price) * _AFFORDABLE:
        return price + ceiling * cost.PRICED_SHARE

    probes = _PROBES_A_BUDGET * ceiling * cost.PRICED_SHARE / max(left - price, 1.0)
    spacing = ceiling / math.ceil(min(probes, _MOST_PROBES))
    position, meter[LIMIT] = spacing / 2, meter[SPENT] + left
    for node in range(parents[0], parents[1]):
        _price_node(nodes, node, steps, criteria.target, types)
        first, last = candidates_of(nodes, node)
        for candidate in range(first, last):
            episode[-1] = nodes[candidate, CODE]
            own, points = types[episode[-1], _CEILING], 0
            position += own
            while position >= spacing:
                position, points = position - spacing, points + 1
            if points and price <= left:
                work = _probe(index, nodes, episode, criteria, space, meter)
                price += points * spacing * work / own * cost.PRICED_SHARE
                if meter[SPENT] > meter[LIMIT]:
                    price = 2.0 * UNLIMITED
    meter[LIMIT] = UNLIMITED
    return price
