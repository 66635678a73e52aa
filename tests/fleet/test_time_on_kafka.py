"""Returns and the fleet's time in the service: on the real broker, and over any spread of partitions."""

import random
import time

import pytest

from stream_app.kafka.repartition.placement import home
from tests.support.fleet import fleet_events
from tests.support.kafka_feed import SMALL, START, message, seconds
from tests.support.paging import lives

FAULT = ("leak", "drip")


def spell(sources, start, quiet=8, minutes=6, after=15):
    """Ticks, then the fault, and then ticks again. Lengths are minutes."""
    parts = ((0, quiet, ()), (quiet, minutes, (FAULT,)), (quiet + minutes, after, ()))
    return [
        e for at, length, chains in parts for e in fleet_events(sources, start + 60 * at, length, *chains)
    ]


def ends(site):
    return [life[-1].get("cause") for life in lives(site.records("problems"))]


def paging(worker):
    return [status for status in worker.monitor.problems.values() if status.paging]


def test_a_fault_in_old_history_does_not_hide_the_same_fault_live(site):
    now, worker = int(time.time()) // 60 * 60, site.worker(**SMALL).ready()
    site.produce(map(message, spell(["pump"], now - 20 * 3600)))
    worker.until(lambda: ends(site) == ["stopped"], "the old problem to close")
    site.produce(map(message, spell(["pump"], now - 480, quiet=2, after=0)))
    [status] = worker.until(lambda: paging(worker), "the page")
    assert status.record.previous == site.records("problems")[0]["problem"]
    assert abs(seconds(status.record.started) - now) < 600


def test_a_problem_closes_though_its_fleets_partition_has_had_no_input(site):
    assert home("pump-7", 4) != home("default", 4)
    worker = site.worker(**SMALL).ready()
    site.produce(map(message, spell(["pump-7"], START)))
    worker.until(lambda: ends(site) == ["stopped"], "the problem to close")


def test_a_source_dated_days_ahead_neither_keeps_a_problem_open_nor_hides_the_next(site):
    pumps, worker = ["pump-1", "pump-2", "pump-7"], site.worker(**SMALL).ready()
    now = int(time.time()) // 60 * 60
    start = now - 40 * 60
    right, wrong = spell(pumps, start), spell(["odd"], start + 3 * 86_400)
    site.produce(message(each) for each in right if each["time"] < start + 14 * 60)
    worker.until(lambda: site.records("problems"), "the problem")
    site.produce(message(each) for each in wrong if each["time"] < start + 3 * 86_400 + 14 * 60)
    worker.until(lambda: any(s.source_count == 4 for s in worker.monitor.problems.values()), "all to join")
    site.produce(map(message, right + wrong))
    worker.until(lambda: ends(site) == ["stopped"], "the problem to close")
    site.produce(map(message, spell(["pump-9"], now - 14 * 60, after=0)))
    worker.until(lambda: ends(site) == ["stopped", None] and paging(worker), "the next problem")
    assert max(seconds(record["window_end"]) for record in site.records("problems")) <= time.time() + 60


@pytest.mark.parametrize("seed", range(8))
def test_every_problem_closes_however_the_fleet_is_spread_over_the_partitions(memory, seed):
    dice = random.Random(seed)
    partitions = dice.choice([2, 3, 4, 7])
    used = dice.sample(range(partitions), dice.randint(1, partitions - 1))
    names = [name for number in range(200) if home(name := f"pump-{number}", partitions) in used]
    sources, fleet = dice.sample(names, dice.randint(1, 5)), f"fleet-{seed}"
    worker = memory.worker(**SMALL, partitions=partitions, fleet_field="site").ready()
    # The second spell makes the problem wait, so only the time that passes afterwards can close it.
    events = spell(sources, START) + spell(sources, START + 29 * 60, after=90 if seed % 2 else 60)
    memory.produce(message(each | {"site": fleet}) for each in events)
    worker.until(lambda: len(memory.records("alerts")) >= 4 * len(sources), "both spells to end")
    worker.until(lambda: set(ends(memory)) == {"stopped"}, "every problem to close")
