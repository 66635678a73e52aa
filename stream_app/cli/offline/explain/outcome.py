"""Whether a chain alerts: the source is replayed through the engine, and the first failed test is named."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import get_args

import numpy as np

from pfse import Events
from pfse.chains import Chain, EventLog, measure_chain
from stream_app.cli.output.misses import why_not
from stream_app.cli.output.summary import counted
from stream_app.engine.analysers.alerts.analyser import Alerts
from stream_app.engine.analysers.alerts.ignore import is_ignored
from stream_app.engine.analysers.alerts.thresholds import RISE, AlertThresholds
from stream_app.engine.engine import Engine
from stream_app.engine.playback import play
from stream_app.engine.result import Miss, Test
from stream_app.model.batch import Batch
from stream_app.model.records import AlertRecord, AlertResolved
from stream_app.model.text import chain_text, duration_text
from stream_app.settings import Settings


@dataclass(slots=True)
class Trace:
    """What a replay showed about one chain.

    `incidents` has the records of each incident that it was part of. `usual` is the usual level of its
    weakest link, if all were learned.
    """

    incidents: dict[str, list[AlertRecord]] = field(default_factory=dict)
    miss: Miss | None = None
    usual: float = 0.0


def trace(
    source: str, events: Events, chain: Chain, settings: Settings, advance: Callable[[float], None]
) -> Trace:
    """`events` are as the engine would mine them. `advance` is told how many are behind the replay."""
    plain = {"debounce": 0, "id_field": None, "level": None, "plans": False, "forecasts": None}
    engine = Engine(settings.model_copy(update=plain))
    sources = np.zeros(len(events), np.int32)
    batch = Batch([source], events.names, sources, events.codes, events.times, events.probabilities)
    wanted = {pair for pair in pairwise(chain.episode) if pair[0] != pair[1]}
    found, records, involved, read = Trace(), [], set(), 0
    for step in play(engine, batch):
        advance(read := read + step.counts.read)
        records += [record for record in step.records if isinstance(record, AlertRecord)]
        if not wanted or source not in engine.sources:
            continue
        [alerts] = (each for each in engine.sources[source].analysers.members if isinstance(each, Alerts))
        for incident in (*alerts.incidents.firing, *alerts.incidents.past):
            if wanted <= incident.pairs.union(incident.whole.pairs()) and not wanted.isdisjoint(
                incident.pairs
            ):
                involved.add(incident.id)
        misses = [miss for miss in alerts.misses if miss.link in set(chain.pairs())]
        found.miss = max(filter(None, [found.miss, *misses]), key=lambda miss: miss.nearness, default=None)
        alerts.misses = ()
        found.usual = min(alerts.history.usual(pair, int(events.times[-1])) for pair in wanted) or found.usual
    for record in records:
        if record.incident in involved:
            found.incidents.setdefault(record.incident, []).append(record)
    return found


def outcome(found: Trace, log: EventLog, chain: Chain, settings: Settings) -> Iterator[str]:
    yield f"Alerting, in windows of {duration_text(settings.window)}"
    if not found.incidents:
        for test, passed, detail in _tests(found, log, chain, settings):
            yield f"  {'pass' if passed else 'FAIL'}  {test:<14} {detail}".rstrip()
            if not passed:
                yield f'It does not alert: it fails the test "{test}".'
                return
    yield f"It alerts, in {counted(len(found.incidents), 'incident')}:"
    for records in found.incidents.values():
        first, last = records[0], records[-1]
        returns = sum(record.kind == "alert.recurred" for record in records)
        recurred = f", recurred {counted(returns, 'time')}" * (returns > 0)
        ended = f"resolved {last.window_end}" if isinstance(last, AlertResolved) else "still firing"
        name = chain_text(last.episode, last.together)
        yield f"  fired {first.window_end}{recurred}, {ended}, named {name}"
        yield f"    {first.summary}"


def _tests(found: Trace, log: EventLog, chain: Chain, settings: Settings) -> Iterator[tuple[str, bool, str]]:
    """The tests in order, up to one that fails. Each is only asked for if those before it passed."""
    episode, miss, thresholds = chain.episode, found.miss, AlertThresholds.of(settings)
    ignored = is_ignored(episode, settings.ignore)
    yield "not ignored", not ignored, "the ignore setting mutes it" * ignored
    passed = get_args(Test)[: miss.nearness[0]] if miss else ()
    probability = _best_probability(log, chain, thresholds)
    detail = f"Pr(count ≥ {settings.alert_count}) in its best window is {probability:.6f}"
    if probability >= thresholds.query.threshold or "frequent" in passed:
        yield "frequent", True, detail if probability >= thresholds.query.threshold else "over a longer time"
    else:
        yield "frequent", False, why_not(miss, settings) if miss else detail
    if not found.usual and "surprising" not in passed:
        chance = "a single type is chatter" if len(set(episode)) < 2 else "its links are no more than chance"
        yield "surprising", False, why_not(miss, settings) if miss and miss.failed == "surprising" else chance
    yield "surprising", True, ""
    last = log.times[log.rows(episode[-1])[-1]]
    warm = last >= log.times[0] + thresholds.warm_up
    yield "after warm-up", bool(warm), f"warm_up is {duration_text(thresholds.warm_up)}"
    timers = miss is not None and miss.failed == "not timers"
    yield "not timers", not timers, why_not(miss, settings) if miss and timers else ""
    usual = f"usually up to {found.usual:,.1f} a window; a routine alerts from {RISE:g} times that"
    yield "not routine", False, usual if found.usual or miss is None else why_not(miss, settings)


def _best_probability(log: EventLog, chain: Chain, thresholds: AlertThresholds) -> float:
    """The highest probability in windows that start at an event of the first step."""
    best, step = 0.0, max(thresholds.window // 8, 1)
    firsts = log.times[log.rows(chain.episode[0])]
    for start in firsts[np.unique(firsts // step, return_index=True)[1]].tolist():
        part = log.between(start, start + thresholds.window)
        best = max(best, measure_chain(part, chain, start, thresholds.query).probability)
        if best >= 1 - 1e-7:
            break
    return best
