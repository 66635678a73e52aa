"""Sources whose settings change during a run, and what must hold for their records.

A replay has one set of settings, so these are checked against the input. They are a fleet of their own.
"""

import itertools
import json
import math
import re
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass

import numpy as np

from pfse.synthetic.feed import START
from stream_app.model.batch import Batch
from stream_app.settings.values import MINUTE, SECOND
from tests.chaos.problems import kinds, lives
from tests.support.kafka_feed import seconds

FLEET = "mixers"
MIXERS = ("mixer-1", "mixer-2", "mixer-3")

#: The values that each setting goes through in turn. Durations are in seconds.
VALUES = {
    "window": (1800, 2400, 1200),
    "every": (60, 120),
    "max_span": (10, 20, 3),
    "alert_count": (5, 8),
    "forecasts": (True, False),
}
#: The settings that change together.
_TURNS = ("window", "every", "forecasts"), ("window", "max_span", "alert_count")
_RULE = {"episode": ["hot"], "target": "trip", "within": 300}

#: In minutes: the start of the first jam, the time between jams, and their length.
_FIRST, _EVERY, _LASTS = 61, 30, 15
#: A jam's problem has closed this many seconds after it began, under any of the settings.
_OVER = 2 * 3600


def minutes(seed):
    """An endless feed: a routine, a new jam now and then, and a warning of which every other comes true."""
    random = np.random.default_rng(seed)
    for minute in itertools.count():
        jam, age = divmod(minute - _FIRST, _EVERY)
        chains = [("fill", "stir")] * 2 + [(f"jam{jam}_a", f"jam{jam}_b")] * 2 * (jam >= 0 and age < _LASTS)
        chains += {0: [("hot",)], 3: [("trip",)], 10: [("hot",)]}.get(minute % 20, [])
        rows = []
        for source in range(len(MIXERS)):
            for chain, moment in zip(chains, random.choice(58, len(chains), replace=False), strict=True):
                start = moment * SECOND + random.integers(SECOND // 10**6) * 10**6
                rows += [(start + step * SECOND, source, name) for step, name in enumerate(chain)]
        offsets, sources, names = zip(*sorted(rows), strict=True)
        types, codes = np.unique(names, return_inverse=True)
        times, fleets = START + minute * MINUTE + np.array(offsets), np.zeros(len(rows), np.int32)
        columns = np.int32(sources), np.int32(codes), times, np.ones(len(rows))
        yield Batch(MIXERS, types.tolist(), *columns, fleets=[FLEET], fleet=fleets)


def is_of_mixers(record):
    return record.get("source") in MIXERS or record.get("fleet") == FLEET


@dataclass
class Era:
    """Some worker had these `values`. It mined only windows that end after `since` and by `until`."""

    values: dict
    since: float = 0
    until: float = math.inf


class Mixers:
    """The settings that workers are started with. `eras` has all that there have been."""

    def __init__(self, site, seed):
        self._site = site
        # A run has only a few changes, so successive runs begin with different values and turns.
        self._turns = itertools.islice(itertools.cycle(_TURNS), seed % len(_TURNS), None)
        self.eras = [Era({name: values[seed % len(values)] for name, values in VALUES.items()})]

    def change(self):
        """Begin an era, in which some settings have their next value."""
        values = dict(self.eras[-1].values)
        for name in next(self._turns):
            values[name] = VALUES[name][(VALUES[name].index(values[name]) + 1) % len(VALUES[name])]
        newest = {r["source"]: seconds(r["window_end"]) for r in self._site.records("metrics")}
        self.eras.append(Era(values, min(newest.get(source, 0) for source in MIXERS)))

    def settings(self):
        """A worker's settings in the newest era."""
        values, stem = (
            dict(self.eras[-1].values),
            self._site.folder / f"{self._site.name}-era{len(self.eras)}",
        )
        config, rules = stem.with_suffix(".toml"), stem.with_suffix(".jsonl")
        forecasts = {"forecasts": rules} if values.pop("forecasts") else {}
        # Once only, since another worker may be reading them.
        if not config.exists():
            config.write_text("".join([f"[fleet.{FLEET}]\n", *(f"{k} = {v}\n" for k, v in values.items())]))
            rules.write_text(json.dumps(_RULE) + "\n")
        return {"config": config, **forecasts}


def check_windows(times, mined, eras):
    """One source's windows come in order, none is left out, and each counts the input's `times` in it.

    A window that has become longer may start late, but only by what a shorter one had dropped.
    """
    before = times[0]
    for record in mined:
        start, end = seconds(record["window_start"]), seconds(record["window_end"])
        begun = [era for era in eras if era.since < end]
        possible = [era.values for era in begun if before <= era.until]
        if end <= before:
            yield f"{record} is repeated or out of order"
        elif end - before > max(values["every"] for values in possible):
            yield f"a window is missing before {record}"
        full = [end - values["window"] for values in possible]
        over = [era for era in begun if era.until < math.inf]
        dropped = [min(era.until, end + era.values["every"]) - era.values["window"] for era in over]
        if start not in full and not min(full) < start <= max(dropped, default=-math.inf):
            yield f"{record} has a length that no worker was given"
        if record["events"] != (events := bisect_left(times, end) - bisect_left(times, start)):
            yield f"the input has {events} events for {record}"
        before = max(before, end)


_LIVES = {
    "incident": "firing( updated)*( resolved recurred( updated)*)*( resolved)?",
    "problem": "opened( updated)*( closed)?",
    "forecast": "raised( closed)?",
}


def check_lives(published, last_end):
    """No record comes twice, each life is in order, each jam's problem closes, and the routine opens none."""
    for id_, count in Counter(record["id"] for record in published).items():
        if count > 1:
            yield f"record {id_} was published {count} times"
    for key, pattern in _LIVES.items():
        own = [r for r in published if r["kind"].startswith("alert" if key == "incident" else key)]
        for name, life in lives(own, key).items():
            if not re.fullmatch(pattern, kinds(life)):
                yield f"{key} {name} went {kinds(life)}"
    for life in lives([r for r in published if r["kind"].startswith("problem")], "problem").values():
        is_jam = any(name.startswith("jam") for name in life[0]["episode"])
        if set(life[0]["episode"]) <= {"fill", "stir"}:
            yield f"the routine opened {life[0]}"
        elif is_jam and "cause" not in life[-1] and seconds(life[0]["started"]) + _OVER < seconds(last_end):
            yield f"the jam is long over, and its problem is still open: {life[-1]}"


def check_mixers(events, published, eras, last_end):
    for source, rows in events.by_source():
        if source in MIXERS:
            mined = [r for r in published if r["kind"] == "window.mined" and r["source"] == source]
            yield from check_windows(np.sort(events.time[rows] / SECOND).tolist(), mined, eras)
    yield from check_lives(published, last_end)
