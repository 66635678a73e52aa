import random
from pathlib import Path

import pytest

from tests.support.cli import json_lines, pfse

EXAMPLES = Path(__file__).parents[2] / "examples"
LOOSE = ["--min-count", 3, "--min-probability", 0.1]


@pytest.mark.parametrize(
    ("name", "source", "episode"),
    [
        ("frigate", "driveway", ["car", "person"]),
        ("telegraf", "db-1", ["disk_slow", "queue_long"]),
        ("cloudevents", "/plant/pump-7", ["com.example.vibration", "com.example.overheat"]),
    ],
)
def test_the_example_configs_read_their_payloads(name, source, episode):
    arguments = [EXAMPLES / f"{name}.jsonl", "--config", EXAMPLES / f"{name}.toml", *LOOSE]
    (found,) = [
        line
        for line in json_lines(pfse("mine", *arguments, "--format", "jsonl").stdout)
        if line["episode"][1:]
    ]
    assert (found["source"], found["episode"]) == (source, episode)
    assert found["probability"] == pytest.approx(0.72**3)
    emerged = [r for r in json_lines(pfse("replay", *arguments).stdout) if r.get("episode") == episode]
    assert emerged[0]["probability"] == pytest.approx(0.72**3)


@pytest.mark.parametrize("command", [["mine", "--format", "jsonl"], ["replay"]], ids=["mine", "replay"])
def test_units_and_row_order_change_no_result(tmp_path, command):
    rng = random.Random(1)
    events = [(rng.choice("ABC"), 1_772_352_000 + 3 * at, rng.randint(5, 9) / 10) for at in range(60)]
    outputs = set()
    for zeros, order in (("", 1), ("000", -1), ("000000", 1), ("000000000", -1)):
        path = tmp_path / "events.csv"
        path.write_text("type,time,score\n" + "".join(f"{k},{t}{zeros},{p}\n" for k, t, p in events[::order]))
        outputs.add(pfse(*command, path, *LOOSE).stdout)
    (output,) = outputs
    assert any(len(line.get("episode", ())) > 1 for line in json_lines(output))
