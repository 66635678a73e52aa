"""Watches the saved rules: raises a forecast when a precursor completes, and closes it when it is decided.

What a rule means is settled in `pfse.precursors.matching`, whose functions do the work here too. Horizons
are often far longer than the window, so each timeline keeps its own log of the events that rules name.
A window replaces the end of that log, which also takes in events that were delayed.
"""

from collections.abc import Sequence

import numpy as np

from pfse.chains import take
from pfse.precursors import Track, completions, outcomes, raising, track_of
from stream_app.engine.analysers.base import Analyser, Output
from stream_app.engine.analysers.forecasts.records import closed_record, raised_record, withdrawn_record
from stream_app.engine.analysers.forecasts.rules import WatchedRule, watch
from stream_app.engine.analysers.forecasts.state import Forecast, SavedForecasts, Watch, joined
from stream_app.engine.analysers.window import Window
from stream_app.engine.config import EngineConfig
from stream_app.engine.result import ForecastScore, SourceView
from stream_app.model.batch import EARLIEST
from stream_app.model.records import Cause, ForecastRecord
from stream_app.settings.values import LONGEST

#: A record and the event time of what it tells.
Dated = tuple[int, ForecastRecord]


class Forecasts(Analyser[SavedForecasts]):
    __slots__ = ("_config", "_needed", "_rules", "_scores", "_watches")

    name = "forecasts"
    state_type = SavedForecasts

    def __init__(self, config: EngineConfig, saved: Sequence[SavedForecasts]) -> None:
        self._config, last = config, saved[-1] if saved else SavedForecasts({}, {}, {}, {})
        self._rules, self._needed = watch(config.settings.forecast_rules, config.settings.window)
        self._scores = {key: score for key, score in last.scores.items() if key in self._rules}
        self._watches: dict[int, Watch] = {}
        for timeline, forecasts in last.open.items():
            log = [change for part in saved for change in part.logs.get(timeline, ())]
            self._watches[timeline] = Watch(self._needed, forecasts, log)
            self._watches[timeline].latest = last.latest[timeline]

    @classmethod
    def enabled(cls, config: EngineConfig) -> bool:
        return config.settings.forecasts is not None

    def update(self, window: Window, output: Output) -> None:
        own = self._watches.get(window.timeline) or Watch(self._needed)
        since = window.start if window.stable_before is None else max(window.start, window.stable_before)
        events = take(window.events, slice(window.events.times.searchsorted(since), None))
        wanted = {name for forecast in own.open for name in forecast.targets}.union(self._needed)
        fresh = {events.names[code] for code in set(events.codes[events.probabilities > 0].tolist())} & wanted
        if not fresh and not own.open:
            return
        self._watches[window.timeline] = own
        if fresh:
            is_fresh = np.array([name in fresh for name in events.names])
            own.add(take(events, is_fresh[events.codes] & (events.probabilities > 0)), since, window.end)
        records = self._close(window)
        for rule in self._rules.values():
            if not fresh.isdisjoint(rule.precursor.steps[-1]):
                records += self._raise(window, own, rule, since)
        if records:
            records += self._close(window)
        output.records += [record for _, record in sorted(records, key=lambda pair: pair[0])]

    def due(self, timeline: int) -> int | None:
        own = self._watches.get(timeline)
        # A target at the due time itself still counts, and a window does not hold its end.
        return min(forecast.closes for forecast in own.open) + 1 if own and own.open else None

    def close(self, window: Window, output: Output, cause: Cause) -> None:
        output.records += [withdrawn_record(window, e) for own in self._watches.values() for e in own.open]

    def has_open(self) -> bool:
        return any(own.open for own in self._watches.values())

    def rewind(self, timeline: int, end: int) -> None:
        """A forecast dated far after `end` was raised by a wrong date. Its time now runs from `end`."""
        if own := self._watches.get(timeline):
            ahead = end + self._config.timing.window
            own.latest = {rule: last for rule, last in own.latest.items() if last[0] <= ahead}
            for forecast in (each for each in own.open if each.time > ahead):
                forecast.time, forecast.closes = end, end + forecast.closes - forecast.time

    def drop(self, timeline: int) -> None:
        self._watches.pop(timeline, None)

    def retention(self) -> int:
        """A quiet machine's half-finished chain and its score are worth keeping, and they are small."""
        return LONGEST if self._watches or self._scores else 0

    def save(self, whole: bool) -> SavedForecasts:
        watches = self._watches.items()
        return SavedForecasts(
            {timeline: own.save(whole) for timeline, own in watches},
            {timeline: own.open for timeline, own in watches},
            {timeline: own.latest for timeline, own in watches},
            self._scores,
        )

    def show(self, view: SourceView) -> None:
        view.forecasts = tuple(each.record for own in self._watches.values() for each in own.open)
        for key, score in self._scores.items():
            label = self._rules[key].label
            view.forecast_scores[label] = view.forecast_scores.get(label, ForecastScore()).plus(score)

    def _targets(self, names: Sequence[str], end: int) -> Track:
        """From every timeline: a backlog that comes after live events may hold the target."""
        targets = joined([own.track(name) for own in self._watches.values() for name in names])
        order = np.argsort(targets.time, kind="stable")
        return targets.take(order[targets.time[order] < end])

    def _raise(self, window: Window, own: Watch, rule: WatchedRule, since: int) -> list[Dated]:
        last_time, last_closes, last_probability = own.latest.get(rule.key, (EARLIEST - 1, EARLIEST, 0.0))
        completed = completions(rule.precursor, own.track)
        completed = completed.take(completed.time >= max(since, last_time + 1))
        if not len(completed.time):
            return []
        closes = outcomes(completed, self._targets(rule.targets, window.end), rule.within).closed
        with_last = joined([track_of([last_time], [last_probability]), completed])
        raised = completed.take(raising(with_last, np.append(last_closes, closes))[1:])
        records: list[Dated] = []
        for time, probability in zip(raised.time.tolist(), raised.probability.tolist(), strict=True):
            record = raised_record(window, rule, time, probability, self._config.descriptions)
            own.open.append(Forecast(rule.key, rule.targets, time, time + rule.within, record))
            own.latest[rule.key] = time, time + rule.within, probability
            records.append((time, record))
        return records

    def _close(self, window: Window) -> list[Dated]:
        """Any timeline's window can show a hit, but only a forecast's own can show that its time is up."""
        records: list[Dated] = []
        targets: dict[tuple[str, ...], Track] = {}
        for timeline, own in self._watches.items():
            waiting, own.open = own.open, []
            for forecast in waiting:
                if forecast.targets not in targets:
                    targets[forecast.targets] = self._targets(forecast.targets, window.end)
                moment = track_of([forecast.time], [1.0])
                ends = outcomes(moment, targets[forecast.targets], forecast.closes - forecast.time)
                if not (ends.hit[0] or (timeline == window.timeline and forecast.closes < window.end)):
                    own.open.append(forecast)
                    continue
                forecast.closes, hit, credit = int(ends.closed[0]), bool(ends.hit[0]), float(ends.credit[0])
                record = closed_record(window, forecast, hit, credit, self._config)
                if forecast.rule in own.latest and own.latest[forecast.rule][0] == forecast.time:
                    own.latest[forecast.rule] = forecast.time, forecast.closes, record.precursor_probability
                if forecast.rule in self._rules:
                    score = ForecastScore.of(record)
                    self._scores[forecast.rule] = self._scores.get(forecast.rule, ForecastScore()).plus(score)
                records.append((forecast.closes, record))
        return records
