import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

CONVERSIONS = {
    "pandas": (lambda frame: frame, pd.DataFrame),
    "pandas on arrow": (lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"), pd.DataFrame),
    "polars": (pl.from_pandas, pl.DataFrame),
    "lazy": (lambda frame: pl.from_pandas(frame).lazy(), pl.DataFrame),
    "arrow": (lambda frame: pa.Table.from_pandas(frame, preserve_index=False), pa.Table),
    "record batch": (lambda frame: pa.RecordBatch.from_pandas(frame, preserve_index=False), pa.Table),
}


@pytest.fixture(params=CONVERSIONS)
def library(request):
    """What turns a frame of pandas into one of a library, and the class of the frames that come back."""
    return CONVERSIONS[request.param]


@pytest.fixture
def log():
    """Heat is followed by a trip 2 s later, 30 times on the pump and 15 times on the fan."""
    rows = [
        (source, name, 60 * n + n * n % 37 + lag, 0.9)
        for source, count in (("pump", 30), ("fan", 15))
        for n in range(count)
        for name, lag in (("heat", 0), ("trip", 2))
    ]
    frame = pd.DataFrame(rows, columns=["source", "type", "time", "probability"]).sample(
        frac=1, random_state=0
    )
    return frame.assign(time=pd.to_datetime(frame["time"] + 1_772_323_200, unit="s", utc=True))
