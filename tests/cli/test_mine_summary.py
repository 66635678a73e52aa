import csv
import io

import pytest

from tests.support.cli import json_lines, pfse


@pytest.fixture
def feed(tmp_path):
    """The pump has a cycle of seven steps and a rarer pair. On the door two types share their timestamp."""
    rows = [("pump", step, 100 * n + i) for n in range(40) for i, step in enumerate("abcdefg")]
    rows += [("pump", step, 200 * n + 40 + i) for n in range(20) for i, step in enumerate(["=x", "y"])]
    rows += [("door", step, 70 * n + lag) for n in range(30) for step, lag in (("p", 0), ("q", 0), ("r", 2))]
    path = tmp_path / "feed.csv"
    path.write_text("source,type,time,probability\n" + "".join(f"{s},{t},{at},1\n" for s, t, at in rows))
    return path


def chains(feed, *options):
    result = pfse("mine", feed, "--summary", "--format", "jsonl", *options)
    assert result.exit_code == 0, result.stderr
    return ["".join(row["episode"]) for row in json_lines(result.stdout)]


def test_each_format(feed):
    table = pfse("mine", feed, "--summary")
    assert "pump: 2 chains, 100.0% of its events" in table.stdout and "Chains: 3 in 2 sources" in table.stderr
    assert " ".join(table.stdout.splitlines()[2].split()) == "100.0% 30 3s 1.000000 30.0 p + q → r"
    assert json_lines(pfse("mine", feed, "--summary", "--format", "jsonl").stdout)[0] == {
        "source": "door",
        "episode": ["p", "q", "r"],
        "together": [["p", "q"]],
        "share": 1,
        "occurrences": 30,
        "max_span": 3,
        "probability": 1,
        "expected_count": 30,
    }
    rows = csv.DictReader(io.StringIO(pfse("mine", feed, "--summary", "--format", "csv").stdout))
    assert [(row["episode"], row["share"]) for row in rows] == [
        ("p + q → r", "1.0"),
        ("a → b → c → d → e → f → g", "0.875"),
        ("'=x → y", "0.125"),
    ]


def test_the_other_options_select_among_the_chains(feed, tmp_path):
    assert chains(feed, "--top", 1) == chains(feed, "--min-length", 3) == ["pqr", "abcdefg"]
    assert (
        chains(feed, "--source", "pump", "--without-type", "a") == chains(feed, "--with-type", "y") == ["=xy"]
    )
    assert chains(feed, "--min-count", 35) == ["abcdefg"]
    (config := tmp_path / "pfse.toml").write_text("max_length = 3\n")
    assert "abcdefg" in chains(feed, "--config", config)
    assert "A lower --min-count" in pfse("mine", feed, "--summary", "--min-count", 50).stderr


@pytest.mark.parametrize(
    "option",
    [
        *("--pool", "--maximal", "--max-length 3", "--max-span none", "--work-budget 9"),
        *("--method paper-exact", "--frequency distinct"),
    ],
)
def test_options_that_would_be_ignored_are_refused(feed, option):
    result = pfse("mine", feed, "--summary", *option.split())
    assert result.exit_code == 2 and f"--summary cannot be combined with {option.split()[0]}" in result.stderr


def test_thousands_of_episodes_point_to_the_summary(feed, tmp_path):
    rows = "".join(f"t{step},{100 * n + step / 2},1\n" for n in range(10) for step in range(13))
    (path := tmp_path / "cycle.csv").write_text("type,time,probability\n" + rows)
    assert "--summary" in pfse("mine", path, "--with-type", "t0", "--with-type", "t12", "--top", 1).stderr
    assert "--summary" not in pfse("mine", feed).stderr
