"""A kernel for the spellings of time that nearly all feeds use: RFC 3339 and plain decimal numbers.

It reads exactly, in integers. Whatever it is not sure of it marks UNREAD, for `spellings` to read or refuse.
"""

import numpy as np
from numpy.typing import NDArray

from pfse.arrays import Ints
from pfse.jit import as_int64, kernel
from stream_app.model.batch import LATEST

Bytes = NDArray[np.uint8]

#: A time's kind. A number's kind is the nanoseconds in its unit, so it is positive.
UNREAD, ZONED, LOCAL = 0, -1, -2

_SECOND = 10**9
_QUOTE, _PLUS, _DASH, _DOT, _COLON, _ZERO, _NINE, _SPACE, _T, _Z = b'"+-.:09 TZ'


@kernel
def scan_times(text: Bytes, unit: int, quoted: bool, times: Ints, kinds: Ints) -> None:
    """Read the cells of `text`, each ended by a NUL. `unit` is nanoseconds, or 0 to go by size."""
    start = 0
    for row in range(len(times)):
        stop = start
        while text[stop]:
            stop += 1
        first, last = start, stop
        if quoted and text[start] == _QUOTE:
            first, last = start + 1, stop - 1
        if last - first >= 19 and text[first + 4] == _DASH:
            times[row], kinds[row] = _stamp(text, first, last)
        else:
            times[row], kinds[row] = _number(text, first, last, unit)
        start = stop + 1


@kernel
def _digits(text: Bytes, start: int, stop: int) -> int:
    """The number in at most 18 digits, or -1."""
    value = 0
    for at in range(start, stop):
        digit = int(text[at]) - _ZERO
        if not 0 <= digit <= 9:
            return -1
        value = value * 10 + digit
    return value


@kernel
def _fraction(text: Bytes, at: int, stop: int, unit: int) -> tuple[int, int]:
    """The nanoseconds in a fraction of `unit` that starts at `at`, if one does, and where it ends."""
    value = 0
    if at + 1 < stop and text[at] == _DOT and _ZERO <= text[at + 1] <= _NINE:
        at += 1
        while at < stop and _ZERO <= text[at] <= _NINE:
            unit //= 10
            value += (int(text[at]) - _ZERO) * unit
            at += 1
    return value, at


@kernel
def _number(text: Bytes, start: int, stop: int, unit: int) -> tuple[int, int]:
    whole, at = 0, start
    while at < stop and _ZERO <= text[at] <= _NINE:
        if whole > LATEST // 10:
            return 0, UNREAD
        whole = whole * 10 + int(text[at]) - _ZERO
        at += 1
    if unit == 0:
        unit = _SECOND if whole < 10**11 else 10**6 if whole < 10**14 else 10**3 if whole < 10**17 else 1
    part, end = _fraction(text, at, stop, unit)
    if at == start or end != stop or whole >= LATEST // unit:
        return 0, UNREAD
    return whole * unit + part, unit


@kernel
def _stamp(text: Bytes, at: int, stop: int) -> tuple[int, int]:
    year, month, day = (
        _digits(text, at, at + 4),
        _digits(text, at + 5, at + 7),
        _digits(text, at + 8, at + 10),
    )
    hour, minute = _digits(text, at + 11, at + 13), _digits(text, at + 14, at + 16)
    second = _digits(text, at + 17, at + 19)
    leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    month_days = 28 + leap if month == 2 else 30 + (month + month // 8) % 2
    if not (
        text[at + 7] == _DASH
        and (text[at + 10] == _T or text[at + 10] == _SPACE)
        and text[at + 13] == _COLON
        and text[at + 16] == _COLON
        and 1700 < year < 2199
        and 1 <= month <= 12
        and 1 <= day <= month_days
        and 0 <= hour < 24
        and 0 <= minute < 60
        and 0 <= second < 60
    ):
        return 0, UNREAD
    # With years that start in March, the leap day comes last and the months follow a straight line.
    year -= month < 3
    days = (
        year * 365
        + year // 4
        - year // 100
        + year // 400
        + (153 * ((month + 9) % 12) + 2) // 5
        + day
        - 719_469
    )
    part, at = _fraction(text, at + 19, stop, as_int64(_SECOND))
    time = (((days * 24 + hour) * 60 + minute) * 60 + second) * _SECOND + part
    if at == stop:
        return time, LOCAL
    if at + 1 == stop and text[at] == _Z:
        return time, ZONED
    if at + 6 == stop and (text[at] == _PLUS or text[at] == _DASH) and text[at + 3] == _COLON:
        hour, minute = _digits(text, at + 1, at + 3), _digits(text, at + 4, at + 6)
        if 0 <= hour < 24 and 0 <= minute < 60:
            offset = (hour * 60 + minute) * 60 * _SECOND
            return (time - offset if text[at] == _PLUS else time + offset), ZONED
    return 0, UNREAD
