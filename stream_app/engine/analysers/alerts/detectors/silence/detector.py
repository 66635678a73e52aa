"""Keeps a watch on the source and on each routine, and looks when a pause is due to be long."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache

import msgspec

from pfse.chains import occurrences
from pfse.steps import Steps
from stream_app.engine.analysers.alerts.config import AlertConfig
from stream_app.engine.analysers.alerts.detectors.base import Detector, Found, Look, Teaching
from stream_app.engine.analysers.alerts.detectors.chains.finding import of_chains
from stream_app.engine.analysers.alerts.detectors.silence.watch import Limits, PauseWatch, SilenceParameters
from stream_app.engine.analysers.alerts.incidents import Incident
from stream_app.model.batch import EARLIEST
from stream_app.model.findings import NO_EVENTS, STOPPED_ROUTINE, WHOLE_SOURCE, Figures, Finding, Miss
from stream_app.model.records import OccurrenceEvent, make_id, occurrence_events, timestamp
from stream_app.model.summaries import PulseSummary, Run
from stream_app.model.text import about, chain_text, duration_text
from stream_app.settings import Settings

TESTS = ("long pause", "unusual pause")

#: Watches on this timeline wait for the source's first event.
_NO_TIMELINE = -1

#: The key of a routine's watch.
_key_of = lru_cache(maxsize=4096)(make_id)


class Watches(msgspec.Struct, array_like=True, gc=False):
    """The `watches` by their findings' keys, all on one `timeline`. Routines were last `checked` then.

    `newest` is the type and the probability of the source's last event. A source's beats count as its events.
    `readings` is how many readings those have stood for, beyond one each.
    """

    watches: dict[str, PauseWatch] = {}
    timeline: int = 0
    checked: int = EARLIEST
    due: int | None = None
    newest: tuple[str, float] = ("", 0.0)
    readings: int = 0


class SilenceDetector(Detector[SilenceParameters, Watches]):
    """Its reasons are `no_events` and `stopped_routine`."""

    __slots__ = ()

    name = "silence"
    state_type = Watches
    watches_silence = True

    @classmethod
    def parameters_for(cls, settings: Settings) -> SilenceParameters:
        return SilenceParameters(AlertConfig.of(settings), settings.forget_after)

    def detect(self, look: Look) -> Iterator[Found]:
        state, window, every = self.state, look.window, look.config.alerts.review_every
        if not self._keep_time(look):
            return
        self._follow_source(look)
        is_turn = window.end // every != state.checked // every
        if is_turn or (state.due is not None and state.due <= window.end):
            state.checked = window.end
            self._follow_routines(look)
            steady = {key: watch for key, watch in state.watches.items() if watch.is_steady(self.parameters)}
            yield from filter(None, (self._judge(look, key, watch) for key, watch in steady.items()))
            if steady and is_turn and window.newest >= window.end - 2 * every:
                running = [
                    Run(each.steps, each.since, each.last, int(each.short)) for each in steady.values()
                ]
                yield PulseSummary(window.fleet, window.source, window.end, running)
            self._plan(look)
        elif state.due is None or state.due > window.end + look.config.alerts.window // 2:
            # No pause that begins now is long before that, so an earlier look is soon enough.
            self._plan(look)

    def check(self, look: Look, incident: Incident[Finding]) -> bool:
        """It goes on until the next event or run, or until the silence is given up."""
        watch = self.state.watches.get(incident.finding.key)
        if watch is None or not self._is_stopped(look, watch):
            return False
        incident.finding.last = look.window.end
        return True

    def describe(self, look: Look, incident: Incident[Finding]) -> str:
        finding, window = incident.finding, duration_text(look.config.alerts.window)
        since, usual = (
            (finding.examples[0][-1].time if finding.examples else timestamp(finding.first))[:19],
            about(finding.usual),
        )
        if finding.reason == NO_EVENTS:
            what = "reading" if self.state.readings or not self.state.newest[0] else "event"
            return f"no {what} has come since {since}Z. At work it sends {usual} in {window}"
        name = chain_text(finding.steps, look.config.descriptions)
        return f"the routine {name} has not run since {since}Z. At work it runs {usual} times in {window}"

    def close(self, look: Look, incident: Incident[Finding]) -> str:
        finding, watch = incident.finding, self.state.watches.get(incident.finding.key)
        self._plan(look)
        routine = f"the routine {chain_text(finding.steps, look.config.descriptions)}"
        if watch is None or watch.last < finding.last - look.config.alerts.window:
            return f"{routine if finding.steps else 'an event'} is no longer expected"
        return f"{routine} runs again" if finding.steps else "events come again"

    def due(self, timeline: int) -> int | None:
        return self.state.due if timeline == self.state.timeline else None

    def start_over(self) -> None:
        self.state = Watches(timeline=self.state.timeline)

    def learn(self, past: Watches, teaching: Teaching) -> None:
        """The time from the history's end to the live events is no pause.

        Only the whole source's pauses are learned, since a routine of the history may have been given up.
        """
        if (taught := past.watches.get(WHOLE_SOURCE)) is None:
            return
        if own := self.state.watches.get(WHOLE_SOURCE):
            own.learn(taught)
        else:
            self.state = Watches({WHOLE_SOURCE: taught}, _NO_TIMELINE)
        self.state.readings = max(self.state.readings, past.readings)

    def _keep_time(self, look: Look) -> bool:
        """Make sure that neither a change of clock nor maintenance counts as a pause.

        Returns False for the window of another timeline that no event has entered.
        """
        window, state = look.window, self.state
        if window.timeline != state.timeline:
            if window.previous_end is not None and window.newest < window.previous_end:
                return False
            state.timeline = window.timeline
            for incident in self._incidents(look):
                incident.timeline, incident.low_since = window.timeline, None
            for watch in state.watches.values():
                watch.last = window.newest
        elif window.end < state.checked or state.checked < look.hidden_before:
            for watch in state.watches.values():
                watch.last = max(min(watch.last, window.newest), look.hidden_before)
        return True

    def _follow_source(self, look: Look) -> None:
        events, beats, watches = look.window.events, look.window.beats, self.state.watches
        if not (len(events.times) or beats):
            return
        if (watch := watches.get(WHOLE_SOURCE)) is None:
            first = beats[0][0] if beats else events.times.item(0)
            watch = watches[WHOLE_SOURCE] = PauseWatch(Steps(), first, since=first)
        if times := events.times[bisect_right(events.times.data, watch.last) :].tolist():
            self.state.newest = events.names[events.codes.item(-1)], events.probabilities.item(-1)
        if beats := [each for each in beats if each[0] > watch.last]:
            self.state.readings += sum(count - 1 for _, count in beats)
            if not times or times[-1] < beats[-1][0]:
                self.state.newest = "", 0.0
            times = sorted({*times, *(time for time, _ in beats)})
        if times and self._add(look, WHOLE_SOURCE, watch, times):
            # While the whole source was silent, its routines could not run.
            for each in watches.values():
                each.last, each.since = max(each.last, watch.since), watch.since

    def _follow_routines(self, look: Look) -> None:
        window, old = look.window, self.state.watches
        watches = self.state.watches = {key: watch for key, watch in old.items() if key == WHOLE_SOURCE}
        for routine in look.routines:
            key, chain, log = _key_of(routine.chain.steps), routine.chain, window.log
            watch = old.get(key)
            runs = occurrences(log, chain, max(window.start, watch.last + 1) if watch else window.start)
            # Noise of the routine's types makes runs too, but seldom likely ones.
            least = 0.5 ** len(chain.steps.episode)
            if runs := [run for run in runs if run.probability >= least]:
                watch = watch or PauseWatch(chain.steps, runs[0].times[-1])
                self._add(look, key, watch, [run.times[-1] for run in runs])
                watch.example = occurrence_events(runs[-1].events(log, chain))
            if watch:
                watches[key] = watch

    def _add(self, look: Look, key: str, watch: PauseWatch, times: list[int]) -> bool:
        """Give a watch further times. Returns whether a long pause has ended, which ends its finding too."""
        since = watch.since
        watch.add(times, self._accepted(look, watch), self.parameters)
        if watch.since == since:
            return False
        for incident in self._incidents(look):
            if incident.finding.key == key:
                incident.finding.last = watch.since
        return True

    def _judge(self, look: Look, key: str, watch: PauseWatch) -> Finding | Miss | None:
        now, window = look.window.end, look.config.alerts.window
        pause = now - watch.last
        if not watch.long(self.parameters) <= pause < self.parameters.given_up or self._has_other_cause(
            look, watch
        ):
            return None
        if not self._is_stopped(look, watch):
            why = f"it had not run for {duration_text(pause)} at {timestamp(now)}, which is normal for it"
            return Miss(watch.steps, watch.steps, TESTS[:1], TESTS[1], 1.0, why) if watch.steps else None
        # The longest of the first pauses is not in the time that it ran.
        count = (watch.count - 1) * (1 if watch.steps else 1 + self.state.readings / watch.count)
        alerting, usual = self._limits(look, watch).alerting, count * window / watch.running
        name, probability = self.state.newest
        example = watch.example or (
            [OccurrenceEvent(name, timestamp(watch.last), probability)] if name else []
        )
        return Finding(
            detector=self.name,
            reason=STOPPED_ROUTINE if watch.steps else NO_EVENTS,
            key=key,
            steps=watch.steps,
            count=0.0,
            usual=usual,
            score=None,
            first=watch.last,
            last=now,
            examples=[example] if example else [],
            routine=watch.steps or None,
            rank=1,
            pending=alerting is None or pause < alerting,
            figures=Figures(watch.last + 1, 1.0, 0.0, 0.0, usual * pause / window),
        )

    def _has_other_cause(self, look: Look, watch: PauseWatch) -> bool:
        """Whether a routine has stopped along with its whole source, or has given way to another form.

        That form has two of its types, and is a firing chain or a routine that has run since.
        """
        watches, midway = self.state.watches, watch.last + watch.long(self.parameters) / 2
        others = [each.finding.whole for each in of_chains(look.incidents.firing)]
        others += [each.steps for each in watches.values() if each.last > midway]
        is_silent = watches[WHOLE_SOURCE].last <= midway
        return bool(watch.steps) and (is_silent or any(len(watch.steps.types & e.types) > 1 for e in others))

    def _plan(self, look: Look) -> None:
        """Work out when a pause next needs a look.

        A pause is reported again and again for a window or for as long again, since the fleet may not know at
        first whether siblings go on. After that a silent source costs nothing, until its pause alerts or is
        given up.
        """
        config, now, times = look.config, look.window.end, []
        for watch in self.state.watches.values():
            if watch.is_steady(self.parameters):
                (reported, alerting), pause, last = (
                    self._limits(look, watch),
                    now - watch.last,
                    self.parameters.given_up,
                )
                is_recent = reported <= pause < reported + max(config.alerts.window, reported)
                again = pause + max(config.cadence.period, reported // 8) if is_recent else None
                pauses = (reported, alerting, again, last) if reported < last else ()
                times += [watch.last + each for each in pauses if each is not None and pause < each <= last]
        self.state.due = min(times, default=None)

    def _is_stopped(self, look: Look, watch: PauseWatch) -> bool:
        return self._limits(look, watch).reported <= look.window.end - watch.last < self.parameters.given_up

    def _limits(self, look: Look, watch: PauseWatch) -> Limits:
        return watch.limits(self._accepted(look, watch), self.parameters)

    def _accepted(self, look: Look, watch: PauseWatch) -> int:
        return look.config.mutes.pause(look.window.fleet, look.window.source, watch.steps)

    def _incidents(self, look: Look) -> list[Incident[Finding]]:
        return [each for each in look.incidents.firing if each.finding.detector == self.name]
