"""A private clustering of a generated Parquet file of 15 columns: `large_table.py [ROWS]`."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from timing import QCORE, process_cost

rows, rng = int(sys.argv[1]) if sys.argv[1:] else 10**7, np.random.default_rng(0)
names, centres = [f"x{n}" for n in range(15)], rng.uniform(-5, 5, (5, 15))
with tempfile.TemporaryDirectory() as folder:
    schema = pa.schema(dict.fromkeys(names, pa.float64()))
    with pa.parquet.ParquetWriter(path := Path(folder, "table.parquet"), schema) as writer:
        for start in range(0, rows, 500_000):
            count = min(500_000, rows - start)
            values = centres[rng.integers(5, size=count)] + rng.normal(size=(count, 15))
            writer.write_table(pa.table(list(values.T), schema=schema))
    data = {"path": str(path), "name": "large", "columns": dict.fromkeys(names, (-10, 10))}
    job = {"task": "cluster", "data": data, "privacy": {"epsilon": 1}, "cluster": {"k": 5}}
    (file := Path(folder, "job.yaml")).write_text(json.dumps(job))
    print(f"{rows:,} rows: " + "{:.1f} s, {:.0f} MB".format(*process_cost(QCORE, "run", str(file))))
