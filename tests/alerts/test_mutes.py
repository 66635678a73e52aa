"""`ignore` and `pfse accept` mute by one rule."""

import pytest

from pfse.steps import Steps
from stream_app.cli.service.accept import _parse_chain
from stream_app.engine.analysers.alerts.mutes import Mutes
from stream_app.model.acceptances import Acceptance


@pytest.mark.parametrize(
    ("muted", "chain", "expected"),
    [
        *(("A -> B -> C", each, True) for each in ("A -> B -> C", "A -> C", "A -> A -> B", "A + B -> C")),
        *(
            ("A -> B -> C", each, False)
            for each in ("C -> A", "A -> B -> C -> D", "A -> B -> A", "A", "A + D")
        ),
        *(("A + C -> B", each, True) for each in ("C -> A -> B", "A -> C -> B", "A + C", "C + A -> B")),
        ("A + C -> B", "B -> A", False),
        ("B -> A", "A + B", True),
        ("*_high -> tri?", "heat_high -> trip", True),
        ("*_high -> tri?", "trip -> heat_high", False),
        ("T[1] -> B", "T[1] -> B", True),
    ],
)
def test_ignoring_and_accepting_a_chain_mute_the_same(muted, chain, expected):
    steps = Steps.parse(chain)
    assert Mutes([muted]).cause("fleet", "pump", steps) == ("ignored" if expected else None)
    assert Mutes([], [_parse_chain(muted)]).cause("fleet", "pump", steps) == (
        "accepted" if expected else None
    )


def test_a_star_in_the_types_of_an_accepted_problem_is_no_wildcard():
    mutes = Mutes([], [Acceptance(episode=("port <*> up", "*"), problem="3f9c01")])
    assert mutes.accepts("fleet", "pump", Steps.of(["port <*> up", "*"]))
    assert not mutes.accepts("fleet", "pump", Steps.of(["port <*> up", "fire"]))


def test_a_tie_as_the_last_release_stored_it_is_still_accepted_in_both_orders():
    mutes = Mutes([], [Acceptance(episode=tuple("ACB"), forms=(tuple("CA"),))])
    assert [mutes.accepts("fleet", "pump", Steps.of(each)) for each in ("ACB", "CAB", "BAC")] == [
        True,
        True,
        False,
    ]


def test_steps_survive_the_two_fields_of_a_record():
    steps = Steps.parse("A + C → B -> D + E")
    assert (steps.episode, steps.together) == (tuple("ACBDE"), (tuple("AC"), tuple("DE")))
    assert Steps.of(steps.episode, steps.together) == steps
