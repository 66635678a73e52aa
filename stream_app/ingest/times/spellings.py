"""Times as people write them, one value at a time.

A value that can be read in two ways is refused, with the setting that decides. Digits below a nanosecond are
dropped. Nothing here depends on the host's zone or locale.
"""

import re
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import Literal

from stream_app.ingest.numbers import EXACT, LONGEST, read_count
from stream_app.ingest.times.formats import formats_for
from stream_app.ingest.times.scan import LOCAL, ZONED
from stream_app.ingest.unreadable import Unreadable, shown
from stream_app.model.batch import EARLIEST, LATEST
from stream_app.settings.values import SECOND

#: What comes first in a date such as 03/04/2026.
DateOrder = Literal["day", "month"]

EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001
UNITS = {"s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}

_FLAGS = re.ASCII | re.IGNORECASE | re.VERBOSE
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
#: Databases export a date with a time of midnight, even where the next column holds the time of day.
_MIDNIGHT = re.compile(r"[T\ ] (0?0:00(:00(\.0+)?)? Z? | 12:00(:00)?\ AM) (?=\ \d\d?:)", _FLAGS)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ ", _FLAGS)
_DATE = re.compile(r"(\w+?)(?:st|nd|rd|th)? ([-/.\ ])\ ? (\w+?)(?:st|nd|rd|th)? [-/.,\ ]\ ? (\d+)", _FLAGS)
#: A time of day alone.
CLOCK = re.compile(r"\d\d? (:\d\d){1,2} ([.,]\d+)? (\ ?[ap]\.?m\.?)? \ ?(Z|UTC|GMT|[+-]\d\d:?\d\d)?", _FLAGS)
_PAST_THE_HOUR = re.compile(r"(.+\ \d\d?) :([0-5]\d) :([0-5]\d) (?:\.(\d{1,6}))? (\ [ap]m)?", _FLAGS)
_SHORT_YEAR = re.compile(r"\d\d? [-/.] \d\d? [-/.] \d\d (\ |$)", _FLAGS)
_MONTHS = "january february march april may june july august september october november december"
_MONTH = {name[:size]: at for at, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, 9)}


def read_time(
    text: str, unit: int, pattern: str | None, decimal_marks: str, order: DateOrder | None = None
) -> tuple[int, int]:
    """Nanoseconds and their kind, as `scan_times` gives them.

    Reading a date is slow, and neighbouring events share their hour. So `03/04/2026 8:15:30` is read as
    `03/04/2026 8:00:00`, which is remembered, plus 15 minutes and 30 seconds.
    """
    if len(text) > LONGEST:
        raise _unknown(text)
    if (not pattern or _ends_with_clock(pattern)) and (match := _PAST_THE_HOUR.fullmatch(text)):
        head, minute, second, part, half = match.groups("")
        try:
            time, kind = _recent_hour(
                f"{head}:00:00{part and '.0'}{half}", unit, pattern, decimal_marks, order
            )
            return time + (int(minute) * 60 + int(second)) * SECOND + int(part.ljust(9, "0")), kind
        except Unreadable:
            pass  # The error below quotes the text as it was written.
    return read_whole(text, unit, pattern, decimal_marks, order)


def read_whole(
    text: str, unit: int, pattern: str | None, decimal_marks: str, order: DateOrder | None
) -> tuple[int, int]:
    """`read_time` without its short cut."""
    text = " ".join(text.split())
    if pattern:
        time, kind = _formatted(text, pattern)
    elif (number := read_count(text, decimal_marks)) is not None:
        size = number.copy_abs()
        kind = unit or (
            SECOND if size < 10**11 else 10**6 if size < 10**14 else 10**3 if size < 10**17 else 1
        )
        time = int(EXACT.multiply(number, kind))
    else:
        time, kind = _stamp(text, order)
    if not EARLIEST <= time < LATEST:
        name = next((name for name, size in UNITS.items() if size == kind), None)
        fix = f" when read as {name}; set time_unit, or time_format if it is a date" if name else ""
        raise Unreadable("bad_time", f"{shown(text)} is outside the years 1700 to 2199{fix}")
    return time, kind


_recent_hour = lru_cache(2**14)(read_whole)


def _ends_with_clock(pattern: str) -> bool:
    return pattern.removesuffix(" %p").removesuffix(".%f").endswith(":%M:%S")


def _formatted(text: str, pattern: str) -> tuple[int, int]:
    for form in _forms(pattern):
        try:
            moment = datetime.strptime(text, form)  # noqa: DTZ007
        except ValueError:
            continue
        since = moment.replace(tzinfo=None) - EPOCH - (moment.utcoffset() or timedelta())
        return since // timedelta(microseconds=1) * 1000, ZONED if moment.tzinfo else LOCAL
    raise Unreadable("bad_time", f"{shown(text)} does not fit time_format {pattern!r}")


@lru_cache(16)
def _forms(pattern: str) -> tuple[str, ...]:
    """Programs leave out a fraction that is zero, and databases the time of day at midnight."""
    whole_seconds = re.sub(r"[.,]%f", "", pattern)
    midnight = re.sub(r"(?<=[-/.]%[dYy]) %[HI]:%M(:%S)?( ?%p)?$", "", whole_seconds)
    return tuple(dict.fromkeys([pattern, whole_seconds, midnight]))


def _stamp(text: str, order: DateOrder | None) -> tuple[int, int]:
    match = _STAMP.fullmatch(_COMPACT.sub(r"\1-\2-\3T\4:\5:\6", _MIDNIGHT.sub("", text)))
    if not match:
        raise _unknown(text)
    hour, minute, second, hours, minutes = (
        int(match[name] or 0) for name in ("hour", "minute", "second", "hours", "minutes")
    )
    if hour > (12 if match["half"] else 23):
        raise _unknown(text)
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] in "pP")
    days = (_date(match["date"], text, order) - EPOCH.date()).days
    offset = (hours * 60 + minutes) * (-1 if match["sign"] == "-" else 1)
    seconds = ((days * 24 + hour) * 60 + minute - offset) * 60 + second
    part = int((match["part"] or "")[:9].ljust(9, "0"))
    return seconds * SECOND + part, ZONED if match["utc"] or match["sign"] else LOCAL


def _date(written: str, text: str, order: DateOrder | None) -> date:
    match = _DATE.fullmatch(_WEEKDAY.sub("", written).lower())
    if not match:
        raise _unknown(text)
    first, mark, middle, last = match.groups()
    if len(first) == 4 and first.isdigit():
        day = _day(first, middle, last)
    elif len(last) != 4:
        raise _unknown(text)
    elif not first.isdigit() or (order == "month" and middle.isdigit()):
        day = _day(last, first, middle)
    elif order == "day" or mark == "." or not middle.isdigit():
        day = _day(last, middle, first)
    else:
        raise Unreadable("bad_time", ask_for_order(text))
    if day is None:
        raise Unreadable("bad_time", f"{shown(text)} is not a day of the calendar")
    return day


def ask_for_order(text: str) -> str:
    """The message for a date whose day and month cannot be told apart, with the two formats that fit it."""
    formats = " or ".join(map(repr, formats_for(text)[:2])) or "a format such as '%d/%m/%Y %H:%M:%S'"
    return f"dates such as {shown(text)} may have the day or the month first; set time_format to {formats}"


def is_date(text: str) -> bool:
    """Whether `text` looks like a date with no time of day."""
    day = _MIDNIGHT.sub("", f"{text} 0:")[:-3]
    match = _DATE.fullmatch(_WEEKDAY.sub("", day).lower()) if len(day) <= LONGEST else None
    return match is not None and all(part.isdigit() or part in _MONTH for part in match.group(1, 3))


def _day(year: str, month: str, day: str) -> date | None:
    try:
        return date(int(year), _MONTH.get(month) or int(month), int(day))
    except (ValueError, OverflowError):
        return None


def _unknown(text: str) -> Unreadable:
    if _SHORT_YEAR.match(text):
        return Unreadable("bad_time", ask_for_order(text))
    if CLOCK.fullmatch(text):
        return Unreadable(
            "bad_time", f"{shown(text)} has no date; name both fields in time_field, as in Date,Time"
        )
    return Unreadable(
        "bad_time",
        f"{shown(text)} is not a number or a time such as 2026-03-01T08:00:00Z; "
        "set time_format, such as '%y%m%d %H%M%S'",
    )
