"""What is said about a problem: its records, which are for people, and its status."""

import heapq
from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec

from pfse.steps import Steps
from stream_app.engine.config import EngineConfig
from stream_app.fleet.problems.figures import ProblemFigures
from stream_app.fleet.problems.members import ProblemMember, counts_for
from stream_app.fleet.problems.problem import Problem
from stream_app.fleet.problems.wording import closing_text, first_joined, open_text
from stream_app.model.problems import LatestExamples, ProblemStatus, SourceStatus
from stream_app.model.records import (
    ProblemClosed,
    ProblemOpened,
    ProblemUpdated,
    SourceCount,
    make_id,
    timestamp,
)
from stream_app.model.severity import SEVERITIES, highest
from stream_app.model.text import fault_text
from stream_app.settings.values import SECOND

_SOURCES_IN_A_RECORD, _SOURCES_IN_A_STATUS = 20, 100

#: How many bytes the names of a status's further sources may take. It must fit in one Kafka record.
_ROOM_FOR_NAMES = 2**19


def publish(
    problem: Problem, config: EngineConfig, closing: bool = False
) -> ProblemOpened | ProblemUpdated | ProblemClosed:
    """The problem's next record: it is `closing`, or has opened, or else has changed."""
    record = problem.state.record = record_of(problem, config, closing)
    problem.state.revision += 1
    problem.state.opened_as = problem.state.opened_as or (problem.state.name, problem.state.reason)
    return record


def record_of(
    problem: Problem, config: EngineConfig, closing: bool = False
) -> ProblemOpened | ProblemUpdated | ProblemClosed:
    """What a record would say now."""
    state, members, example = problem.state, problem.members, problem.state.example.finding
    sources = first_joined(members, _SOURCES_IN_A_RECORD)
    figures = ProblemFigures.of(problem)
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
        expected_count=figures.count,
        usual_count=figures.usual,
        p_value=state.p_value if example.p_value is None else example.p_value,
        first_occurrence=timestamp(state.first),
        last_occurrence=timestamp(state.last),
        example_source=state.example.source,
        occurrences=example.examples,
        typical_gaps=example.gaps,
        previous=state.previous,
        summary=(closing_text if closing else open_text)(problem, figures, config),
        severity=severity_of(problem, config),
        score=figures.score,
        total_count=round(figures.total, 9),
        counts=[each for name in sources for each in _source_counts(name, members[name], state.chain)],
        other_source_count=len(figures.others),
        at_least=figures.at_least,
    )
    if not closing:
        return record
    fields = {name: getattr(record, name) for name in record.__struct_fields__}
    peak, time = round(state.peak.count, 9), timestamp(state.peak.time)
    return ProblemClosed(**fields, cause=state.cause, peak_count=peak, peak_time=time)


def forgotten(status: ProblemStatus) -> ProblemClosed:
    """The last record of an open problem whose state has been deleted."""
    record = status.record
    name = fault_text(record.steps, record.reason, {})
    fields: dict[str, Any] = msgspec.structs.asdict(record) | {
        "id": make_id("problem", record.id, "forgotten"),
        "summary": f"The service has started again without its state, so {name} is no longer followed.",
    }
    peak = status.peak
    return ProblemClosed(**fields, cause="forgotten", peak_count=peak.count, peak_time=timestamp(peak.time))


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
    figures, example = ProblemFigures.of(problem), state.example
    return ProblemStatus(
        record=state.record,
        state="closed" if problem.closed else "open",
        paging=state.paging and not problem.closed,
        as_of=state.time,
        count=figures.count,
        usual=figures.usual,
        peak=state.peak,
        trend=list(state.trend),
        first_occurrence=state.first,
        last_occurrence=state.last,
        source_count=len(members),
        active_count=len(problem.active),
        sources=[_source_status(name, member, state.chain) for name, member in shown],
        forms=[form.episode for form in state.forms],
        returns=None if not state.pause else "daily" if state.daily else "often",
        total=figures.total,
        score=figures.score,
        at_least=figures.at_least,
        evidence=LatestExamples(example.source, example.finding.examples, example.finding.gaps),
        spells=state.spells or [(state.first, state.last)],
        more_sources=_more_sources(problem, dict(shown)),
        other_source_count=len(figures.others),
        silent_count=sum(each.is_silent for each in problem.figures.values()),
    )


def _source_counts(source: str, member: ProblemMember, chain: Steps) -> Iterator[SourceCount]:
    for tally in member.shown(chain):
        has_times = tally.first <= tally.last and (tally.total > 0 or not tally.is_whole)
        yield SourceCount(
            source=source,
            episode=tally.steps.episode,
            together=tally.steps.together,
            max_span=tally.max_span and tally.max_span / SECOND,
            expected_count=tally.count if tally in (*member.present(), member.current(chain)) else None,
            total_count=round(tally.total, 9),
            counted_from=timestamp(tally.since),
            counted_to=timestamp(tally.until),
            first_occurrence=timestamp(tally.first) if has_times else None,
            last_occurrence=timestamp(tally.last) if has_times else None,
            at_least=not tally.is_whole,
        )


def _source_status(source: str, member: ProblemMember, chain: Steps) -> SourceStatus:
    """The figures are of a form that the source has now if it has one, and of the chain if it has that."""
    status = SourceStatus(source, member.incident, bool(member.parts), 0.0, member.last)
    shown = member.present() or member.shown(chain)
    if (own := member.current(chain)) and own.count:
        shown = [own]
    if tally := max(
        shown, key=lambda each: (counts_for(each, chain) and each.total, each.count), default=None
    ):
        status.steps, status.total, status.counted = tally.steps, tally.total, counts_for(tally, chain)
        status.before = tally.before
        status.count, status.silent_since = tally.count if member.parts else 0.0, member.silent_since()
    return status


def _more_sources(problem: Problem, listed: dict[str, ProblemMember]) -> dict[str, bool]:
    """If there is no room for all of them, those that are active go first."""
    names = sorted(problem.active.keys() - listed.keys())
    names += sorted(problem.members.keys() - problem.active.keys() - listed.keys())
    more = {name: name in problem.active for name in names}
    while (size := len(msgspec.json.encode(more))) > _ROOM_FOR_NAMES:
        more = dict(islice(more.items(), len(more) * _ROOM_FOR_NAMES // size))
    return more
