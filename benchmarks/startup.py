"""How quickly the command starts, beside importing the libraries that a user would otherwise."""

import statistics
import sys

from timing import QCORE, process_cost

COMMANDS = {
    "import qiskit_aer, sklearn.cluster": (
        sys.executable,
        "-c",
        "import qiskit_aer, sklearn.cluster",
    ),
    "qcore --help": (QCORE, "--help"),
    "qcore plugins": (QCORE, "plugins"),
}

if __name__ == "__main__":
    for name, command in COMMANDS.items():
        print(f"{name:36} {statistics.median(process_cost(*command)[0] for _ in range(7)):.2f} s")
