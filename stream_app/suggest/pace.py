"""Proposes the settings that depend on how fast a feed moves, each from the one before.

Repeats give `debounce`. The lag at which types follow each other in a typical order gives `max_span`. That
and the rate give `window` and `every`. The rhythm gives `warm_up`.
Readings come first, if there are any: the time between them gives `window`, `every` and `warm_up`.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from pfse.arrays import Ints
from stream_app.model.batch import Batch
from stream_app.model.text import duration_text
from stream_app.settings.values import DAY, HOUR, MINUTE, SECOND, format_duration, parse_duration
from stream_app.suggest.episodes import propose_episodes
from stream_app.suggest.order import order_excess
from stream_app.suggest.proposal import Proposal

#: The lengths of time that people choose.
_ROUND = np.array(
    [size * 10**power for power in range(9) for size in (1, 2, 5)]
    + [size * unit for unit in (SECOND, MINUTE) for size in (1, 2, 3, 5, 10, 15, 20, 30)]
    + [size * HOUR for size in (1, 2, 3, 6, 12)]
    + [size * DAY for size in (1, 2, 3, 7, 14, 30, 60, 90)]
)

#: The defaults are 10 s, 1 h and 1 min, and their proportions suit most feeds.
_SPANS_A_WINDOW, _STEPS_A_WINDOW = 360, 60
#: A window should hold at least the first number of a source's events, and not over the second.
_FEWEST_EVENTS, _MOST_EVENTS = 100, 10_000
#: With more events than this in a typical span, nearly every chain is frequent.
_MOST_IN_SPAN = 20
#: The order of types is judged on so many events, each with so many of those that follow it.
_JUDGED, _NEIGHBOURS = 100_000, 12


class _Streams(NamedTuple):
    """Events in the order of their source, and within it of their time."""

    source: Ints
    type: Ints
    time: Ints

    @classmethod
    def of(cls, batch: Batch) -> Self:
        rows = cls(batch.source.astype(np.int64), batch.type.astype(np.int64), batch.time)
        return rows.take(np.lexsort((rows.time, rows.source)))

    def take(self, rows: Ints) -> Self:
        return type(self)(*(column[rows] for column in self))

    def gaps(self) -> Ints:
        """The times between a source's events, without those that are zero."""
        gaps: Ints = np.diff(self.time)[np.diff(self.source) == 0]
        return gaps.compress(gaps > 0)

    def ends(self, length: int) -> Ints:
        """For each event, the first row that is more than `length` later or of another source."""
        gaps = np.where(np.diff(self.source) == 0, np.minimum(np.diff(self.time), length + 1), length + 1)
        clock = np.append(0, np.cumsum(gaps / length))
        return np.asarray(np.searchsorted(clock, clock + 1 + 1e-7, "right"))

    def following(self, length: int) -> Ints:
        """For each event, how many of its source's come after it within `length`."""
        return self.ends(length) - np.arange(len(self.time)) - 1


def propose_pace(batch: Batch, proposal: Proposal) -> None:
    """Add the settings to `proposal`. Each follows the ones before it, whether proposed or given."""
    is_reading = batch.is_reading()
    if is_reading.any():
        readings = batch.take(is_reading)
        batch = batch.take(~np.isin(batch.type, readings.type))
        _pace_of_readings(readings, len(batch) >= _FEWEST_EVENTS, proposal)
        if len(batch) < _FEWEST_EVENTS:
            return
    events = _Streams.of(batch)
    if len(events.gaps()) < 10:
        proposal.doubts.append("The feed's pace: there are too few events. The defaults are left in place.")
        if "window" in proposal.values:
            proposal.set("every", proposal.values["window"], "It may not be longer than the window.")
        return
    # A stray wrong date must not pass for a long recording.
    length = max(int(np.ptp(np.quantile(events.time, [0.001, 0.999], method="nearest"))), 1)
    tick = int(np.gcd.reduce(events.gaps()))

    def settle(name: str, propose: Callable[[], tuple[int, str]]) -> int:
        if name not in proposal.values:
            value, reason = propose()
            proposal.set(name, format_duration(value), reason)
        return parse_duration(proposal.values[name]) if proposal.values[name] != "none" else propose()[0]

    if debounce := settle("debounce", lambda: _debounce(events)):
        events = _without_repeats(events, debounce)
    span = settle("max_span", lambda: _max_span(events, tick, length, proposal.doubts))
    window = settle("window", lambda: _window(events, span, length))
    every = settle("every", lambda: _every(span, window, tick))
    settle("warm_up", lambda: _warm_up(events, window, length, proposal.doubts))
    if window > DAY:
        reason = "A source may be silent for a few windows and not be gone."
        settle("forget_after", lambda: (min(7 * window, 730 * DAY), reason))
    busy = int(np.argsort(events.following(window), kind="stable")[int(0.9 * (len(events.time) - 1))])
    rows = batch.take(batch.source == events.source[busy])
    propose_episodes(rows, int(events.time[busy]), span, window, every, proposal)
    if length < 4 * window:
        proposal.doubts.append(
            f"What is normal: {duration_text(length)} is little to learn from. Try a longer export."
        )
    if tick >= span / 3:
        proposal.doubts.append(f"The order of close events: times are only exact to {duration_text(tick)}.")


def has_order(batch: Batch) -> bool:
    """Whether types follow each other in a typical order, at any pace."""
    return _lag_of_order(_Streams.of(batch), int(np.ptp(batch.time))) is not None


def _pace_of_readings(readings: Batch, has_events: bool, proposal: Proposal) -> None:
    """A band is learned from hundreds of readings, and from a whole day if the file is long enough."""
    rows = _Streams.of(readings)
    gaps = _by_type(rows)[0].gaps()
    gap = float(np.median(gaps)) if len(gaps) else SECOND
    starts = np.flatnonzero(np.diff(rows.source, prepend=-1))
    lives = [np.ptp(np.quantile(each, [0.01, 0.99])) for each in np.split(rows.time, starts[1:])[:1000]]
    life, pace = float(np.median(lives)), f"A signal has a reading about every {duration_text(gap)}"

    def settle(name: str, length: float, reason: str) -> int:
        proposal.set(name, format_duration(_nearest(length)), reason)
        return parse_duration(proposal.values[name])

    wanted = max(min(max(HOUR, 200 * gap), life / 4, 30 * DAY), 20 * gap)
    window = settle("window", wanted, f"{pace}, and a typical source covers {duration_text(life)}.")
    settle("every", min(window / _STEPS_A_WINDOW, HOUR), "An alert comes at most this much later.")
    if not has_events:
        span = format_duration(_nearest(min(max(5 * gap, 10 * SECOND), window / 20)))
        proposal.set("max_span", span, "The steps of a chain may be a few readings apart.")
    if life >= 2.5 * DAY and window < DAY:
        settle(
            "warm_up", DAY, "Signals often differ by day and by night, so their bands need a day to learn."
        )
    else:
        settle("warm_up", window, "Bands are learned in this time. It should hold all that is normal.")
    if window > DAY:
        settle("forget_after", 7 * window, "A source may be silent for a few windows and not be gone.")


def _nearest(length: float) -> int:
    return int(_ROUND[np.abs(np.log(_ROUND / max(length, 1))).argmin()])


def _by_type(events: _Streams) -> tuple[_Streams, Ints]:
    """The same events with each type of each source as a source, and their rows in `events`."""
    rows = np.lexsort((events.type, events.source))
    return events._replace(source=events.source << 32 | events.type).take(rows), rows


def _debounce(events: _Streams) -> tuple[int, str]:
    """A detector that reports each frame or poll makes runs of repeats at one short gap, with long pauses."""
    each, _ = _by_type(events)
    gaps = each.gaps()
    if len(gaps) >= 10:
        usual = np.median(gaps)
        repeat = (np.diff(each.source) == 0) & (np.diff(each.time) <= 3 * usual)
        starts = np.flatnonzero(np.append(True, ~repeat))
        runs = each.time[np.append(starts[1:], len(each.time)) - 1] - each.time[starts]
        pauses = gaps[gaps > 3 * usual]
        run = np.quantile(runs, 0.9)
        if (
            repeat.mean() > 0.5
            and len(pauses) >= 5
            and np.median(pauses) > max(20 * usual, 4 * run)
            and run < MINUTE
        ):
            return int(_ROUND[np.searchsorted(_ROUND, run + 1)]), (
                f"{repeat.mean():.0%} of the events repeat the one before, about {duration_text(usual)} "
                f"later, in runs of up to {duration_text(run)}. Each run is one event."
            )
    return 0, "Types do not come in quick runs of repeats, so each report is an event of its own."


def _without_repeats(events: _Streams, debounce: int) -> _Streams:
    each, rows = _by_type(events)
    first = np.append(True, (np.diff(each.source) != 0) | (np.diff(each.time) > debounce))
    kept = events.take(np.sort(rows[first]))
    return kept if len(kept.gaps()) else events


def _max_span(events: _Streams, tick: int, length: int, doubts: list[str]) -> tuple[int, str]:
    gap, lag = float(np.median(events.gaps())), _lag_of_order(events, length)
    if lag is None:
        doubts.append(
            "How long a chain takes: no types follow each other in a typical order. Check max_span."
        )
        span = _nearest(np.clip(10 * SECOND, gap / 2, 10 * gap))
        reason = f"A guess from the usual gap between a source's events, which is {duration_text(gap)}."
    else:
        span = _nearest(3 * lag)
        reason = (
            f"Types with a typical order mostly follow within {duration_text(lag)}. This fits 3 such gaps."
        )
    if span > (longest := _nearest(length / 100)):
        span, reason = longest, "The file is too short to learn from chains that take longer."
    shortest = int(_ROUND[np.searchsorted(_ROUND[:-1], 2 * tick)])
    while span > shortest and np.median(events.following(span)) > _MOST_IN_SPAN:
        span = int(_ROUND[np.searchsorted(_ROUND, span) - 1])
        reason = f"A longer span would hold over {_MOST_IN_SPAN} events, and most chains would be chance."
    return max(span, shortest), reason


def _lag_of_order(events: _Streams, length: int) -> int | None:
    """The shortest lag within which types show most of their order, if they clearly have one.

    The order grows with the lag while that takes in more steps, and fades as it takes in chance pairs.
    An event that repeats its type within the lag is left out. Or else ten of A and then ten of B would pass
    for 100 times that B followed A.
    """
    each, by_type = _by_type(events)
    pause = np.full(len(by_type), length)
    pause[by_type[1:]] = np.where(np.diff(each.source) == 0, np.diff(each.time), length)
    rows = np.arange(len(events.time))
    rows = rows[rows // 1000 % -(-len(rows) // _JUDGED) == 0]
    first = np.repeat(rows, _NEIGHBOURS)
    second = np.minimum(first + np.tile(np.arange(1, _NEIGHBOURS + 1), len(rows)), len(events.time) - 1)
    later = (events.source[first] == events.source[second]) & (events.time[first] < events.time[second])
    first, second = first[later], second[later]
    if not len(first):
        return None
    lags, pauses = events.time[second] - events.time[first], np.minimum(pause[first], pause[second])
    clear = {}
    for scale in _ROUND[(lags.min() <= _ROUND) & (min(length // 50, np.median(lags)) >= _ROUND)]:
        counted = (lags <= scale) & (scale < pauses)
        excess, spread = order_excess(events.type[first[counted]], events.type[second[counted]])
        if excess > 8 * spread:
            clear[int(scale)] = excess
    return next((scale for scale, excess in clear.items() if excess >= 0.8 * max(clear.values())), None)


def _window(events: _Streams, span: int, length: int) -> tuple[int, str]:
    # Each source is measured over its own life, since devices come and go.
    starts = np.flatnonzero(np.diff(events.source, prepend=-1))
    counts = np.diff(starts, append=len(events.source))
    lives = np.minimum(events.time[starts + counts - 1] - events.time[starts], length)
    # The source of the median event, since a fleet's many quiet sources hold few of its events.
    gap = float(np.median(np.repeat(np.where(lives > 0, lives, length) / counts, counts)))
    wanted = min(max(_SPANS_A_WINDOW * span, _FEWEST_EVENTS * gap), _MOST_EVENTS * gap, 7 * DAY, length / 10)
    window = _nearest(max(wanted, 20 * span))
    return window, (
        f"A typical source has about {window / gap:,.0f} events in this time, and a chain has room to "
        f"repeat. The file covers {duration_text(length)}."
    )


def _every(span: int, window: int, tick: int) -> tuple[int, str]:
    """However slow a feed is, a warning should not wait for days."""
    every = _nearest(max(np.clip(6 * span, window / 1000, window / _STEPS_A_WINDOW), tick))
    return min(every, window, HOUR), "An alert comes at most this much later. A shorter step costs more."


def _warm_up(events: _Streams, window: int, length: int, doubts: list[str]) -> tuple[int, str]:
    for period, slot, word in ((7 * DAY, DAY, "week"), (DAY, 2 * HOUR, "day")):
        if period > window and length >= 3 * period and (swing := _rhythm(events.time, period, slot)):
            return (
                period,
                f"Each {word}, the busiest time has {swing} the events of the quietest, so routines need "
                f"a {word} to show.",
            )
    if window < DAY and length < 3 * DAY:
        doubts.append(
            "Whether days have a rhythm: that takes three days of events. With shifts, set warm_up to 1d."
        )
    return window, "The feed shows no rhythm longer than a window, so one is enough to learn its routines."


def _rhythm(times: Ints, period: int, slot: int) -> str | None:
    """How many times busier the busiest slot is than the quietest, if odd and even periods agree on that."""
    slots = period // slot
    odd, even = np.bincount(times // slot % (2 * slots), minlength=2 * slots).reshape(2, slots) + 1.0
    if not (odd.std() and even.std()) or np.corrcoef(odd, even)[0, 1] < 0.8:
        return None
    swing = (odd + even).max() / (odd + even).min()
    return None if swing < 2 else f"{swing:.0f} times" if swing < 100 else "over 100 times"
