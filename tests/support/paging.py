"""Feeds of (source, type, seconds, probability) for tests of what pages, and what becomes of them."""

from collections import defaultdict

import numpy as np

from stream_app import Pipeline
from tests.support.alerts import cycle, noise
from tests.support.engine import HOUR, as_json, batch_of, ns

#: Default windows. Alerts do not depend on the episodes, and leaving those out saves time.
CHEAP = {"every": "5m", "min_count": 10**6, "threads": 1}


def on(source, events):
    return [(source, *event[1:]) for event in events]


def machine(source, stop, *spells, start=0, types="ABC"):
    """A routine until `stop`, and a fault in each spell, which is a start and a length in seconds."""
    seed = sum(source.encode())
    faults = (event for at, length in spells for event in cycle(types, at, at + length, 60, seed + int(at)))
    return on(source, [*cycle("RS", start, stop, 240, seed), *faults])


def working(source, stop, start=0, cycle_stop=None):
    """A noisy machine that runs R → S → T about every two minutes, or only until `cycle_stop`."""
    seed = sum(source.encode()) + int(start)
    return on(
        source, [*noise(stop, 0.02, 12, seed, start), *cycle("RST", start, cycle_stop or stop, 120, seed)]
    )


def once(source, types, at, probability=1.0):
    """`types` two seconds apart."""
    return [(source, name, at + 2 * step, probability) for step, name in enumerate(types)]


def opened(records):
    """The reason, the types and the sources of each problem, as they are in the end."""
    return [
        (life[-1]["reason"], "".join(life[-1]["episode"]), sorted(life[-1]["sources"]))
        for life in lives(records)
    ]


def told(records):
    return as_json([record for record in records if record.topic in ("alerts", "problems")])


def backtest(events, **settings):
    """The alerts and problems of a replay."""
    return told(r for step in Pipeline(**CHEAP | settings).replay(batch_of(events)) for r in step.records)


def live(events, stop, date=lambda event: event[2], period=HOUR // 12, **settings):
    """The same when the events arrive at their own times, but carry the times that `date` gives them."""
    pipeline, parts, records = Pipeline(**CHEAP | settings), defaultdict(list), []
    for event in sorted(events, key=lambda event: event[2]):
        parts[event[2] // period].append(event)
    for number in range(int(stop // period)):
        batch = batch_of([(*event[:2], date(event), event[3]) for event in parts[number]])
        arrival = np.array([ns(event[2]) for event in parts[number]], np.int64)
        records += pipeline.step(batch, ns((number + 1) * period), arrival).records
    return told(records)


def lives(records):
    """The records of each problem, in order."""
    found = defaultdict(list)
    for record in records:
        if "problem" in record:
            found[record["problem"]].append(record)
    return list(found.values())
