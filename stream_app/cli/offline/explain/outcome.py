"""Whether a chain alerts: the source is replayed through the engine, and the first failed test is named."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np

from pfse.chains import Chain, EventLog, measure_chain, occurrences
from pfse.steps import Steps
from stream_app.cli.output.summary import counted
from stream_app.engine.analysers.alerts.config import AlertConfig
from stream_app.engine.analysers.alerts.detectors.chains.anomaly import TESTS
from stream_app.engine.analysers.alerts.mutes import Mutes
from stream_app.model.batch import Batch
from stream_app.model.findings import EXCURSION, FLOOD, RARE, Miss
from stream_app.model.records import AlertRecord, AlertResolved, timestamp
from stream_app.model.summaries import IncidentSummary
from stream_app.model.text import chain_text, duration_text, episode_text
from stream_app.pipeline import Pipeline
from stream_app.settings import Settings


@dataclass(slots=True)
class Trace:
    """What a replay showed about one chain.

    `incidents` has the records of each incident that was named after it, and `absorbed` of each that took its
    events for part of another fault. `miss` is the nearest that it came to an alert. `learned` says why it
    would not alert, if a detector has taken it for normal. `others` has the nearest miss in each test that is
    not a chain's, and `pending` is a finding that was left to the fleet.
    """

    incidents: dict[str, list[AlertRecord]] = field(default_factory=dict)
    absorbed: dict[str, list[AlertRecord]] = field(default_factory=dict)
    miss: Miss | None = None
    learned: Miss | None = None
    others: dict[str, Miss] = field(default_factory=dict)
    pending: IncidentSummary | None = None


def alerts_only(settings: Settings) -> Pipeline:
    """A pipeline without episodes, plans and forecasts, which have no part in alerts or problems."""
    return Pipeline(settings, plans=False, forecasts=None, threads=1, min_count=10**9)


def trace(
    source: str, batch: Batch, steps: Steps, settings: Settings, advance: Callable[[float], None]
) -> Trace:
    """`batch` has the source's rows. `advance` is told how many are behind the replay."""
    pipeline = alerts_only(settings)
    found, records, involved, read = Trace(), [], set[str](), 0
    for step in pipeline.replay(batch):
        advance(read := read + step.counts.read)
        records += [record for record in step.records if isinstance(record, AlertRecord)]
        for miss in step.misses:
            if miss.failed in TESTS and not miss.tested.pair_set().isdisjoint(steps.pair_set()):
                found.miss = _nearer(found.miss, miss)
            elif miss.failed not in TESTS and _is_about(miss.tested, steps):
                found.others[miss.failed] = _nearer(found.others.get(miss.failed), miss)
        # An incident may have had several findings, so what counts is each that the fleet stage was told of.
        for summary in step.summaries:
            if (
                isinstance(summary, IncidentSummary)
                and summary.finding.rank
                and _is_about(summary.finding.whole, steps)
            ):
                involved.add(summary.incident)
                found.pending = found.pending or (summary if summary.finding.pending else None)
        if held := pipeline.engine.sources.get(source):
            alerts = held.analysers.alerts
            incidents = (*alerts.incidents.firing, *alerts.incidents.past)
            involved.update(
                each.id for each in incidents if not each.finding.rank and each.finding.covers(steps)
            )
            reasons = (each.explain(steps, int(batch.time.max())) for each in alerts.detectors.values())
            found.learned = next(filter(None, reasons), found.learned)
    own = {record.incident for record in records if _names(record, steps)}
    for record in records:
        if record.incident in own | involved:
            kind = found.incidents if record.incident in own else found.absorbed
            kind.setdefault(record.incident, []).append(record)
    return found


def _nearer(one: Miss | None, other: Miss) -> Miss:
    return max(one or other, other, key=attrgetter("nearness"))


def _names(record: AlertRecord, asked: Steps) -> bool:
    """Whether an alert shows the chain, or a longer one with it. Rare types and floods have no order."""
    if record.reason in (RARE, FLOOD, EXCURSION):
        return _is_about(record.steps, asked)
    return record.steps.contains(asked) or Steps.of(record.routine or ()).contains(asked)


def _is_about(found: Steps, asked: Steps) -> bool:
    """Whether rare types, a flood or a stop have all the types that were asked about."""
    return asked.types <= found.types


def outcome(found: Trace, log: EventLog, chain: Chain, settings: Settings) -> Iterator[str]:
    yield f"Alerting, in windows of {duration_text(settings.window)}"
    if found.absorbed and not found.incidents:
        others = counted(len(found.absorbed), "other")
        yield f"No incident is named after it. Its events were taken for part of {others}:"
        yield from (line for records in found.absorbed.values() for line in _incident(records, records[0]))
        return
    if not found.incidents:
        for test, passed, detail in _tests(found, log, chain, settings):
            yield f"  {'pass' if passed else 'FAIL'}  {test:<14} {detail}".rstrip()
            if not passed:
                yield from _other_tests(found)
                yield f'It does not alert: it fails the test "{test}".'
                if found.pending:
                    yield "But the source left this to its fleet. It opens a problem if siblings bear it out:"
                    yield f"  {found.pending.text}"
                return
    yield f"It alerts, in {counted(len(found.incidents), 'incident')}:"
    for records in found.incidents.values():
        yield from _incident(records, next(each for each in records if _names(each, chain.steps)))


def _incident(records: list[AlertRecord], shown: AlertRecord) -> Iterator[str]:
    first, last = records[0], records[-1]
    returns = sum(record.kind == "alert.recurred" for record in records)
    recurred = f", recurred {counted(returns, 'time')}" if returns else ""
    ended = f"resolved {last.window_end}" if isinstance(last, AlertResolved) else "still firing"
    yield f"  fired {first.window_end}{recurred}, {ended}, named {episode_text(last.steps, last.reason)}"
    yield f"    {shown.summary}"


def _other_tests(found: Trace) -> Iterator[str]:
    """How near it came in the detectors of rare types, floods and stops."""
    for miss in found.others.values():
        yield "It also came near in other tests"
        yield from (f"  pass  {test}" for test in miss.passed)
        yield f"  FAIL  {miss.failed:<14} {miss.why}"


def _tests(found: Trace, log: EventLog, chain: Chain, settings: Settings) -> Iterator[tuple[str, bool, str]]:
    """The tests in order, up to one that fails. Each is only asked for if those before it passed."""
    episode, miss, config = chain.steps.episode, found.miss, AlertConfig.of(settings)
    ignored = Mutes(settings.ignore).ignores(chain.steps)
    yield "not ignored", not ignored, "the ignore setting mutes it" if ignored else ""
    if len(set(episode)) < 2:
        yield "flood", False, "a single type is no chain, and it was never far enough above its past"
    passed, why = (miss.passed, {miss.failed: _named(miss, chain.steps)}) if miss else ((), {})
    runs = occurrences(log, chain, log.start, settings.max_span)
    probability = _best_probability(log, chain, config)
    detail = f"Pr(count ≥ {settings.alert_count}) in its best window is {probability:.6f}"
    if probability >= config.query.threshold or "frequent" in passed:
        yield "frequent", True, detail if probability >= config.query.threshold else "over a longer time"
    elif not (runs or why):
        span, gap = (
            duration_text(settings.max_span or 0),
            duration_text(max(settings.window // 8, settings.max_span or 0)),
        )
        yield (
            "frequent",
            False,
            f"it never occurs within max_span ({span}), nor stands out at gaps up to {gap}",
        )
    else:
        yield "frequent", False, why.get("frequent", detail)
    if not found.learned and "surprising" not in passed:
        yield "surprising", False, why.get("surprising", "its links are no more than chance")
    yield "surprising", True, ""
    warm_from, detail = log.times.item(0) + config.warm_up, f"warm_up is {duration_text(config.warm_up)}"
    last = runs[-1].times[-1] if runs else log.times.item(log.rows(episode[-1])[-1])
    if runs and runs[0].times[0] < warm_from:
        later = "went on afterwards" if last >= warm_from else "did not come afterwards"
        detail += f". It first came within that, at {timestamp(runs[0].times[0])}, and {later}"
    yield "after warm-up", last >= warm_from, detail
    yield "not timers", "not timers" not in why, why.get("not timers", "")
    if reason := found.learned or miss:
        yield reason.failed, False, _named(reason, chain.steps)


def _named(miss: Miss, asked: Steps) -> str:
    """Why it missed. If the figures are of a piece of the chain that was asked about, that is named."""
    why = miss.why
    is_of_piece = miss.tested != asked and why.startswith("it ")
    return chain_text(miss.tested) + why.removeprefix("it") if is_of_piece else why


def _best_probability(log: EventLog, chain: Chain, config: AlertConfig) -> float:
    """The highest probability in windows that start at an event of the first step."""
    best, step = 0.0, max(config.window // 8, 1)
    firsts = log.times[log.rows(chain.steps[0][0])]
    for start in firsts[np.unique(firsts // step, return_index=True)[1]].tolist():
        part = log.between(start, start + config.window)
        best = max(best, measure_chain(part, chain, start, config.query).probability)
        if best >= 1 - 1e-7:
            break
    return best
