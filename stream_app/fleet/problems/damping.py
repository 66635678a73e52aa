"""Keeps a fault that comes and goes from paging each time, as routers damp a route that flaps.

A problem closes as soon as its last source is clear. If the fault then returns within 30 hours, the new
problem is *held* open through later pauses: those of up to twice the longest so far, and at most 30 hours.
Nothing is hidden by that, since the problem stays open where people see it.

For example, a fault runs for 20 minutes after each pause of two hours. It pages on its first and second
spell. The second problem then stays open until the fault has been gone for about four hours.
"""

from stream_app.engine.analysers.alerts.incidents import RECURRENCE
from stream_app.engine.config import EngineConfig
from stream_app.fleet.problems.problem import Problem
from stream_app.fleet.problems.state import ProblemState
from stream_app.settings.values import DAY, HOUR

#: A fault on this many sources is widespread, and seldom returns on just the same ones.
_WIDESPREAD = 3

#: A fault comes daily if two of its spells begin a day apart, give or take this.
_ROUGHLY = 2 * HOUR

#: With these causes a person has ended the problem, so it does not wait for its fault to return.
_BY_PEOPLE = ("accepted", "ignored", "forgotten")


def last_spell(problem: Problem, same: list[Problem]) -> Problem | None:
    """The problem whose fault has now returned as `problem`. `same` has those of its chain, oldest first.

    The same chain on another machine is that machine's own fault, and no return, unless it was widespread.
    """
    others = (each for each in reversed(same) if each is not problem)
    return next(
        (e for e in others if len(e.members) >= _WIDESPREAD or e.members.keys() & problem.members.keys()),
        None,
    )


def note_return(state: ProblemState, before: ProblemState, time: int, config: EngineConfig) -> None:
    """The fault is back at `time`. `before` is the problem that had it last, which may be this one."""
    if before.cleared is None or before.cause in _BY_PEOPLE or time <= before.cleared:
        return
    if (pause := time - before.cleared + _delay(config)) <= RECURRENCE:
        state.pause = max(before.pause, pause)
        state.daily = abs(time - (before.returned or before.started) - DAY) <= _ROUGHLY
    state.returned = time


def hold(state: ProblemState, config: EngineConfig) -> int:
    """How long the problem stays open after its last source is clear."""
    if state.cause in _BY_PEOPLE:
        return 0
    every = config.timing.every
    return max(longest_pause(state) - _delay(config), 0) // every * every


def goes_on(problem: Problem, time: int, config: EngineConfig) -> bool:
    """Whether a problem was open at `time`. In a backlog it may be long over and have yet to close."""
    state = problem.state
    return not problem.closed and (
        state.cleared is None or time <= state.cleared + max(hold(state, config), config.timing.window)
    )


def longest_pause(state: ProblemState) -> int:
    """The longest pause between two occurrences through which a held problem stays open."""
    return min(2 * state.pause, RECURRENCE)


def _delay(config: EngineConfig) -> int:
    """About how long after a fault's last occurrence its source is clear."""
    return config.timing.window + config.keep_for
