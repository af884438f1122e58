"""Times every path beside its peers, and prints Markdown: `speed.py [GROUP ...]`.

sQUlearn and diffprivlib run in the environment that `make benchmark` creates, or in PEERS_PYTHON.
"""

import contextlib
import importlib
import os
import sys
import tempfile

from timing import Timing

GROUPS = ("kernels", "noisy", "hardware", "learning", "readers", "commands")


def spelled(seconds: float) -> str:
    value, unit = (seconds * 1e3, "ms") if seconds < 1 else (seconds, "s")
    return f"{float(f'{value:.2g}'):,g} {unit}"


def line(timing: Timing) -> str:
    peers = sorted(timing.peers.items(), key=lambda peer: peer[1])
    cells = [
        timing.path,
        spelled(timing.seconds),
        ", ".join(f"{name} {spelled(seconds)}" for name, seconds in peers),
        f"{float(f'{peers[0][1] / timing.seconds:.2g}'):,g}" if peers else "",
        timing.note,
    ]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(GROUPS):
        sys.exit(f"No group {min(unknown)!r}. There are: {', '.join(GROUPS)}")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        os.environ["QCORE_HOME"] = scratch
        for group in sys.argv[1:] or GROUPS:
            print(
                f"\n### {group.capitalize()}\n\n| Path | qcore | Peers | Ratio | |\n{'|---' * 5}|"
            )
            for timing in importlib.import_module(f"paths.{group}").timings():
                print(line(timing), flush=True)
