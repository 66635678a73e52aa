"""The definition of a forecast, followed word for word. An event is (source, type, time, probability)."""

import json
import math
from collections import defaultdict
from itertools import pairwise, product
from typing import NamedTuple

from pfse import Events
from pfse.synthetic.maintenance import maintenance_log
from stream_app.model.records import timestamp


class Recounted(NamedTuple):
    source: str
    time: int
    weight: float
    closes: int
    credit: float


def rows_of(feed):
    columns = feed.source.tolist(), feed.type.tolist(), feed.time.tolist(), feed.probability.tolist()
    return [(feed.sources[s], feed.types[t], time, p) for s, t, time, p in zip(*columns, strict=True)]


def grouped(rows):
    sources = defaultdict(list)
    for source, *event in rows:
        sources[source].append(event)
    return sources


def sources_of(rows):
    return {source: Events(*zip(*events, strict=True)) for source, events in grouped(rows).items()}


def write_log(path, **options):
    lines = (f"{s},{t},{timestamp(at)},{p}\n" for s, t, at, p in rows_of(maintenance_log(**options)))
    path.write_text("source,type,time,probability\n" + "".join(lines))
    return path


def save_rules(path, *rules):
    path.write_text("".join(json.dumps(rule) + "\n" for rule in rules))
    return path


def naive_completions(events, steps, max_gap):
    chance = {(name, time): p for name, time, p in events}
    times = sorted({time for _, time in chance})
    at = [[t for t in times if all((name, t) in chance for name in step)] for step in steps]
    best = defaultdict(float)
    for moments in product(*at):
        if all(0 < b - a <= max_gap for a, b in pairwise(moments)):
            p = math.prod(chance[name, t] for step, t in zip(steps, moments, strict=True) for name in step)
            best[moments[-1]] = max(best[moments[-1]], p)
    return sorted(best.items())


def naive_forecasts(rows, steps, max_gap, targets, within):
    made = []
    for source, events in grouped(rows).items():
        own = []
        for time, weight in naive_completions(events, steps, max_gap):
            if any(time < other.closes and weight <= 2 * other.weight for other in own):
                continue
            closes, absent = time + within, 1.0
            for name, at, p in sorted(events, key=lambda event: event[1::-1]):
                if name in targets and time < at <= time + within and absent > 0.5:
                    absent *= 1 - p
                    closes = at if absent <= 0.5 else closes
            own.append(Recounted(source, time, weight, closes, 1 - absent))
        made += own
    return made
