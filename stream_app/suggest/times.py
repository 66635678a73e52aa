"""Finds the field, or the two, that hold the time, and how it is written."""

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
from stream_app.ingest.times.scan import LOCAL
from stream_app.ingest.times.spellings import CLOCK, UNITS, formats_like, is_date
from stream_app.settings import Settings
from stream_app.settings.values import DAY, SECOND
from stream_app.suggest.names import name_says, words_of
from stream_app.suggest.proposal import Proposal

#: Times from 1995 to 2100 are taken to count from 1970. Smaller numbers count from some start of their own.
_RECENT = range(25 * 365 * DAY, 130 * 365 * DAY)

#: Spellings that are only read with a format, besides those whose day and month could be swapped.
_FORMATS = {
    r"\d{8}": ["%Y%m%d"],
    r"\d{12}": ["%Y%m%d%H%M"],
    r"\d{14}": ["%Y%m%d%H%M%S"],
    r"\d{8} \d{6}": ["%Y%m%d %H%M%S"],
    r"\d{8} \d\d:\d\d:\d\d": ["%Y%m%d %H:%M:%S"],
    r"\d{6} \d{6}": ["%y%m%d %H%M%S", "%d%m%y %H%M%S", "%m%d%y %H%M%S"],
    r"[A-Z]\w\w +\d\d? \d\d:\d\d:\d\d": ["%b %d %H:%M:%S"],
    r"[A-Z]\w\w [A-Z]\w\w +\d\d? [\d:]{8} \d{4}": ["%a %b %d %H:%M:%S %Y"],
    r"\d\d/[A-Z]\w\w/\d{4}:[\d:]{8} [+-]\d{4}": ["%d/%b/%Y:%H:%M:%S %z"],
    r"\d\d?-[A-Za-z]{3}-\d\d [\d:]{8}": ["%d-%b-%y %H:%M:%S"],
    r"\d{4}-\d\d-\d\d-\d\d\.\d\d\.\d\d\.\d+": ["%Y-%m-%d-%H.%M.%S.%f"],
}
_DAY_AND_MONTH = re.compile(r"(?:[A-Za-z]{3} )?\d\d?(?:[-/]\d\d?[-/]\d\d(?:\d\d)?|\.\d\d?\.\d\d)(?!\d)")

#: Candidates are compared on this many rows.
_TRIAL = 1_000


class TimeReading(NamedTuple):
    """A way to read the time: its fields and format, and for each row of the sample its time and kind.

    A time that cannot be read is NaN.
    """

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


def propose_time(columns: Mapping[str, list[str]], given: Settings, proposal: Proposal) -> TimeReading:
    """Raises `BadInput` if no field holds times."""
    step = max(1, len(next(iter(columns.values()))) // _TRIAL)
    trial = {name: cells[::step] for name, cells in columns.items()}
    readings = [each for fields in _candidates(trial, given) for each in _readings(fields, trial, given)]
    if not readings:
        raise BadInput(
            f"none of {listed_names(list(columns))} holds times that can be read; give --time-field and "
            "--time-format"
        )
    best = max(readings, key=lambda each: _merit(each, columns))
    name, example = ",".join(best.fields), next(filter(None, _texts(best.fields, columns)))
    rivals = {
        ",".join(each.fields)
        for each in readings
        if not each.is_count and set(each.fields).isdisjoint(best.fields)
    }
    others = f" {listed_names(sorted(rivals))} has times too." * bool(rivals)
    proposal.set("time_field", name, f"It holds times such as {example!r}.{others}")
    if best.pattern:
        proposal.set("time_format", best.pattern, "A stream cannot tell how these dates are written.")
        swapped = [each.pattern for each in readings if each.fields == best.fields and each is not best]
        if swapped and swapped[0]:
            proposal.doubts.append(
                f"The order of day and month: {swapped[0]!r} fits too. "
                "The time_format below puts the events closest together."
            )
    elif len(best.kinds) == 1 and min(best.kinds) > 0:
        unit = next(unit for unit, size in UNITS.items() if size in best.kinds)
        if best.is_count and given.time_unit == "auto":
            proposal.doubts.append(
                f"The unit of {name!r}, whose numbers do not count from 1970. If it is not "
                f"{UNIT_NAMES[unit]}, "
                "run suggest again with --time-unit."
            )
        proposal.set("time_unit", unit, f"The numbers are taken for {UNIT_NAMES[unit]}, going by their size.")
    if LOCAL in best.kinds and "timezone" not in proposal.values:
        proposal.doubts.append(
            "The time zone. The times name none, so they are read as UTC unless you set timezone."
        )
    return _read(best.fields, best.pattern, columns, given) or best


def _candidates(columns: Mapping[str, list[str]], given: Settings) -> Iterator[tuple[str, ...]]:
    """Each field alone, and each that may be a date with each that may be a time of day."""
    names = list(columns)
    if given.time_field:
        if found := find_named(given.time_field, names):
            yield tuple(names[at] for at in found)
        return
    first = {name: next(filter(None, cells), "") for name, cells in columns.items()}
    dates = [name for name, text in first.items() if is_date(text) or re.fullmatch(r"\d{6}|\d{8}", text)]
    clocks = [name for name, text in first.items() if CLOCK.fullmatch(text) or re.fullmatch(r"\d{6}", text)]
    yield from ((name,) for name in names)
    for date in dates[:3]:
        for clock in clocks[:3]:
            # Six digits could be anything, so two such fields pair up only by their names.
            if date != clock and (
                ":" in first[clock] or ("date" in words_of(date) and "time" in words_of(clock))
            ):
                yield date, clock


def _readings(
    fields: tuple[str, ...], columns: Mapping[str, list[str]], given: Settings
) -> list[TimeReading]:
    """The ways in which nearly all the values of `fields` are times."""
    example = next(filter(None, _texts(fields, columns)), "")
    patterns: list[str | None] = [
        each for shape, some in _FORMATS.items() if re.fullmatch(shape, example) for each in some
    ]
    if given.time_format or given.time_unit != "auto":
        patterns = [given.time_format]
    elif _DAY_AND_MONTH.match(example):
        patterns = list(formats_like(example))
    readings = [each for pattern in patterns if (each := _read(fields, pattern, columns, given))]
    if not readings and (plain := _read(fields, None, columns, given)):
        return [plain]
    fewest = min((np.isnan(each.times).sum() for each in readings), default=0)
    return [each for each in readings if np.isnan(each.times).sum() == fewest]


def _texts(fields: tuple[str, ...], columns: Mapping[str, list[str]]) -> Iterator[str]:
    return (joined("time", row) for row in zip(*(columns[name] for name in fields), strict=True))


def _read(
    fields: tuple[str, ...], pattern: str | None, columns: Mapping[str, list[str]], given: Settings
) -> TimeReading | None:
    texts = list(_texts(fields, columns))
    dialect = TEXT._replace(decimal_marks=decimal_marks_in(texts) or ".,")
    settings = given.model_copy(update={"time_format": pattern})
    reader = ColumnReader(Cells({"time": text_column(texts)}, {}, dialect, {}), settings)
    times, kinds = reader.times()
    good = np.ones(len(texts), np.bool_)
    good[list(reader.errors)] = False
    if good.mean() < 0.9:
        return None
    return TimeReading(fields, pattern, np.where(good, times, np.nan), set(kinds[good].tolist()))


def _merit(reading: TimeReading, columns: Mapping[str, list[str]]) -> tuple[float, ...]:
    """Real dates beat plain numbers, and then names count. Of a start and an end, the earlier one wins."""
    times = reading.times[~np.isnan(reading.times)]
    distinct = len(np.unique(times)) / len(times)
    hint = max(name_says("time", name) for name in reading.fields)
    if not reading.is_count:
        whole_days = not (times % DAY).any()
        return (
            2,
            distinct > 0.01,
            not whole_days,
            len(reading.fields),
            hint,
            -reading.extent // DAY * (reading.pattern is not None),
            -times.mean(),
        )
    # Row numbers rise by one. Times mostly rise too, and are spread wider than codes or scores.
    head = columns[reading.fields[0]][:50]
    numbers_rows = all(map(str.isdecimal, head)) and set(np.diff([int(cell[-15:]) for cell in head])) == {1}
    rising = np.mean(np.diff(times) >= 0) if len(times) > 1 else 0
    return (
        1,
        max(hint, 0),
        not numbers_rows,
        reading.extent > SECOND,
        round(distinct + 2 * abs(rising - 0.5), 1),
        -times.mean(),
    )
