"""Fleets with settings of their own."""

import tomllib
from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from stream_app import Pipeline
from stream_app.engine.engine import Engine
from stream_app.engine.state.changelog import Changelog
from stream_app.errors import BadInput
from stream_app.settings import Settings
from tests.support.alerts import cycle
from tests.support.cli import json_lines, pfse
from tests.support.engine import DAY, HOUR, as_json, batch_of, chain, ns, of_kind
from tests.support.paging import machine, on, opened
from tests.support.readings import steady

SLOW = {"window": "10d", "every": "1d", "max_span": "1h", "lateness": "1h"}


def in_fleets(rows, fleet_of=lambda row: row[0].partition("-")[0]):
    names = sorted(set(map(fleet_of, rows)))
    return replace(batch_of(rows), fleets=names, fleet=np.int32([names.index(fleet_of(row)) for row in rows]))


def records_of(rows, **settings):
    steps = Pipeline(fleet_field="kind", **settings).replay(in_fleets(rows))
    return as_json([record for step in steps for record in step.records])


def slowed(rows, factor=240):
    return [(source, name, at * factor, probability) for source, name, at, probability in rows]


def test_a_fleet_with_a_section_gets_the_records_of_a_deployment_of_its_own():
    fast = machine("press-1", 4 * HOUR, (2 * HOUR, 1200))
    slow = slowed([row for name in ("tank-1", "tank-2") for row in machine(name, 7 * HOUR, (3 * HOUR, 1500))])
    together = records_of(fast + slow, fleet={"tank": SLOW})

    def of_tanks(records):
        return sorted(
            (r for r in records if "tank" in r.get("source", r.get("fleet"))), key=lambda r: r["id"]
        )

    assert of_tanks(together) == of_tanks(records_of(slow, **SLOW))
    assert opened(together)[:2] == [("new", "ABC", ["press-1"]), ("new", "ABC", ["tank-1", "tank-2"])]
    assert "in 10d" in of_kind(together, "problem.closed", fleet="tank")[0]["summary"]


def test_limits_and_ignore_are_a_fleet_s_own():
    rows = [
        row for name in ("oven-1", "fan-1", "lab-1") for row in steady(3 * HOUR, (7200, 99, 95), source=name)
    ]
    fleets = {"oven": {"signal": {"temp": {"high": 200}}}, "lab": {"ignore": ["temp_high"]}}
    records = records_of(rows, signal={"temp": {"high": 80}}, fleet=fleets)
    assert opened(records) == [("excursion", "temp_high", ["fan-1"])]


def test_a_source_that_moves_keeps_what_it_knows_and_is_stored_whole():
    settings = Settings.of({"fleet_field": "kind", "fleet": {"b": {"window": "2h", "every": "5m"}}})
    rows, stored, records = machine("pump", 8 * HOUR, (6 * HOUR, 1200)), {}, []
    engine = Engine(settings)
    changelog = Changelog.restore(engine, stored)
    for end in range(1800, 8 * HOUR + 1, 1800):
        batch = in_fleets(
            [r for r in rows if end - 1800 <= r[2] < end], lambda _, end=end: "ab"[end > 3 * HOUR]
        )
        records += engine.step(batch, batch.time, ns(end)).records
        stored = {key: value for key, value in (stored | dict(changelog.commit(b""))).items() if value}
        Changelog.restore(restored := Engine(settings), stored)
        assert [structs.replace(view, frequent=set(view.frequent)) for view in restored.views().values()] == [
            structs.replace(view, frequent=set(view.frequent)) for view in engine.views().values()
        ]
    [alert] = of_kind(records, "alert.firing")
    assert set(alert["episode"]) <= set("ABC")
    assert engine.sources["pump"].config.timing.window == 2 * HOUR * 10**9


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"window": "10s"}, r"\[fleet.tank\]: every \(1m\) is longer than window"),
        ({"windwo": "1h"}, r"\[fleet.tank\]: unknown setting 'windwo'; did you mean window"),
        ({"broker": "x:1"}, r"\[fleet.tank\]: broker is the same for all fleets"),
        ({"alert_count": True}, r"\[fleet.tank\]: alert_count"),
    ],
)
def test_a_bad_section_is_named(section, message):
    with pytest.raises(BadInput, match=message):
        Settings.of({"fleet_field": "kind", "fleet": {"tank": section}})


def test_a_section_needs_a_fleet_field():
    with pytest.raises(BadInput, match=r"\[fleet.tank\] needs fleet_field"):
        Settings.of({"fleet": {"tank": {}}})


@pytest.fixture
def two_paces(tmp_path):
    fast = on(
        "press", [*cycle("RST", 0, 20 * DAY, 600, 1), *chain(15 * DAY, 15 * DAY + 3000, 170, types="XY")]
    )
    slow = slowed(on("big tank", [*cycle("FG", 0, 2 * HOUR, 90, 2), *cycle("UV", 4600, 2 * HOUR, 90, 3)]))
    lines = (f"{source},{source}s,{name},{at},{p}\n" for source, name, at, p in fast + slow)
    (tmp_path / "a.csv").write_text("source,kind,type,time,probability\n" + "".join(lines))
    return tmp_path / "a.csv"


def test_suggest_writes_a_section_for_a_slow_fleet_and_every_command_uses_it(two_paces, tmp_path):
    (config := tmp_path / "c.toml").write_text(pfse("suggest", two_paces, "--fleet-field", "kind").stdout)
    assert tomllib.loads(config.read_text())["fleet"].keys() == {"big tanks"}
    records = json_lines(pfse("replay", two_paces, "--config", config, "--only", "problems").stdout)
    assert sorted(opened(records)) == [("new", "UV", ["big tank"]), ("new", "XY", ["press"])]
    mined = json_lines(pfse("mine", two_paces, "--config", config, "--format", "jsonl").stdout)
    assert ["U", "V"] in [each["episode"] for each in mined]
    assert (
        "It alerts" in pfse("explain", two_paces, "U", "V", "--source", "big tank", "--config", config).stdout
    )
    assert tomllib.loads(pfse("suggest", two_paces, "--config", config).stdout)["fleet"].keys() == {
        "big tanks"
    }


def test_without_a_fleet_field_suggest_says_that_the_paces_differ(two_paces):
    assert "on 'big tank'. The faults of one may be missed" in pfse("suggest", two_paces).stdout
