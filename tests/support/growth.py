"""The naive twin of `LinkGraph.grow`. It is given every link, tested, and sorts all offers in each turn."""

from itertools import pairwise
from statistics import median_high
from typing import NamedTuple

from pfse.chains import Chain, Link
from pfse.steps import Steps


class Step(NamedTuple):
    """`events` has the position in the log of its event in each run that has one."""

    name: str
    events: dict
    link: Link
    is_repeat: bool = False


def naive_growth(log, seed, links, most, common):
    """The chain at each stage, and the pair of each link that brought a step."""
    links = [link for link in links if link.evidence >= seed.evidence / 4]
    steps = [
        Step(name, dict(enumerate(rows)), seed)
        for name, rows in zip(seed.pair, seed.rows.T.tolist(), strict=True)
    ]
    chains, offers, asked = [chain_of(log, steps)], [], 0
    while len(steps) < most:
        for step in steps[asked:]:
            offers += [each for each in linked(step, links) if len(each.events) >= 0.55 * len(seed.rows)]
            found = repeats(log, step, steps, max(chains[-1].max_gaps, default=0))
            offers += [each for each in found if len(each.events) >= 0.8 * len(seed.rows)]
        asked, known = len(steps), chains[-1].steps.types
        ranked = sorted(
            (each for each in offers if fits(log, each, steps, chains[-1])),
            key=lambda e: (
                e.name in known,
                e.name in common,
                -round(weight(log, e.events.values())),
                e.link.max_gap,
            ),
        )
        if not ranked:
            break
        steps.append(ranked[0])
        chains.append(chain_of(log, steps))
    return chains, [step.link.pair for step in steps[2:] if not step.is_repeat]


def weight(log, rows):
    return sum(log.probabilities[row] for row in rows)


def gaps(log, earlier, later):
    both = earlier.events.keys() & later.events.keys()
    return sorted(int(log.times[later.events[run]] - log.times[earlier.events[run]]) for run in both)


def linked(step, links):
    for link in (link for link in links if step.name in link.pair):
        own = link.pair.index(step.name)
        partners = {hit[own]: hit[1 - own] for hit in link.rows.tolist()}
        events = {run: partners[row] for run, row in step.events.items() if row in partners}
        yield Step(link.pair[1 - own], events, link)


def repeats(log, step, steps, max_gap):
    rows = log.rows(step.name, step.link.min_probability).tolist()
    for neighbours in (dict(pairwise(rows[::-1])), dict(pairwise(rows))):
        events = {
            run: neighbours[row]
            for run, row in step.events.items()
            if row in neighbours
            and any(
                abs(log.times[neighbours[row]] - log.times[e.events[run]]) <= max_gap
                for e in steps
                if run in e.events
            )
        }
        yield Step(step.name, events, step.link, is_repeat=True)


def fits(log, new, steps, chain):
    if same := [step for step in steps if step.name == new.name]:
        own = set(new.events.values()).difference(*(step.events.values() for step in same))
        if chain.steps.together or weight(log, own) < 0.8 * weight(log, same[0].events.values()) - 1e-9:
            return False
    has_repeat = same or len(chain.steps.types) < len(steps)
    return not has_repeat or all(median_high(gaps(log, step, new)) for step in steps)


def chain_of(log, steps):
    order = sorted(steps, key=lambda step: sum(median_high(gaps(log, other, step)) > 0 for other in steps))
    groups, max_gaps = [[order[0].name]], []
    for earlier, later in pairwise(order):
        between = gaps(log, earlier, later)
        if median_high(between) == 0 and later.name not in groups[-1]:
            groups[-1].append(later.name)
        else:
            groups.append([later.name])
            max_gaps.append(max(int(1.5 * between[len(between) * 9 // 10]), log.resolution))
    least = min(step.link.min_probability for step in steps)
    return Chain(Steps(tuple(sorted(group)) for group in groups), tuple(max_gaps), least)
