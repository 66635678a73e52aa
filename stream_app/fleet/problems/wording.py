"""The sentences of a problem's records. Each figure in them is of the sources that the sentence names."""

import heapq
from collections import Counter
from collections.abc import Mapping

from stream_app.engine.config import EngineConfig
from stream_app.fleet.problems.damping import hold, longest_pause
from stream_app.fleet.problems.figures import ProblemFigures
from stream_app.fleet.problems.members import POOLED, UNLIKE_SIBLINGS, ProblemMember
from stream_app.fleet.problems.problem import Problem
from stream_app.fleet.problems.state import ProblemState
from stream_app.model.findings import FLOOD, LASTING, RARE, SILENCES
from stream_app.model.records import timestamp
from stream_app.model.text import (
    about,
    chain_text,
    duration_text,
    fault_text,
    listed,
    name_text,
    times_text,
    usual_text,
)
from stream_app.settings.values import SECOND

_SOURCES_IN_A_SENTENCE = 3

_ENDINGS = {
    "stopped": "has stopped",
    "silent": "is no longer reported, as all has gone silent",
    "ignored": "is now ignored",
    "accepted": "has been accepted",
    "forgotten": "is no longer followed, as its source has been forgotten",
}


def first_joined(members: Mapping[str, ProblemMember], most: int) -> list[str]:
    return heapq.nsmallest(most, members, key=lambda name: (members[name].joined, name))


def open_text(problem: Problem, figures: ProblemFigures, config: EngineConfig) -> str:
    state = problem.state
    text = _finding_text(state, figures, config)
    if state.example.finding.pending:
        text += " Its siblings go on." if state.reason in SILENCES else " They are rare in the whole fleet."
    text += _others_text(state, figures, config)
    if hold(state, config):
        comes = "comes daily" if state.daily else "comes and goes"
        longest = duration_text(longest_pause(state))
        return f"{text} It {comes}, so this problem stays open through pauses of up to {longest}."
    what = "this" if state.rank else "this chain"
    return f"{text} The fleet has had {what} before." if state.previous else text


def closing_text(problem: Problem, figures: ProblemFigures, config: EngineConfig) -> str:
    state, ending = problem.state, _ENDINGS.get(problem.state.cause, _ENDINGS["stopped"])
    text = f"On {_where(figures.having)}, {fault_text(state.name, state.reason, config.descriptions)}"
    at_least, window = "total_count" in figures.at_least, duration_text(config.settings.window)
    if state.reason in (RARE, *LASTING) and state.cause != "stopped":
        text += f" {ending}."
    elif state.reason in LASTING:
        length = f" It lasted {duration_text(state.last - state.first)}." if len(state.spells) == 1 else ""
        text += f" is over.{length}"
    elif state.reason == RARE:
        goes_on = state.last >= state.time - config.settings.window
        text += " goes on, but its types are no longer rare." if goes_on else " is over."
    elif state.reason == FLOOD:
        total, peak = (
            f"{'at least' if at_least else 'about'} {n:,.0f}" for n in (figures.total, state.peak.count)
        )
        text += f" {ending}. It had {total} {_flood_events(state, config)}."
        text += f" The fullest {window} had {peak}, the normal ones included."
    else:
        total, peak = times_text(figures.total, at_least), times_text(state.peak.count, at_least)
        text += f" {ending}. In all it occurred {total}, and at its peak {peak} in {window}."
    return text + _others_text(state, figures, config)


def _finding_text(state: ProblemState, figures: ProblemFigures, config: EngineConfig) -> str:
    """An alert's sentence is not used if it has a count, as that is of one source and may be old."""
    where, example = _where(figures.having), state.example
    is_counted = state.reason in ("new", "rate") or (state.reason == FLOOD and len(figures.having) > 1)
    if example.text and not is_counted and state.reason not in (POOLED, UNLIKE_SIBLINGS):
        return f"{where} have the same fault. {example.text}" if len(figures.having) > 1 else example.text
    window = duration_text(config.settings.window)
    if state.reason == FLOOD:
        events = f"{about(figures.count)} {_flood_events(state, config)}"
        return (
            f"On {where}, {events} came in the last {window}, where up to {about(figures.usual)} is normal."
        )
    text = f"On {where}, {chain_text(state.chain, config.descriptions)} occurred"
    count = f"{times_text(figures.count, 'expected_count' in figures.at_least)} in the last {window}"
    # A slow chain, or one that now goes on in other forms, has little to show in one window.
    is_sparse = figures.count < min(config.settings.alert_count - 0.5, figures.total / 2)
    if is_sparse:
        since = timestamp(state.first // SECOND * SECOND)
        count = f"{times_text(figures.total, 'total_count' in figures.at_least)} since {since}"
    if state.reason == POOLED:
        spread = f"far more sources have it than usual, which is {about(figures.usual)}"
        return f"{text} {count}. No source has enough of it to alert, but {spread}."
    if state.reason == UNLIKE_SIBLINGS:
        odd = _where({name: each for name, each in figures.having.items() if each.odd} or figures.having)
        lack = "sources that are otherwise alike lack it"
        return f"{text} {count}. It has been on {odd} from the start, and {lack}."
    if is_sparse:
        return f"{text} {count}."
    usual = None if state.reason == "new" else figures.usual
    return f"{text} {count}, {usual_text(figures.count, figures.usual, usual, example.finding.p_value)}."


def _others_text(state: ProblemState, figures: ProblemFigures, config: EngineConfig) -> str:
    """What else belongs to the problem, though its name does not say so."""
    began = ""
    then, now = state.opened_as[0].types if state.opened_as else frozenset(), state.name.types
    if state.opened_as and not (then <= now or (now and now <= then)):
        began = f" It began as {fault_text(*state.opened_as, config.descriptions)}."
    if not figures.others:
        return began
    forms = Counter(
        max(each.tallies, key=lambda tally: tally.total).steps for each in figures.others.values()
    )
    commonest = chain_text(forms.most_common(1)[0][0], config.descriptions) or "all its events"
    has = "has" if len(figures.others) == 1 else "have"
    form = "another form, " if len(forms) == 1 else "other forms, such as "
    return f"{began} Besides, {_where(figures.others)} {has} had it in {form}{commonest}."


def _flood_events(state: ProblemState, config: EngineConfig) -> str:
    """What the counts of a flood are of."""
    return f"events of {chain_text(state.chain, config.descriptions) or 'all types'}"


def _where(members: Mapping[str, ProblemMember]) -> str:
    names = [name_text(name) for name in first_joined(members, _SOURCES_IN_A_SENTENCE)]
    if len(members) == 1:
        return names[0]
    return f"{len(members):,} sources ({listed(names, _SOURCES_IN_A_SENTENCE, len(members))})"
