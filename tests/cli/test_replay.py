import json
import subprocess

import pytest

from tests.support.cli import PFSE, json_lines, pfse
from tests.support.engine import DAY, HOUR, assert_same_records, chain, of_kind, replayed, stamp


def lines_of(events):
    rows = [{"source": s, "type": t, "time": stamp(at), "probability": p} for s, t, at, p in events]
    return "".join(json.dumps(row) + "\n" for row in rows)


EVENTS = sorted(
    chain(0, 2 * HOUR, period=60, types="ABC", probability=0.95) + chain(0, 600, source="fan", types="X"),
    key=lambda event: event[2],
)


@pytest.mark.parametrize("order", [1, -1])
def test_a_file_is_played_in_time_order(tmp_path, order):
    path = tmp_path / "feed.jsonl"
    path.write_text(lines_of(EVENTS[::order]))
    records = json_lines(pfse("replay", path).stdout)
    assert_same_records(records, replayed(EVENTS))
    assert of_kind(records, "episode.emerged", episode=["A", "B", "C"])


def test_the_backtest_sums_up_events_and_alerts(tmp_path):
    path = tmp_path / "feed.jsonl"
    path.write_text(lines_of(EVENTS + EVENTS[:4]) + '{"type": "A", "time": 1, "probability": 7}\n')
    summary = pfse("replay", path, "--skip-bad", "--warm-up", 0).stderr
    assert "395 read, 390 accepted, 4 merged, 1 rejected (1 bad_probability)" in summary
    assert "12.0 a day over 2.0 hours" in summary
    assert "Noisiest sources: pump (1)" in summary


def test_standard_input_goes_on_past_bad_late_and_misdated_events():
    text = lines_of(EVENTS[:100]) + '\n{"type": "A"\n' + lines_of([("pump", "A", DAY, 1.0), *EVENTS[100:]])
    result = pfse("replay", "-", stdin=text + lines_of([("pump", "A", 1, 1.0)]).strip())
    records = json_lines(result.stdout)
    rejected = of_kind(records, "event.rejected")
    assert [(r["reason"], r["origin"]["line"]) for r in rejected] == [("malformed", 102)]
    assert rejected[0]["original"] == '{"type": "A"'
    assert_same_records([r for r in records if r not in rejected and "timeline" not in r], replayed(EVENTS))
    assert "393 read, 392 accepted, 0 merged, 1 rejected" in result.stderr
    assert "mined apart: pump" in result.stderr
    assert "over 2.0 hours" in result.stderr


def test_an_event_past_a_limit_is_rejected_with_its_line(tmp_path):
    path = tmp_path / "feed.jsonl"
    path.write_text(lines_of([("pump", "B", 2, 1.0), ("pump", "A", 1, 1.0)]))
    (record,) = of_kind(json_lines(pfse("replay", path, "--max-window-types", 1).stdout), "event.rejected")
    assert (record["reason"], record["origin"]["line"], record["source"]) == ("too_many_types", 1, "pump")
    assert json.loads(record["original"])["type"] == "B"


def test_silence_on_an_open_pipe_mines_the_last_window():
    options = ["--window", "2s", "--every", "1s", "--lateness", "0"]
    with subprocess.Popen(
        [*PFSE, "replay", "-", *options], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as replay:
        replay.stdin.write(lines_of([("pump", "A", 0.5, 1.0)]).encode())
        replay.stdin.flush()
        assert json.loads(replay.stdout.readline())["window_end"] == stamp(1)
        replay.stdin.close()
        assert replay.wait() == 0


def test_an_empty_input_is_no_error():
    result = pfse("replay", "-", stdin="")
    assert (result.exit_code, result.stdout) == (0, "")
    assert "0 read" in result.stderr


@pytest.fixture
def feed(tmp_path):
    path = tmp_path / "feed.jsonl"
    path.write_text(lines_of(EVENTS))
    return path


def test_only_prints_the_topics_and_kinds_that_it_names(feed):
    everything = pfse("replay", feed, "--warm-up", 0)
    some = pfse("replay", feed, "--warm-up", 0, "--only", "problems", "--only", "alert.firing")
    wanted = [r for r in json_lines(everything.stdout) if r["kind"].startswith(("problem.", "alert.firing"))]
    assert json_lines(some.stdout) == wanted
    assert {"problem.opened", "alert.firing"} <= {record["kind"] for record in wanted}
    assert some.stderr == everything.stderr
    wrong = pfse("replay", feed, "--only", "alarms")
    assert (wrong.exit_code, "unknown kind 'alarms'; give one of episodes" in wrong.stderr) == (2, True)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ((), "The chains that were found are routines, such as A (Door open) → B → C."),
        (("--warm-up", 86400), "The input ends within the warm_up of 1d,"),
        (("--warm-up", 0, "--alert-count", 100), "A (Door open) → B on pump came too seldom"),
    ],
)
def test_a_replay_with_no_alert_says_why(feed, options, reason):
    table = feed.with_name("codes.csv")
    table.write_text("code,Description\nA,Door open\n")
    summary = pfse("replay", feed, "--dimension", table, *options).stderr
    assert reason in summary.partition("Nearest misses:")[2], summary


def test_the_report_never_overwrites_the_input(feed):
    assert pfse("replay", feed, "--report", feed).exit_code == 2
    assert feed.read_text() == lines_of(EVENTS)


def test_a_stray_date_does_not_lengthen_the_input(tmp_path):
    rows = "".join(f"pump,A,{at},1\n" for at in (5, *range(1_800_000_000, 1_800_036_000, 60)))
    (tmp_path / "feed.csv").write_text(f"source,type,time,probability\n{rows}")
    assert "a day over 10.0 hours" in pfse("replay", tmp_path / "feed.csv", "--time-unit", "s").stderr
