import random
from pathlib import Path

import pytest
from click.testing import CliRunner

from stream_app.cli.main import main
from tests.support.cli import json_lines, pfse

EXAMPLES = Path(__file__).parents[2] / "examples"
LOOSE = ["--min-count", 3, "--min-probability", 0.1]


@pytest.mark.parametrize(
    ("name", "source", "episode"),
    [
        ("frigate", "driveway", ["car", "person"]),
        ("telegraf", "db-1", ["disk_slow", "queue_long"]),
        ("connect", "press-2", ["oil_low", "jam"]),
        ("deepstream", "gate", ["Vehicle", "Person"]),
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
    probability = pytest.approx(1 if name == "deepstream" else 0.72**3)
    assert found["probability"] == probability
    emerged = [r for r in json_lines(pfse("replay", *arguments).stdout) if r.get("episode") == episode]
    assert emerged[0]["probability"] == probability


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


def write(folder, name, text):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def test_several_files_are_one_input_and_the_columns_are_said(tmp_path):
    header = "camera,label,ts,score\n"
    first = write(
        tmp_path,
        "a.csv",
        header + "".join(f"gate,car,{1772352000000 + at},1\n" for at in (0, 60_000, 120_000)),
    )
    second = write(
        tmp_path,
        "b.csv",
        header + "".join(f"gate,fox,{1772352002000 + at},1\n" for at in (0, 60_000, 120_000)),
    )
    result = pfse("mine", first, second, *LOOSE, "--min-length", 2, "--format", "jsonl")
    assert [line["episode"] for line in json_lines(result.stdout)] == [["car", "fox"]]
    said = "Columns: source = camera; type = label; time = ts (milliseconds); probability = score\n"
    assert result.stderr.count("Columns") == result.stderr.count(said) == 1


def test_files_that_name_a_field_differently_are_one_input(tmp_path):
    errors = write(tmp_path, "a.csv", "time,errorID\n" + "".join(f"{60 * at},e1\n" for at in range(3)))
    failures = write(
        tmp_path, "b.jsonl", "".join(f'{{"time":{60 * at + 2},"failure":"pump"}}\n' for at in range(3))
    )
    options = ["--default-probability", 1, "--min-length", 2, "--format", "jsonl", *LOOSE]
    result = pfse("mine", errors, failures, "--type-field", "errorID|failure", *options)
    assert [line["episode"] for line in json_lines(result.stdout)] == [["e1", "pump"]]
    assert "no column 'code|failure'" in pfse("mine", errors, "--type-field", "code|failure", *options).stderr


def test_skipping_every_row_is_a_failure(tmp_path):
    result = pfse("mine", write(tmp_path, "a.csv", "type,time,score\nA,soon,1\n"), "--skip-bad")
    assert result.exit_code == 2
    assert "no row that can be read. The first, in line 2: field 'time'" in result.stderr


def test_standard_input_fails_if_no_event_has_a_named_field():
    events = "".join(f'{{"type":"A","time":{at},"p":0.01}}\n' for at in range(20))
    result = pfse("replay", "-", "--probability-field", "q", "--default-probability", 1, stdin=events)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "no event has a field 'q'" in result.stderr


def test_maximal_keeps_a_surprising_chain_inside_a_chance_one(tmp_path):
    rng = random.Random(2)
    events = [(kind, 100 * at + lag) for at in range(60) for kind, lag in (("A", 0), ("B", 3))]
    events += [("N", rng.uniform(0, 6000)) for _ in range(1200)]
    path = write(tmp_path, "a.csv", "type,time,score\n" + "".join(f"{k},{t:.3f},1\n" for k, t in events))
    found = [
        line["episode"] for line in json_lines(pfse("mine", path, "--maximal", "--format", "jsonl").stdout)
    ]
    assert found[0] == ["A", "B"]
    assert any({"A", "B", "N"} == set(episode) for episode in found)
    assert ["A", "N"] not in found


def test_csv_output_is_utf_8_in_any_locale(tmp_path):
    path = write(tmp_path, "a.csv", "type,time,score\n" + "".join(f"Süd,{at},1\n" for at in range(6)))
    result = CliRunner(charset="ascii").invoke(
        main, ["mine", str(path), "--format", "csv", "--min-count", "3"]
    )
    assert "Süd → Süd".encode() in result.stdout_bytes


def test_a_misspelt_variable_is_named_and_those_of_kubernetes_are_not():
    arguments = ["mine", EXAMPLES / "cloudevents.jsonl", "--config", EXAMPLES / "cloudevents.toml"]
    result = pfse(*arguments, env={"PFSE_MINCOUNT": "3"})
    assert (result.exit_code, "PFSE_MINCOUNT" in result.stderr, "PFSE_MIN_COUNT" in result.stderr) == (
        2,
        True,
        True,
    )
    address = "tcp://10.0.0.1:6066"
    names = ["PORT", "WEB_PORT", "SERVICE_HOST", "SERVICE_PORT_HTTP", "PORT_6066_TCP", "WEB_PORT_80_TCP_ADDR"]
    result = pfse(*arguments, env={f"PFSE_{name}": address for name in names} | {"PFSE_IMAGE": "x"})
    assert (result.exit_code, result.stderr.count("PFSE_"), "PFSE_IMAGE" in result.stderr) == (0, 1, True)


def test_names_that_may_be_one_are_pointed_out(tmp_path):
    events = write(tmp_path, "a.csv", "type,time,score\njam,1,1\nJam.,2,1\n")
    assert "Types that look alike but count as different: 'jam' and 'Jam.'" in pfse("mine", events).stderr
    plans = write(tmp_path, "b.csv", "plan,step,item\n1,1,a\n2,1,a\n#N/A,2,b\n")
    assert "count as plans too: #N/A" in pfse("plans", plans).stderr
