"""Finds types that are unusual for a source and that come together, even once.

`pfse/rarity.py` has the score. The detector keeps the last few unusual arrivals, and scores each new one
together with one or two of them. No more than three count, since types that come together are seldom
independent. One alone is never enough: any source shows a new type now and then.

A young source has too little past to judge by. So when it sends three types for the first time, its finding
is pending, and the fleet stage judges it by the fleet's past. Each source tells the stage its counts for
that.
"""

import math
from collections.abc import Iterator, Set
from dataclasses import dataclass
from functools import partial
from itertools import combinations, groupby, pairwise
from operator import attrgetter, itemgetter

import msgspec
import numpy as np

from pfse.chains import Chain, EventLog
from pfse.rarity import RARE_EVIDENCE, Rarity
from pfse.stats import p_value_of
from pfse.steps import Steps
from stream_app.engine.analysers.alerts.detectors.base import Detector, Found, Look
from stream_app.engine.analysers.alerts.incidents import Incident
from stream_app.model.findings import RARE, Figures, Finding, Item, Miss, types_in
from stream_app.model.records import occurrence_events, timestamp
from stream_app.model.summaries import Cadence, TypeSummary
from stream_app.model.text import duration_text, fault_text, item_text, name_text, p_text
from stream_app.settings import Settings
from stream_app.settings.values import SECOND

#: How many types or moves a finding is named after.
_NAMED = 6

#: A type has not come before if it is expected to have come in fewer periods than this.
_NEVER = 0.5


@dataclass(frozen=True, slots=True)
class RareParameters:
    period: int
    longest_pause: int
    evidence: float = RARE_EVIDENCE
    #: A shorter past than this many windows counts as that long, or chance would alert most in the first
    #: hours.
    least_past: int = 12
    #: A type with a larger share than this is usual.
    usual_share: float = 0.05
    #: This many unusual arrivals count in one score.
    most_together: int = 3


class Unusual(msgspec.Struct, array_like=True, gc=False):
    """An arrival of an item that `periods` earlier periods had. `usual_since` counts the usual ones since."""

    time: int
    item: Item
    probability: float
    periods: float
    share: float
    usual_since: float


class RareFinding(Finding, kw_only=True):
    """`arrivals` are those of its latest occurrence."""

    arrivals: list[Unusual]

    def chain_to_count(self) -> Steps | None:
        """Rare moves are not counted, since the events of their types come in other plans too."""
        return self.steps if len([each for each in self.arrivals if isinstance(each.item, str)]) > 1 else None


class RareDetector(Detector[RareParameters, list[Unusual]]):
    """Its reason is `rare`. Its state is the latest unusual arrivals of the window."""

    __slots__ = ()

    name = "rare"
    state_type = list[Unusual]
    finding_type = RareFinding

    @classmethod
    def parameters_for(cls, settings: Settings) -> RareParameters:
        return RareParameters(Cadence.of(settings).period, settings.forget_after)

    def detect(self, look: Look) -> Iterator[Found]:
        if not look.activity.arrivals:
            return
        if look.has_past:
            yield from self._judge(look)
        if gains := _doubled(look):
            yield TypeSummary(look.window.fleet, look.window.source, look.window.end, gains)

    def check(self, look: Look, incident: Incident[RareFinding]) -> bool:
        """It goes on while its last occurrence is in the window."""
        finding = incident.finding
        if look.window.start <= finding.last < look.window.end:
            return True
        finding.count, finding.figures = 0.0, None
        return False

    def describe(self, look: Look, incident: Incident[RareFinding]) -> str:
        arrivals, period = incident.finding.arrivals, duration_text(look.config.cadence.period)

        def part(each: Unusual) -> str:
            count = round(each.periods)
            past = f"in {count:,} earlier period{'s' * (count > 1)} of {period}" if count else "new"
            return f"{item_text(each.item, look.config.descriptions)} ({past})"

        span = arrivals[-1].time - arrivals[0].time
        is_later = incident.record is not None and incident.finding.first < arrivals[0].time
        again = " again" if incident.recurred or is_later else ""
        how = f"within {duration_text(span)}" if span else "at once"
        return f"rare events came{again} {how}: {', '.join(map(part, arrivals))}"

    def close(self, look: Look, incident: Incident[RareFinding]) -> str:
        name = fault_text(incident.finding.steps, RARE, look.config.descriptions)
        return f"{name} has stopped, or its types are no longer rare"

    def is_news(self, look: Look, old: RareFinding, new: RareFinding) -> bool:
        """It is also worth an update when the same types come again."""
        return new.first > old.last

    def evidence(self, log: EventLog, steps: Steps) -> Iterator[str]:
        period = self.parameters.period
        # A stray date must not add the years up to the others.
        gaps = np.diff(log.times // period)
        periods = 1 + int(gaps[gaps <= self.parameters.longest_pause // period].sum())
        yield f"Rarity: of {periods:,} periods of {duration_text(period)}"
        for name in dict.fromkeys(steps.episode):
            yield f"  {len(set((log.times[log.rows(name)] // period).tolist())):,} have {name_text(name)}"

    def _judge(self, look: Look) -> Iterator[Finding | Miss]:
        config, needed = look.config.alerts, self.parameters.evidence
        start, end = look.window.start, look.window.end
        self.state = [each for each in self.state if start <= each.time < end]
        best, chosen = max(self._candidates(look), key=itemgetter(0), default=(0.0, []))
        if not self.state:
            return
        pasts = max(look.age, 1) / (self.parameters.least_past * config.window)
        best += math.log(min(pasts, 1.0))
        # People are shown the chance of as much evidence at some time in the source's life. That allows for
        # each size of choice, and for each time that its past has grown by a factor of e.
        allowance = math.log((self.parameters.most_together - 1) * (1 + math.log(max(pasts, 1.0))))
        if best >= needed:
            yield self._finding(look, chosen, best - allowance)
            return
        if look.young and (first_seen := self._first_seen(look)):
            yield self._finding(look, first_seen, None)
        if best > 0:
            steps, span = _steps_of(chosen), duration_text(chosen[-1].time - chosen[0].time)
            limit = p_text(p_value_of(needed - allowance))
            why = (
                f"they came within {span} at {timestamp(chosen[-1].time)}, which is not rare enough "
                f"(p-value {p_text(p_value_of(best - allowance))}, and an alert needs {limit})"
            )
            yield Miss(steps, steps, (), "together", math.exp(allowance - best), why)

    def _candidates(self, look: Look) -> Iterator[tuple[float, list[Unusual]]]:
        """Take in the window's arrivals. Yields each choice of them that is new, with its evidence."""
        usual_share, counts = self.parameters.usual_share, look.activity.earlier_periods(look.window.end - 1)
        rarity = self._rarity(look, counts)
        rate = rarity.total / max(min(look.age, look.config.alerts.types_for), 1)
        usual_from = rarity.least_count_with(usual_share)
        for time, group in groupby(look.activity.arrivals, attrgetter("time")):
            new, usual = {}, 0.0
            for arrival in group:
                item, probability, gain = arrival.item, arrival.probability, arrival.gain
                periods = counts.get(item, 0.0)
                usual += gain * (periods >= usual_from)
                # A rare type makes its moves rare too, and must not count three times.
                if (periods < usual_from or (periods < _NEVER and look.young)) and (
                    isinstance(item, str) or all(counts.get(name, 0.0) >= usual_from for name in item)
                ):
                    new[item] = Unusual(time, item, probability, periods, rarity.share(periods), 0.0)
            if new:
                self.state = [*(each for each in self.state if each.item not in new), *new.values()][
                    -2 * _NAMED :
                ]
            for each in self.state:
                each.usual_since += usual
            if new:
                yield from self._choices(new.keys(), rarity, rate)

    def _rarity(self, look: Look, counts: dict[Item, float]) -> Rarity:
        config, usual_share = look.config.alerts, self.parameters.usual_share
        rarity = Rarity(counts.values(), min(config.types_for / max(look.age, 1), 1.0))
        settled, usual_from = (
            look.warm_up.unfollowed + max(config.warm_up, config.window),
            rarity.least_count_with(usual_share),
        )
        rows = look.activity.items.rows
        rarity.newcomers = len(
            [each for each in rows.values() if each.periods >= usual_from and each.born > settled]
        )
        return rarity

    def _choices(self, new: Set[Item], rarity: Rarity, rate: float) -> Iterator[tuple[float, list[Unusual]]]:
        """Each choice of a few rare arrivals that ends with a `new` one. `rate` is that of all arrivals.

        They are spread over the arrivals between them or, if that is more, over those that the time between
        them usually has. So neither a burst nor a lull makes them look close.
        """
        parameters = self.parameters
        if (
            not (rare := [each for each in self.state if each.share <= parameters.usual_share])
            or rare[-1].item not in new
        ):
            return
        for size in range(2, parameters.most_together + 1):
            # Nearly all arrivals are too common or too long ago to give any evidence, whatever comes with
            # them.
            time, hopeful = rare[-1].time, partial(rarity.may_have_evidence, size)
            near = [e for e in rare if hopeful(e.share, max(e.usual_since, (time - e.time) * rate))]
            for chosen in combinations(near, size):
                first, last = chosen[0], chosen[-1]
                if last.item in new:
                    among = max(first.usual_since + size - 1, (last.time - first.time) * rate)
                    yield (
                        rarity.evidence([(each.share, each.probability) for each in chosen], among),
                        [*chosen],
                    )

    def _first_seen(self, look: Look) -> list[Unusual]:
        """The types that have come for the first time in the last period, once there are three."""
        start = look.window.end - look.config.cadence.period
        first = [each for each in self.state if each.periods < _NEVER and each.time >= start]
        is_new = bool(first) and first[-1].time >= look.activity.arrivals[0].time
        return (
            first
            if is_new and sum(each.probability for each in first) > self.parameters.most_together - 1
            else []
        )

    def _finding(self, look: Look, chosen: list[Unusual], score: float | None) -> RareFinding:
        """The `chosen` arrivals, with any others among them that are as rare. With no score it is pending.

        It is the fault of a firing incident that has one of their types. If that incident's last arrival came
        just before, they are all one occurrence.
        """
        window, pending = look.window, score is None
        share, start = max(each.share for each in chosen), chosen[0].time
        # A later arrival in the same window may have replaced a chosen one in the state.
        known = {each.item for each in chosen}
        others = (e for e in self.state if e.time >= start and e.share <= share and e.item not in known)
        order = {each.item: place for place, each in enumerate(self.state)}
        arrivals = sorted([*chosen, *others], key=lambda each: (each.time, order.get(each.item, 0)))
        key, types = window.id(RARE, None), types_in(each.item for each in arrivals)
        for incident in look.incidents.firing:
            if isinstance(old := incident.finding, RareFinding) and (old.pending or not pending):
                goes_on = abs(start - old.last) <= look.config.alerts.review_every
                if goes_on and old.pending == pending:
                    known = {each.item for each in old.arrivals}
                    arrivals = sorted(
                        old.arrivals + [e for e in arrivals if e.item not in known], key=attrgetter("time")
                    )
                    score = score and max(score, old.score or 0.0)
                if goes_on or not incident.subjects().isdisjoint(types):
                    key = old.key
                    break
        arrivals = arrivals[:_NAMED]
        steps, times = _steps_of(arrivals), [each.time for each in arrivals]
        span = look.config.alerts.span(Chain(steps, (2 * (times[-1] - times[0]),)))
        probability = math.prod(each.probability for each in arrivals)
        in_the_past = 0.0 if score is None else math.exp(-score)
        chance = min(in_the_past * look.config.alerts.window / max(look.age, 1), probability)
        finding = RareFinding(
            detector=self.name,
            reason=RARE,
            key=key,
            steps=steps,
            count=probability,
            usual=chance,
            score=score,
            first=times[0],
            last=chosen[-1].time,
            # The same types in another order are the same fault.
            fuller=Steps([tuple(sorted(types_in(each.item for each in arrivals)))]),
            rank=2,
            pending=pending,
            items=[(each.item, each.probability) for each in arrivals],
            figures=Figures(min(window.start, times[0]), probability, probability, chance, None, span),
            arrivals=arrivals,
        )
        if tuple(each.item for each in arrivals) == steps.episode:
            finding.examples = [occurrence_events((str(e.item), e.time, e.probability) for e in arrivals)]
            finding.gaps = [(later - earlier) / SECOND for earlier, later in pairwise(times)]
        return finding


def _steps_of(arrivals: list[Unusual]) -> Steps:
    """Their types in order, of which those that share a timestamp are tied. Moves go by the first of them."""
    types = [each for each in arrivals if isinstance(each.item, str)]
    if len(types) < 2:
        return Steps.of(next(each.item for each in arrivals if not isinstance(each.item, str)))
    return Steps(types_in(e.item for e in group) for _, group in groupby(types, attrgetter("time")))


def _doubled(look: Look) -> list[tuple[Item, float]]:
    """What the fleet stage should add to its counts. It is told when a count passes ½, 1½, 3½, 7½ and so on.

    So a source tells of each of its types a few times in all, and the fleet's counts are about right.
    """
    gains: dict[Item, float] = {}
    for arrival in look.activity.arrivals:
        gains[arrival.item] = gains.get(arrival.item, 0.0) + arrival.gain
    doubled = []
    for item, gain in gains.items():
        periods = look.activity.changed[item].periods
        before, after = int(periods - gain + 1.5).bit_length(), int(periods + 1.5).bit_length()
        if after > before:
            doubled.append((item, float(2 ** (after - 1) - 2 ** (before - 1))))
    return doubled
