"""Times and probabilities as people write them, one value at a time.

A value that can be read in two ways is refused, with the setting that decides. Digits below a nanosecond are
dropped. Nothing here depends on the host's zone or locale.
"""

import re
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from decimal import Context, Decimal

from stream_app.ingest.times.scan import LOCAL, ZONED
from stream_app.ingest.unreadable import Unreadable, shown
from stream_app.model.batch import EARLIEST, LATEST
from stream_app.settings.values import SECOND

EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001
UNITS = {"s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}

_LONGEST = 80
_EXACT = Context(prec=2 * _LONGEST)
_FLAGS = re.ASCII | re.IGNORECASE | re.VERBOSE
_NUMBER = re.compile(r"[+-]? (\d+\.?\d* | \.\d+) (e[+-]?\d{1,3})?", _FLAGS)
_GROUPED = re.compile(r"[+-]? [1-9]\d{0,2} ([,.'\ ]) \d{3} (\1\d{3})* (?: (?!\1)[.,] (\d+) )?", _FLAGS)
_DECIMAL = re.compile(r"(?: (?:0|\d{4,}) ([.,]) \d+ | \d+ ([.,]) (?:\d\d?|\d{4,}) ) \ ?%?", _FLAGS)
_STAMP = re.compile(
    r"""(?P<date>.+?)
    (?: (?:,?\ (?:at\ )?|T|_) (?P<hour>\d\d?) : (?P<minute>[0-5]\d)
        (?: : (?P<second>[0-5]\d|60) (?:[.,](?P<part>\d+))? )?
        (?: \ ? (?P<half>[ap]) \.?m\.? )?
        \ ? (?P<utc>Z|UTC|GMT)?
        (?: (?P<sign>[+-]) (?P<hours>[01]\d|2[0-3]) (?::?(?P<minutes>[0-5]\d))? (?:\ UTC)? )?
    )?""",
    _FLAGS,
)
_COMPACT = re.compile(r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)", _FLAGS)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ ", _FLAGS)
_DATE = re.compile(r"(\w+?)(?:st|nd|rd|th)? ([-/.\ ])\ ? (\w+?)(?:st|nd|rd|th)? [-/.,\ ]\ ? (\d+)", _FLAGS)
_MONTHS = "january february march april may june july august september october november december"
_MONTH = {name[:size]: at for at, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, 9)}


def decimal_marks_in(cells: Iterable[str]) -> str:
    """The marks that `cells` use in numbers where they cannot stand for thousands."""
    return "".join({match[1] or match[2] for match in map(_DECIMAL.fullmatch, cells) if match})


def read_probability(text: str, scale: float) -> float:
    """A number from 0 to `scale`, or a percentage, as a number from 0 to 1."""
    percent = text.endswith("%")
    digits = text.removesuffix("%").strip().replace(",", ".")
    if len(digits) > _LONGEST or not _NUMBER.fullmatch(digits):
        raise Unreadable("bad_probability", f"{shown(text)} is not a number")
    value, most = Decimal(digits), Decimal(100 if percent else repr(scale))
    if not 0 <= value <= most:
        fix = (
            ""
            if percent or value < 0
            else "; set probability_scale to the value that means certain, such as 100"
        )
        raise Unreadable("bad_probability", f"{shown(text)} is not between 0 and {float(most):g}{fix}")
    return abs(float(_EXACT.divide(value, most)))


def read_time(text: str, unit: int, pattern: str | None, decimal_marks: str) -> tuple[int, int]:
    """Nanoseconds and their kind, as `scan_times` gives them."""
    if len(text) > _LONGEST:
        raise _unknown(text)
    text = " ".join(text.split())
    if pattern:
        time, kind = _formatted(text, pattern)
    elif (number := _number(text, decimal_marks)) is not None:
        size = number.copy_abs()
        kind = unit or (
            SECOND if size < 10**11 else 10**6 if size < 10**14 else 10**3 if size < 10**17 else 1
        )
        time = int(_EXACT.multiply(number, kind))
    else:
        time, kind = _stamp(text)
    if not EARLIEST <= time < LATEST:
        name = next((name for name, size in UNITS.items() if size == kind), None)
        fix = f" when read as {name}; set time_unit, or time_format if it is a date" if name else ""
        raise Unreadable("bad_time", f"{shown(text)} is outside the years 1700 to 2199{fix}")
    return time, kind


def _number(text: str, decimal_marks: str) -> Decimal | None:
    if re.fullmatch(r"\d[.,]\d{1,5}E\+(09|1\d)", text):
        raise Unreadable(
            "bad_time", f"{shown(text)} was rounded by a spreadsheet; export it with all its digits"
        )
    digits = text.replace(",", ".")
    if grouped := _GROUPED.fullmatch(text):
        if grouped[2] or grouped[3] or grouped[1] in "' ":
            digits = text.replace(grouped[1], "").replace(",", ".")
        elif grouped[1] not in decimal_marks:
            raise Unreadable(
                "bad_time", f"{shown(text)} may have decimals or thousands; write numbers without grouping"
            )
    return Decimal(digits) if _NUMBER.fullmatch(digits) else None


def _formatted(text: str, pattern: str) -> tuple[int, int]:
    try:
        moment = datetime.strptime(text, pattern)  # noqa: DTZ007
    except ValueError:
        raise Unreadable("bad_time", f"{shown(text)} does not fit time_format {pattern!r}") from None
    since = moment.replace(tzinfo=None) - EPOCH - (moment.utcoffset() or timedelta())
    return since // timedelta(microseconds=1) * 1000, ZONED if moment.tzinfo else LOCAL


def _stamp(text: str) -> tuple[int, int]:
    match = _STAMP.fullmatch(_COMPACT.sub(r"\1-\2-\3T\4:\5:\6", text))
    if not match:
        raise _unknown(text)
    hour, minute, second, hours, minutes = (
        int(match[name] or 0) for name in ("hour", "minute", "second", "hours", "minutes")
    )
    if hour > (12 if match["half"] else 23):
        raise _unknown(text)
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] in "pP")
    days = (_date(match["date"], text) - EPOCH.date()).days
    offset = (hours * 60 + minutes) * (-1 if match["sign"] == "-" else 1)
    seconds = ((days * 24 + hour) * 60 + minute - offset) * 60 + second
    part = int((match["part"] or "")[:9].ljust(9, "0"))
    return seconds * SECOND + part, ZONED if match["utc"] or match["sign"] else LOCAL


def _date(written: str, text: str) -> date:
    match = _DATE.fullmatch(_WEEKDAY.sub("", written).lower())
    if not match:
        raise _unknown(text)
    first, mark, middle, last = match.groups()
    if len(first) == 4 and first.isdigit():
        orders = [(first, middle, last)]
    elif len(last) != 4:
        raise _unknown(text)
    elif mark == "." and first.isdigit():
        orders = [(last, middle, first)]
    else:
        orders = [(last, middle, first), (last, first, middle)]
    days = {day for order in orders if (day := _day(*order))}
    if len(days) > 1:
        clock = " %H:%M:%S" if written != text else ""
        raise Unreadable(
            "bad_time",
            f"{shown(text)} may have the day or the month first; "
            f"set time_format, such as '%d{mark}%m{mark}%Y{clock}' or '%m{mark}%d{mark}%Y{clock}'",
        )
    if not days:
        raise Unreadable("bad_time", f"{shown(text)} is not a day of the calendar")
    return days.pop()


def _day(year: str, month: str, day: str) -> date | None:
    try:
        return date(int(year), _MONTH.get(month) or int(month), int(day))
    except (ValueError, OverflowError):
        return None


def _unknown(text: str) -> Unreadable:
    return Unreadable(
        "bad_time", f"{shown(text)} is not a number or a time such as 2026-03-01T08:00:00Z; set time_format"
    )
