"""`pfse generate` and `pfse explain`."""

import json
from itertools import islice

import numpy as np
import pytest

from pfse.synthetic import plant
from pfse.synthetic.feed import HOUR, START
from stream_app.ingest.files import read_events
from stream_app.model.records import timestamp
from stream_app.settings import Settings
from tests.support.alerts import MINUTE as M
from tests.support.alerts import cycle, noise, write_csv
from tests.support.cli import json_lines, pfse
from tests.support.engine import ORIGIN
from tests.support.paging import once, working


def test_the_plant_feed_keeps_its_promises():
    feed, calm = plant.generate(3), plant.generate(3, faults=False)
    assert (np.diff(feed.time) >= 0).all()
    assert not (feed.time % 10**6).any()
    assert (len(feed.faults), len(feed.routines), calm.faults) == (8, 12, ())
    assert set(calm.time) < set(feed.time)
    assert 1 < len(calm.time) / (36 * 3600) < 1.6
    for fault in feed.faults:
        assert START + 2 * HOUR <= fault.start < fault.end <= START + 4 * HOUR
        assert 3 <= len(set(fault.episode)) == len(fault.episode) <= 5
        for step in fault.episode:
            source, type_ = feed.sources.index(fault.source), feed.types.index(step)
            with_it, without = (
                np.count_nonzero((f.source == source) & (f.type == type_) & (f.probability >= 0.8))
                for f in (feed, calm)
            )
            assert with_it - without in (60, 120)
            assert without > 0


def test_the_endless_feed_goes_on_having_faults():
    parts = list(islice(plant.endless(1, sources=4), 12))
    assert [len(part.faults) for part in parts] == [0] + [1] * 11
    assert (np.diff(np.concatenate([part.time for part in parts])) >= 0).all()


@pytest.mark.parametrize("name", ["feed.csv", "feed.jsonl"])
def test_generate_writes_the_feed_and_its_truth(tmp_path, name):
    truth = tmp_path / "truth.json"
    done = pfse(
        "generate", "--seed", 4, "--sources", 1, "--hours", 5, "-o", tmp_path / name, "--truth", truth
    )
    assert (done.exit_code, done.stdout) == (0, "")
    feed, batch = plant.generate(4, 1, 5), read_events(tmp_path / name, Settings()).batch
    assert batch.time.tolist() == feed.time.tolist()
    assert batch.probability.tolist() == feed.probability.tolist()
    assert [batch.types[code] for code in batch.type] == [feed.types[code] for code in feed.type]
    [fault], [written] = feed.faults, json.loads(truth.read_text())["faults"]
    assert (written["episode"], written["start"]) == (list(fault.episode), timestamp(fault.start))


def test_generate_offers_the_papers_sequences():
    rows = json_lines(pfse("generate", "paper", "--length", 50, "--per-slot", 3, "--format", "jsonl").stdout)
    assert {row["time"] for row in rows} == set(range(1, 51))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["paper", "--hours", 3], "--hours is not an option"),
        (["paper", "--distribution", "cauchy"], "distribution must be"),
        (["paper", "--length", 10**9], "past the limit"),
        (["--truth", "missing/truth.json"], "there is no folder"),
        (["--truth", "same", "--output", "same"], "the same file"),
    ],
)
def test_generate_refuses_before_it_writes(arguments, message):
    done = pfse("generate", *arguments)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr


@pytest.fixture(scope="module")
def feed(tmp_path_factory):
    events = noise(100 * M) + cycle("RS", 0, 100 * M) + cycle("ABC", 30 * M, 60 * M) + cycle("VW", 0, 30)
    return write_csv(tmp_path_factory.mktemp("explain") / "feed.csv", events)


def explain(*arguments):
    done = pfse("explain", *arguments, "--window", "20m")
    assert done.exit_code == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("arguments", "test"),
    [
        (["V", "W"], "frequent"),
        (["n0", "n1", "--min-count", 3], "surprising"),
        (["n0"], "flood"),
        (["A", "B", "--ignore", "B"], "not ignored"),
        (["A", "B", "--warm-up", "2h"], "after warm-up"),
        (["R", "S"], "not routine"),
    ],
)
def test_explain_names_the_test_that_an_episode_fails(feed, arguments, test):
    assert explain(feed, *arguments).endswith(f'It does not alert: it fails the test "{test}".\n')


def test_explain_agrees_with_replay_and_mine(feed):
    records = [r for r in json_lines(pfse("replay", feed, "--window", "20m").stdout) if "incident" in r]
    first, last = records[0], records[-1]
    text = explain(feed, "A → B", "→", "C")
    assert f"fired {first['window_end']}, resolved {last['window_end']}, named A → B → C" in text
    [row] = [
        r for r in json_lines(pfse("mine", feed, "--format", "jsonl").stdout) if r["episode"] == list("ABC")
    ]
    assert f"against {row['chance_count']:.1f} by chance, p-value {row['p_value']:.2g}" in text
    text = explain(feed, *first["episode"], "--at", first["window_end"])
    assert f"Expected count: {first['expected_count']:.6f}" in text
    assert first["summary"] in text


def test_explain_charts_the_distribution(tmp_path):
    rows = [("s", "A", 1, 0.6), ("s", "A", 2, 0.7), ("s", "B", 2, 0.8), ("s", "B", 3, 1), ("s", "C", 4, 1)]
    text = explain(write_csv(tmp_path / "table.csv", rows), "A", "B", "--min-count", 1)
    assert "Pr(count ≥ 1) = 0.880000: not frequent" in text
    assert [line.split()[:3] for line in text.splitlines() if "█" in line] == [
        ["0", "0.120", "1.000"],
        ["1", "0.880", "0.880"],
    ]


def test_explain_follows_a_source_across_a_long_silence(tmp_path):
    days = 30 * 86400
    path = write_csv(tmp_path / "gap.csv", cycle("XY", 0, 30 * M) + cycle("AB", days, days + 30 * M))
    assert 'fails the test "not routine"' in explain(path, "X", "Y")
    assert "It alerts" in explain(path, "A", "B")


def test_explain_keeps_names_as_text(tmp_path):
    path = write_csv(tmp_path / "names.csv", cycle(("\x1b[31mred", "[bold]"), 0, 600))
    text = explain(path, "\x1b[31mred", "[bold]")
    assert "\\x1b[31mred → [bold]" in text
    assert "\x1b" not in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["A", "n00"], "did you mean n0?"),
        (["A", "--source", "fan"], "no source 'fan'"),
        (["A", "--at", "noon"], "is not a time"),
        (["A", "--at", "2001-01-01"], "is empty"),
        (["→"], "1 to 100 steps"),
    ],
)
def test_explain_says_what_is_wrong(feed, arguments, message):
    done = pfse("explain", feed, *arguments)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr


def test_explain_gives_the_known_seismic_answer(data):
    file, hour = data / "seismic_picks.csv", ["--at", "2020-10-01T01:00:00Z", "--min-count", 5]
    assert "Choose one with --source" in pfse("explain", file, "P", "S").stderr
    text = pfse("explain", file, "--source", "CI.BOM..HH", "P", "S", *hour).stdout
    assert "Expected count: 7.354077\nPr(count ≥ 5) = 0.934003" in text


def test_explain_covers_rare_types_floods_and_what_was_left_to_the_fleet(tmp_path):
    events = (
        working("pump", 16 * 60 * M)
        + once("pump", "XYZ", 14 * 60 * M)
        + once("pump", "UVW", 15 * 60 * M, 0.55)
    )
    events += [("pump", "n3", 5 * 60 * M + second, 1.0) for second in range(100)]
    events += [("meter", "n0", 0, 1.0), *once("meter", "EFG", 14 * 60 * M)]
    file = write_csv(tmp_path / "feed.csv", [(s, t, ORIGIN + at, p) for s, t, at, p in events])

    def explained(source, *types):
        return pfse("explain", file, *types, "--source", source).stdout

    assert "It alerts, in 1 incident" in (rare := explained("pump", "Z", "X"))
    assert "Rarity: of 192 periods of 5m\n  1 have Z" in rare and "X (new), Y (new), Z (new)" in rare
    assert "FAIL  together       they came within 4s" in explained("pump", "U", "V", "W")
    assert "but a source this young needs 410" in explained("pump", "n3")
    assert "It opens a problem if siblings bear it out" in explained("meter", "E", "F", "G")
    summary = pfse("replay", file, "--only", "alerts", "--ignore", "X, Y, Z").stderr
    assert "n3 on pump was too small a burst" in summary


def test_explain_agrees_with_replay_on_a_flood_of_tied_readings(tmp_path):
    events = working("pump", 360 * M) + [
        ("pump", "n3", 300 * M + 10 + step // 750, 1.0) for step in range(3000)
    ]
    file = write_csv(tmp_path / "feed.csv", [(s, t, ORIGIN + at, p) for s, t, at, p in events])
    [firing] = json_lines(pfse("replay", file, "--only", "alert.firing").stdout)
    assert firing["summary"].endswith("It began at 2026-03-01T05:00:10Z.")
    assert firing["summary"] in pfse("explain", file, "n3").stdout


def test_explain_lists_only_the_incidents_that_name_the_pair(tmp_path):
    """X is a step of too few of the fault's runs to be in its name. The pump later stops sending."""
    fault = cycle("AB", 120 * M, 180 * M, 30)
    extra = [("pump", "X", at + 1, 1.0) for _, name, at, _ in fault[1::6]]
    rows = [
        *cycle("RS", 0, 360 * M, 60),
        *fault,
        *extra,
        *cycle("X", 0, 360 * M, 300),
        ("pump", "R", 720 * M, 1.0),
    ]
    file = write_csv(tmp_path / "feed.csv", [(s, t, ORIGIN + at, p) for s, t, at, p in rows])
    own, absorbed, normal = (pfse("explain", file, *pair).stdout for pair in ("AB", "BX", "RS"))
    assert "It alerts, in 1 incident:" in own and "named A → B" in own
    assert "No incident is named after it. Its events were taken for part of 1 other:" in absorbed
    assert "It does not alert" in normal


def explained_fleet(tmp_path, runs):
    """What explain says of A → B → C on the source pump, among three siblings. `runs` gives a source's."""
    events = [
        (name, *each[1:])
        for seed, name in enumerate(("pump", "fan", "mill", "saw"))
        for each in (*noise(480 * M, 0.02, seed=seed), *cycle("RS", 0, 480 * M, 120, seed), *runs(name))
    ]
    file = write_csv(tmp_path / "fleet.csv", events)
    return pfse("explain", file, "A", "B", "C", "--source", "pump").stdout


def test_explain_says_that_a_chain_pages_though_it_was_learned_in_the_warm_up(tmp_path):
    text = explained_fleet(tmp_path, lambda name: cycle("ABC", 0, 480 * M, 100) if name == "pump" else ())
    assert ", and went on afterwards" in text
    assert 'fails the test "not routine".\n\nIt pages, in the problem' in text


def test_explain_names_the_siblings_that_keep_an_alert_from_paging(tmp_path):
    text = explained_fleet(tmp_path, lambda name: cycle("ABC", 300 * M * (name == "pump"), 480 * M, 100))
    assert "It alerts, in 1 incident" in text
    assert "It does not page: no problem has it.\n  It is a routine of fan, mill, saw." in text


def test_explain_blames_the_warm_up_for_a_chain_that_came_only_then(tmp_path):
    def runs(name):
        return [*cycle("ABC", 0, 30 * M, 100), ("pump", "C", 420 * M, 1.0)]

    assert 'fails the test "after warm-up"' in explained_fleet(tmp_path, runs)


def test_explain_says_when_the_steps_are_too_far_apart(tmp_path):
    def runs(name):
        return [("pump", "ABC"[n % 3], 60 * M + 1000 * n + n**2, 1.0) for n in range(21)]

    assert "never occurs within max_span (10s), nor stands out at gaps up to 7m 30s" in explained_fleet(
        tmp_path, runs
    )
