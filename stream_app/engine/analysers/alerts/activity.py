"""What a source has sent so far, type by type. The detectors of rare types and of floods both read it.

With `plan_field`, each event that follows another in its plan also counts as a *move*, such as A → B. A move
is treated like a type of its own, so jobs that interleave are followed without telling them apart again.

Each event is counted once, in the first window that shows it. An event is new if it is later than the last
one of its type, so one type can lag behind the others, and a window that is mined again adds nothing.
"""

from collections.abc import Iterable, Iterator

import msgspec

from stream_app.engine.analysers.window import Window
from stream_app.engine.config import EngineConfig
from stream_app.engine.saving import TrackedTable
from stream_app.model.batch import LATEST
from stream_app.model.findings import WHOLE_SOURCE, Item
from stream_app.settings.values import MINUTE

#: How many types and moves a source remembers, and how many plans. Those seen longest ago go first.
_MOST_ITEMS, _MOST_PLANS = 4096, 16_384

_ONE = 1, 0


class Slots(msgspec.Struct, array_like=True, gc=False):
    """A figure for the current slot of time and for the one before, and its `peak` in all earlier slots.

    The peak lags, so that the start of a flood does not raise the mark that the flood is held against. The
    next `alerted` slots to leave are kept out of it.
    """

    current: float = 0.0
    previous: float = 0.0
    peak: float = 0.0
    alerted: int = 0

    def advance(self, slots: int, fade: float) -> None:
        """Move on by that many slots. The peak so far is multiplied by `fade`."""
        self.peak *= fade
        for _ in range(min(slots, 2)):
            if self.alerted:
                self.alerted -= 1
            elif self.previous > self.peak:
                self.peak = self.previous
            self.previous, self.current = self.current, 0.0

    def learn(self, past: "Slots") -> None:
        self.peak = max(self.peak, past.peak, past.previous, past.current)


class ItemHistory(msgspec.Struct, array_like=True, gc=False):
    """`last` is the time of its last event. `born` and `seen` are the source's ages at its first and last.

    `periods` is the number of periods that had it. Each counts with the highest probability that it had
    there, which for the period of `last` is `highest`. `counts` has its expected count at each time scale.
    """

    last: int
    born: int
    seen: int
    counts: tuple[Slots, Slots]
    periods: float = 0.0
    highest: float = 0.0
    #: How many reports its last event had, and how many of those have not been counted.
    reports: tuple[int, int] = _ONE


class Arrival(msgspec.Struct, frozen=True, gc=False):
    """An event that is the likeliest of its item in its period so far. It has added `gain` to `periods`."""

    time: int
    item: Item
    probability: float
    gain: float


class SavedActivity(msgspec.Struct, array_like=True):
    """The rows that have changed, with None for one that was removed."""

    items: list[tuple[Item, ItemHistory | None]] = []
    plans: list[tuple[int, tuple[str, int, float] | None]] = []


class Activity:
    """`items` has each type and move, and the total of all types under `WHOLE_SOURCE`.

    `arrivals` and `changed` are what the last window added. `plans` has the last event of each plan.
    """

    __slots__ = ("_config", "arrivals", "changed", "items", "plans")

    def __init__(self, config: EngineConfig, saved: Iterable[SavedActivity]) -> None:
        self._config = config
        self.items = TrackedTable[Item, ItemHistory](config.saved)
        self.plans = TrackedTable[int, tuple[str, int, float]](config.saved)
        self.arrivals: list[Arrival] = []
        self.changed: dict[Item, ItemHistory] = {}
        for each in saved:
            self.items.load(each.items)
            self.plans.load(each.plans)

    def add(self, window: Window, age: int, counted: tuple[int, int] | None = None) -> None:
        """Count the events that are new in this window, at that age of the source.

        Those from the first to the last time of `counted` have been counted from a history.
        """
        self.arrivals, self.changed = [], {}
        fresh, mutes = window.fresh, self._config.mutes
        if not fresh.time:
            return
        new = list(zip(fresh.time, fresh.type, fresh.probability, strict=True))
        if counted and new[0][0] <= counted[1]:
            new = [each for each in new if not counted[0] <= each[0] <= counted[1]]
        if mutes:
            ignored = {name for name in {each[1] for each in new} if mutes.ignores_a_type([name])}
            new = [each for each in new if each[1] not in ignored]
        if total := self._count(new, window, age):
            whole = self._touch(WHOLE_SOURCE, new[-1][0], age)
            whole.last = new[-1][0]
            for slots in whole.counts:
                slots.current += total
        if window.reports and window.reports.plan and new:
            self._count(self._moves(window, new[0][0]), window, age)
            self.arrivals.sort(key=lambda each: each.time)
        self._forget(age)

    def earlier_periods(self, time: int) -> dict[Item, float]:
        """The number of periods that had each item, leaving out the one that `time` is in."""
        period = self._config.cadence.period
        start, end = time // period * period, (time // period + 1) * period
        return {
            item: each.periods - each.highest if start <= each.last < end else each.periods
            for item, each in self.items.rows.items()
        }

    def rescale(self, factor: float) -> None:
        """The slots have become `factor` times as long. A burst is no smaller in a shorter slot."""
        for item, history in list(self.items.rows.items()):
            for slots in history.counts:
                slots.advance(2, 1.0)
                slots.peak *= max(factor, 1.0)
            self.items.put(item, history)

    def start_over(self) -> None:
        """Cut each count down to 1. Beside the old counts, every renamed type would look rare."""
        for item, history in list(self.items.rows.items()):
            history.periods = min(history.periods, 1.0)
            self.items.put(item, history)

    def learn(self, past: "Activity", shift: int) -> None:
        """Take the higher of each figure. `shift` turns an age of the `past` into one of the source."""
        for item, taught in past.items.rows.items():
            blank = ItemHistory(taught.last, LATEST, taught.seen + shift, (Slots(), Slots()))
            own = self.items.rows.get(item, blank)
            own.born, own.periods = min(own.born, taught.born + shift), max(own.periods, taught.periods)
            # The history may have the flood that is going on.
            if not any(slots.alerted for slots in own.counts):
                for slots, theirs in zip(own.counts, taught.counts, strict=True):
                    slots.learn(theirs)
            self.items.put(item, own)

    def save(self, whole: bool) -> SavedActivity | None:
        saved = SavedActivity(self.items.save(whole), self.plans.save(whole))
        return saved if saved.items or saved.plans else None

    def _count(self, events: Iterable[tuple[int, Item, float]], window: Window, age: int) -> float:
        """Add events to their items' histories. Returns the expected number of those that were new."""
        changed, repeats, total = self.changed, window.repeats, 0.0
        period, length = self._config.cadence.period, self._config.alerts.window
        for time, item, probability in events:
            history = changed.get(item) or self._touch(item, time, age)
            last = history.last
            is_other_period = time // period != last // period
            if time > last or time < last - length or (time == last and not isinstance(item, str)):
                count = probability
                if repeats or history.reports != _ONE:
                    count *= self._reports(history, time, 1 + repeats.get((time, item), 0) if repeats else 1)
                short, long = history.counts
                short.current += count
                long.current += count
                total += count
                history.last = time
                if is_other_period:
                    history.highest = 0.0
            elif is_other_period:
                continue
            if (gain := probability - history.highest) > 0:
                history.periods += gain
                history.highest = probability
                self.arrivals.append(Arrival(time, item, probability, gain))
        return total

    def _touch(self, item: Item, time: int, age: int) -> ItemHistory:
        """The item's history, with its slots moved on to `time`."""
        config = self._config.alerts
        history = self.items.rows.get(item) or ItemHistory(time - 1, age, age, (Slots(), Slots()))
        last, short = history.last, config.slots[0]
        if time // short != last // short and not last - config.window <= time <= last:
            for slots, length in zip(history.counts, config.slots, strict=True):
                if passed := abs(time // length - last // length):
                    slots.advance(passed, config.fade(min(passed * length, age - history.seen + length)))
        history.seen = age
        self.items.put(item, history)
        self.changed[item] = history
        return history

    def _reports(self, history: ItemHistory, time: int, reports: int) -> int:
        """How many reports to count for an event that has so many, with any that were held back.

        A flood in a log with whole seconds or minutes has many reports at each of several timestamps in a
        row. A state that is republished has many reports too, but at one timestamp. So an event's reports
        count only up to four times those of a close neighbour of its type, and the rest are held back.
        """
        (before, held), counted, released = history.reports, 1, 0
        if history.periods and 0 < time - history.last <= max(self._config.timing.every, MINUTE):
            counted, released = min(reports, 4 * before), min(held, 4 * reports - 1)
        history.reports = reports, reports - counted
        return counted + released

    def _moves(self, window: Window, start: int) -> Iterator[tuple[int, Item, float]]:
        """Each report from `start` on that follows another in its plan, with the probability of both."""
        reports, mutes = window.reports, self._config.mutes
        assert reports and reports.plan
        for time, name, probability, plan in zip(*reports[:3], reports.plan, strict=True):
            before, then, certainty = self.plans.rows.get(plan) or ("", start - 1, 0.0)
            is_new = time > then or (time == then and name > before)
            if plan and time >= start and is_new and not (mutes and mutes.ignores_a_type([name])):
                self.plans.put(plan, (name, time, probability))
                if before:
                    yield time, (before, name), certainty * probability

    def _forget(self, age: int) -> None:
        items, plans, config = self.items, self.plans, self._config.alerts
        while items.rows:
            item, history = next(iter(items.rows.items()))
            if len(items.rows) <= _MOST_ITEMS and history.seen >= age - config.types_for:
                break
            items.remove(item)
        while plans.rows:
            plan, (_, time, _) = next(iter(plans.rows.items()))
            newest = next(reversed(plans.rows.values()))[1]
            if len(plans.rows) <= _MOST_PLANS and abs(newest - time) <= config.horizon:
                break
            plans.remove(plan)
