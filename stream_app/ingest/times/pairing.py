"""Finds the other half of a time whose date and time of day are in two fields.

Reading one half alone would lay all days on top of each other, or all events of a day. So the other half is
read too, and where it is not clear which field that is, nothing is read.
"""

import re
from collections.abc import Callable, Sequence

from stream_app.ingest.times.spellings import CLOCK, is_date
from stream_app.ingest.unreadable import Unreadable, shown
from stream_app.settings import Settings
from stream_app.settings.input import largest_unit

#: A few of the values of the field at a position, none of them empty.
Sample = Callable[[int], Sequence[str]]

#: Too few digits for seconds since 1970, so perhaps 081109 for a date or 200300 for a time of day.
_DIGITS = re.compile(r"\d{1,9}([.,]\d+)?")
_DATE_WORD = re.compile(r"(?i:(?<![a-z])(date|day|datum)(?![a-z]))|[a-z](Date|Day)(?![a-z])")
_TIME_WORD = re.compile(r"(?i:(?<![a-z])(time|clock|hour|(uhr)?zeit)(?![a-z]))|[a-z]Time(?![a-z])")


def time_fields(at: int, names: Sequence[str], sample: Sample, settings: Settings) -> list[int]:
    """The fields that make up the time, given the one at `at`. Raises `Unreadable` if that is unclear.

    A field that `time_field` names is read alone, unless it is a time of day and the date is next to it.
    """
    pattern, named = settings.time_format, settings.time_field is not None
    dateless = pattern is not None and largest_unit(pattern) not in ("year", "month")
    digits = not named and settings.time_unit == "auto" and _mostly(_DIGITS.fullmatch, sample(at))
    others = [other for other in range(len(names)) if other != at and sample(other)]
    if dateless or _mostly(CLOCK.fullmatch, sample(at)) or (digits and not _DATE_WORD.search(names[at])):
        dates = [other for other in others if _holds_dates(names[other], sample(other), by_name=digits)]
        if dates and (named or dateless or len(dates) > 1):
            both = f"{names[dates[0]]},{names[at]}"
            raise Unreadable(
                "bad_time",
                f"{shown(names[at])} is only a time of day, and {_either(names, dates)} has the date; "
                f"set time_field to {both!r}"
                + (", and unset time_format or add the date to it" if dateless else ""),
            )
        return [*dates, at]
    if named or not (digits or _mostly(is_date, sample(at))):
        return [at]
    clocks = [other for other in others if _holds_clocks(names[other], sample(other))]
    if clocks and (len(clocks) > 1 or not _TIME_WORD.search(names[clocks[0]])):
        both = f"{names[at]},{names[clocks[0]]}"
        raise Unreadable(
            "bad_time",
            f"{shown(names[at])} is only a date, and {_either(names, clocks)} may be the time of day; "
            f"set time_field to {both!r}, or to {names[at]!r} alone",
        )
    return [at, *clocks]


def _holds_dates(name: str, values: Sequence[str], by_name: bool) -> bool:
    """Beside a time that may as well be a count of seconds, only a field that is called a date counts."""
    if _DATE_WORD.search(name):
        return _mostly(lambda value: is_date(value) or _DIGITS.fullmatch(value), values)
    return not by_name and _mostly(is_date, values)


def _holds_clocks(name: str, values: Sequence[str]) -> bool:
    return _mostly(CLOCK.fullmatch, values) or bool(
        _TIME_WORD.search(name) and _mostly(_DIGITS.fullmatch, values)
    )


def _mostly(test: Callable[[str], object], values: Sequence[str]) -> bool:
    return 2 * sum(bool(test(value)) for value in values) > len(values)


def _either(names: Sequence[str], positions: Sequence[int]) -> str:
    return " or ".join(shown(names[at]) for at in positions[:3])
