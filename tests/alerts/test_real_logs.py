"""Alerts on real logs, scored as `python -m benchmarks.alerts real` scores them, and recounted."""

import tomllib
from collections import Counter, defaultdict

import pytest

from benchmarks import labelled
from stream_app import Pipeline
from stream_app.cli.loading import load
from stream_app.settings import Settings
from stream_app.settings.values import MINUTE
from tests.support.cli import pfse
from tests.support.needs import data_folder
from tests.support.recount import STOPS, recounted


def test_the_score_folds_false_alerts_and_counts_a_fault_once():
    alerts = [("a", minute * MINUTE) for minute in (0, 10, 20, 100, 105)] + [("b", 100 * MINUTE)]
    faults = [("a", 95 * MINUTE, 110 * MINUTE), ("a", 200 * MINUTE, 210 * MINUTE)]
    assert labelled.score(alerts, faults, 15 * MINUTE) == (Counter(a=1), Counter(a=2, b=1))


@pytest.fixture
def replayed(tmp_path, monkeypatch):
    """Replays a real log with its suggested config. Every figure of its problems and report is recounted."""

    def replay(name, sources=(), **settings):
        file = data_folder() / f"{name}.csv"
        config = labelled.suggested_config(file, **settings)
        if sources:
            header, *rows = file.read_text().splitlines(keepends=True)
            file = tmp_path / file.name
            file.write_text(header + "".join(row for row in rows if row.partition(",")[0] in sources))
        records, recount = recounted(file, tmp_path, monkeypatch, config)
        assert recount.checked["routine"] + recount.checked["source total"] > 0
        return records

    return replay


def scored(records, log):
    return labelled.score(labelled.alerts_in(records), labelled.faults_of(data_folder(), log), log.fold)


def problems_in(records):
    """The records of each problem."""
    lives = defaultdict(list)
    for record in (each for each in records if each.topic == "problems"):
        lives[record.problem].append(record)
    return list(lives.values())


def test_most_failures_of_the_cloud_are_caught_and_its_long_healthy_cycle_never_fires(replayed):
    records = replayed("cloud_events")
    caught, false = scored(records, labelled.CLOUD)
    assert caught.total() >= 50 and false.total() <= 14
    chains = [each.episode for each in records if each.topic == "alerts" and each.reason == "new"]
    assert chains and all(any(name.startswith("ERROR") for name in episode) for episode in chains)


def test_a_process_that_skips_a_step_or_swaps_two_is_caught(replayed):
    records = replayed("process_events", ("Skip", "Swap"), **labelled.PROCESS.settings)
    assert scored(records, labelled.PROCESS) == (Counter(Skip=1, Swap=1), Counter())


@pytest.mark.parametrize(("name", "most"), [("wireless_alarms", 80), ("seismic_picks", 4)])
def test_problems_stay_few(replayed, name, most):
    assert len(problems_in(replayed(name))) <= most


def test_the_microwave_alarms_have_few_problems_whose_peaks_are_of_their_own_chains(replayed):
    lives = problems_in(replayed("microwave_alarms"))
    assert len(lives) <= 72
    closed = [life[-1] for life in lives if life[-1].kind == "problem.closed"]
    assert all(each.peak_count >= 1 for each in closed if each.reason not in STOPS)
    [tied] = (each for each in closed if each.steps == (("0", "1", "15"),))
    assert (tied.peak_count, tied.source_count, tied.other_source_count) == (28, 3, 2)
    assert tied.summary.startswith("On 247, 0 + 1 + 15 has stopped")


def test_the_wind_farm_has_few_problems_that_keep_their_names_and_justify_their_pages(replayed):
    lives = problems_in(replayed("windfarm_events"))
    assert len(lives) <= 60
    for opened, last in ((life[0], life[-1]) for life in lives):
        then, now = opened.steps.types, last.steps.types
        assert then & now and (then <= now or now <= then or "It began as" in last.summary)
        if "by chance" in opened.summary:
            assert opened.expected_count >= 2.5 * opened.usual_count


@pytest.mark.parametrize(
    ("name", "source", "share"), [("windfarm_events", "T06", 0.55), ("microwave_alarms", None, 0.1)]
)
def test_episodes_move_no_alert_and_no_problem(name, source, share):
    """Some windows are mined only because an episode may fade in them."""
    file = data_folder() / f"{name}.csv"
    settings = Settings.of(tomllib.loads(pfse("suggest", file).stdout))
    batch = load([file], settings).batch
    batch = batch.take(batch.time < batch.time.min() + share * (batch.time.max() - batch.time.min()))
    batch = batch.take(batch.source == batch.sources.index(source)) if source else batch
    many, none = (
        {r.id: r for step in Pipeline(settings, min_count=count).replay(batch) for r in step.records}
        for count in (settings.min_count, 10**9)
    )
    assert "episodes" in {record.topic for record in many.values()}
    many, none = (
        {r.id: r for r in each.values() if r.topic in ("alerts", "problems")} for each in (many, none)
    )
    assert many and many == none


def test_a_long_cycle_gets_the_quicker_publish_and_a_min_count_that_cuts_no_window():
    file = data_folder() / "cloud_events.csv"
    settings = Settings.of(tomllib.loads(pfse("suggest", file).stdout))
    assert (settings.publish, settings.min_count) == ("all", 20)
    batch = load([file], settings).batch
    steps = Pipeline(settings).replay(batch.take(batch.source == 0).take(slice(5000)))
    assert {r.complete_to_length for step in steps for r in step.records if r.kind == "window.mined"} == {
        None
    }
