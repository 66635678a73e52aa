"""A caller's lists, arrays and data frame columns, checked and turned into plain arrays.

Times come out as int64 (whole numbers, exactly), float64, or datetime64 or timedelta64 in their own unit.
Every refusal is a ValueError that names the column and, where there is one, the row.
"""

from datetime import UTC, date, datetime, timedelta
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfse.arrays import Bools, Codes, Floats


def read_types(column: Any, what: str = "types") -> tuple[list[Any], Codes]:
    """The sorted names, and each row's position among them."""
    # NumPy would turn the list [1, "a"] into strings, and a list of tuples into a table.
    values = column if isinstance(column, list | tuple) else _flat(column, what)
    if isinstance(values, np.ndarray) and values.dtype.kind in "iu" and len(values):
        low, high = int(values.min()), int(values.max())
        if low >= 0 and high <= 4 * len(values):
            present = np.bincount(values.astype(np.intp, copy=False)) > 0
            return np.flatnonzero(present).tolist(), (np.cumsum(present, dtype=np.int32) - 1)[values]
    rows = values.tolist() if isinstance(values, np.ndarray) else values
    try:
        distinct = set(rows)
    except TypeError as error:
        raise ValueError(f"{what} must be names such as strings or integers: {error}") from None
    if any(map(_is_missing, distinct)):
        raise ValueError(f"{what}[{next(i for i, row in enumerate(rows) if _is_missing(row))}] is missing")
    try:
        names = sorted(name.item() if isinstance(name, np.generic) else name for name in distinct)
    except TypeError:
        kinds = " and ".join(sorted({type(name).__name__ for name in distinct}))
        raise ValueError(f"{what} must be of one kind that can be sorted, but they are {kinds}") from None
    code = {name: position for position, name in enumerate(names)}
    return names, np.fromiter(map(code.__getitem__, rows), np.int32, len(rows))


def read_times(column: Any) -> NDArray[Any]:
    """Times as numbers or as NumPy's own kinds of time. Those with a zone become UTC."""
    dtype = getattr(column, "dtype", None)
    if dtype is not None and getattr(dtype, "tz", None) is not None:
        column = np.asarray(column, f"datetime64[{dtype.unit}]")
    times = _flat(column, "times")
    if times.dtype.kind == "O":
        times = _from_objects(times.tolist())
    if times.dtype.kind in "Mm":
        _refuse(np.isnat(times), times, "times", "a time")
        # Months and years have no fixed length to compare a span with.
        uneven = np.datetime_data(times.dtype)[0] in ("Y", "M")
        return times.astype(f"{times.dtype.kind}8[D]") if uneven else times
    if times.dtype.kind in "iu":
        if times.dtype == np.uint64:
            _refuse(times > np.iinfo(np.int64).max, times, "times", "within the range of 64-bit integers")
        return times.astype(np.int64, copy=False)
    if times.dtype.kind == "f":
        _refuse(~np.isfinite(times), times, "times", "a finite number")
        return _widen(times)
    raise ValueError(f"times must be numbers or datetimes, not {times.dtype.name}: parse them first")


def read_probabilities(column: Any) -> Floats:
    values = _flat(column, "probabilities")
    if values.dtype.kind == "O":
        _refuse(np.array([_is_missing(value) for value in values], bool), values, "probabilities", "a number")
    elif values.dtype.kind not in "fiub":
        raise ValueError(f"probabilities must be numbers, not {values.dtype.name}")
    try:
        probabilities = _widen(values)
    except (TypeError, ValueError) as error:
        raise ValueError(f"probabilities must be numbers: {error}") from None
    in_percent = 1 < probabilities.max(initial=0) <= 100
    expected = (
        "between 0 and 1. If these are percentages, divide them by 100" if in_percent else "between 0 and 1"
    )
    _refuse(~((probabilities >= 0) & (probabilities <= 1)), probabilities, "probabilities", expected)
    return probabilities


def _widen(values: NDArray[Any]) -> Floats:
    """Going by way of the shortest decimal keeps a float32 0.1 from becoming 0.10000000149."""
    narrow = values.dtype.kind == "f" and values.itemsize < 8
    return (values.astype(str) if narrow else values).astype(np.float64, copy=False)


def _flat(column: Any, what: str) -> NDArray[Any]:
    if np.ma.is_masked(column):
        raise ValueError(f"{what}[{np.ma.getmaskarray(column).argmax()}] is missing")
    values = np.asarray(column)
    if values.ndim != 1:
        raise ValueError(
            f"{what} must be one column, such as a list, not a {type(column).__name__} like this"
        )
    return values


def _from_objects(rows: list[Any]) -> NDArray[Any]:
    for row, value in enumerate(rows):
        if _is_missing(value):
            raise ValueError(f"times[{row}] is missing")
    if all(isinstance(value, Integral) for value in rows):
        try:
            return np.array(rows, np.int64)
        except OverflowError:
            raise ValueError("times must be within the range of 64-bit integers") from None
    if all(isinstance(value, Real) or hasattr(value, "as_integer_ratio") for value in rows):
        return np.array(rows, np.float64)
    if all(isinstance(value, timedelta) for value in rows):
        return np.array([getattr(value, "asm8", value) for value in rows], "timedelta64")
    if not all(isinstance(value, date) for value in rows):
        kinds = " and ".join(sorted({type(value).__name__ for value in rows}))
        raise ValueError(f"times must be all numbers or all datetimes, not {kinds}")
    zoned = {isinstance(value, datetime) and value.utcoffset() is not None for value in rows}
    if len(zoned) > 1:
        raise ValueError("times mix datetimes with and without a time zone")
    if True in zoned:
        rows = [value.astimezone(UTC).replace(tzinfo=None) for value in rows]
    # A pandas Timestamp is a datetime whose nanoseconds only `asm8` keeps.
    return np.array([getattr(value, "asm8", value) for value in rows], "datetime64")


def _is_missing(value: object) -> bool:
    """None, NaN, NaT, or pandas' NA, which refuses to be compared."""
    try:
        return value is None or bool(value != value)
    except TypeError:
        return True


def _refuse(bad: Bools, values: NDArray[Any], what: str, expected: str) -> None:
    if bad.any():
        row = int(bad.argmax())
        raise ValueError(f"{what}[{row}] is {values[row]}, which is not {expected}")
