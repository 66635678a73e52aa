"""What alerting remembers over days: history, broken routines and slow chains. Default windows."""

import msgspec
import numpy as np
import pytest

from pfse import Events
from pfse.chains import LinkCandidate
from stream_app.engine.analysers.alerts.detectors.chains.history import LinkHistory
from stream_app.engine.analysers.alerts.detectors.chains.parameters import ChainParameters
from stream_app.engine.analysers.recent import RecentEvents
from stream_app.engine.analysers.window import Window
from stream_app.settings import Settings
from tests.support.alerts import MINUTE as M
from tests.support.alerts import alerts, cycle, noise, story
from tests.support.engine import DAY, HOUR, Worker, chain, of_kind, stamp

HOURLY = {"window": "1h", "every": "5m"}


def heartbeat(days):
    return [("pump", "alive", at, 1) for at in range(0, int(days * DAY), 1700)]


def spells(*starts):
    """Forty minutes of A → B → C from each of these hours."""
    return [event for hour in starts for event in cycle("ABC", hour * HOUR, hour * HOUR + 40 * M, 60)]


def openings(events):
    kinds = [each.split()[0] for each in story(alerts(events, **HOURLY)) if "updated" not in each]
    assert kinds[1::2] == ["resolved"] * (len(kinds) // 2)
    return kinds[::2]


@pytest.mark.parametrize(
    ("hours", "expected"),
    [
        ((3, 27), ["firing", "recurred"]),
        ((3, 75), ["firing", "firing"]),
        ((3, 6, 9, 12, 90), ["firing", "recurred", "recurred", "recurred", "firing"]),
        ((3, 27, 51, 75, 150), ["firing", "recurred", "recurred", "recurred", "firing"]),
    ],
)
def test_a_return_within_30_hours_is_the_same_incident_and_a_later_one_is_new(hours, expected):
    assert openings(heartbeat(8) + spells(*hours)) == expected


@pytest.mark.parametrize("others", [heartbeat(3), noise(3 * DAY, 0.02), []], ids=["quiet", "noisy", "silent"])
def test_a_chain_that_ran_only_in_the_warm_up_alerts_when_it_is_back_days_later(others):
    def runs(start, minutes):
        return cycle(["n0", "n1", "n2"], start, start + minutes * M, 60)

    assert story(alerts(others + runs(300, 30) + runs(2 * DAY, 30), **HOURLY))[0].startswith("firing")
    assert alerts(others + runs(300, 30) + runs(20 * HOUR, 30) + runs(2.5 * DAY, 30), **HOURLY) == []
    assert alerts(others + runs(300, 80) + runs(2 * DAY, 30), **HOURLY) == []


def test_rare_links_are_no_news_on_a_source_that_has_many():
    alarms = noise(DAY, 1 / 60, types=40)
    waits = np.random.default_rng(0).uniform(1, 9, len(alarms))
    cleared = [(s, f"{t}_normal", at + wait, 1) for (s, t, at, _), wait in zip(alarms, waits, strict=True)]
    assert alerts([(s, t, at, 1) for s, t, at, _ in alarms] + cleared, **HOURLY) == []


def test_a_routine_outlasts_a_holiday_and_no_warm_up_follows_it():
    back = 15 * DAY
    events = cycle("RS", 0, 2 * HOUR) + cycle("RS", back, back + 2 * HOUR) + cycle("AB", back, back + 20 * M)
    assert story(alerts(events, **HOURLY)) == ["firing AB", "resolved AB"]


def test_a_fault_that_goes_on_for_days_stays_firing():
    assert story(alerts(heartbeat(4) + cycle("AB", 3 * HOUR, 4 * DAY, 240), **HOURLY)) == ["firing AB"]


def history_at(seconds, baselines):
    return LinkHistory(baselines, ChainParameters.of(Settings()), seconds * 10**9, seconds * 10**9)


def test_the_usual_excess_follows_a_day_late_and_by_small_steps():
    baselines, pair = {}, ("A", "B")
    for now, excess in [(0, 2), (HOUR, 3), (2 * HOUR, 2)]:
        history_at(now, baselines).note(LinkCandidate(*pair, 1, excess))
    assert [history_at(now, baselines).usual(pair) for now in (DAY - 1, DAY)] == [0, 3]
    history_at(DAY, baselines).note(LinkCandidate(*pair, 1, 6))
    assert [history_at(now, baselines).usual(pair) for now in (DAY + HOUR, 2 * DAY)] == [3, 4.75]


def test_a_full_history_keeps_its_busiest_links():
    history = history_at(0, {})
    most = history.parameters.most_links
    for excess in range(1, most + 11):
        history.learn(LinkCandidate("A", str(excess), 1), excess)
    history.forget(0)
    assert sorted(each.usual for each in history.baselines.values()) == list(range(11, most + 11))


def test_the_log_stays_bounded_and_keeps_its_rare_types():
    worker = Worker(min_count=10**6, **HOURLY)
    events = sorted(noise(6 * HOUR, rate=1) + heartbeat(0.25), key=lambda event: event[2])
    worker.feed(events, at=6 * HOUR)
    [analyser] = (a for a in worker.engine.sources["pump"].analysers.members if a.name == "alerts")
    [[_, *chunks]] = analyser.save(whole=True).logs.values()
    assert RecentEvents.room / 2 < sum(map(len, chunks)) < 1.25 * RecentEvents.room
    first = chunks[0]
    assert "n0" in first.complete_from
    assert np.count_nonzero(np.frombuffer(first.codes, np.int32) == first.names.index("alive")) >= 12


SLOW_CHAIN = noise(18 * HOUR, 0.01) + [
    ("pump", step, round(at + 100 * place), 1)
    for at in 2 * HOUR + np.random.default_rng(0).uniform(900, 1500, 30).cumsum()
    for place, step in enumerate("AB")
]


@pytest.mark.parametrize(("seed", "room"), [(0, 10_000), (1, 60), (2, 25), (3, 5)])
def test_the_log_has_the_latest_events_of_each_type(seed, room, monkeypatch):
    monkeypatch.setattr(RecentEvents, "room", room)
    random, recent = np.random.default_rng(seed), RecentEvents(horizon=10**6)
    rows = [(f"t{random.zipf(1.5) % 12}", time, random.random()) for time in range(300)]

    def window(start, end):
        events = Events(*zip(*rows[start:end], strict=True))
        return Window("pump", start, end, events, events, None, 0, 0, None)

    for start in range(0, 280, 20):
        recent.add(window(start, start + 20).events, start, start + 20)
    log = recent.log(window(280, 300))
    kept = list(zip([log.names[code] for code in log.codes], log.times, log.probabilities, strict=True))
    assert len(kept) <= room + 20
    assert bool(log.complete_from) == (room < 280)
    whole = [row for row in rows if row[0] in log.names and row[1] > log.start_of(row[0])]
    assert set(whole) <= set(kept) <= set(rows)
    assert all(time >= log.start_of(name) for name, time, _ in kept)


@pytest.mark.parametrize("seed", range(4))
def test_the_log_is_saved_without_the_names_of_absent_types_and_comes_back_whole(seed):
    random, recent, saves = np.random.default_rng(seed), RecentEvents(horizon=150), []
    rows = [(f"t{time // 40 + random.zipf(2) % 5}", time, random.random()) for time in range(400)]

    def listed(log):
        events = log.events()
        return [
            *zip([events.names[c] for c in events.codes], events.times, events.probabilities, strict=True)
        ]

    for end in range(5, 401, 5):
        recent.add(Events(*zip(*rows[max(end - 60, 0) : end], strict=True)), end - 5, end)
        saves += recent.save(whole=False)
        assert listed(RecentEvents(150, saves)) == listed(recent) == rows[end - len(listed(recent)) : end]
        assert min(end, 150) <= len(listed(recent)) <= 150 + 20
    for chunk in filter(None, saves):
        assert set(np.frombuffer(chunk.codes, np.int32)) == set(range(len(chunk.names)))


def test_a_slow_chain_says_what_time_and_span_its_numbers_cover():
    firing = alerts(SLOW_CHAIN, **HOURLY)[0]
    assert (firing["episode"], firing["typical_gaps"]) == (["A", "B"], [100])
    assert 100 <= firing["max_span"] <= 200
    covered = [e for e in SLOW_CHAIN if firing["window_start"] <= stamp(e[2]) < firing["window_end"]]
    assert firing["expected_count"] == sum(event[1] == "B" for event in covered) >= 10


def test_restarts_change_no_record_of_a_slow_chain():
    events, worker = sorted(SLOW_CHAIN, key=lambda event: event[2]), Worker(**HOURLY)
    for start in range(0, len(events), 11):
        worker.feed(events[start : start + 11], at=events[start][2])
        worker.restart()
    actual = [record for record in worker.finish() if "incident" in record]
    assert story(actual) == ["firing AB", "resolved AB"]
    assert msgspec.json.encode(actual) == msgspec.json.encode(alerts(events, **HOURLY))


HEALTHY = noise(7 * HOUR, 0.02) + cycle("PQRS", 0, 2 * HOUR, 60) + cycle("PQRS", 4 * HOUR, 7 * HOUR, 60)


def test_a_routine_that_loses_a_step_alerts_once_and_resolves_when_it_is_back():
    firing, resolved = alerts(HEALTHY + cycle("PQS", 2 * HOUR, 4 * HOUR, 60), **HOURLY)
    assert (firing["reason"], firing["episode"]) == ("missing_step", list("PQS"))
    assert firing["routine"] == list("PQRS")
    assert firing["summary"] == "On pump, the routine P → Q → R → S has lost its step R."
    assert (resolved["cause"], resolved["window_end"] > stamp(4 * HOUR)) == ("stopped", True)


def test_a_muted_routine_cannot_break():
    assert alerts(HEALTHY + cycle("PQS", 2 * HOUR, 4 * HOUR, 60), ignore="R", **HOURLY) == []


def test_a_routine_that_keeps_an_exact_period_can_lose_a_step_too():
    events = chain(0, 2 * HOUR, 90, types="PQRS") + chain(2 * HOUR, 3 * HOUR, 90, types="PQS")
    assert [record["reason"] for record in alerts(events, **HOURLY)] == ["missing_step"]


def test_a_routine_that_slows_down_alerts_once():
    starts = [at for _, step, at, _ in cycle("P", 2 * HOUR, 4 * HOUR, 60)]
    slow = [("pump", step, at + 2.5 * place, 0.95) for at in starts for place, step in enumerate("PQRS")]
    firing, _ = alerts(HEALTHY + slow, **HOURLY)
    assert (firing["reason"], firing["typical_gaps"]) == ("slower", pytest.approx([2.5] * 3, abs=0.01))
    assert firing["usual_gaps"] == pytest.approx([1] * 3, abs=0.25)


def test_a_routine_that_pauses_is_not_broken():
    assert not of_kind(alerts(HEALTHY, **HOURLY), "alert.firing")
