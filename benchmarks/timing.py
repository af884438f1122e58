"""Timers shared by the benchmarks."""

import os
import pickle
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

QCORE = str(Path(sys.executable).with_name("qcore"))
_HERE = Path(__file__).resolve().parent
_PEERS_PYTHON = os.environ.get("PEERS_PYTHON", str(_HERE.parent / ".venv-peers/bin/python"))


@dataclass
class Timing:
    path: str
    seconds: float
    peers: dict[str, float] = field(default_factory=dict)
    note: str = ""


def best_seconds(work: Callable[[], object], seconds: float = 1.0) -> float:
    """The fastest of as many calls as fit in that time, and of at least two."""
    times = timeit.repeat(work, number=1, repeat=2)
    return min(times + timeit.repeat(work, number=1, repeat=min(int(seconds / min(times)), 200)))


def outside(function: str, *arguments: object) -> Any:
    """Calls a function of outside_peers.py, in the peers' own environment."""
    command = [_PEERS_PYTHON, "-W", "ignore", _HERE / "outside_peers.py", function]
    done = subprocess.run(
        command, input=pickle.dumps(arguments), stdout=subprocess.PIPE, check=True
    )
    return pickle.loads(done.stdout)


def process_cost(*command: str, **environment: str) -> tuple[float, float]:
    """Wall seconds and peak megabytes of a command, run in an empty folder with an empty ledger."""
    with tempfile.TemporaryDirectory() as folder:
        variables = os.environ | {"QCORE_HOME": folder, "PYTHONDONTWRITEBYTECODE": ""} | environment
        quiet, started = subprocess.DEVNULL, time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=variables, stdout=quiet, stderr=quiet)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"{command} failed")
        return time.perf_counter() - started, usage.ru_maxrss / 1024
