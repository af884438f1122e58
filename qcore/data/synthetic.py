"""Made-up rows for a schema. They owe nothing to any record, not even their number."""

from typing import Any

import numpy as np

from qcore.data.columns import Column, Schema
from qcore.data.contracts import Table
from qcore.data.in_memory import table_of

ROWS = 3000
_GROUPS = 4


def synthetic_table(schema: Schema) -> Table:
    """A few groups, which follow the classes if there are any."""
    rng = np.random.default_rng(0)
    groups = rng.integers(len(schema.classes) or _GROUPS, size=ROWS)

    def cells(column: Column) -> Any:
        places = rng.uniform(0.15, 0.85, groups.max() + 1)[groups] + rng.normal(0, 0.08, ROWS)
        places = np.clip(places, 0, 1 - 1e-9)
        if column.categories:
            return np.array(column.categories)[(places * column.width).astype(int)]
        low, high = column.on_scale(
            np.array(column.bounds or ((18_000, 20_000) if column.kind == "date" else (0, 100)))
        )
        values = column.off_scale(low + (high - low) * places)
        if column.kind == "date":
            return values.astype(np.int64).astype("datetime64[D]")
        return values.round() if column.kind == "boolean" else values

    columns = {name: cells(column) for name, column in schema.columns.items()}
    if schema.label:
        columns[schema.label] = np.array(schema.classes)[groups]
    if schema.unit:
        columns[schema.unit] = np.arange(ROWS)
    return table_of(columns, origin="the synthetic rows")
