"""The peers that cannot be installed beside qcore. Arguments and results come and go as pickles."""

import pickle
import sys
import time

from paths.peers import parameterised
from timing import best_seconds


def diffprivlib_kmeans(train, test, k, runs):
    """For each (epsilon, seed), the seconds to fit and the test rows' clusters."""
    from diffprivlib.models import KMeans

    found = []
    for epsilon, seed in runs:
        started = time.perf_counter()
        model = KMeans(k, epsilon=epsilon, bounds=(-1, 1), random_state=seed).fit(train)
        found.append((time.perf_counter() - started, model.predict(test)))
    return found


def squlearn_kernel(qubits, steps):
    """On the faster of its two quick simulators."""
    from squlearn import Executor
    from squlearn.encoding_circuit import QiskitEncodingCircuit
    from squlearn.kernel import FidelityKernel

    circuit, angles = parameterised(qubits, steps)
    circuit = QiskitEncodingCircuit(circuit.decompose("cp").decompose("p"))

    def matrix(simulator):
        return FidelityKernel(circuit, Executor(simulator), caching=False).evaluate(angles)

    return min(best_seconds(lambda s=s: matrix(s)) for s in ("pennylane", "qulacs"))


if __name__ == "__main__":
    sys.stdout.buffer.write(pickle.dumps(globals()[sys.argv[1]](*pickle.load(sys.stdin.buffer))))
