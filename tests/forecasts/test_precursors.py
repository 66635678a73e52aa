"""The search finds what was planted, and nothing where nothing was."""

import random
import statistics
from datetime import timedelta

import numpy as np
import pytest

from pfse import Events
from pfse.precursors import PrecursorError, find_precursors
from pfse.synthetic.maintenance import PLANTED, maintenance_log
from tests.support.forecasts import naive_forecasts, rows_of, sources_of

HOUR = 3600 * 10**9
DAY = 24 * HOUR


def found(rows, target="failure_*", within=2 * DAY, **options):
    return find_precursors(sources_of(rows), target, within, day=DAY, **options)


def poisson(rng, source, name, count, days=365, hours=range(24)):
    return [(source, name, rng.randrange(days) * DAY + rng.choice(hours) * HOUR, 1.0) for _ in range(count)]


@pytest.mark.parametrize(("seed", "uncertain"), [(1, False), (2, False), (3, True)])
def test_the_planted_precursors_are_the_only_rules_and_agree_with_a_recount(seed, uncertain):
    rows = rows_of(maintenance_log(seed, uncertain=uncertain))
    result, last = found(rows), rows[-1][2]
    assert sorted((rule.target, rule.precursor.steps) for rule in result) == sorted(
        (target, steps) for target, steps in PLANTED.items() if steps
    )
    for rule in result:
        made = naive_forecasts(rows, *rule.precursor, [rule.target], rule.within)
        scored = [each for each in made if each.time >= result.split and each.closes <= last]
        hits = [each for each in scored if each.credit >= 0.5]
        assert (rule.hits, rule.misses) == (len(hits), len(scored) - len(hits))
        right = sum(each.weight * each.credit for each in scored)
        assert rule.precision == pytest.approx(right / sum(each.weight for each in scored))
        assert rule.lead_time == statistics.median(each.closes - each.time for each in hits)
        later = [row for row in rows if row[1] == rule.target and row[2] >= result.split]
        warned = sum(
            p * max((f.weight for f in made if f.source == source and 0 < at - f.time <= 2 * DAY), default=0)
            for source, _, at, p in later
        )
        assert rule.recall == pytest.approx(warned / sum(row[3] for row in later))
        base_rate = sum(row[3] for row in later) * 2 * DAY / (100 * (last - result.split))
        assert rule.lift == pytest.approx(rule.precision / base_rate, rel=0.1)
        assert rule.precision_interval[0] < rule.precision < rule.precision_interval[1]


def test_with_the_targets_times_shuffled_there_is_no_rule():
    """The benchmark does this a hundred times."""
    assert not any(found(rows_of(maintenance_log(seed, shuffled=True))).rules for seed in range(10))


def test_all_three_kinds_of_precursor_are_found_for_one_target():
    rows = [(s, "failure" if t in PLANTED else t, *rest) for s, t, *rest in rows_of(maintenance_log(4))]
    assert {rule.precursor.steps for rule in found(rows, "failure")} == set(PLANTED.values()) - {()}


def test_a_worn_machine_is_no_precursor():
    rng, rows = random.Random(1), []
    for machine in range(100):
        wear = 20 if machine < 10 else 1
        rows += poisson(rng, machine, "error", 3 * wear) + poisson(rng, machine, "failure_x", wear)
        rows += poisson(rng, machine, "service", 12)
    assert not found(rows).rules


def test_a_daily_rhythm_is_no_precursor():
    rng, rows = random.Random(2), []
    for machine in range(50):
        rows += poisson(rng, machine, "error", 200, hours=[6, 7])
        rows += poisson(rng, machine, "failure_x", 50, hours=[8, 9])
    assert not found(rows, within=3 * HOUR).rules
    assert find_precursors(sources_of(rows), "failure_x", 3 * HOUR).rules


def test_a_heartbeat_does_not_predict_a_target_that_comes_in_bursts():
    rng = random.Random(3)
    rows = [("a", "beat", at * HOUR, 1.0) for at in range(365 * 24)]
    for _, _, at, _ in poisson(rng, "a", "", 20):
        rows += [("a", "failure_x", at + step * 2 * HOUR, 1.0) for step in range(10)]
    assert not found(rows, within=DAY).rules


def test_a_rule_that_stops_working_is_not_offered():
    rows = rows_of(maintenance_log(5))
    late = rows[len(rows) * 6 // 10][2]
    result = found([(s, t, at - 9 * DAY * (t in PLANTED and at > late), p) for s, t, at, p in rows])
    assert not result.rules
    assert sum(each.chosen for each in result.targets) >= 3


def test_a_precursor_of_any_of_several_rare_targets_is_found_under_the_wildcard():
    rng = random.Random(4)
    rows = [
        (s, f"failure_{rng.randrange(80)}" if t == "failure_bearing" else t, *rest)
        for s, t, *rest in rows_of(maintenance_log(6, machines=30))
        if t == "failure_bearing" or t not in PLANTED
    ]
    best = found(rows).rules[0]
    assert (best.precursor.episode, best.target) == (("vibration",), "failure_*")


def test_a_chain_of_three_is_found_among_many_types():
    rng, rows = random.Random(5), []
    for machine in range(40):
        for name in range(300):
            rows += poisson(rng, machine, f"e{name}", 25 if name < 3 else 1)
        for _, _, at, _ in poisson(rng, machine, "", 4):
            steps = enumerate(("e2", "e0", "e1", "failure_x"))
            rows += [(machine, name, at + step * 20 * HOUR, 1.0) for step, name in steps]
    assert found(rows).rules[0].precursor.episode == ("e2", "e0", "e1")


def test_sources_with_a_handful_of_events_are_pooled():
    rng, rows = random.Random(6), []
    for disk in range(300):
        [warning] = poisson(rng, disk, "warning", 1)
        rows += [warning, *[(disk, "failure_x", warning[2] + DAY, 1.0)] * (disk % 3 == 0)]
    [rule] = found(rows)
    assert rule.precision == pytest.approx(1 / 3, abs=0.1)


def test_one_stray_date_changes_nothing_much():
    rows = rows_of(maintenance_log(1))
    clean, dirty = found(rows), found([*rows, ("machine-001", "service", 0, 1.0)])
    assert [rule.precision for rule in dirty] == [rule.precision for rule in clean]
    assert [rule.lift for rule in dirty] == pytest.approx([rule.lift for rule in clean], rel=0.05)


@pytest.mark.parametrize(
    ("convert", "within", "hour"),
    [
        (lambda t: t.astype("M8[ns]").astype("M8[h]"), timedelta(days=2), np.timedelta64(1, "h")),
        (lambda t: t / 1e9, 172_800, 3600),
        (lambda t: t / DAY, 2.0, 1 / 24),
    ],
)
def test_times_may_be_datetimes_or_floats(convert, within, hour):
    sources = sources_of(rows_of(maintenance_log(1, machines=30)))
    [expected] = find_precursors(sources, "failure_pump", 2 * DAY)
    other = [Events(np.array(e.names)[e.codes], convert(e.times)) for e in sources.values()]
    [rule] = find_precursors(other, "failure_pump", within)
    assert (rule.hits, rule.misses) == (expected.hits, expected.misses)
    assert rule.lead_time / hour == pytest.approx(expected.lead_time / HOUR)


def test_questions_that_cannot_be_asked_say_why():
    events = Events(["jam", "stop[1]"], [1, 2])
    assert not find_precursors(events, "stop[*", 5).rules
    with pytest.raises(PrecursorError, match="did you mean jam"):
        find_precursors(events, "jams", 5)
    with pytest.raises(PrecursorError, match="no events"):
        find_precursors({}, "jam", 5)
    with pytest.raises(ValueError, match="within must be a number"):
        find_precursors(events, "jam", timedelta(days=1))
    with pytest.raises(PrecursorError, match="the limit is 100"):
        find_precursors(Events([f"e{n}" for n in range(101)], range(101)), "e*", 5)
