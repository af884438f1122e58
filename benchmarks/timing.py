"""Timers shared by the benchmarks."""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

QCORE = str(Path(sys.executable).with_name("qcore"))


def best_seconds(work: Callable[[], object], repeats: int = 7) -> float:
    """The fastest of several calls, after one to warm up."""
    work()
    return min(timeit.repeat(work, number=1, repeat=repeats))


def process_cost(*command: str, **environment: str) -> tuple[float, float]:
    """Wall seconds and peak megabytes of a command, run in an empty folder with an empty ledger."""
    with tempfile.TemporaryDirectory() as folder:
        variables = os.environ | {"QCORE_HOME": folder, "PYTHONDONTWRITEBYTECODE": ""} | environment
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"{command} failed")
        return time.perf_counter() - started, usage.ru_maxrss / 1024
