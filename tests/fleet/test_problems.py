"""From incidents and routines to problems. Every test also checks that a restore changes nothing."""

import pytest

from pfse.steps import Steps
from stream_app.fleet.forms import is_same_fault
from stream_app.fleet.problems import index, reporting
from tests.support.engine import stamp
from tests.support.fleet import Driver, at, incident, routines, sighted

DAY = 24 * 60
PUMPS = [f"pump-{number:02d}" for number in range(50)]


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        *(("ABC", form, True) for form in ("AB", "AC", "AABC", "ABCDE", "BCD", "ABXC")),
        *(("ABC", form, False) for form in ("CBA", "BA", "AX", "XABY", "C", "ABD", "AXC")),
        ("A", "A", True),
    ],
)
def test_forms_of_one_fault_match(one, other, same):
    assert (
        is_same_fault(Steps.of(one), Steps.of(other)) == is_same_fault(Steps.of(other), Steps.of(one)) == same
    )


def test_types_that_come_together_match_either_order():
    assert is_same_fault(Steps.parse("A + B"), Steps.of("BA"))


def test_a_spreading_fault_opens_once_is_updated_sparingly_and_closes_with_its_last_source():
    fleet = Driver()
    kinds = fleet.feed(
        *(incident(name, "ABC" if n else "BC", 100 + n) for n, name in enumerate(PUMPS)), until=180
    )
    assert kinds == ["opened", *["updated"] * 6]
    assert [record["source_count"] for record in fleet.records] == [1, 2, 4, 8, 16, 32, 50]
    last = fleet.records[-1]
    assert (last["episode"], last["sources"], last["expected_count"]) == (list("ABC"), PUMPS[:20], 490)
    assert last["summary"].startswith("On 49 sources (pump-01, pump-02, pump-03 and 46 more), A → B → C occ")
    assert last["summary"].endswith("Besides, pump-00 has had it in another form, B → C.")
    ends = [incident(name, "ABC", 200 + n, 100 + n, "stopped") for n, name in enumerate(PUMPS)]
    assert fleet.feed(*ends[:-1]) == []
    assert (fleet.status.state, fleet.status.active_count, fleet.status.count) == ("open", 1, 10)
    assert fleet.feed(ends[-1]) == ["closed"]
    assert (fleet.records[-1]["cause"], fleet.records[-1]["peak_count"]) == ("stopped", 490)
    assert len({record["problem"] for record in fleet.records}) == 1
    assert len({record["id"] for record in fleet.records}) == 8
    assert (fleet.status.first_occurrence, fleet.status.last_occurrence) == (at(95), at(248))


def test_sources_that_first_see_different_pieces_open_one_problem():
    fleet = Driver()
    assert fleet.feed(incident("a", "AB", 100), incident("b", "BC", 101)) == ["opened"]
    fleet.feed(incident("b", "ABC", 103, 101), incident("c", "CD", 104, whole="ABCD"))
    assert (fleet.status.source_count, fleet.status.record.episode) == (3, tuple("ABC"))
    assert fleet.feed(incident("d", "XB", 104), incident("d", "XB", 105, 104)) == []
    assert fleet.feed(incident("d", "XB", 110, 104)) == ["opened"]


def test_a_chain_with_another_ending_opens_once_that_ending_is_frequent():
    fleet = Driver()
    fleet.feed(incident("a", "AB", 100, whole="ABC"), incident("a", "ABC", 101, 100))
    assert fleet.feed(*(incident(name, "AB", 102, whole=f"AB{name}") for name in "DX")) == []
    fleet.feed(incident("D", "ABD", 110, 102), incident("X", "AB", 110, 102, whole="ABX"))
    members = {s.record.episode: [each.source for each in s.sources] for s in fleet.statuses.values()}
    assert members == {tuple("ABC"): ["a", "X"], tuple("ABD"): ["D"]}, "X was seen by chance"


def test_a_routine_that_breaks_is_not_hidden_by_an_old_problem_with_the_same_steps():
    fleet = Driver()
    fleet.feed(incident("a", "ABCDE", 100))
    assert fleet.feed(incident("b", "ABCD", 120, reason="slower")) == ["updated"], "they began together"
    assert fleet.feed(incident("c", "ACD", 500, reason="missing_step", whole="ABCD")) == ["opened"]


def test_one_source_that_pads_the_chain_does_not_rename_it():
    fleet = Driver()
    fleet.feed(*(incident(name, "ABC", 100) for name in PUMPS[:10]))
    assert fleet.feed(incident(PUMPS[0], "ABXC", 110, 100)) == []


def test_other_chains_and_other_fleets_are_other_problems():
    summaries = incident("a", "ABC", 100), incident("b", "CBA", 100), incident("c", "ABC", 100, fleet="fans")
    assert Driver().feed(*summaries) == ["opened"] * 3


def spell(source, start, started=None):
    """An incident that fires or recurs at that minute, and resolves 100 minutes later."""
    return (
        incident(source, "AB", minute, started or start, cause, start)
        for minute, cause in ((start, None), (start + 100, "stopped"))
    )


def test_a_recurrence_opens_a_new_problem_which_is_held_through_pauses_of_twice_the_longest():
    fleet = Driver()
    assert fleet.feed(*spell("a", 100)) == ["opened", "closed"]
    # The fault was last seen 90 minutes before it cleared, so its pause was 120 minutes.
    assert fleet.feed(*spell("a", 230, 100), until=470) == ["opened"]
    first, _, second = fleet.records
    assert second["previous"] == first["problem"] != second["problem"]
    assert second["summary"].endswith(
        "It comes and goes, so this problem stays open through pauses of up to 4h."
    )
    status = fleet.statuses[second["problem"]]
    assert (status.state, status.active_count, status.returns) == ("open", 0, "often")
    assert fleet.feed(*spell("b", 475), until=950) == ["updated"], "a pause of 235 minutes makes it wait 470"
    assert fleet.feed(until=960) == ["closed"]
    assert fleet.records[-1]["window_end"] == stamp(60 * (575 - 90 + 470))


def test_a_problem_is_held_for_30_hours_at_most_and_not_after_a_longer_pause():
    fleet = Driver()
    assert fleet.feed(*spell("a", 100), *spell("a", 100 + DAY, 100), until=100 + 2.2 * DAY) == [
        "opened",
        "closed",
        "opened",
    ]
    assert "It comes daily" in fleet.records[-1]["summary"]
    assert fleet.feed(until=111 + DAY + 30 * 60) == ["closed"]
    assert fleet.feed(*spell("a", 4 * DAY)) == ["opened", "closed"]


def test_accepting_closes_a_held_problem_at_once_and_its_next_return_is_not_held():
    fleet = Driver()
    fleet.feed(*spell("a", 100), *spell("a", 230, 100))
    assert fleet.accept("AB", source="another") == []
    assert (fleet.accept("AB"), fleet.records[-1]["cause"]) == (["closed"], "accepted")
    fleet.accept()
    assert fleet.feed(*spell("a", 400)) == ["opened", "closed"]


def test_a_fault_that_never_stopped_opens_again_at_once_when_its_feed_is_back():
    """The source delivers what it had buffered, so its incident recurs in a window before the closing."""
    fleet = Driver()
    assert fleet.feed(incident("a", "AB", 100), incident("a", "AB", 300, 100, "silent")) == [
        "opened",
        "closed",
    ]
    assert fleet.feed(incident("a", "AB", 210, 100, fired=210)) == ["opened"]


def test_a_recurrence_keeps_an_open_problem_open():
    fleet = Driver()
    fleet.feed(incident("a", "AB", 100), incident("b", "AB", 100), incident("a", "AB", 200, 100, "stopped"))
    back, over = incident("a", "AB", 300, 100, fired=300), incident("b", "AB", 310, 100, "stopped")
    assert fleet.feed(back, over) == []


def test_the_same_fault_on_another_machine_tomorrow_is_a_new_problem_that_names_the_last():
    fleet = Driver()
    fleet.feed(incident("a", "AB", 100), incident("a", "AB", 200, 100, "stopped"))
    assert fleet.feed(*spell("b", DAY)) == ["opened", "closed"], "it is no return, so it is not held"
    assert fleet.records[-1]["previous"] == fleet.records[0]["problem"] != fleet.records[-1]["problem"]


def test_a_widespread_fault_that_is_back_on_any_source_opens_at_once():
    for source in (PUMPS[0], "another"):
        fleet = Driver()
        fleet.feed(*(incident(name, "AB", 100) for name in PUMPS[:5]))
        assert fleet.feed(*(incident(name, "AB", 200, 100, "stopped") for name in PUMPS[:5])) == ["closed"]
        assert fleet.feed(incident(source, "AB", 400)) == ["opened"]


def test_a_slow_partition_does_not_open_the_same_problem_again():
    def history(source):
        return incident(source, "AB", 100), incident(source, "AB", 200, 100, "stopped")

    waiting, hasty = Driver(), Driver()
    assert waiting.feed(*history("a"), *history("b"), linger=10**9) == ["opened", "updated"]
    assert waiting.feed(until=201, linger=10**9) == ["closed"]
    assert hasty.feed(*history("a"), *history("b"), incident("c", "AB", 100)) == ["opened", "closed"]
    assert hasty.feed(incident("c", "AB", 300, 100)) == ["opened"], "one that goes on must page"


def test_a_chain_that_is_routine_on_siblings_opens_nothing_unless_it_breaks():
    fleet = Driver()
    fleet.feed(*(routines(name, 75, "ABCD") for name in PUMPS[:5]), routines("odd", 75, "XY"))
    assert fleet.feed(incident("late", "BC", 100), incident("late", "ABCD", 110, 100)) == []
    assert fleet.feed(incident("late", "ABCDE", 120, 100)) == ["opened"]
    assert fleet.feed(incident("other", "XY", 130)) == ["opened"], "one sibling in six excuses nothing"
    fleet = Driver()
    fleet.feed(*(routines(name, 75, "ABCD") for name in PUMPS[:5]))
    assert fleet.feed(incident(PUMPS[0], "ABCD", 100, reason="slower")) == ["opened"]


@pytest.mark.parametrize(
    ("summary", "opens"),
    [
        (incident("a", "ABCD", 100, reason="rate", count=45.0), False),
        (incident("a", "ABCD", 100, reason="rate", count=120.0), True),
        (incident("a", "ABD", 100, reason="missing_step", whole="ABCD"), False),
        (incident("a", "ACD", 100, reason="missing_step", whole="ABCD"), True),
        (incident("a", "AXD", 100), False),
        (incident("a", "YZ", 100), True),
    ],
    ids=["their pace", "faster", "their short cycle", "another step lost", "a like one's", "an unlike one's"],
)
def test_a_source_may_take_up_what_its_siblings_do(summary, opens):
    cycles = dict.fromkeys("abc", "ABCD") | dict.fromkeys("de", "ABD") | {"f": "AXD", "g": "YZ"}
    fleet = Driver()
    fleet.feed(*(routines(name, 75, cycle) for name, cycle in cycles.items()))
    assert fleet.feed(summary) == ["opened"] * opens


def warm(fleet, by_source, **more):
    return fleet.feed(
        *(routines(name, m, *chains, **more) for m in (75, 90) for name, chains in by_source.items())
    )


def test_a_routine_that_alike_siblings_lack_opens_each_time_that_it_runs():
    fleet = Driver()
    assert warm(fleet, {"bad": ("ABCD", "XY")} | dict.fromkeys(PUMPS[:9], ("ABCD",))) == ["opened"]
    (opened,) = fleet.records
    assert (opened["reason"], opened["episode"], opened["sources"]) == (
        "unlike_siblings",
        ["X", "Y"],
        ["bad"],
    )
    assert fleet.feed(routines("bad", 105, "ABCD", "XY")) == []
    assert fleet.feed(routines("bad", 120, "ABCD", "XY", count=0.0)) == ["closed"]
    assert fleet.feed(routines("bad", DAY, "ABCD", "XY")) == ["opened"]
    assert fleet.records[-1]["previous"] == opened["problem"]
    assert fleet.feed(routines("bad", DAY + 15, "ABCD", "XY")) == []


@pytest.mark.parametrize("odd", [("ABCD", "XY"), ("ABXCD",), ("ACBD",), ("DCBA",)])
def test_the_odd_one_of_three_may_have_a_further_chain_a_further_step_or_another_order(odd):
    assert warm(Driver(), {"bad": odd, "a": ("ABCD",), "b": ("ABCD",)}, background="hum") == ["opened"]


def test_a_routine_is_not_odd_if_siblings_have_it_too_seldom_to_learn_it():
    fleet = Driver()
    fleet.feed(*(sighted(name, "XY", 70) for name in PUMPS[:4]))
    assert warm(fleet, {"lucky": ("ABCD", "XY")} | dict.fromkeys(PUMPS[:9], ("ABCD",))) == []


def test_it_is_found_when_its_siblings_report_much_later_or_have_only_a_background():
    fleet = Driver()
    assert warm(fleet, {"bad": ("ABCD", "XY")}) == []
    assert warm(fleet, dict.fromkeys(PUMPS[:9], ("ABCD",))) == ["opened"]
    assert warm(Driver(), {"bad": ("XY",)} | dict.fromkeys(PUMPS[:9], ()), background="hum") == ["opened"]


@pytest.mark.parametrize(
    "by_source",
    [
        {name: (f"{n}x", f"{n}y") for n, name in enumerate(PUMPS[:10])},
        {name: ("ABCD", f"{n}x") for n, name in enumerate(PUMPS[:10])},
        dict.fromkeys(PUMPS[:10], ("ABCD",)) | dict.fromkeys(PUMPS[10:20], ("ABCD", "XY")),
        dict.fromkeys(PUMPS[:17], ("ABCD",)) | dict.fromkeys(PUMPS[17:20], ("ABCD", "XY")),
        dict.fromkeys(PUMPS[:10], ("ABCD",)) | {"fan": ("XY",)},
        {"a": ("ABCD",), "b": ("ABCD", "XY")},
    ],
    ids=["all different", "each with an extra", "two models", "a rare model", "another kind", "too few"],
)
def test_unlike_machines_open_nothing(by_source):
    assert warm(Driver(), by_source, background="hum") == []


def test_an_accepted_routine_closes_and_opens_again_when_that_is_undone():
    fleet = Driver()
    warm(fleet, {"bad": ("ABCD", "XY")} | dict.fromkeys(PUMPS[:9], ("ABCD",)))
    assert fleet.accept("XY", source="another") == []
    assert fleet.accept("XY") == ["closed"]
    assert fleet.records[-1]["cause"] == "accepted"
    assert fleet.feed(routines("bad", 105, "ABCD", "XY")) == []
    fleet.accept()
    assert fleet.feed(routines("bad", 120, "ABCD", "XY")) == ["opened"]


def test_closed_problems_and_profiles_are_bounded(monkeypatch):
    monkeypatch.setattr(index, "MOST_CLOSED", 3)
    fleet, sizes = Driver(max_sources=5), []
    for n in range(30):
        name, chain, minute = f"s{n:02d}", (f"a{n:02d}", f"b{n:02d}"), 100 + 10 * n
        fleet.feed(incident(name, chain, minute), incident(name, chain, minute + 1, minute, "stopped"))
        fleet.feed(routines(name, minute + 2, chain))
        sizes.append(len(fleet._steady.save(whole=True)))
    assert len(fleet.statuses) == 3
    assert sizes[-1] <= 1.02 * sizes[10]


def test_a_problem_that_stays_open_is_bounded_while_sources_and_incidents_come_and_go():
    fleet, sizes = Driver(max_sources=6), []
    fleet.feed(incident("always", "AB", 100))
    for minute in range(200, 300):
        for name in ("again", f"once-{minute}"):
            fleet.feed(incident(name, "AB", minute), incident(name, "AB", minute, minute, "stopped"))
        sizes.append(len(fleet.status.sources))
    assert max(sizes) <= 8 and (fleet.status.state, fleet.status.active_count) == ("open", 1)
    assert list(fleet._steady.problems.by_incident) == ["always@100"]


def test_a_problem_closes_under_the_types_with_which_it_opened():
    fleet = Driver()
    fleet.feed(
        incident("a", "AB", 100), incident("a", "WXYZ", 110, 100), incident("a", "AB", 200, 100, "stopped")
    )
    assert [each["episode"] for each in fleet.records] == [["A", "B"]] * 2


def test_a_status_has_the_names_of_as_many_sources_as_fit(monkeypatch):
    monkeypatch.setattr(reporting, "_ROOM_FOR_NAMES", 400)
    fleet = Driver()
    fleet.feed(*(incident(f"pump-{n:03d}", "AB", 100) for n in range(200)))
    assert fleet.status.names == [f"pump-{n:03d}" for n in range(124)]
