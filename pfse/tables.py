"""Results as tables: a data frame for programs, and HTML for a notebook."""

from collections.abc import Iterable, Sequence
from html import escape
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

_LIBRARIES = ("pandas", "polars", "pyarrow")

#: A notebook shows this many rows from each end of a longer table.
_SHOWN = 20

#: A column's annotation gives its type, so that a frame with no rows has the same types as any other.
_DTYPES: dict[object, type] = {float: float, float | None: float, int: int, str: str}


def steps_text(steps: Iterable[Iterable[Any]]) -> str:
    """A chain as one cell: `A + C → B`, where A and C share a timestamp."""
    return " → ".join(" + ".join(map(str, step)) for step in steps)


class Tabular:
    """A result that has a row for each of its `_items`. A row is made only when it is needed."""

    __slots__ = ()

    #: The library of the data frame that the result came from.
    library: str | None

    def to_frame(self, library: str | None = None) -> Any:
        """The rows as a data frame of `pandas` or `polars`, or as a table of `pyarrow`.

        The default is the library of the frame that was given, or else the first of these that is installed.
        """
        if library not in (None, *_LIBRARIES):
            raise ValueError(f"library must be one of {', '.join(_LIBRARIES)}, not {library!r}")
        if not (backend := library or self.library or next(filter(find_spec, _LIBRARIES), None)):
            raise ImportError(f"a data frame needs one of {', '.join(_LIBRARIES)}: pip install pandas")
        import narwhals

        rows = list(map(self._row, self._items()))
        columns = {name: _column([row.get(name) for row in rows], t) for name, t in self._columns().items()}
        return narwhals.from_dict(columns, backend=import_module(backend)).to_native()

    def _repr_html_(self) -> str:
        items, names = self._items(), list(self._columns())
        positions = range(len(items))
        lines = []
        for at in sorted({*positions[:_SHOWN], *positions[-_SHOWN:]}):
            row = self._row(items[at])
            lines.append(_line(at, (row.get(name) for name in names), "td"))
        if len(lines) < len(items):
            lines.insert(_SHOWN, _line("…", "…" * len(names), "td"))
        # The classes keep MathJax from reading a name such as $x$ as a formula.
        return (
            f'<table class="tex2jax_ignore mathjax_ignore"><caption>{escape(self._caption())}</caption>'
            f"<thead>{_line('', names, 'th')}</thead><tbody>{''.join(lines)}</tbody></table>"
        )

    def _columns(self) -> dict[str, Any]:
        """The name of each column, with the annotation of its values."""
        raise NotImplementedError

    def _items(self) -> Sequence[Any]:
        raise NotImplementedError

    def _row(self, item: Any) -> dict[str, Any]:
        """The cells of an item, which by default is a named tuple of them."""
        return dict(item._asdict())

    def _caption(self) -> str:
        raise NotImplementedError


def _column(values: list[Any], annotation: object) -> Any:
    """The values in a form that every library reads: Polars takes no float after an int, for one."""
    if not values:
        return np.array([], _DTYPES.get(annotation, str))
    if any(isinstance(value, float) for value in values):
        return [None if value is None else float(value) for value in values]
    return np.array(values) if isinstance(values[0], np.timedelta64) else values


def _line(label: object, cells: Iterable[Any], tag: str) -> str:
    return f"<tr><th>{label}</th>{''.join(f'<{tag}>{escape(_text(cell))}</{tag}>' for cell in cells)}</tr>"


def _text(value: Any) -> str:
    if isinstance(value, np.timedelta64):
        return str(value.astype("m8[us]").item())
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
