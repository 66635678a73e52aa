"""Draws one episode: how probable each count is, and when it occurs."""

import textwrap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfse.chains import Chain, occurrences
from pfse.episodes.counts import count_distribution
from pfse.episodes.query import Query, span_in_ticks
from pfse.episodes.results import Found
from pfse.events import Events, possible
from pfse.steps import Steps
from pfse.summary.cover import log_in_ticks
from pfse.tables import steps_text
from pfse.ticks import TimeUnit

try:
    from matplotlib import dates, pyplot, ticker
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
except ModuleNotFoundError as error:
    raise ImportError(
        "plots need Matplotlib, which is in the extra `plot`: pip install matplotlib"
    ) from error

#: Counts that are this much less probable than the likeliest would have no visible bar.
_INVISIBLE = 1e-3

_BINS = 60


def plot_episode(found: Found, events: Events, query: Query, zone: str | None) -> Figure:
    """Both plots side by side, in a figure of pyplot's, so that a notebook or `pyplot.show` shows it."""
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(11, 4), width_ratios=(2, 3), layout="constrained")
    title = steps_text(zip(found.episode)) + ("" if found.source is None else f"  on {found.source}")
    figure.suptitle(textwrap.fill(title, 110), parse_math=False, usetex=False)
    _count(left, found, events, query)
    _over_time(right, found, possible(events), query, zone)
    return figure


def _count(axes: Axes, found: Found, events: Events, query: Query) -> None:
    chances, error = count_distribution(events, found.episode, query.max_span, query.frequency)
    counts = np.flatnonzero(chances >= _INVISIBLE * chances.max())
    frequent = counts >= query.min_count
    axes.bar(counts, chances[counts], color=np.where(frequent, "C0", "C7").tolist())
    axes.set_xlim(counts[0] - 2, counts[-1] + 2)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True))
    tail = f"Pr(count ≥ {query.min_count}) {'≈' if error else '='} {chances[query.min_count :].sum():.4g}"
    axes.set(title=tail, xlabel=f"{query.frequency} count", ylabel="probability")


def _over_time(axes: Axes, found: Found, events: Events, query: Query, zone: str | None) -> None:
    """A histogram of the likeliest occurrences that do not overlap, over all the time of the events."""
    starts, weights = _occurrences(found, events, query)
    dated = events.times.dtype.kind == "M"
    place: Any = dates.date2num if dated else _as_numbers
    axes.hist(place(starts), _BINS, range=tuple(place(events.times[[0, -1]])), weights=weights)
    label = "time (s)" if events.times.dtype.kind == "m" else f"time ({zone})" if zone else "time"
    axes.set(title="Likeliest occurrences", xlabel=label, ylabel="occurrences, weighted by probability")
    if dated:
        # Arrow spells a fixed offset as +01:00, which Matplotlib reads only after UTC.
        shown = f"UTC{zone}" if zone and zone[0] in "+-" else zone
        locator = dates.AutoDateLocator(shown, maxticks=9)
        axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator, shown))


def _occurrences(found: Found, events: Events, query: Query) -> tuple[NDArray[Any], list[float]]:
    """The time at which each starts, and the probability that it is real."""
    numbers = events.times.view(np.int64) if events.times.dtype.kind in "Mm" else events.times
    unit, whole = TimeUnit(numbers), numbers.item(-1) - numbers.item(0)
    log = log_in_ticks(events, unit.ticks(numbers))
    span = int(unit.ticks(np.array(min(span_in_ticks(events, query.max_span) or whole, whole))))
    runs = occurrences(
        log, Chain(Steps.of(found.episode), (span,) * (len(found.episode) - 1)), log.start, span
    )
    return events.times[log.times.searchsorted([run.times[0] for run in runs])], [
        run.probability for run in runs
    ]


def _as_numbers(times: NDArray[Any]) -> Any:
    return times / np.timedelta64(1, "s") if times.dtype.kind == "m" else times.astype(np.float64)
