"""Watches the saved rules: raises a forecast when a precursor completes, and closes it as a hit or a miss.

What a rule means is settled in `pfse.precursors.matching`, whose functions do the work here too. Horizons
are often far longer than the window, so each timeline keeps its own log of the events that rules name.
A window replaces the end of that log, which also takes in events that were delayed.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np

from pfse.precursors import Precursor, Track, completions, outcomes, raising, track_of
from stream_app.engine.analysers.base import Analyser, Output
from stream_app.engine.analysers.window import Window
from stream_app.engine.config import EngineConfig
from stream_app.engine.result import ForecastScore, SourceView
from stream_app.model.batch import EARLIEST
from stream_app.model.records import ForecastClosed, ForecastRaised, make_id, timestamp
from stream_app.model.text import chain_text, duration_text, steps_of, type_text
from stream_app.settings.forecasts import SavedRule
from stream_app.settings.values import LONGEST, SECOND, parse_duration

_NOTHING = track_of([], [])


class WatchedRule(NamedTuple):
    """A saved rule in nanoseconds. `key` stays the same when only its figures change."""

    key: str
    label: tuple[str, str]
    precursor: Precursor
    targets: tuple[str, ...]
    within: int
    saved: SavedRule


@lru_cache(maxsize=8)
def watch(rules: tuple[SavedRule, ...]) -> tuple[dict[str, WatchedRule], dict[str, int]]:
    """The rules by their keys, and for each type that they name, how far back a new event can need it."""
    watched, reach = {}, dict[str, int]()
    for rule in rules:
        within, steps = parse_duration(rule.within), steps_of(rule.episode, rule.together)
        precursor = Precursor(steps, within if rule.max_gap is None else parse_duration(rule.max_gap))
        targets = rule.target_types or (rule.target,)
        key = make_id(precursor, targets, within)
        label = (chain_text(rule.episode, rule.together), rule.target)
        watched[key] = WatchedRule(key, label, precursor, targets, within, rule)
        needs = [(step, precursor.max_gap * (len(steps) - 1 - at)) for at, step in enumerate(steps)]
        for names, length in (*needs, (targets, within)):
            reach |= {name: max(length, reach.get(name, 0)) for name in names}
    return watched, reach


class Forecast(msgspec.Struct):
    """It holds all that closing it takes, so it still closes if its rule has been taken out of the file.

    `closes` is its due time, until a hit brings that forward.
    """

    rule: str
    targets: tuple[str, ...]
    time: int
    closes: int
    record: ForecastRaised


class SavedLog(msgspec.Struct):
    """The times and probabilities of each type from `since` on. They replace what was saved of that time."""

    since: int
    events: dict[str, tuple[bytes, bytes]]


class SavedForecasts(msgspec.Struct):
    logs: dict[int, SavedLog]
    open: dict[int, list[Forecast]]
    latest: dict[int, dict[str, tuple[int, int, float]]]
    scores: dict[str, ForecastScore]


class _Watch:
    """One timeline. `latest` has the time, the close and the probability of each rule's last forecast."""

    __slots__ = ("latest", "log", "open", "unsaved")

    def __init__(self) -> None:
        self.log: dict[str, Track] = {}
        self.open: list[Forecast] = []
        self.latest: dict[str, tuple[int, int, float]] = {}
        self.unsaved: int | None = None

    def track(self, name: str) -> Track:
        return self.log.get(name, _NOTHING)

    def replace(self, since: int, fresh: dict[str, Track]) -> None:
        for name in self.log.keys() | fresh.keys():
            old = self.track(name)
            if name in fresh or (len(old.time) and old.time[-1] >= since):
                self.log[name] = _joined(
                    [old.take(slice(old.time.searchsorted(since))), fresh.get(name, _NOTHING)]
                )

    def save(self, since: int | None) -> SavedLog:
        self.unsaved = None
        if since is None:
            return SavedLog(2**63 - 1, {})
        tails = {
            name: each.take(slice(each.time.searchsorted(since), None)) for name, each in self.log.items()
        }
        return SavedLog(
            since, {n: (t.time.tobytes(), t.probability.tobytes()) for n, t in tails.items() if len(t.time)}
        )


class Forecasts(Analyser[SavedForecasts]):
    __slots__ = ("_changed", "_config", "_reach", "_rules", "_scores", "_watches")

    name = "forecasts"
    state_type = SavedForecasts

    def __init__(self, config: EngineConfig, saved: Sequence[SavedForecasts]) -> None:
        self._config, self._changed = config, False
        self._rules, self._reach = watch(config.settings.forecast_rules)
        self._watches: dict[int, _Watch] = {}
        self._scores: dict[str, ForecastScore] = {}
        for part in saved:
            self._watches = {timeline: self._watches.get(timeline) or _Watch() for timeline in part.logs}
            self._scores = {key: score for key, score in part.scores.items() if key in self._rules}
            for timeline, own in self._watches.items():
                own.open, own.latest, log = part.open[timeline], part.latest[timeline], part.logs[timeline]
                columns = log.events.items()
                own.replace(
                    log.since,
                    {n: track_of(np.frombuffer(t, np.int64), np.frombuffer(p)) for n, (t, p) in columns},
                )

    @classmethod
    def enabled(cls, config: EngineConfig) -> bool:
        return config.settings.forecasts is not None

    def update(self, window: Window, output: Output) -> None:
        own = self._watches.get(window.timeline) or _Watch()
        since = window.start if window.stable_before is None else max(window.start, window.stable_before)
        fresh = self._fresh(window, own, since)
        if not fresh and not own.open:
            return
        self._watches[window.timeline], self._changed = own, True
        if fresh:
            own.replace(since, fresh)
            own.unsaved = since if own.unsaved is None else min(own.unsaved, since)
        records = self._close(window)
        for rule in self._rules.values():
            if not fresh.keys().isdisjoint(rule.precursor.steps[-1]):
                records += self._raise(window, own, rule, since)
        if records:
            records += self._close(window)
        output.records += [record for _, record in sorted(records, key=lambda pair: pair[0])]
        # A window may go back to the newest event, if silence has carried the clock past it.
        for name, track in own.log.items():
            if name in self._reach or not own.open:
                oldest = window.newest - (window.end - window.start) - self._reach.get(name, 0)
                own.log[name] = track.take(slice(track.time.searchsorted(max(oldest, EARLIEST)), None))

    def due(self, timeline: int) -> int | None:
        own = self._watches.get(timeline)
        # A target at the due time itself still counts, and a window does not hold its end.
        return min(forecast.closes for forecast in own.open) + 1 if own and own.open else None

    def drop(self, timeline: int) -> None:
        self._changed |= self._watches.pop(timeline, None) is not None

    def retention(self) -> int:
        """A quiet machine's half-finished chain and its score are worth keeping, and they are small."""
        return LONGEST if self._watches or self._scores else 0

    def save(self, whole: bool) -> SavedForecasts | None:
        changed, self._changed, watches = self._changed, False, self._watches.items()
        if not (changed or (whole and (watches or self._scores))):
            return None
        return SavedForecasts(
            {timeline: own.save(EARLIEST if whole else own.unsaved) for timeline, own in watches},
            {timeline: own.open for timeline, own in watches},
            {timeline: own.latest for timeline, own in watches},
            self._scores,
        )

    def show(self, view: SourceView) -> None:
        view.forecasts = tuple(each.record for own in self._watches.values() for each in own.open)
        for key, score in self._scores.items():
            label = self._rules[key].label
            view.forecast_scores[label] = view.forecast_scores.get(label, ForecastScore()).plus(score)

    def _fresh(self, window: Window, own: _Watch, since: int) -> dict[str, Track]:
        """The window's events from `since` on, of the types that matter."""
        events, first = window.events, window.events.times.searchsorted(since)
        codes, times, chances = events.codes[first:], events.times[first:], events.probabilities[first:]
        fresh = {}
        for code in set(codes.tolist()):
            name = events.names[code]
            if name in self._reach or any(name in forecast.targets for forecast in own.open):
                rows = (codes == code) & (chances > 0)
                fresh[name] = track_of(times[rows], chances[rows])
        return fresh

    def _targets(self, names: Sequence[str], end: int) -> Track:
        """From every timeline: a backlog that comes after live events may hold the target."""
        targets = _joined([own.track(name) for own in self._watches.values() for name in names])
        order = np.argsort(targets.time, kind="stable")
        return targets.take(order[targets.time[order] < end])

    def _raise(self, window: Window, own: _Watch, rule: WatchedRule, since: int) -> list[tuple[int, Any]]:
        last_time, last_closes, last_probability = own.latest.get(rule.key, (EARLIEST - 1, EARLIEST, 0.0))
        completed = completions(rule.precursor, own.track)
        completed = completed.take(completed.time >= max(since, last_time + 1))
        if not len(completed.time):
            return []
        closes = outcomes(completed, self._targets(rule.targets, window.end), rule.within).closed
        with_last = _joined([track_of([last_time], [last_probability]), completed])
        raised = completed.take(raising(with_last, np.append(last_closes, closes))[1:])
        records = []
        for time, probability in zip(raised.time.tolist(), raised.probability.tolist(), strict=True):
            record = self._raised(window, rule, time, probability)
            own.open.append(Forecast(rule.key, rule.targets, time, time + rule.within, record))
            own.latest[rule.key] = time, time + rule.within, probability
            records.append((time, record))
        return records

    def _close(self, window: Window) -> list[tuple[int, Any]]:
        """Any timeline's window can show a hit, but only a forecast's own can show that its time is up."""
        records, targets = [], dict[tuple[str, ...], Track]()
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
                weight = forecast.record.precursor_probability
                if own.latest[forecast.rule][0] == forecast.time:
                    own.latest[forecast.rule] = forecast.time, forecast.closes, weight
                if forecast.rule in self._rules:
                    score = ForecastScore(int(hit), int(not hit), weight, weight * credit)
                    self._scores[forecast.rule] = self._scores.get(forecast.rule, ForecastScore()).plus(score)
                records.append((forecast.closes, self._closed(window, forecast, hit, credit)))
        return records

    def _raised(self, window: Window, rule: WatchedRule, time: int, probability: float) -> ForecastRaised:
        saved, described = rule.saved, self._config.descriptions
        usually = (
            "" if saved.lead_time is None else f", usually after {duration_text(saved.lead_time * SECOND)}"
        )
        return window.record(
            ForecastRaised,
            (rule.key, time),
            forecast=window.id("forecast", (rule.key, time)),
            episode=saved.episode,
            together=saved.together,
            target=saved.target,
            raised_at=timestamp(time),
            due=timestamp(time + rule.within),
            probability=saved.precision * probability,
            precursor_probability=probability,
            summary=f"{window.source}: {chain_text(saved.episode, saved.together, described)} has occurred. "
            f"{type_text(saved.target, described)} follows within {duration_text(rule.within)} "
            f"with probability {saved.precision * probability:.0%}{usually}.",
        )

    def _closed(self, window: Window, forecast: Forecast, hit: bool, credit: float) -> ForecastClosed:
        raised, described = forecast.record, self._config.descriptions
        after = duration_text(forecast.closes - forecast.time)
        came = f"came {after} after" if hit else f"did not come within {after} of"
        shared = ("forecast", "episode", "together", "target", "raised_at", "due", "probability")
        return window.record(
            ForecastClosed,
            raised.forecast,
            **{name: getattr(raised, name) for name in shared},
            precursor_probability=raised.precursor_probability,
            outcome="hit" if hit else "miss",
            closed_at=timestamp(forecast.closes),
            target_probability=credit,
            summary=f"{window.source}: {type_text(raised.target, described)} {came} "
            f"{chain_text(raised.episode, raised.together, described)}.",
        )


def _joined(tracks: Sequence[Track]) -> Track:
    return Track._make(map(np.concatenate, zip(*tracks, strict=True)))
