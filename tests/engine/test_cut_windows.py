"""Where the budget cuts a window depends on that window and the settings, and on nothing else."""

import numpy as np

from tests.support.engine import Worker, of_kind, replayed

SETTINGS = {"window": "5m", "every": "30s", "min_count": 3, "max_length": 4, "window_budget": 3_000_000}


def bursts(source):
    """Twelve minutes of six types, with two bursts."""
    random = np.random.default_rng(5)
    times = np.sort(
        np.r_[random.uniform(0, 720, 200), random.uniform(100, 160, 150), random.uniform(500, 530, 40)]
    )
    return [(source, f"t{random.integers(6)}", time, random.random()) for time in times.tolist()]


def test_a_restart_after_every_window_changes_no_record():
    steady, restarted = Worker(**SETTINGS), Worker(**SETTINGS)
    events = bursts("pump")
    for end in range(30, 1500, 30):
        for worker in (steady, restarted):
            worker.feed([event for event in events if end - 30 <= event[2] < end], at=end)
        restarted.restart()
    assert restarted.finish() == steady.finish()
    cuts = {record.get("complete_to_length") for record in of_kind(steady.records, "window.mined")}
    assert None in cuts and len(cuts) > 1


def test_two_sources_with_the_same_events_publish_the_same():
    records = replayed(sorted(bursts("a") + bursts("b"), key=lambda event: event[2]), **SETTINGS)
    records = [record for record in records if record["kind"].startswith(("episode.", "window."))]
    first, second = ([r | {"id": "", "source": ""} for r in records if r["source"] == name] for name in "ab")
    assert first == second
    assert any("complete_to_length" in record for record in first)
