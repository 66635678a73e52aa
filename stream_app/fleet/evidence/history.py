"""On how many sources each pair of types is seen in a fleet, and whether that is an anomaly.

Sightings are tallied by event time, in *slots* of half a window, so the order in which sources report does
not matter. A pair's *spread* is its tally over three slots in a row, which is about the number of sources
that showed it. The pair is an anomaly when it passes three tests:

| Test | It needs |
| --- | --- |
| enough sources | `alert_count` different sources |
| beyond chance | Far more sightings than independent types would give |
| beyond its past | Several times its highest spread so far, with enough of a past to tell |

Chance is worked out from how often each type repeats within a period. If types A and B come at the rates a
and b on a source, then a·b·max_gap/period sightings are expected there. Over the fleet, the sum of a·b is at
most the root of the sum of a² times the sum of b² (Cauchy and Schwarz), and the repeats estimate those sums.
So a fleet that turns busy needs more sightings, and no table of every source's rates has to be kept.

The past never stops learning, but it learns late, so that a fault cannot creep in. An anomaly never becomes
part of the past, so it opens a problem each time that it returns.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from pfse.stats import binomial_evidence, poisson_evidence
from pfse.steps import Pair
from stream_app.engine.saving import TrackedTable
from stream_app.model.batch import LATEST
from stream_app.model.summaries import Cadence, PairSummary, Sighting
from stream_app.settings import Settings
from stream_app.settings.values import DAY

#: How many slots make up a spread, and how many of its newest slots a pair keeps.
SLOTS, _KEPT_SLOTS = 3, 400

#: How many pairs are remembered, and for how many sources each keeps the last sighting.
MOST_PAIRS, _MOST_SOURCES = 20_000, 64

#: The evidence against chance that a pair needs. It allows for a thousand pairs being tested.
_BEYOND_CHANCE = 21.0

#: The evidence against its past that a pair needs: if chance explains all of that past, and if it does not.
_FIRST_SEEN, _COMMONER = 4.0, 10.0

#: A spread must be this many times what chance gives, and this many times the highest of the past.
_ABOVE_CHANCE, _RISE = 2.0, 2.5


class LastSighting(NamedTuple):
    """The latest sighting of a pair on a source whose first event was at `born`.

    It is `incidental` if one of the two types mostly came without the other.
    """

    sighting: Sighting
    born: int
    incidental: bool


class PairTally(msgspec.Struct, array_like=True, gc=False):
    """A pair's sightings by slot, its last one on each source, and the slots in which it was an anomaly.

    The tally of a type with itself holds that type's repeats. `earlier` is the highest spread of a past that
    the slots do not hold, and counts up to the time `earlier_until`.
    """

    slots: dict[int, float] = {}
    last_sightings: dict[str, LastSighting] = {}
    anomalous: list[int] = []
    earlier: float = 0.0
    earlier_until: int = 0

    def spread(self, slot: int) -> float:
        get = self.slots.get
        return get(slot, 0.0) + get(slot - 1, 0.0) + get(slot - 2, 0.0)


class Anomaly(NamedTuple):
    """`usual` is the spread that the past or chance would give."""

    pair: Pair
    usual: float
    p_value: float


class FleetHistory:
    """`table` is keyed by the fleet and the pair's two types."""

    def __init__(self, table: TrackedTable[tuple[str, str, str], PairTally], settings: Settings) -> None:
        self._table, self._needed = table, max(settings.alert_count, 3)
        cadence = Cadence.of(settings)
        self.slot_length = cadence.slot(settings.window)
        self._max_gap, self._closeness = max(cadence.max_gap, 1), cadence.max_gap / cadence.period
        self._warm_up = settings.window if settings.warm_up is None else settings.warm_up
        self._day = max(DAY // self.slot_length, 2 * SLOTS)
        self._memory = max(5 * settings.forget_after // self.slot_length, 2 * self._day)

    def add(self, summary: PairSummary) -> list[Sighting]:
        """PairTally a source's period. Returns the sightings whose pairs are widespread and above chance."""
        fleet, slot = summary.fleet, summary.start // self.slot_length
        for name, repeats in summary.repeats.items():
            self._count(self._tally((fleet, name, name)), slot, repeats)
        notable = []
        for sighting in summary.sightings:
            pair = sighting.first, sighting.second
            tally = self._tally((fleet, *pair))
            earlier = tally.last_sightings.pop(summary.source, None)
            if earlier is None or not self._is_recent(earlier, slot):
                self._count(tally, slot, sighting.first_probability * sighting.second_probability)
            spread = tally.spread(slot)
            if spread >= _ABOVE_CHANCE * self._chance(fleet, pair, slot):
                tally.last_sightings[summary.source] = _last_sighting(summary, sighting)
                if len(tally.last_sightings) > _MOST_SOURCES:
                    del tally.last_sightings[next(iter(tally.last_sightings))]
                if spread >= self._needed:
                    notable.append(sighting)
        if len(self._table.rows) > MOST_PAIRS:
            self._make_room()
        return notable

    def judge(self, fleet: str, pair: Pair, time: int, born: int) -> Anomaly | None:
        """Whether the pair is an anomaly at `time`, in a fleet whose first event was at `born`."""
        tally, slot = self._table.rows.get((fleet, *pair)), time // self.slot_length
        if tally is None or time < born + self._warm_up:
            return None
        spread, chance = tally.spread(slot), self._chance(fleet, pair, slot)
        evidence = poisson_evidence(spread, chance)
        if evidence < _BEYOND_CHANCE:
            return None
        first = max(born // self.slot_length, slot - self._memory)
        last = slot - SLOTS - min((slot - first) // 4, self._day)
        peak, total, length = self._past(tally, first, last)
        needed = _FIRST_SEEN if total <= 1 + chance * length / SLOTS else _COMMONER
        against_past = binomial_evidence(spread, total, SLOTS / (SLOTS + length))
        peak = max(peak, tally.earlier * (time < tally.earlier_until))
        if spread < _RISE * peak or (self._warm_up and against_past < needed):
            return None
        # A growing fleet shows its normal pairs on more sources. So if the past has this pair, the sources
        # that joined too late to be in that past do not count.
        born_by = (max(last - SLOTS, first) + 1) * self.slot_length if peak >= 1 else math.inf
        if not self._has_enough_sources(list(self.last_sightings(fleet, pair, time).values()), born_by):
            return None
        return Anomaly(pair, max(total * SLOTS / max(length, 1), chance), math.exp(-evidence))

    def is_high(self, fleet: str, pair: Pair, time: int, usual: float) -> bool:
        """Whether a pair that was an anomaly goes on. If so, those slots are kept out of its past."""
        tally, slot = self._table.rows.get((fleet, *pair)), time // self.slot_length
        least = max(self._needed / 2, _ABOVE_CHANCE * max(usual, self._chance(fleet, pair, slot)))
        # A slot that has only just begun is still empty, so the spread of the one before counts too.
        if tally is None or max(tally.spread(slot), tally.spread(slot - 1)) < least:
            return False
        if slot not in tally.anomalous[-SLOTS:]:
            tally.anomalous = sorted({*tally.anomalous, *range(slot - SLOTS + 1, slot + 1)})[-_KEPT_SLOTS:]
            self._table.put((fleet, *pair), tally)
        return True

    def rebase(self, key: tuple[str, str, str], old_length: int) -> None:
        """A tally was counted under other settings, in slots of `old_length`.

        Its past is kept as its highest spread, which for longer slots is scaled up. Its latest sightings are
        tallied again, so that a problem which rests on them goes on.
        """
        old = self._table.rows[key]
        last = max(old.slots, default=0)
        peak = self._past(old, last - _KEPT_SLOTS, last)[0]
        earlier = max(peak, old.earlier * (last * old_length < old.earlier_until))
        tally = PairTally(last_sightings=old.last_sightings)
        self._keep_earlier(tally, earlier * max(self.slot_length / old_length, 1.0), last * old_length)
        for sighting, _, _ in old.last_sightings.values():
            slot, amount = (
                sighting.time // self.slot_length,
                sighting.first_probability * sighting.second_probability,
            )
            tally.slots[slot] = tally.slots.get(slot, 0.0) + amount
        tally.anomalous = sorted(tally.slots) if last - 1 <= max(old.anomalous, default=-math.inf) else []
        self._table.put(key, tally)

    def learn(self, fleet: str, pair: Pair, spread: float, time: int) -> None:
        """In a history that ended at `time`, the pair has usually had up to this spread."""
        self._keep_earlier(self._tally((fleet, *pair)), spread, time)

    def peaks(self) -> Iterator[tuple[str, Pair, float]]:
        """The highest spread of each pair that has been well beyond chance, with its fleet."""
        for (fleet, first, second), tally in self._table.rows.items():
            spreads = ((tally.spread(slot), slot) for slot in tally.slots if first != second)
            high = [
                spread
                for spread, slot in spreads
                if spread >= self._needed / _RISE
                and poisson_evidence(spread, self._chance(fleet, (first, second), slot)) >= _BEYOND_CHANCE / 2
            ]
            if high:
                yield fleet, (first, second), max(high)

    def _keep_earlier(self, tally: PairTally, peak: float, time: int) -> None:
        """A past that ended at `time` had this highest spread. It counts as long as a slot of then would."""
        tally.earlier = max(peak, tally.earlier * (time < tally.earlier_until))
        tally.earlier_until = max(tally.earlier_until, min(time + self._memory * self.slot_length, LATEST))

    def is_shared(self, fleet: str, pair: Pair, time: int) -> bool:
        """Whether two sources or more have lately shown the pair now and then, and not by chance."""
        if (fleet, *pair) not in self._table.rows:
            return False
        return (
            sum(not each.sighting.being_learned for each in self.last_sightings(fleet, pair, time).values())
            >= 2
        )

    def last_sightings(self, fleet: str, pair: Pair, time: int) -> dict[str, LastSighting]:
        """The last sighting on each source, for the latest sources that count in the spread at `time`."""
        slot, tally = time // self.slot_length, self._table.rows[fleet, *pair]
        return {source: each for source, each in tally.last_sightings.items() if self._is_recent(each, slot)}

    def neighbours(self, fleet: str, pair: Pair) -> Iterator[dict[str, LastSighting]]:
        """The last sightings of each other pair that has a type in common with this one."""
        for (other_fleet, first, second), tally in self._table.rows.items():
            if (first in pair) != (second in pair) and other_fleet == fleet:
                yield tally.last_sightings

    def _has_enough_sources(self, last_sightings: list[LastSighting], born_by: float) -> bool:
        """Whether enough sources, of those `born_by` then, have shown a pair independently.

        A source does not count if the pair is a cycle that it is about to learn. Where all sources keep one
        clock, a heartbeat that falls just after some event does so on all of them, and they count as one.
        """
        fair = [w for w in last_sightings if not w.sighting.being_learned and w.born <= born_by]
        moments = {w.sighting.time // self._max_gap for w in fair if w.incidental}
        cases = len(moments) + sum(not w.incidental for w in fair)
        return cases >= self._needed and 2 * len(fair) >= len(last_sightings)

    def _is_recent(self, last: LastSighting, slot: int) -> bool:
        return 0 <= slot - last.sighting.time // self.slot_length < SLOTS

    def _chance(self, fleet: str, pair: Pair, slot: int) -> float:
        """The spread that chance would give. Each type gets two more repeats, so that this is never 0."""
        product = 1.0
        for name in pair:
            repeats = self._table.rows.get((fleet, name, name))
            product *= 2 + (repeats.spread(slot) if repeats else 0.0)
        return max(math.sqrt(product) * self._closeness, 0.01)

    def _past(self, tally: PairTally, first: int, last: int) -> tuple[float, float, int]:
        """The highest spread, the total and the number of those slots, leaving out those of an anomaly."""
        anomalous = {each for each in tally.anomalous if first <= each <= last}
        past = PairTally(
            {s: count for s, count in tally.slots.items() if first <= s <= last and s not in anomalous}
        )
        length = max(last - first + 1 - len(anomalous), 0)
        peak = max(map(past.spread, past.slots), default=0.0) * max(SLOTS / max(length, 1), 1.0)
        return peak, sum(past.slots.values()), length

    def _tally(self, key: tuple[str, str, str]) -> PairTally:
        tally = self._table.rows.get(key) or PairTally()
        self._table.put(key, tally)
        return tally

    def _count(self, tally: PairTally, slot: int, amount: float) -> None:
        if slot not in tally.slots:
            if len(tally.slots) >= _KEPT_SLOTS:
                # Drop the slot that is furthest in time from the new one. If the oldest were dropped, slots
                # with wrong dates in the future would push the real past out.
                del tally.slots[max(min(tally.slots), max(tally.slots), key=lambda each: abs(each - slot))]
            if tally.last_sightings:
                # Drop the sightings that are too old to count. Later ones stay, as this may be a backlog.
                oldest = (slot - SLOTS + 1) * self.slot_length
                tally.last_sightings = {
                    s: w for s, w in tally.last_sightings.items() if w.sighting.time >= oldest
                }
        tally.slots[slot] = tally.slots.get(slot, 0.0) + amount

    def _make_room(self) -> None:
        """Forget the quarter of the pairs that have been seen least, whose past says least."""
        rows = self._table.rows
        for key in sorted(rows, key=lambda key: max(rows[key].slots.values(), default=0.0))[: len(rows) // 4]:
            self._table.remove(key)


def _last_sighting(summary: PairSummary, sighting: Sighting) -> LastSighting:
    """A sighting is incidental if a type had over twice as many events. n events make n·(n − 1) repeats."""
    twice = 2 * max(sighting.count, 1.0)
    repeats = max(summary.repeats.get(name, 0.0) for name in (sighting.first, sighting.second))
    return LastSighting(sighting, summary.born, repeats > twice * (twice - 1))
