"""Finds the field, or the two, that hold the time at which an event began, and how it is written."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from pfse.arrays import Floats
from stream_app.errors import BadInput
from stream_app.ingest.cells import TEXT, Cells, text_column
from stream_app.ingest.columns import ColumnReader
from stream_app.ingest.fields import find_named, joined, listed_names
from stream_app.ingest.numbers import decimal_marks_in
from stream_app.ingest.times.checks import UNIT_NAMES
from stream_app.ingest.times.formats import formats_for
from stream_app.ingest.times.scan import LOCAL
from stream_app.ingest.times.spellings import CLOCK, UNITS, is_date
from stream_app.settings import Settings
from stream_app.settings.values import DAY, SECOND
from stream_app.suggest.fields.names import name_points, words_of
from stream_app.suggest.proposal import Proposal

#: Times from 1995 to 2100 are taken to count from 1970. Smaller numbers count from some start of their own.
_RECENT = range(25 * 365 * DAY, 130 * 365 * DAY)

_UNIT_WORDS = {"ms": "ms", "msec": "ms", "millis": "ms", "us": "us", "usec": "us", "micros": "us", "ns": "ns"}

#: Candidates are compared on this many rows, and a field must hold a time in this share of them.
_TRIAL, _MOSTLY = 1_000, 0.9

_Columns = Mapping[str, list[str]]


class TimeReading(NamedTuple):
    """A way to read the time: its fields and format, each row's time or NaN, and the kinds of those times."""

    fields: tuple[str, ...]
    pattern: str | None
    times: Floats
    kinds: set[int]

    @property
    def is_count(self) -> bool:
        """Whether the values are numbers that do not count from 1970."""
        return min(self.kinds) > 0 and int(np.nanmedian(self.times)) not in _RECENT

    @property
    def extent(self) -> float:
        return float(np.nanmax(self.times) - np.nanmin(self.times))


def propose_time(columns: _Columns, given: Settings, proposal: Proposal) -> TimeReading:
    """Raises `BadInput` if no field holds times."""
    step = max(1, len(next(iter(columns.values()))) // _TRIAL)
    trial = {name: cells[::step] for name, cells in columns.items()}
    readings = [each for fields in _candidates(trial, given) if (each := _readings(fields, trial, given))]
    readings = [each for each in readings if given.time_field or _is_plausible(each[0])]
    if not readings:
        raise BadInput(
            f"none of {listed_names(list(columns))} holds times that can be read; give --time-field and "
            "--time-format"
        )
    best, *swapped = max(readings, key=lambda each: _merit(each[0], columns))
    name, example = ",".join(best.fields), next(filter(None, _texts(best.fields, columns)))
    if _read(best.fields, best.pattern, {each: [each] for each in best.fields}, given) and not best.is_count:
        raise BadInput(f"the first row has the time {name!r}, so it is no header; add a row of column names")
    rivals = [
        ",".join(each.fields)
        for each, *_ in readings
        if not each.is_count and set(each.fields).isdisjoint(best.fields)
    ]
    others = f" Other times are in {listed_names(rivals[:3])}." if rivals else ""
    proposal.set("time_field", name, f"It says when an event began, such as {example!r}.{others}")
    if best.pattern:
        proposal.set("time_format", best.pattern, "A stream cannot tell how these dates are written.")
    elif len(best.kinds) == 1 and min(best.kinds) > 0 and given.time_unit == "auto":
        _propose_unit(best, proposal)
    if swapped:
        proposal.doubts.append(
            f"The order of day and month: {swapped[0].pattern!r} fits too. "
            "The time_format below puts the events closest together."
        )
    if LOCAL in best.kinds and "timezone" not in proposal.values:
        proposal.doubts.append(
            "The time zone. The times name none, so they are read as UTC unless you set timezone."
        )
    return _read(best.fields, best.pattern, columns, given) or best._replace(times=_blank(columns))


def _propose_unit(reading: TimeReading, proposal: Proposal) -> None:
    (name,), unit = reading.fields, next(unit for unit, size in UNITS.items() if size in reading.kinds)
    if not reading.is_count:
        proposal.set(
            "time_unit", unit, f"Going by their size, the numbers are {UNIT_NAMES[unit]} since 1970."
        )
    elif named := next(filter(None, map(_UNIT_WORDS.get, words_of(name))), None):
        proposal.set("time_unit", named, f"Going by the field's name, the numbers are {UNIT_NAMES[named]}.")
    else:
        proposal.doubts.append(
            f"The unit of {name!r}, whose numbers do not count from 1970. They are read as "
            f"{UNIT_NAMES[unit]}. If that is wrong, run suggest again with --time-unit."
        )


def _candidates(columns: _Columns, given: Settings) -> Iterator[tuple[str, ...]]:
    """Each field alone, and each that may be a date with the time of day that belongs to it."""
    names = list(columns)
    if given.time_field:
        if found := find_named(given.time_field, names):
            yield tuple(names[at] for at in found)
        return
    yield from ((name,) for name in names)
    first = {name: next(filter(None, cells), "") for name, cells in columns.items()}
    dates = [name for name, text in first.items() if is_date(text) or re.fullmatch(r"\d{6}|\d{8}", text)]
    # Six digits could be anything, so they are a time of day only by their name.
    clocks = [
        name
        for name, text in first.items()
        if CLOCK.fullmatch(text) or (re.fullmatch(r"\d{6}", text) and "time" in words_of(name))
    ]

    def distance(date: str, clock: str) -> tuple[int, float]:
        shared = set(words_of(date)) & set(words_of(clock))
        return -len(shared), abs(names.index(clock) - names.index(date) - 0.5)

    pairs = sorted(((date, clock) for date in dates for clock in clocks), key=lambda pair: distance(*pair))
    taken: set[str] = set()
    for date, clock in pairs:
        if date != clock and taken.isdisjoint((date, clock)) and _readings((date, clock), columns, given):
            taken |= {date, clock}
            yield date, clock


def _readings(fields: tuple[str, ...], columns: _Columns, given: Settings) -> list[TimeReading]:
    """The ways to read the most values of `fields` as times. The one that puts them closest comes first."""
    if given.time_format or given.time_unit != "auto":
        return [each for each in [_read(fields, given.time_format, columns, given)] if each]
    texts = [text for text in _texts(fields, columns) if text]
    plain = _read(fields, None, columns, given)
    if plain and max(plain.kinds) < 0:
        return [plain]
    # The first row may lack a fraction that others have, and the longest may be a bad one.
    examples = [*texts[:1], *sorted(texts, key=len)[len(texts) * 9 // 10 :][:1]]
    patterns = dict.fromkeys(pattern for example in examples for pattern in formats_for(example))
    readings = [each for pattern in patterns if (each := _read(fields, pattern, columns, given))]
    readings = [each for each in readings if "%Y" not in str(each.pattern) or _is_recent(each)]
    fewest = min((np.isnan(each.times).sum() for each in readings), default=0)
    best = [each for each in readings if np.isnan(each.times).sum() == fewest]
    return sorted(best, key=lambda each: each.extent) or [each for each in [plain] if each]


def _is_plausible(reading: TimeReading) -> bool:
    """Any number can be read as a time. A few that recur are codes, unless their name says otherwise."""
    varied = len(np.unique(reading.times)) > len(reading.times) / 10
    return varied or not reading.is_count or name_points("time", reading.fields[0]) > 0


def _is_recent(reading: TimeReading) -> bool:
    """Eight digits may be a date in the year 1776 too, but then they are something else."""
    return 0 < float(np.nanmedian(reading.times)) < _RECENT.stop


def _texts(fields: tuple[str, ...], columns: _Columns) -> Iterator[str]:
    return (joined("time", row) for row in zip(*(columns[name] for name in fields), strict=True))


def _blank(columns: _Columns) -> Floats:
    return np.full(len(next(iter(columns.values()))), np.nan)


def _read(
    fields: tuple[str, ...], pattern: str | None, columns: _Columns, given: Settings
) -> TimeReading | None:
    texts = list(_texts(fields, columns))
    dialect = TEXT._replace(decimal_marks=decimal_marks_in(texts) or ".,")
    settings = given.model_copy(update={"time_format": pattern})
    reader = ColumnReader(Cells({"time": text_column(texts)}, {}, dialect, {}), settings)
    times, kinds = reader.times()
    good = np.ones(len(texts), np.bool_)
    good[list(reader.errors)] = False
    if good.mean() < _MOSTLY:
        return None
    return TimeReading(fields, pattern, np.where(good, times, np.nan), set(kinds[good].tolist()))


def _merit(reading: TimeReading, columns: _Columns) -> tuple[float, ...]:
    """Dates beat plain numbers, and then names count. Of a start and an end, the earlier one wins."""
    times = reading.times[~np.isnan(reading.times)]
    distinct = len(np.unique(times)) / len(times)
    named = min(name_points("time", name) for name in reading.fields)
    head = columns[reading.fields[0]][:50]
    # Row numbers rise by one, but so may the ticks of a clock.
    numbers_rows = all(map(str.isdecimal, head)) and set(np.diff([int(cell[-15:]) for cell in head])) == {1}
    if not reading.is_count and (named > 0 or not numbers_rows):
        has_clock, is_text = bool((times % DAY).any()), max(reading.kinds) < 0
        return (
            2,
            distinct > 0.02,
            named >= 0,
            has_clock,
            named,
            is_text,
            len(reading.fields),
            -float(np.median(times)),
        )
    # Times mostly rise, and are spread wider than codes or scores.
    rising = np.mean(np.diff(times) >= 0) if len(times) > 1 else 0
    looks = round(distinct + 2 * abs(rising - 0.5), 1)
    return 1, max(named, 0), looks >= 0.8, not numbers_rows, reading.extent > SECOND, looks, -times.mean()
