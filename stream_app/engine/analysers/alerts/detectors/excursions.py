"""Finds a signal that is past its limit, or in a state that is new for it. Once is enough.

Other detectors need several events, since any source shows a new type now and then. But a limit already says
what is abnormal. So an excursion alerts as soon as it is sure, and its incident goes on while it lasts.
Signals that depart together are one finding.

What a signal does in its warm-up is normal: each state that it had, and excursions that came and went
several times. Such an excursion alerts only if it lasts twice as long as those did, or goes twice as far.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import attrgetter

import msgspec

from pfse.steps import Steps
from stream_app.engine.analysers.alerts.detectors.base import Detector, Look, Teaching
from stream_app.engine.analysers.alerts.incidents import Incident
from stream_app.engine.events.taxonomy import Taxonomy
from stream_app.engine.signals.changes import SignalChange
from stream_app.model.findings import EXCURSION, Figures, Finding
from stream_app.model.records import OccurrenceEvent, timestamp
from stream_app.model.text import fault_text, name_text, value_texts
from stream_app.settings import Settings
from stream_app.settings.values import SECOND

#: How many types a finding is named after.
_NAMED = 6

#: A probability is only worked out to this much below 1.
_LEAST_DOUBT = 1e-9


@dataclass(frozen=True, slots=True)
class ExcursionParameters:
    #: A signal's excursions are normal if so many came and went in its warm-up.
    routine: int = 3
    #: A signal with more states than this sends names, such as those of batches, so a new one means nothing.
    most_states: int = 8


class Departure(msgspec.Struct, array_like=True, gc=False):
    """A type that may alert. `shown` is its first event, and `latest` its last, as each now stands.

    It has a `key` once it is part of a finding.
    """

    shown: SignalChange
    latest: SignalChange
    key: str | None = None


class Departures(msgspec.Struct, array_like=True, gc=False):
    """The `present` departures by type, and what the warm-up has shown.

    `usual` has the number of a type's excursions, their longest time and their furthest excess. `states` has
    the states that a signal has had, each with whether it is normal.
    """

    present: dict[str, Departure] = {}
    usual: dict[str, tuple[int, int, float]] = {}
    states: dict[str, dict[str, bool]] = {}


class ExcursionDetector(Detector[ExcursionParameters, Departures]):
    """Its reason is `excursion`."""

    __slots__ = ()

    name = "excursions"
    state_type = Departures

    @classmethod
    def parameters_for(cls, settings: Settings) -> ExcursionParameters:
        return ExcursionParameters()

    def detect(self, look: Look) -> Iterator[Finding]:
        window, present = look.window, self.state.present
        if window.changes:
            self._take(look)
        if not present:
            return
        for name in [name for name, each in present.items() if self._last(look, each) < window.start]:
            if not present[name].latest.goes_on:
                del present[name]
        if look.warming_up or window.newest < window.start:
            return
        new = (each for each in present.values() if each.key is None and self._is_unusual(look, each))
        keys = [self._join(look, each) for each in sorted(new, key=lambda each: each.shown.began)]
        # One that lasts must be found again if its incident has ended, as after maintenance or a silence.
        firing = {name for incident in look.incidents.firing for name in incident.subjects()}
        for each in present.values():
            if each.key and each.latest.goes_on and _type_of(look, each) not in firing:
                keys.append(each.key)
        yield from filter(None, (self._finding(look, key) for key in dict.fromkeys(keys)))

    def check(self, look: Look, incident: Incident[Finding]) -> bool:
        """It goes on while one of its signals has been out within the window."""
        times = [self._last(look, each) for each in self._members(look, incident.finding.key)]
        incident.finding.last = max([incident.finding.last, *times])
        if times and max(times) >= look.window.start:
            return True
        incident.finding.count, incident.finding.figures = 0.0, None
        return False

    def describe(self, look: Look, incident: Incident[Finding]) -> str:
        members = self._members(look, incident.finding.key)[:_NAMED]
        return "; ".join(_words(each.shown) for each in members)

    def close(self, look: Look, incident: Incident[Finding]) -> str:
        return f"{fault_text(incident.finding.steps, EXCURSION, look.config.descriptions)} is over"

    def skip(self, look: Look) -> None:
        """It must know what is still out when the maintenance ends."""
        self._take(look)
        self.state.present = {name: each for name, each in self.state.present.items() if each.latest.goes_on}

    def learn(self, past: Departures, teaching: Teaching) -> None:
        for name, taught in past.usual.items():
            own = self.state.usual.get(name, taught)
            self.state.usual[name] = max(own[0], taught[0]), max(own[1], taught[1]), max(own[2], taught[2])
        for signal, states in past.states.items():
            known = self.state.states.setdefault(signal, {})
            known |= {name: normal or known.get(name, False) for name, normal in states.items()}

    def _take(self, look: Look) -> None:
        for change in look.window.changes:
            (self._take_state if change.limit is None else self._take_excursion)(look, change)
        # Signals may come and go, so what is known of the oldest gives way.
        most = 4 * look.config.settings.max_signals
        for table in (self.state.present, self.state.usual, self.state.states):
            while len(table) > most:
                del table[next(iter(table))]

    def _take_state(self, look: Look, change: SignalChange) -> None:
        for each in self.state.present.values():
            if each.latest.signal == change.signal and each.latest.limit is None and each.latest.goes_on:
                each.latest = msgspec.structs.replace(each.latest, at=change.at, goes_on=False)
        states = self.state.states.setdefault(change.signal, {})
        if change.type and len(states) <= self.parameters.most_states:
            is_normal = not change.opens or _is_learning(look, change)
            states[change.type] = states.get(change.type, False) or is_normal
            if not states[change.type] and len(states) <= self.parameters.most_states:
                self._note(change)

    def _take_excursion(self, look: Look, change: SignalChange) -> None:
        if not change.confirmed:
            self._take_doubtful(look, change)
            return
        if change.goes_on or not _is_learning(look, change):
            self._note(change)
            return
        self.state.present.pop(change.type, None)
        count, longest, furthest = self.state.usual.get(change.type, (0, 0, 0.0))
        learned = count + 1, max(longest, change.at - change.began), max(furthest, _excess(change))
        self.state.usual[change.type] = learned

    def _take_doubtful(self, look: Look, change: SignalChange) -> None:
        """A sensor that reports only changes may send one far value and then nothing, so that is watched."""
        known = self.state.present.get(change.type)
        if known and known.latest.began == change.began and known.key:
            self._note(change)
        elif known is None or known.key is None:
            self.state.present.pop(change.type, None)
            if change.goes_on and change.probability >= look.config.settings.min_probability:
                self._note(change)

    def _note(self, change: SignalChange) -> None:
        departure = self.state.present.setdefault(change.type, Departure(change, change))
        departure.latest = change
        if departure.key is None or departure.shown.began == change.began:
            departure.shown = change

    def _is_unusual(self, look: Look, departure: Departure) -> bool:
        latest = departure.latest
        count, longest, furthest = self.state.usual.get(latest.type, (0, 0, 0.0))
        length = self._last(look, departure) - latest.began
        if not latest.confirmed and length < look.config.alerts.review_every:
            return False
        return count < self.parameters.routine or length > 2 * longest or _excess(latest) > 2 * furthest

    def _join(self, look: Look, new: Departure) -> str:
        """Make it part of a finding that has its signal or began within a window, or else of a new one."""
        near = (
            each.key
            for each in self.state.present.values()
            if each.shown.signal == new.shown.signal
            or abs(each.shown.began - new.shown.began) <= look.config.alerts.window
        )
        new.key = next(filter(None, near), None) or look.window.id(EXCURSION, new.shown.type)
        return new.key

    def _members(self, look: Look, key: str) -> list[Departure]:
        """Those of a finding, in order. A type that is muted is left out, so that it hides no other."""
        own = (each for each in self.state.present.values() if each.key == key)
        heard = (each for each in own if not look.is_muted(Steps.of([_type_of(look, each)])))
        return sorted(heard, key=lambda each: (each.shown.began, each.shown.type))

    @staticmethod
    def _last(look: Look, departure: Departure) -> int:
        """The last time at which it is known to have been out."""
        latest = departure.latest
        return max(latest.at, look.window.newest) if latest.goes_on else latest.at

    def _finding(self, look: Look, key: str) -> Finding | None:
        if not (members := self._members(look, key)):
            return None
        named = {_type_of(look, each): each.shown for each in reversed(members)}
        shown = sorted(named.items(), key=lambda pair: (pair[1].began, pair[0]))[:_NAMED]
        steps = Steps(tuple(name for name, _ in group) for _, group in groupby(shown, lambda e: e[1].began))
        times, probabilities = (
            [e.began for _, e in shown],
            list(map(attrgetter("probability"), named.values())),
        )
        probability = math.prod(probabilities)
        return Finding(
            detector=self.name,
            reason=EXCURSION,
            key=key,
            steps=steps,
            count=probability,
            usual=0.0,
            score=-math.log(max(1 - max(probabilities), _LEAST_DOUBT)),
            first=times[0],
            last=max(self._last(look, each) for each in members),
            examples=[
                [OccurrenceEvent(n, timestamp(e.began), e.probability, e.value, e.limit) for n, e in shown]
            ],
            gaps=[(later - earlier) / SECOND for earlier, later in pairwise(times)],
            # The same types in another order are the same fault.
            fuller=Steps([tuple(sorted(named))]),
            rank=2,
            figures=Figures(min(look.window.start, times[0]), probability, probability, 0.0),
        )


def _is_learning(look: Look, change: SignalChange) -> bool:
    return change.young or look.in_warm_up(change.at)


def _excess(change: SignalChange) -> float:
    return abs((change.value or 0.0) - (change.limit or 0.0))


def _type_of(look: Look, departure: Departure) -> str:
    """Its type at the level that is mined."""
    config, name = look.config, departure.shown.type
    if config.dimension is None or not config.settings.level:
        return name
    return Taxonomy(config.dimension, config.settings.level).class_of(name)


def _words(change: SignalChange) -> str:
    signal = name_text(change.signal)
    if change.value is None or change.limit is None:
        state = name_text(change.type.removeprefix(f"{change.signal}="))
        return f"{signal} changed to {state}, which is not usual for it"
    value, limit = value_texts(change.value, change.limit)
    whose = "its learned limit" if change.is_learned else "its limit"
    if change.type.endswith("_high"):
        return f"{signal} rose to {value}, above {whose} of {limit}"
    return f"{signal} fell to {value}, below {whose} of {limit}"
