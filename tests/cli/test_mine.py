import csv
import io

import pytest

from tests.support.cli import json_lines, pfse


@pytest.fixture
def feed(tmp_path):
    """Two sources. The pump has a chain every minute and a fan that runs at its own pace."""
    rows = [
        ("pump", step, 60 * minute + i)
        for minute in range(40)
        for i, step in enumerate(["hot", "dry", "stop"])
    ]
    rows += [("pump", "fan", 7.5 + 13 * i) for i in range(180)]
    rows += [("door", "open", 100 * i) for i in range(12)]
    path = tmp_path / "feed.csv"
    path.write_text("source,type,time,probability\n" + "".join(f"{s},{t},{at},0.99\n" for s, t, at in rows))
    return path


def episodes(path, *options):
    result = pfse("mine", path, "--format", "jsonl", *options)
    assert result.exit_code == 0, result.stderr
    return [" ".join(row["episode"]) for row in json_lines(result.stdout)]


def test_each_source_is_mined_on_its_own(feed):
    result = pfse("mine", feed, "--format", "jsonl")
    rows = {(row["source"], *row["episode"]): row for row in json_lines(result.stdout)}
    assert rows["pump", "hot", "dry", "stop"]["expected_count"] == pytest.approx(40 * 0.99**3)
    assert rows["door", "open"]["probability"] == pytest.approx(
        0.99**12 + 12 * 0.99**11 * 0.01 + 66 * 0.99**10 * 1e-4
    )
    assert [key for key in rows if key[0] == "door"] == [("door", "open")]
    assert "312 read, 312 accepted, 0 merged, 0 rejected" in result.stderr


def test_the_table_ranks_by_surprise(feed):
    lines = pfse("mine", feed, "--source", "pump").stdout.splitlines()
    starred = [line.partition(" * ")[2] for line in lines[2:6]]
    assert sorted(starred) == ["dry → stop", "hot → dry", "hot → dry → stop", "hot → stop"]
    assert not any(" * " in line for line in lines[6:])


def test_the_distinct_count_alone_and_pooled(tmp_path):
    rows = "".join(f"{source},{name},{at},1\n" for source in "uv" for at, name in enumerate("aabb"))
    (path := tmp_path / "feed.csv").write_text("source,type,time,probability\n" + rows)
    assert "a b" not in episodes(path, "--min-count", 2)
    assert "a b" in episodes(path, "--min-count", 2, "--frequency", "distinct")
    assert "a b" in episodes(path, "--min-count", 4, "--frequency", "distinct", "--pool")


def test_filters(feed):
    assert episodes(feed, "--maximal", "--without-type", "fan") == ["open", "hot dry stop"]
    assert episodes(feed, "--min-length", 3, "--without-type", "fan") == ["hot dry stop"]
    assert set(episodes(feed, "--with-type", "hot", "--with-type", "stop", "--max-length", 2)) == {"hot stop"}
    assert len(episodes(feed, "--top", 2)) == 3


def test_the_seismic_answers(data, tmp_path):
    header, *lines = (data / "seismic_picks.csv").read_text().splitlines()
    path = tmp_path / "hour.csv"
    path.write_text("\n".join([header, *(line for line in lines if "2020-10-01T00:" in line)]))
    result = pfse("mine", path, "--source", "CI.BOM..HH", "--min-count", 5, "--format", "jsonl")
    (row,) = [row for row in json_lines(result.stdout) if len(row["episode"]) > 1]
    assert row["episode"] == ["P", "S"]
    assert (row["probability"], row["expected_count"]) == pytest.approx((0.934003303, 7.354077), abs=1e-6)


def test_names_stay_text_in_a_terminal_and_a_spreadsheet(tmp_path):
    path = tmp_path / "feed.csv"
    path.write_text('source,type,time,probability\n"=1+1","@x\x1b[2J[bold]",1,1\n')
    table = pfse("mine", path, "--min-count", 1).stdout
    assert "@x\\x1b[2J[bold]" in table
    (row,) = csv.DictReader(io.StringIO(pfse("mine", path, "--min-count", 1, "--format", "csv").stdout))
    assert (row["source"], row["episode"]) == ("'=1+1", "'@x\\x1b[2J[bold]")


def test_a_search_that_runs_out_prints_what_it_has_and_exits_3(feed):
    result = pfse("mine", feed, "--work-budget", 100_000, "--format", "jsonl")
    assert result.exit_code == 3
    assert "work_budget ran out for source 'pump'" in result.stderr
    assert ["open"] in [row["episode"] for row in json_lines(result.stdout)]


@pytest.mark.parametrize("command", ["mine", "replay"])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "feed.csv: No such file"),
        ("source,time,probability\na,1,1\n", "has no column 'type'"),
        (
            "type,time,probability\nA,1,1\nA,2,1.5\n",
            "line 3: field 'probability': '1.5' is not between 0 and 1",
        ),
    ],
)
def test_bad_input_gives_one_message_and_exits_2(tmp_path, command, content, message):
    path = tmp_path / "feed.csv"
    if content is not None:
        path.write_text(content)
    result = pfse(command, path)
    assert (result.exit_code, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert message in line


@pytest.mark.parametrize("option", ["--source", "--with-type", "--without-type"])
def test_a_misspelt_name_is_an_error(feed, option):
    result = pfse("mine", feed, option, "pmup")
    assert result.exit_code == 2
    assert "'pmup'" in result.stderr


@pytest.mark.parametrize("command", ["mine", "replay"])
def test_types_that_the_dimension_table_lacks_are_named(feed, tmp_path, command):
    table = tmp_path / "kinds.csv"
    table.write_text("type,kind\nhot,heat\ndry,heat\nstop,halt\n")
    result = pfse(command, feed, "--dimension", table, "--level", "kind")
    assert "so without a class: fan, open" in result.stderr
    assert "halt" in result.stdout


def test_a_default_probability_does_not_hide_a_misspelt_field(tmp_path):
    path = tmp_path / "feed.jsonl"
    path.write_text('{"type": "A", "time": 1}\n{"type": "A", "time": 2, "odds": 0.2}\n')
    options = ("--default-probability", 1, "--min-count", 1, "--probability-field")
    assert episodes(path, *options, "odds") == ["A"]
    assert "no event has a field 'odsd'" in pfse("mine", path, *options, "odsd").stderr


@pytest.mark.parametrize(
    ("pattern", "first", "second", "lacking"),
    [("%H:%M:%S", "23:59:59", "00:00:01", "date"), ("%b %d %H:%M", "Oct 31 23:59", "Mar 01 00:00", "year")],
)
def test_times_that_wrap_around_are_refused(tmp_path, pattern, first, second, lacking):
    path = tmp_path / "feed.csv"
    path.write_text(f"type,time,probability\nA,{first},1\nB,{second},1\n")
    assert (
        f"lines 2 and 3: time_format has no {lacking}" in pfse("mine", path, "--time-format", pattern).stderr
    )


def test_window_is_how_far_an_id_reaches(tmp_path):
    path = tmp_path / "feed.csv"
    path.write_text("type,time,probability,id\nA,0,1,x\nA,40,1,x\n")
    assert "1 merged" in pfse("mine", path, "--id-field", "id").stderr
    assert "0 merged" in pfse("mine", path, "--id-field", "id", "--window", "30s").stderr


@pytest.mark.parametrize(("name", "start"), [("a.csv.gz", b"\x1f\x8b"), ("a.tsv", b"source\ttype")])
def test_generated_files_are_what_their_names_say(tmp_path, name, start):
    pfse("generate", "paper", "--length", 5, "--output", tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)
    assert pfse("mine", tmp_path / name).exit_code == 0


def test_pool_adds_up_the_sources_of_each_fleet(tmp_path):
    rows = [(f"pump-{n}", "pumps", 100 * n) for n in range(3)] + [
        ("pump-0", "pumps", 900),
        ("fan", "fans", 0),
    ]
    lines = [f"{s},{f},{t},{time + lag},1" for s, f, time in rows for t, lag in (("A", 1), ("B", 2))]
    path = tmp_path / "events.csv"
    path.write_text("\n".join(["source,model,type,time,probability", *lines]))
    options = ["mine", path, "--pool", "--fleet-field", "model", "--min-count", 4, "--min-length", 2]
    (row,) = json_lines(pfse(*options, "--format", "jsonl").stdout)
    assert (row["source"], row["episode"], row["expected_count"]) == ("pumps", ["A", "B"], 4)
    assert (row["sources"], row["largest_source"], row["largest_share"]) == (3, "pump-0", 0.5)
    assert "3      50%" in pfse(*options).stdout
    assert pfse(*options, "--format", "csv").stdout.endswith(",3,pump-0,0.5\n")
    assert "needs the optimized method" in pfse(*options, "--method", "paper-exact").stderr
