"""The classifier's quality on HapMap 3: `classifier.py HAPMAP3_FOLDER`."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import qcore


def quality(folder):
    data = {"path": folder / "hapmap3.bed", "labels": folder / "labels.csv", "label": "african"}
    sweep = {"data.features": [64, 256], "privacy": [None, {"epsilon": 1}], "seed": range(1, 6)}
    job = {"task": "classify", "data": data | {"holdout": 0.3, "public": True}, "sweep": sweep}
    with tempfile.TemporaryDirectory() as out:
        started, rows = time.perf_counter(), qcore.run(job, out).rows
    for first in range(0, len(rows), 5):
        metrics = ("auc", "balanced_accuracy", "best_measurement_auc", "logistic_auc")
        means = {
            m: round(float(np.mean([r[m] for r in rows[first : first + 5]])), 3) for m in metrics
        }
        print(rows[first]["data.features"], rows[first]["epsilon"], means)
    print(f"{len(rows)} fits in {time.perf_counter() - started:.0f} s")


quality(Path(sys.argv[1]))
