"""Small feeds for alerting, as (source, type, seconds, probability). A window is 20 minutes."""

import numpy as np

import pfse
from tests.support.engine import replayed

MINUTE = 60
QUICK = {"window": "20m", "every": "1m"}


def noise(stop, rate=0.3, types=30, seed=0, start=0):
    random = np.random.default_rng(seed)
    weights = 1 / np.arange(1, types + 1)
    count = int((stop - start) * rate)
    names = random.choice(types, count, p=weights / weights.sum())
    times, chances = random.uniform(start, stop, count).round(3), random.uniform(0.01, 1, count)
    return [("pump", f"n{n}", t, p) for n, t, p in zip(names, times.tolist(), chances.tolist(), strict=True)]


def cycle(types, start, stop, period=40, seed=0, probability=0.95):
    """`types` about a second apart, at a random moment of each period."""
    random = np.random.default_rng([seed, *"".join(types).encode()])
    events = []
    for slot in np.arange(start, stop, period):
        times = slot + random.uniform(0, period) + random.uniform(0.5, 1.5, len(types)).cumsum()
        events += [("pump", step, round(at, 3), probability) for step, at in zip(types, times, strict=True)]
    return events


def chatter(type_, start, stop, rate=2, seed=0):
    times = np.random.default_rng([seed, *type_.encode()]).uniform(start, stop, int((stop - start) * rate))
    return [("pump", type_, round(at, 3), 0.9) for at in times]


def events_of(rows):
    _, types, times, chances = zip(*rows, strict=True)
    return pfse.Events(types, times, chances)


def alerts(events, **settings):
    return [r for r in replayed(events, **(QUICK | settings)) if r["kind"].startswith("alert.")]


def story(records):
    """Each record as its kind and its episode, such as `firing ABC`."""
    return [f"{r['kind'].removeprefix('alert.')} {''.join(r['episode'])}" for r in records]


def write_csv(path, events):
    path.write_text(
        "source,type,time,probability\n" + "".join(f"{s},{t},{at},{p}\n" for s, t, at, p in events)
    )
    return path
