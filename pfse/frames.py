"""Opens a data frame of any library through Narwhals, which is loaded only when a frame is given."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from narwhals import DataFrame


class Frame(Protocol):
    """A data frame of pandas or Polars, lazy or not, or an Arrow table."""

    @property
    def columns(self) -> Any: ...


def is_frame(value: object) -> bool:
    # The class is asked, because a lazy frame would work out its columns, and warn of that.
    return hasattr(type(value), "columns")


def read_frame(frame: Any, *, with_index: bool = False) -> "DataFrame[Any]":
    """The frame, computed if it is lazy. `with_index` makes columns of the named levels of a pandas index."""
    import narwhals

    if with_index and narwhals.dependencies.is_pandas_like_dataframe(frame):
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        frame = frame.reset_index(levels) if levels else frame
    opened = narwhals.from_native(frame, pass_through=True)
    if isinstance(opened, narwhals.LazyFrame):
        return opened.collect()
    # Narwhals does not open an Arrow record batch, but can copy one.
    return opened if isinstance(opened, narwhals.DataFrame) else narwhals.from_arrow(frame, backend="pyarrow")


def as_columns(table: Any, in_ticks: str | None = None) -> Mapping[str, Iterable[Any]]:
    """A frame as a dict of columns. If the column `in_ticks` holds times, they become whole numbers."""
    if not is_frame(table):
        return dict(table)
    import narwhals

    columns = read_frame(table).to_dict()
    if in_ticks in columns and columns[in_ticks].dtype in (narwhals.Datetime, narwhals.Date):
        columns[in_ticks] = columns[in_ticks].dt.timestamp("ns")
    return {name: column.to_list() for name, column in columns.items()}
