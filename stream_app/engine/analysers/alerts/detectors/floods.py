"""Finds a type, a move or a whole source that comes far more often than it ever has.

Each is counted in *slots* of time at two scales: half a window, and six windows. Its count in the current and
the previous slot is held against its *mark*, which is twice its peak in any earlier slot. The score is the
Poisson evidence of that count. A flood must pass these tests:

| Test | It needs |
| --- | --- |
| above its past | 2.5 times its mark, and enough evidence |
| above past floods | 2.5 times the score of any past burst of the source, in size or in length |

For example, a type that has come at most 10 times in a slot has a mark of 20. A count of 80 scores 51. That
is a flood on a calm source, but not on one where some other type has chattered its way to a score of 30.

A source shows only in time how much it chatters, and how busy its working days are. So for its first five
days, which is twice its youth, a flood must also have many events.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from pfse.arrays import Ints
from pfse.chains import EventLog
from pfse.stats import poisson_evidence
from pfse.steps import Steps
from stream_app.engine.analysers.alerts.activity import ItemHistory, Slots
from stream_app.engine.analysers.alerts.config import AlertConfig
from stream_app.engine.analysers.alerts.detectors.base import Detector, Look, Teaching
from stream_app.engine.analysers.alerts.incidents import Incident
from stream_app.engine.analysers.alerts.rescaling import Rescaling
from stream_app.model.findings import FLOOD, WHOLE_SOURCE, Figures, Finding, Item, Miss, types_in
from stream_app.model.records import occurrence_events, timestamp
from stream_app.model.text import about, duration_text, item_text, name_text
from stream_app.settings import Settings
from stream_app.settings.values import SECOND

TESTS = ("above its past", "above past floods")

#: How many types a flood is named after.
_NAMED = 3

#: The first slot may be nearly empty. After this many, a whole one has become part of the peak.
_SETTLED = 3


@dataclass(frozen=True, slots=True)
class FloodParameters:
    slot: int
    #: The evidence against its own past that a flood needs.
    evidence: float = 40.0
    #: A flood has this many times its mark, and this many times the highest score of the past. It is over
    #: two, so that a file that is sent twice is no flood.
    rise: float = 2.5
    #: A flood has lasted if it has filled this many periods.
    lasting: int = 6
    #: How many events above its mark one type needs in a window in those first days. It is a quarter of
    #: that once the source is 24 windows old. A whole source needs `whole_source` times the full number.
    young_excess: float = 400.0
    whole_source: float = 3.0


class PastFloods(msgspec.Struct, array_like=True, gc=False):
    """The highest scores for `size` and for `length` in the short slots up to the time `last`."""

    size: Slots = msgspec.field(default_factory=Slots)
    length: Slots = msgspec.field(default_factory=Slots)
    last: int = 0


class FloodFinding(Finding, kw_only=True):
    """`item` is what floods, at the time scale with the number `scale`."""

    item: Item
    scale: int

    def chain_to_count(self) -> Steps | None:
        """The events of its type, or of the whole source. Moves are no events."""
        return Steps.of(filter(None, [self.item])) if isinstance(self.item, str) else None


class FloodDetector(Detector[FloodParameters, PastFloods]):
    """Its reason is `flood`."""

    __slots__ = ()

    name = "floods"
    state_type = PastFloods
    finding_type = FloodFinding

    @classmethod
    def parameters_for(cls, settings: Settings) -> FloodParameters:
        return FloodParameters(AlertConfig.of(settings).slots[0])

    def detect(self, look: Look) -> Iterator[Finding | Miss]:
        age, rise, changed = look.age, self.parameters.rise, look.activity.changed.items()
        for scale, length in enumerate(look.config.alerts.slots):
            if age < _SETTLED * length:
                continue
            scores = {}
            for item, history in changed:
                slots = history.counts[scale]
                if (count := slots.current + slots.previous) >= rise * (mark := _mark(slots)):
                    scores[item] = poisson_evidence(count, mark)
            if scores and (found := self._judge(look, scale, scores)):
                yield found

    def check(self, look: Look, incident: Incident[FloodFinding]) -> bool:
        """It goes on while far above its mark. Less evidence will do, as a new slot halves a count."""
        finding, parameters = incident.finding, self.parameters
        if (history := look.activity.items.rows.get(finding.item)) is None:
            return False
        slots = history.counts[finding.scale]
        count, mark = _measure(look, finding, history).count, _mark(slots)
        if count < parameters.rise * mark or poisson_evidence(count, mark) < parameters.evidence / 4:
            return False
        if history.last >= look.window.end - look.config.alerts.slots[finding.scale]:
            slots.alerted = 2
            look.activity.items.put(finding.item, history)
        return True

    def describe(self, look: Look, incident: Incident[FloodFinding]) -> str:
        finding, figures, names = incident.finding, incident.finding.figures, look.config.descriptions
        assert figures
        count, length = about(figures.count), duration_text(look.window.end - figures.start)
        usual = (
            f"where {about(figures.usual)} is the most that is normal"
            if figures.usual
            else "where none is normal"
        )
        if finding.first > figures.start:
            usual += f". It began at {timestamp(finding.first // SECOND * SECOND)}"
        if finding.item != WHOLE_SOURCE:
            return f"{item_text(finding.item, names)} came {count} times in the last {length}, {usual}"
        commonest = ", ".join(item_text(name, names) for name in finding.steps.episode)
        return f"{count} events came in the last {length}, {usual}. The commonest are {commonest}"

    def evidence(self, log: EventLog, steps: Steps) -> Iterator[str]:
        slot = self.parameters.slot
        yield f"Floods: the two highest counts in a slot of {duration_text(slot)}, one for each timestamp"
        for name in dict.fromkeys(steps.episode):
            slots = np.unique(log.times[rows := log.rows(name)] // slot, return_inverse=True)[1]
            counts = sorted([0.0, 0.0, *np.bincount(slots, log.probabilities[rows]).tolist()])
            yield f"  {counts[-1]:,.1f} and {counts[-2]:,.1f} of {name_text(name)}"

    def rescale(self, rescaling: Rescaling) -> None:
        for slots in (self.state.size, self.state.length):
            slots.peak *= max(rescaling.factor, 1.0)

    def learn(self, past: PastFloods, teaching: Teaching) -> None:
        if not self.state.size.alerted:
            self.state.size.learn(past.size)
            self.state.length.learn(past.length)
            self.state.last = self.state.last or past.last

    def _judge(self, look: Look, scale: int, scores: dict[Item, float]) -> FloodFinding | Miss | None:
        """The flood among the items that have these scores. If there is none, the scores are learned."""
        parameters, changed, past = self.parameters, look.activity.changed, self._past(look)
        high = [item for item, score in scores.items() if score >= parameters.evidence]
        lengths = {item: self._length_score(look, item) for item in high}
        beyond_past = [
            item
            for item in high
            if scores[item] >= parameters.rise * past.size.peak
            or lengths[item] >= max(parameters.rise * past.length.peak, parameters.evidence)
        ]
        excess = {item: _excess(changed[item].counts[scale]) for item in high}
        floods = [item for item in beyond_past if excess[item] >= self._least(look, scale, item)]
        if WHOLE_SOURCE in floods and any(2 * excess[item] > excess[WHOLE_SOURCE] for item in floods if item):
            floods.remove(WHOLE_SOURCE)
        if floods and look.has_past:
            item = max(floods, key=excess.__getitem__)
            if not look.mute_of(finding := self._finding(look, scale, item, scores[item])):
                # What alerts is not learned, and a short flood must not be found again as a long one.
                for slots in (past.size, past.length, *(changed[each].counts[scale] for each in scores)):
                    slots.alerted = 2
                for slots in (longer for each in scores for longer in changed[each].counts[scale + 1 :]):
                    slots.current = slots.previous = 0.0
                return finding
        if not scale:
            past.size.current = max(past.size.current, *scores.values())
            past.length.current = max([past.length.current, *lengths.values()])
        item = max(filter(None, high), key=scores.__getitem__, default=WHOLE_SOURCE)
        return (
            self._miss(look, scale, item, scores[item], item in beyond_past) if item and not floods else None
        )

    def _length_score(self, look: Look, item: Item) -> float:
        """The score that a type or the whole source would have in its highest few periods, at their lowest.

        It is high only for a flood that has lasted. So a source's short bursts, however large, do not hide
        one.
        """
        events, period, lasting = look.window.events, look.config.cadence.period, self.parameters.lasting
        if not isinstance(item, str):
            return 0.0
        rows = look.window.log.rows(item) if item else slice(None)
        counts = np.bincount(
            (look.window.end - 1 - events.times[rows]) // period, events.probabilities[rows], lasting
        )
        count = lasting * float(np.sort(counts)[-lasting])
        mark = _mark(look.activity.changed[item].counts[0]) * lasting * period / look.config.alerts.window
        return poisson_evidence(count, mark) if count >= self.parameters.rise * mark else 0.0

    def _miss(self, look: Look, scale: int, item: Item, score: float, is_beyond_past: bool) -> Miss:
        history, now = look.activity.changed[item], look.window.end
        steps, (count, start) = Steps.of(types_in([item])), _count(look, history, scale)
        needed = 2 * history.counts[scale].peak + self._least(look, scale, item)
        reason = (
            f"a source this young needs {needed:,.0f}"
            if is_beyond_past
            else "this source has had bursts nearly as large"
        )
        seen = f"it came {about(count)} times in the {duration_text(now - start)} up to {timestamp(now)}"
        return Miss(steps, steps, TESTS[:1], TESTS[1], math.exp(-score), f"{seen}, but {reason}")

    def _past(self, look: Look) -> PastFloods:
        """The highest scores, after moving on to this window's slot."""
        config, state, now = look.config.alerts, self.state, look.window.end - 1
        if passed := abs(now // config.slots[0] - state.last // config.slots[0]):
            for slots in (state.size, state.length):
                slots.advance(passed, config.fade(passed * config.slots[0]))
            state.last = now
        return state

    def _least(self, look: Look, scale: int, item: Item) -> float:
        """How many events above its mark an item needs, whatever its score."""
        config, parameters = look.config.alerts, self.parameters
        if look.age >= 2 * config.youth:
            return 0.0
        least = parameters.young_excess * config.slots[scale] / config.slots[0]
        if item == WHOLE_SOURCE:
            return parameters.whole_source * least
        return least if look.age < config.horizon else least / 4

    def _finding(self, look: Look, scale: int, item: Item, score: float) -> FloodFinding:
        """A flood that is firing keeps its name."""
        history, window = look.activity.changed[item], look.window
        start = _count(look, history, scale)[1]
        log = window.log if start >= window.start else look.recent.log(window)
        firing = (each.finding for each in look.incidents.firing if isinstance(each.finding, FloodFinding))
        same = next((each for each in firing if each.item == item), None)
        items = [] if same else self._companions(look, scale, item)
        steps = same.steps if same else Steps.of(items if isinstance(item, str) else item)
        rows = np.arange(len(log.times)) if item == WHOLE_SOURCE else log.rows(types_in([item])[-1])
        finding = FloodFinding(
            *(self.name, FLOOD, repr(item) if item else WHOLE_SOURCE, steps),
            count=0.0,
            usual=0.0,
            score=max(score, same.score or 0.0) if same else score,
            first=_onset(look, log, rows, start),
            last=history.last,
            fuller=same.fuller if same else Steps([tuple(sorted(types_in(items)))]),
            rank=3,
            item=item,
            scale=scale,
        )
        if steps.episode == (item,):
            latest = zip(log.times[rows[-3:]].tolist(), log.probabilities[rows[-3:]].tolist(), strict=True)
            finding.examples = [occurrence_events([(steps.episode[0], *each)]) for each in latest]
        _measure(look, finding, history)
        return finding

    def _companions(self, look: Look, scale: int, item: Item) -> list[Any]:
        """The item and the few that flood about as much, or for a whole source its commonest types.

        They are all in its name, so that accepting a chain also covers the flood of its steps.
        """
        rows = look.activity.items.rows
        counts = {
            name: _count(look, rows[name], scale)[0] for name in rows if name and type(name) is type(item)
        }
        ranked = sorted(filter(counts.__getitem__, counts), key=lambda name: (name != item, -counts[name]))
        if item != WHOLE_SOURCE:
            least = {
                name: max(counts[item] / 2, self.parameters.rise * _mark(rows[name].counts[scale]))
                for name in ranked
            }
            ranked = [name for name in ranked if name == item or counts[name] >= least[name]]
        return ranked[:_NAMED]


def _measure(look: Look, finding: FloodFinding, history: ItemHistory) -> Figures:
    """Bring a finding up to date. Its `figures` are of its two slots, and its `count` is of the window."""
    count, start = _count(look, history, finding.scale)
    usual, events = 2 * history.counts[finding.scale].peak, look.window.events
    finding.figures = Figures(start, 1.0, count, min(usual, count), usual)
    # The window's own events lack the repeats of one timestamp, and the moves.
    finding.count, finding.usual = _count(look, history, 0)[0], 2 * history.counts[0].peak
    if isinstance(finding.item, str):
        rows = look.window.log.rows(finding.item) if finding.item else slice(None)
        finding.count = max(finding.count, float(events.probabilities[rows].sum()))
    return finding.figures


def _onset(look: Look, log: EventLog, rows: Ints, start: int) -> int:
    """When a flood began: where these events from `start` on are furthest behind half their mean pace."""
    rows, repeats = rows[log.times[rows] >= start], look.window.repeats
    if not len(rows):
        return start
    times, counts = log.times[rows], log.probabilities[rows]
    if repeats:
        events = zip(times.tolist(), map(log.names.__getitem__, log.codes[rows].tolist()), strict=True)
        counts = counts + [repeats.get(event, 0) for event in events]
    time_share = (times - start) / max(times[-1] - start, 1)
    count_share = (counts.cumsum() - counts) / max(counts.sum(), 1)
    return int(times[(time_share / 2 - count_share).argmax()])


def _excess(slots: Slots) -> float:
    return slots.current + slots.previous - 2 * slots.peak


def _mark(slots: Slots) -> float:
    return 2 * slots.peak if slots.peak > 0.5 else 1.0


def _count(look: Look, history: ItemHistory, scale: int) -> tuple[float, int]:
    """An item's expected count in the window's slot and the one before, and the start of those two."""
    length, slots = look.config.alerts.slots[scale], history.counts[scale]
    slot = (look.window.end - 1) // length
    counts = {0: slots.current + slots.previous, 1: slots.current}
    return counts.get(slot - history.last // length, 0.0), (slot - 1) * length
