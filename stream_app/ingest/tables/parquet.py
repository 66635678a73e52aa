"""Parquet files.

A row's line is its number, from 1. The fields of a struct are columns such as `after.label`.
"""

import io
from collections.abc import Iterator
from typing import Any

from stream_app.errors import BadInput, optional_module
from stream_app.ingest.opening import check_expansion
from stream_app.ingest.tables.table import NumberedRows, Table, TableRequest, make_table

_ROWS_AT_ONCE = 2**13


def read_parquet(content: io.BufferedReader, request: TableRequest) -> Table:
    """The columns that hold one text, number or time in a row. Lists and the like are left out."""
    return make_table(_rows(content.read(), request), request)


def _rows(stored: bytes, request: TableRequest) -> NumberedRows:
    parquet = optional_module("pyarrow.parquet", "parquet", f"reading {request.path}")
    import pyarrow as pa

    try:
        file = parquet.ParquetFile(pa.BufferReader(stored))
        check_expansion(request.path, len(stored), file.metadata.num_rows * file.metadata.num_columns)
        if request.header:
            yield 0, [name for name, _ in _columns(file.schema_arrow.empty_table())]
        line = 1
        for batch in file.iter_batches(_ROWS_AT_ONCE):
            columns = [_texts(column) for _, column in _columns(pa.Table.from_batches([batch]))]
            rows = enumerate(map(list, zip(*columns, strict=True)), line)
            yield from (row for row in rows if any(row[1]))
            line += len(batch)
    except (pa.ArrowException, OSError) as error:
        raise BadInput(f"cannot read {request.path} as Parquet: {error}") from None


def _columns(table: Any) -> Iterator[tuple[str, Any]]:
    import pyarrow as pa

    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    for name, column in zip(table.column_names, table.columns, strict=True):
        kind = column.type
        binary = (
            pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_fixed_size_binary(kind)
        )
        if not (pa.types.is_nested(kind) or binary or isinstance(kind, pa.BaseExtensionType)):
            # pandas stores a data frame's row numbers under such a name.
            yield "" if name.startswith("__index_level_") else name, column


def _texts(column: Any) -> list[str]:
    import pyarrow as pa
    import pyarrow.compute as compute

    kind = column.type
    # A duration counts from the epoch, like a time that is a number. Either way the unit is the column's own.
    if pa.types.is_duration(kind) or (pa.types.is_timestamp(kind) and kind.tz):
        column = column.cast(pa.int64()).cast(pa.timestamp(kind.unit, "UTC"))
    texts: list[str] = compute.utf8_trim_whitespace(column.cast(pa.string())).fill_null("").to_pylist()
    return texts
