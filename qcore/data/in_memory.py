"""Tables from arrays that are already in memory."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from qcore.data.contracts import Table
from qcore.errors import InputError

_BATCH_ROWS, _BATCH_CELLS = 65_536, 2**18


def table_of(columns: Mapping[str, Any], *, origin: str) -> Table:
    try:
        whole = pa.table({name: _cells(values) for name, values in columns.items()})
    except pa.ArrowInvalid as error:
        raise InputError(f"{origin}: the columns, labels and units differ in length.") from error

    def batches(names: list[str]) -> Iterator[pa.RecordBatch]:
        yield from whole.select(names).to_batches(_BATCH_ROWS)

    return Table(origin, list(columns), batches)


def text_batches(
    rows: Iterator[Sequence[str | None]], header: list[str], names: list[str]
) -> Iterator[pa.RecordBatch]:
    """The columns `names` of a stream of rows."""
    places = [header.index(name) for name in names]
    while some := list(islice(rows, max(_BATCH_CELLS // len(header), 1))):
        yield pa.record_batch(
            [pa.array([row[p] for row in some], pa.string()) for p in places], names
        )


def columns_of(rows: Any) -> dict[str, Any]:
    """A data frame's columns by name, or an array's as x0, x1, and so on."""
    if hasattr(rows, "columns"):
        return {str(name): rows[name] for name in rows.columns}
    matrix = _as_array(rows)
    if matrix.ndim != 2:
        raise InputError(
            f"X must be a dense table, not a {type(rows).__name__} of shape {matrix.shape}."
        )
    return {f"x{index}": column for index, column in enumerate(matrix.T)}


def _as_array(values: Any) -> NDArray[Any]:
    """NumPy is never left to pick a type: one missing cell would round every large integer."""
    if isinstance(getattr(values, "dtype", None), np.dtype):
        return np.asarray(values)
    # Asked for objects, pandas' categoricals and Arrow's arrays still go through floats.
    listed = getattr(values, "to_pylist", None) or getattr(values, "tolist", None)
    return np.asarray(listed() if listed else values, dtype=object)


def _cells(values: Any) -> pa.Array:
    array = _as_array(values)
    if array.dtype.kind == "M":
        return pa.array(array.astype("datetime64[s]"), from_pandas=True)
    if array.dtype.kind in "iuf":
        return pa.array(array, from_pandas=True)
    # Through text, so that one stray cell does not decide the type of its column.
    return pa.array([None if cell is None else str(cell) for cell in array.tolist()], pa.string())
