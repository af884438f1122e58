"""Time, memory and quality of the main job.  Usage: nsl_kdd.py KDDTrain+.txt[.gz]"""

import os
import sys
import tempfile
from pathlib import Path

import pandas as pd

import qcore
from timing import QCORE, process_cost

JOBS = Path(__file__).resolve().parents[1] / "jobs"
METRICS = ["accuracy", "nmi", "rbf_accuracy", "rbf_nmi", "cell_vote_accuracy"]


def report_cost(name, path, **environment):
    job = (QCORE, "run", str(JOBS / "nsl_kdd.yaml"), "--set", f"data.path={path}")
    seconds, megabytes = process_cost(*job, **environment)
    print(f"{name:32} {seconds:5.1f} s {megabytes:5.0f} MB")


if __name__ == "__main__":
    data = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        report_cost("first run, compiling", data, NUMBA_CACHE_DIR=scratch)
        for _ in range(3):
            report_cost("as private data", data, NUMBA_CACHE_DIR=scratch)
        # Copies of a gzip file, end to end, are one gzip file.
        (tenfold := Path(scratch, data.name)).write_bytes(data.read_bytes() * 10)
        report_cost("ten times the rows", tenfold, NUMBA_CACHE_DIR=scratch)

        os.environ["QCORE_HOME"] = scratch
        study = qcore.run(
            JOBS / "nsl_kdd_seeds.yaml", Path(scratch, "run"), overrides=[f"data.path={data}"]
        )
        by_setting = pd.DataFrame(study.rows).groupby(["privacy.epsilon", "cluster.tune"])
        print(by_setting[METRICS].agg(["mean", "std"]).round(3).to_string())
