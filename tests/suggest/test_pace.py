import csv
import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from stream_app.settings.values import SECOND, parse_duration
from tests.support.cli import json_lines, pfse
from tests.support.exports import alarms, write_table


def table(tmp_path, events):
    rows = [{"source": source, "type": kind, "time": on.isoformat()} for source, kind, on in events]
    return write_table(tmp_path / "log.csv", rows)


def seconds(config, name):
    return parse_duration(config[name]) / SECOND


@pytest.mark.parametrize(("step", "days"), [(0.02, 0.1), (5, 20), (1800, 3000)])
def test_the_lengths_follow_the_feeds_pace(suggest, tmp_path, step, days):
    log = alarms(3000, days=days, step=step)
    config = suggest(table(tmp_path, [(a.unit, a.code, a.on) for a in log]))
    assert 2 * step <= seconds(config, "max_span") <= 12 * step
    assert 20 * seconds(config, "max_span") <= seconds(config, "window") <= days * 86_400 / 4
    assert seconds(config, "every") <= seconds(config, "window") / 30
    assert (config["warm_up"], config["debounce"]) == (config["window"], "0s")


def test_chatter_does_not_pass_for_a_slow_chain(suggest, tmp_path):
    rng, log = random.Random(1), alarms(900, units=3, days=60, step=2)
    repeats = [(a, rng.uniform(20, 3000)) for a in log if a.dice < 0.2 for _ in range(8)]
    events = [
        (a.unit, a.code, a.on + timedelta(seconds=lag)) for a, lag in [*repeats, *((a, 0) for a in log)]
    ]
    assert seconds(suggest(table(tmp_path, events)), "max_span") <= 30


def test_a_daily_rhythm_makes_the_warm_up_a_day(suggest, tmp_path):
    log = alarms(20_000, units=1, days=6, step=1)
    config = suggest(table(tmp_path, [(a.unit, a.code, a.on) for a in log if 6 <= a.on.hour < 18]))
    assert (config["warm_up"], seconds(config, "window") < 86_400) == ("1d", True)


def test_a_report_for_each_frame_is_debounced(suggest, tmp_path):
    frames = [timedelta(seconds=frame / 5) for frame in range(12)]
    config = suggest(table(tmp_path, [(a.unit, a.code, a.on + lag) for a in alarms(300) for lag in frames]))
    assert config["debounce"] == "3s"


@pytest.mark.parametrize(("days", "publish"), [(0.02, "surprising"), (400, "all")])
def test_a_crowded_feed_publishes_only_what_is_surprising(suggest, tmp_path, days, publish):
    log = alarms(8000, units=1, days=days, step=0.3)
    assert suggest(table(tmp_path, [(a.unit, a.code, a.on) for a in log]))["publish"] == publish


@pytest.mark.parametrize("name", ["microwave_alarms", "seismic_picks"])
def test_a_real_feed_with_few_chance_chains_publishes_all(suggest, data, name):
    assert suggest(data / f"{name}.csv")["publish"] == "all"


@pytest.mark.parametrize(("noise", "cycles", "publish"), [(13_000, 0, "surprising"), (6_000, 4, "all")])
def test_a_feed_of_many_cycles_publishes_all(suggest, tmp_path, noise, cycles, publish):
    rng, length, start = random.Random(1), 40_000, datetime(2026, 3, 1, tzinfo=UTC)
    names = rng.choices(range(20), [1 / rank for rank in range(1, 21)], k=noise)
    events = [(f"noise {name}", rng.uniform(0, length)) for name in names]
    for cycle in range(cycles):
        for at in (rng.uniform(0, length) for _ in range(length // 90)):
            events += [(f"step {cycle}.{step}", at + step + rng.uniform(0, 0.5)) for step in range(5)]
    log = table(tmp_path, [("press", name, start + timedelta(seconds=at)) for name, at in events])
    config = suggest(log)
    assert (config["publish"], "Few chains" in config["comments"]) == (publish, False)


def test_a_handful_of_events_leaves_the_defaults(suggest, tmp_path):
    config = suggest(table(tmp_path, [(1, a.kind % 2, a.on) for a in alarms(5)]))
    assert ("window" in config, "too few events" in config["comments"]) == (False, True)


@pytest.mark.parametrize(
    ("name", "step", "period"),
    [("seismic_picks", 3, 180), ("wireless_alarms", 40, 4 * 3600), ("microwave_alarms", 5, 600)],
)
def test_a_fault_at_a_real_feeds_pace_is_found_with_no_other_flag(
    suggest, tmp_path, data, name, step, period
):
    """The config is made from the whole file as it is. To save time, only the faulty source is replayed."""
    config = suggest(data / f"{name}.csv")
    source, kind, time = (config[f"{role}_field"] for role in ("source", "type", "time"))
    rows = list(csv.DictReader((data / f"{name}.csv").read_text().splitlines()))
    faulty = Counter(row[source] for row in rows).most_common(4)[-1][0]
    rows = [row for row in rows if row[source] == faulty]
    dated = name == "seismic_picks"
    middle = rows[len(rows) * 2 // 3]
    start = datetime.fromisoformat(middle[time]).timestamp() if dated else int(middle[time])
    rng, chain = random.Random(1), ["90", "91", "92"]
    for turn in range(15):
        at = start + period * (turn + rng.uniform(0, 0.6))
        for each in chain:
            at += step * rng.uniform(0.6, 1.4)
            stamp = datetime.fromtimestamp(at, UTC).isoformat() if dated else int(at)
            rows.append(middle | {kind: each, time: stamp} | ({"probability": 0.9} if dated else {}))
    result = pfse("replay", write_table(tmp_path / "log.csv", rows), "--config", tmp_path / "config.toml")
    alerts = [each for each in json_lines(result.stdout) if "incident" in each and "91" in each["episode"]]
    assert ([each["kind"] for each in alerts].count("alert.firing"), alerts[-1]["episode"]) == (1, chain)
