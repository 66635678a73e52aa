"""What is said about a problem: its records, which are for people, and its status."""

import heapq
from math import fsum

from stream_app.engine.config import EngineConfig
from stream_app.fleet.problems.damping import hold, longest_pause
from stream_app.fleet.problems.problem import POOLED, UNLIKE_SIBLINGS, Problem
from stream_app.model.findings import RARE, SILENCES
from stream_app.model.problems import ProblemStatus, SourceStatus
from stream_app.model.records import ProblemClosed, ProblemOpened, ProblemUpdated, make_id, timestamp
from stream_app.model.severity import SEVERITIES, highest
from stream_app.model.text import duration_text, fault_text, listed, name_text

_SOURCES_IN_A_RECORD, _SOURCES_IN_A_STATUS, _SOURCES_IN_A_SENTENCE = 20, 100, 3

_ENDINGS = {
    "stopped": "has stopped",
    "silent": "is no longer reported, as all has gone silent",
    "ignored": "is now ignored",
    "accepted": "has been accepted as normal",
}


def publish(
    problem: Problem, config: EngineConfig, closing: bool = False
) -> ProblemOpened | ProblemUpdated | ProblemClosed:
    """The problem's next record: it is `closing`, or has opened, or else has changed."""
    state, members, example = problem.state, problem.members, problem.state.example.finding
    sources = heapq.nsmallest(_SOURCES_IN_A_RECORD, members, key=lambda name: (members[name].joined, name))
    kind = ProblemOpened if state.record is None else ProblemUpdated
    end = state.started if state.record is None else state.time
    record = kind(
        id=make_id("problem", state.id, state.revision),
        window_start=timestamp(end - config.settings.window),
        window_end=timestamp(end),
        problem=state.id,
        fleet=state.fleet,
        started=timestamp(state.started),
        reason=state.reason,
        episode=state.name.episode,
        together=state.name.together,
        sources=sources,
        source_count=len(members),
        expected_count=_count(problem),
        usual_count=_usual(problem),
        p_value=state.p_value if example.p_value is None else example.p_value,
        first_occurrence=timestamp(state.first),
        last_occurrence=timestamp(state.last),
        example_source=state.example.source,
        occurrences=example.examples,
        typical_gaps=example.gaps,
        previous=state.previous,
        summary=_summary(problem, sources, config, closing),
        severity=severity_of(problem, config),
    )
    if closing:
        fields = {name: getattr(record, name) for name in record.__struct_fields__}
        state.record = ProblemClosed(**fields, cause=state.cause, peak_count=round(state.peak.count, 9))
    else:
        state.record = record
    state.revision += 1
    return state.record


def severity_of(problem: Problem, config: EngineConfig) -> str:
    """The highest among its types. It never falls, since people may have been paged for it."""
    state = problem.state
    now = highest(state.name.types | (state.whole.types if state.rank else set()), config.severities)
    return max(now, state.record.severity or now, key=SEVERITIES.index) if state.record else now


def status_of(problem: Problem) -> ProblemStatus | None:
    state, members = problem.state, problem.members
    if state.record is None:
        return None
    shown = heapq.nsmallest(
        _SOURCES_IN_A_STATUS, members.items(), key=lambda pair: (not pair[1].parts, pair[1].joined, pair[0])
    )
    return ProblemStatus(
        record=state.record,
        state="closed" if problem.closed else "open",
        paging=state.paging and not problem.closed,
        as_of=state.time,
        count=_count(problem),
        usual=_usual(problem),
        peak=state.peak,
        trend=list(state.trend),
        first_occurrence=state.first,
        last_occurrence=state.last,
        source_count=len(members),
        active_count=len(problem.active),
        sources=[SourceStatus(name, m.incident, bool(m.parts), m.count, m.last) for name, m in shown],
        forms=[form.episode for form in state.forms],
        returns=None if not state.pause else "daily" if state.daily else "often",
    )


def _count(problem: Problem) -> float:
    return fsum(member.count for member in problem.active.values())


def _usual(problem: Problem) -> float:
    pooled = max((watch.usual for watch in problem.state.watches), default=0.0)
    return max(fsum(member.usual for member in problem.members.values()), pooled)


def _summary(problem: Problem, sources: list[str], config: EngineConfig, closing: bool) -> str:
    state, total, window = problem.state, len(problem.members), duration_text(config.settings.window)
    chain = fault_text(state.name, state.reason, config.descriptions)
    where = name_text(sources[0])
    if total > 1:
        where = f"{total:,} sources ({listed([*map(name_text, sources)], _SOURCES_IN_A_SENTENCE, total)})"
    if closing and state.reason in (RARE, *SILENCES):
        return f"On {where}, {chain} {_ENDINGS[state.cause] if state.cause != 'stopped' else 'is over'}."
    if closing:
        ending = _ENDINGS.get(state.cause, _ENDINGS["stopped"])
        return (
            f"On {where}, {chain} {ending}. At its peak it occurred {_times(state.peak.count)} in {window}."
        )
    counted = f"On {where}, {chain} occurred {_times(_count(problem))} in the last {window}"
    if state.reason == POOLED:
        text = f"{counted}, against about {_usual(problem):.2g} usually. No source has enough of it to alert."
    elif state.reason == UNLIKE_SIBLINGS:
        text = f"{counted}. It has been there from the start, and sources that are otherwise alike lack it."
    elif not state.example.text or (total > 1 and state.reason in ("new", "rate")):
        text = f"{counted}, against about {_usual(problem):.2g} usually."
    else:
        text = f"{where} have the same fault. {state.example.text}" if total > 1 else state.example.text
    if state.example.finding.pending:
        text += " Its siblings go on." if state.reason in SILENCES else " They are rare in the whole fleet."
    if hold(state, config):
        comes = "comes daily" if state.daily else "comes and goes"
        longest = duration_text(longest_pause(state))
        return f"{text} It {comes}, so this problem stays open through pauses of up to {longest}."
    what = "this" if state.rank else "this chain"
    return f"{text} The fleet has had {what} before." if state.previous else text


def _times(count: float) -> str:
    return "about once" if round(count) == 1 else f"about {count:,.0f} times"
