"""`pfse precursors`, and its rules in `replay`."""

import csv
import random
import statistics
from datetime import datetime

import pytest

from stream_app.model.records import nanoseconds
from tests.support.alerts import write_csv
from tests.support.cli import json_lines, pfse
from tests.support.engine import DAY, HOUR, ORIGIN
from tests.support.forecasts import naive_forecasts, save_rules, write_log

ASK = ("--target", "failure_*", "--within", "2d")


@pytest.mark.parametrize(("uncertain", "window", "every"), [(False, "2h", "1h"), (True, "14d", "7d")])
def test_replay_scores_the_saved_rules_exactly_as_precursors_did(tmp_path, uncertain, window, every):
    log, saved = write_log(tmp_path / "log.csv", machines=30, uncertain=uncertain), tmp_path / "rules.jsonl"
    rules = json_lines(
        pfse("precursors", log, *ASK, "--min-lead", 0, "--format", "jsonl", "--save", saved).stdout
    )
    assert len(rules) == 3
    assert json_lines(saved.read_text()) == rules
    replay = pfse("replay", log, "--forecasts", saved, "--window", window, "--every", every)
    closed = [record for record in json_lines(replay.stdout) if record["kind"] == "forecast.closed"]
    for rule in rules:
        own = [record for record in closed if record["target"] == rule["target"]]
        later = [record for record in own if record["raised_at"] >= rule["scored_from"]]
        for records, prefix in ((own, "all_"), (later, "")):
            outcomes = [record["outcome"] for record in records]
            assert (outcomes.count("hit") + outcomes.count("late"), outcomes.count("miss")) == (
                rule[f"{prefix}hits"],
                rule[f"{prefix}misses"],
            )
        right = sum(record["precursor_probability"] * record["target_probability"] for record in later)
        assert right / sum(r["precursor_probability"] for r in later) == pytest.approx(rule["precision"])


def test_the_table_has_descriptions_and_says_what_nothing_predicts(tmp_path):
    (tmp_path / "codes.csv").write_text(
        "type,description\nvibration,Shaft\x1b[2J shakes\nfailure_fan,Fan stops\n"
    )
    result = pfse("precursors", write_log(tmp_path / "log.csv"), *ASK, "--dimension", tmp_path / "codes.csv")
    assert r"vibration (Shaft\x1b[2J shakes)  before  failure_bearing" in result.stdout
    assert "overcurrent + voltage_dip  before  failure_drive" in result.stdout
    assert "low_pressure → overheat (steps within 2d)  before  failure_pump" in result.stdout
    assert "Nothing predicts failure_fan (Fan stops) within 2d: no precursor does better" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (("--target", "failure_fun", "--within", "2d"), 2, "did you mean failure_fan?"),
        (("--target", "failure_fan", "--within", "soon"), 2, "is not a duration"),
        (("--target", "failure_fan", "--within", "0"), 2, "longer than 0"),
        (("--target", "failure_pump", "--within", "3000d"), 0, "too short to test so long a --within"),
        (("--target", "failure_fan", "--within", "1m"), 2, "longer than --min-lead, which is 1m 30s"),
        ((*ASK, "--save", "log.csv"), 2, "is an input"),
        ((*ASK, "--save", "nowhere/rules.jsonl"), 2, "there is no folder"),
    ],
)
def test_a_question_that_has_no_answer_says_why(tmp_path, monkeypatch, arguments, code, message):
    monkeypatch.chdir(tmp_path)
    result = pfse("precursors", write_log(tmp_path / "log.csv", machines=20), *arguments)
    assert (result.exit_code, result.stdout) == (code, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"episode": []}, "line 2, is not a rule"),
        ({"within": "soon"}, "is not a duration"),
        ({"within": -1}, "is not a duration"),
        ({"together": [["A", "Z"]]}, "'Z', which is not in the episode"),
        ({"level": "kind", "scored_from": "2026-01-01T00:00:00Z"}, "found with level kind"),
        (None, "cannot read the forecasts file"),
    ],
)
def test_a_bad_file_of_rules_stops_both_commands_at_once(tmp_path, change, message):
    rule, path = {"episode": ["A"], "target": "F", "within": 60}, tmp_path / "rules.jsonl"
    if change:
        save_rules(path, rule, rule | change)
    for command in (
        ("replay", write_log(tmp_path / "log.csv", machines=1)),
        ("serve", "--broker", "127.0.0.1:1"),
    ):
        result = pfse(*command, "--forecasts", path)
        assert result.exit_code == 2
        assert message in result.stderr


def test_the_best_rule_of_real_alarms_agrees_with_a_recount(data):
    fields = ("--type-field", "alarm_id", "--source-field", "device_id", "--time-field", "start_timestamp")
    ask = ("--default-probability", 1, "--target", "14", "--within", "10m", "--top", 1, "--format", "jsonl")
    ask += ("--min-lead", 0)
    [rule] = json_lines(pfse("precursors", data / "wireless_alarms.csv", *fields, *ask).stdout)
    assert rule["episode"] == ["10"]
    with (data / "wireless_alarms.csv").open() as file:
        rows = {(device, alarm, int(at), 1.0) for alarm, device, at, _ in list(csv.reader(file))[1:]}
    made = naive_forecasts([row for row in rows if row[1] in ("10", "14")], [["10"]], 0, ["14"], 600)
    split = datetime.fromisoformat(rule["scored_from"]).timestamp()
    assert rule["precision"] == pytest.approx(statistics.mean(f.credit for f in made if f.time >= split))


def warnings_and_echoes(path, failures=60):
    """`wear` comes 20 minutes before each failure, and `alarm` five seconds before. `F` comes in pairs."""
    dice, rows = random.Random(0), []
    for at in (DAY * day + dice.randrange(HOUR, 20 * HOUR) for day in range(failures)):
        rows += [("wear", at - 1200), ("alarm", at - 5), ("F", at), ("F", at + 600)]
    return write_csv(path, [("pump", name, ORIGIN + at, 1.0) for name, at in rows])


def test_a_precursor_that_comes_too_shortly_before_its_target_is_not_offered(tmp_path):
    ask = ("precursors", warnings_and_echoes(tmp_path / "log.csv"), "--target", "F", "--within", "1h")

    def offered(*more):
        return {
            "".join(rule["episode"]) for rule in json_lines(pfse(*ask, "--format", "jsonl", *more).stdout)
        }

    (tmp_path / "slow.toml").write_text('every = "30m"\n')
    assert (offered(), offered("--min-lead", 0)) == ({"wear"}, {"wear", "alarm"})
    assert offered("--min-lead", "25m") == offered("--config", tmp_path / "slow.toml") == set()
    # The later part begins between the two failures of a pair, so it has one more second than first.
    assert pfse(*ask).stdout.splitlines()[-1].split()[:6] == ["50%", "51%", "baseline:", "F", "has", "just"]


def test_a_rule_with_one_hit_is_not_offered(tmp_path):
    log = warnings_and_echoes(tmp_path / "log.csv", failures=6)
    assert not pfse("precursors", log, "--target", "F", "--within", "30m", "--format", "jsonl").stdout


def test_every_hit_of_real_alarms_was_published_before_its_target(data, tmp_path):
    log, saved = data / "wireless_alarms.csv", tmp_path / "rules.jsonl"
    fields = ("--type-field", "alarm_id", "--source-field", "device_id", "--time-field", "start_timestamp")
    fields += ("--default-probability", 1)
    pfse("precursors", log, *fields, "--target", "14", "--within", "10m", "--min-lead", 0, "--save", saved)
    replay = pfse("replay", log, *fields, "--forecasts", saved, "--only", "forecasts", "--min-count", 10**6)
    records = json_lines(replay.stdout)
    published = {
        r["forecast"]: nanoseconds(r["window_end"]) + 30 * 10**9 for r in records if "outcome" not in r
    }
    came = [r for r in records if r.get("outcome", "miss") != "miss"]
    assert {(r["outcome"], nanoseconds(r["closed_at"]) >= published[r["forecast"]]) for r in came} == {
        ("hit", True),
        ("late", False),
    }
