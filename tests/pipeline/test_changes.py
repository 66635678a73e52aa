"""A restart with other settings opens no problem on a healthy fleet, and strands none that is open."""

import json
import random
from functools import cache

import pytest

from pfse.synthetic.scenarios.fleets import idle
from pfse.synthetic.scenarios.parts import CYCLE, HOUR, MINUTE, feed_of
from stream_app import Pipeline
from tests.support.engine import as_json, ns, stamp
from tests.support.paging import lives

RESTART, END = 5 * HOUR + 17 * MINUTE, 13 * HOUR
FAULT = ("leak", "trip", "vent")

pytestmark = pytest.mark.filterwarnings("ignore:These rows come at a steady pace")

#: Episodes have no part in problems, and leaving them out saves time.
BASE = {"every": "5m", "min_count": 10**6, "threads": 1}

CHANGES = {
    "window": ["15m", "30m", "2h", "4h"],
    "every": ["1m", "7m", "15m"],
    "lateness": ["0s", "10m"],
    "keep_for": ["10m", "1h"],
    "max_span": ["3s", "2m", "none"],
    "max_length": [2, 8],
    "min_probability": [0.5, 0.99],
    "alert_count": [3, 10],
    "warm_up": ["30m", "3h"],
    "remember_for": ["1d"],
    "forget_after": ["1d"],
    "method": ["paper-exact"],
    "publish": ["surprising"],
    "fleet_field": ["site", "model"],
    "type_field": ["type,state"],
    "probability_field": ["score"],
    "id_field": ["job"],
    "plan_field": ["job"],
    "debounce": ["5s"],
    "jq": ['select(.type != "clamp")'],
    "ignore": ["code_01"],
    "plans": [True],
}

#: After these, the fault's events are no longer those that its problem is about. Renamed sources are new
#: ones, and have the false alarms of any first day, so that change is not among those drawn at random.
RENAMING = {"type_field": "type,state", "source_field": "site,source"}


@cache
def events(faulty):
    """Sixteen machines with a cycle, a slow chain, a burst each hour and a self-test now and then."""
    machines = idle(0, 16, END, rate=0.004)
    for machine in machines:
        machine.cycle(machine.random.uniform(0, 300), END, CYCLE, 300)
        machine.chain(("heat", "soak"), machine.paced(0, END, 10 * MINUTE), gaps=(40, 60))
        machine.chain(("test", "passed"), machine.poisson(0, END, HOUR))
        for hour in range(0, END, HOUR):
            machine.chain(("fetch", "store"), machine.paced(hour + 600, hour + 900, 20))
    for machine in machines[:4] if faulty else ():
        machine.fault(FAULT, machine.paced(RESTART - 2 * HOUR, RESTART + 2 * HOUR, MINUTE))
    feed = feed_of(*machines)
    columns = feed.source.tolist(), feed.type.tolist(), feed.time.tolist(), feed.probability.tolist()
    return [
        {
            **{"source": feed.sources[source], "type": feed.types[code], "time": time, "probability": chance},
            **{"site": f"site-{source // 8}", "model": f"model-{source % 2}", "state": "on"},
            **{"score": round(chance**0.2, 3), "job": f"{source}/{time // (60 * 10**9)}"},
        }
        for source, code, time, chance in zip(*columns, strict=True)
    ]


def problems(records):
    return as_json([record for record in records if record.topic == "problems"])


@cache
def until_restart(faulty, settings="{}"):
    pipeline = Pipeline(**BASE | json.loads(settings))
    told = problems(pipeline.push([each for each in events(faulty) if each["time"] < ns(RESTART)]))
    return pipeline.save(), told


def across_restart(faulty, after, before=None):
    state, told = until_restart(faulty, json.dumps(before or {}))
    pipeline = Pipeline.restore(state, **BASE | after)
    return told + problems(pipeline.push([each for each in events(faulty) if each["time"] >= ns(RESTART)]))


def change(seed):
    """Each setting in turn, with up to two others."""
    dice, names = random.Random(seed), list(CHANGES)
    chosen = [names[seed % len(names)], *dice.sample(names, dice.randrange(3))]
    return {name: dice.choice(CHANGES[name]) for name in chosen}


@pytest.mark.parametrize("seed", range(len(CHANGES)))
def test_a_healthy_fleet_opens_no_problem(seed):
    assert across_restart(False, change(seed)) == [], change(seed)


@pytest.mark.parametrize("name", ["window", "fleet_field", "type_field", "jq", "ignore", "debounce"])
def test_nor_does_it_when_a_change_is_taken_back(name):
    assert across_restart(False, {}, before={name: CHANGES[name][-1]}) == []


@pytest.mark.parametrize("seed", range(len(CHANGES), 2 * len(CHANGES)))
def test_the_problem_of_a_running_fault_stays_one_and_then_closes(seed):
    changed = {name: value for name, value in change(seed).items() if name not in RENAMING}
    [(opened, *_, closed)] = lives(across_restart(True, changed))
    assert (opened["kind"], closed["kind"]) == ("problem.opened", "problem.closed"), changed
    assert opened["window_end"] < stamp(RESTART) < stamp(RESTART + 2 * HOUR) < closed["window_end"], changed
    assert (closed["source_count"], set(closed["episode"]) <= set(FAULT)) == (4, True)


@pytest.mark.parametrize("name", sorted(RENAMING))
def test_a_problem_closes_when_its_events_get_other_names(name):
    found = lives(across_restart(True, {name: RENAMING[name]}))
    assert {life[-1]["kind"] for life in found} == {"problem.closed"}
    assert {step.partition("/")[0] for life in found for step in life[-1]["episode"]} == set(FAULT)
