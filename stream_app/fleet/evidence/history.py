"""On how many sources each link of a fleet is seen, and whether that is news.

Sightings are tallied by event time in *slots* of half a window, so the order in which sources report does not
matter. A link's *level* is the tally of three slots in a row. It is news when it passes three tests:

| Test | It needs |
| --- | --- |
| spread | `alert_count` different sources |
| beyond chance | Far more sightings than independent types would give |
| beyond its past | Several times its highest level so far, with enough of a past to tell |

Chance comes from how often each type repeats within a period. If types A and B come at rates a and b on a
source, then a·b·reach/period sightings are expected there. Over the fleet, the sum of a·b is at most the root
of the sum of a² times that of b² (Cauchy and Schwarz), and the repeats estimate those. So a fleet that turns
busy raises its own bar, and no table of every source's rates is needed.

The past never stops learning, but it learns late, so that a fault cannot creep in. What was news counts as
past only once it has come on three days.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from stream_app.fleet.table import TrackedTable
from stream_app.model.acceptances import TypePair
from stream_app.model.summaries import Cadence, LinkSummary, Sighting
from stream_app.settings import Settings
from stream_app.settings.values import DAY

#: How many slots make a level, and how many of its newest slots a link keeps.
SLOTS, _KEPT_SLOTS = 3, 400
MOST_LINKS, _MOST_WITNESSES = 20_000, 64

#: Evidence is minus the logarithm of a p-value. That against chance allows for a thousand links.
_BEYOND_CHANCE = 21.0

#: What a level needs against its past: if chance explains all of that, and if the link was real before.
_FIRST_SEEN, _COMMONER = 4.0, 10.0

#: A level must be this many times chance, and this many times the highest of the past.
_ABOVE_CHANCE, _RISE = 2.0, 2.5

_HABITUAL_DAYS = 3


class Witness(NamedTuple):
    """The latest sighting of a link on a source whose first event was at `born`.

    It is `incidental` if one of the two types mostly came without the other.
    """

    sighting: Sighting
    born: int
    incidental: bool


class Tally(msgspec.Struct, array_like=True, gc=False):
    """A link's sightings by slot, its latest `witnesses` by source, and the slots in which it was `news`.

    The tally of a type with itself holds that type's repeats.
    """

    slots: dict[int, float] = {}
    witnesses: dict[str, Witness] = {}
    news: list[int] = []

    def level(self, slot: int) -> float:
        get = self.slots.get
        return get(slot, 0.0) + get(slot - 1, 0.0) + get(slot - 2, 0.0)


class News(NamedTuple):
    """`usual` is the level that the past or chance would give."""

    link: TypePair
    usual: float
    p_value: float


class FleetHistory:
    """`table` is keyed by the fleet and the link's two types."""

    def __init__(self, table: TrackedTable[tuple[str, str, str], Tally], settings: Settings) -> None:
        self._table, self._needed = table, max(settings.alert_count, 3)
        cadence = Cadence.of(settings)
        self.slot_length = max(settings.window // 2 // cadence.period, 1) * cadence.period
        self._reach, self._closeness = max(cadence.reach, 1), cadence.reach / cadence.period
        self._warm_up = settings.window if settings.warm_up is None else settings.warm_up
        self._day = max(DAY // self.slot_length, 2 * SLOTS)
        self._memory = max(5 * settings.forget_after // self.slot_length, 2 * self._day)

    def add(self, summary: LinkSummary) -> list[Sighting]:
        """Tally a source's period. Returns the sightings of links that are spread and well above chance."""
        fleet, slot = summary.fleet, summary.start // self.slot_length
        for name, repeats in summary.repeats.items():
            self._count(self._tally((fleet, name, name)), slot, repeats)
        notable = []
        for sighting in summary.sightings:
            link = sighting.first, sighting.second
            tally = self._tally((fleet, *link))
            earlier = tally.witnesses.pop(summary.source, None)
            if earlier is None or not self._is_recent(earlier, slot):
                self._count(tally, slot, sighting.first_probability * sighting.second_probability)
            level = tally.level(slot)
            if level >= _ABOVE_CHANCE * self._chance(fleet, link, slot):
                tally.witnesses[summary.source] = _witness(summary, sighting)
                if len(tally.witnesses) > _MOST_WITNESSES:
                    del tally.witnesses[next(iter(tally.witnesses))]
                if level >= self._needed:
                    notable.append(sighting)
        if len(self._table.rows) > MOST_LINKS:
            self._make_room()
        return notable

    def judge(self, fleet: str, link: TypePair, time: int, born: int) -> News | None:
        """Whether the link is news at `time`, in a fleet whose first event was at `born`."""
        tally, slot = self._table.rows.get((fleet, *link)), time // self.slot_length
        if tally is None or time < born + self._warm_up:
            return None
        level, chance = tally.level(slot), self._chance(fleet, link, slot)
        evidence = level * math.log(level / chance) - level + chance
        if evidence < _BEYOND_CHANCE:
            return None
        first = max(born // self.slot_length, slot - self._memory)
        last = slot - SLOTS - min((slot - first) // 4, self._day)
        peak, total, length = self._past(tally, first, last)
        needed = _FIRST_SEEN if total <= 1 + chance * length / SLOTS else _COMMONER
        if level < _RISE * peak or (self._warm_up and _excess(level, total, length) < needed):
            return None
        # Sources that joined too late to be in the past bring their share of a link that it knows.
        born_by = (max(last - SLOTS, first) + 1) * self.slot_length if peak >= 1 else math.inf
        if not self._has_spread(list(self.witnesses(fleet, link, time).values()), born_by):
            return None
        return News(link, max(total * SLOTS / max(length, 1), chance), math.exp(-evidence))

    def is_high(self, fleet: str, link: TypePair, time: int, usual: float) -> bool:
        """Whether a link that was news goes on. If so, those slots are kept out of its past."""
        tally, slot = self._table.rows.get((fleet, *link)), time // self.slot_length
        least = max(self._needed / 2, _ABOVE_CHANCE * max(usual, self._chance(fleet, link, slot)))
        if tally is None or tally.level(slot) < least:
            return False
        if slot not in tally.news[-SLOTS:]:
            tally.news = sorted({*tally.news, *range(slot - SLOTS + 1, slot + 1)})[-_KEPT_SLOTS:]
            self._table.put((fleet, *link), tally)
        return True

    def is_shared(self, fleet: str, link: TypePair, time: int) -> bool:
        """Whether two sources or more have lately shown the link now and then, and not by chance."""
        if (fleet, *link) not in self._table.rows:
            return False
        return sum(not each.sighting.habitual for each in self.witnesses(fleet, link, time).values()) >= 2

    def witnesses(self, fleet: str, link: TypePair, time: int) -> dict[str, Witness]:
        """The latest sources to show the link, among those that make up its level at `time`."""
        slot, tally = time // self.slot_length, self._table.rows[fleet, *link]
        return {source: each for source, each in tally.witnesses.items() if self._is_recent(each, slot)}

    def neighbours(self, fleet: str, link: TypePair) -> Iterator[dict[str, Witness]]:
        """The witnesses of each other link that has a type in common with this one."""
        for (other_fleet, first, second), tally in self._table.rows.items():
            if (first in link) != (second in link) and other_fleet == fleet:
                yield tally.witnesses

    def _has_spread(self, witnesses: list[Witness], born_by: float) -> bool:
        """Whether enough sources, of those `born_by` then, have shown a link, each as a case of its own.

        A cycle that a source is about to learn is no case. And where all sources keep one clock, a heartbeat
        that happens to fall just after some event does so on all of them, which is one case.
        """
        fair = [w for w in witnesses if not w.sighting.habitual and w.born <= born_by]
        moments = {w.sighting.time // self._reach for w in fair if w.incidental}
        cases = len(moments) + sum(not w.incidental for w in fair)
        return cases >= self._needed and 2 * len(fair) >= len(witnesses)

    def _is_recent(self, witness: Witness, slot: int) -> bool:
        return 0 <= slot - witness.sighting.time // self.slot_length < SLOTS

    def _chance(self, fleet: str, link: TypePair, slot: int) -> float:
        """Two repeats are added to each type's, as seeing none does not make chance nothing."""
        product = 1.0
        for name in link:
            repeats = self._table.rows.get((fleet, name, name))
            product *= 2 + (repeats.level(slot) if repeats else 0.0)
        return max(math.sqrt(product) * self._closeness, 0.01)

    def _past(self, tally: Tally, first: int, last: int) -> tuple[float, float, int]:
        """The highest level, the total and the number of those slots, less the ones that were news."""
        news = {each for each in tally.news if first <= each <= last}
        days: list[int] = []
        for each in sorted(news):
            if not days or each >= days[-1] + self._day:
                days.append(each)
        if len(days) >= _HABITUAL_DAYS:
            news = set()
        past = Tally({s: count for s, count in tally.slots.items() if first <= s <= last and s not in news})
        length = max(last - first + 1 - len(news), 0)
        peak = max(map(past.level, past.slots), default=0.0) * max(SLOTS / max(length, 1), 1.0)
        return peak, sum(past.slots.values()), length

    def _tally(self, key: tuple[str, str, str]) -> Tally:
        tally = self._table.rows.get(key) or Tally()
        self._table.put(key, tally)
        return tally

    def _count(self, tally: Tally, slot: int, amount: float) -> None:
        if slot not in tally.slots:
            if len(tally.slots) >= _KEPT_SLOTS:
                del tally.slots[min(tally.slots)]
            if tally.witnesses:
                # Those of later slots stay: this source may be reporting a backlog.
                oldest = (slot - SLOTS + 1) * self.slot_length
                tally.witnesses = {s: w for s, w in tally.witnesses.items() if w.sighting.time >= oldest}
        tally.slots[slot] = tally.slots.get(slot, 0.0) + amount

    def _make_room(self) -> None:
        """Forget the quarter of the links that have been seen least, whose past says least."""
        rows = self._table.rows
        for key in sorted(rows, key=lambda key: max(rows[key].slots.values(), default=0.0))[: len(rows) // 4]:
            self._table.remove(key)


def _witness(summary: LinkSummary, sighting: Sighting) -> Witness:
    """A type with n events has n·(n − 1) repeats. The test is that n is over twice the count."""
    twice = 2 * max(sighting.count, 1.0)
    repeats = max(summary.repeats.get(name, 0.0) for name in (sighting.first, sighting.second))
    return Witness(sighting, summary.born, repeats > twice * (twice - 1))


def _excess(level: float, total: float, length: int) -> float:
    """The evidence against one rate for both the `level` and a past of `length` slots with that `total`."""
    share, expected = level / (level + total), SLOTS / (SLOTS + length)
    if share <= expected:
        return 0.0
    missed = total * math.log((1 - share) / (1 - expected)) if total else 0.0
    return level * math.log(share / expected) + missed
