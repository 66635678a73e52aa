"""`publish = surprising` against `all`, through the engine."""

import pytest

from pfse.synthetic import plant
from stream_app.engine.engine import Engine
from stream_app.model.batch import Batch
from stream_app.settings import Settings
from tests.support.engine import Worker, chain, of_kind, played, replayed

SHORT = {"window": "10m", "max_length": 3}


def test_it_publishes_few_of_the_same_episodes_and_the_same_alerts():
    batch = Batch.of(plant.generate(4, sources=1, hours=5))
    everything, few = (
        played(Engine(Settings(publish=publish, every="5m", max_length=3)), batch)
        for publish in ("all", "surprising")
    )
    names, chosen = (
        {(r["source"], *r["episode"]) for r in of_kind(records, "episode.emerged")}
        for records in (everything, few)
    )
    assert chosen < names and 0 < len(chosen) < len(names) / 10
    alerts, same = ([r for r in records if r["kind"].startswith("alert.")] for records in (everything, few))
    assert alerts and same == alerts


def test_an_episode_emerges_once_and_fades_as_under_all_across_restarts():
    # The pause makes it infrequent for less than `keep_for`.
    events = chain(0, 900, period=37) + chain(1300, 2000, period=37)
    settings = SHORT | {"keep_for": "20m"}
    lives = []
    for publish in ("all", "surprising"):
        worker = Worker(publish=publish, **settings)
        for end in range(60, 5000, 60):
            worker.feed([event for event in events if end - 60 <= event[2] < end], at=end)
            worker.restart()
        lives.append(
            [r for r in worker.finish() if r["kind"].startswith("episode.") and len(r["episode"]) > 1]
        )
    assert [record["kind"] for record in lives[1]] == ["episode.emerged", "episode.faded"]
    assert lives[1][1] == lives[0][1]
    assert lives[1][0]["probability"] == 1


@pytest.mark.parametrize("publish", ["all", "surprising"])
def test_a_cut_window_names_the_setting_unless_it_is_set(publish):
    records = replayed(chain(0, 900, period=37, types="ABC"), publish=publish, window_budget=100_000, **SHORT)
    cut = [record for record in of_kind(records, "window.mined") if "complete_to_length" in record]
    assert {"publish = surprising" in record.get("advice", "") for record in cut} == {publish == "all"}
