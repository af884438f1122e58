"""The exact kernel beside PennyLane's broadcast simulation and one matrix product.

PennyLane gets the same trimmed circuit, with its angles worked out beforehand, and with a scalar
for every angle that the rows share. qcore is timed from the rows, checks included.
"""

from functools import partial

import numpy as np
import pennylane as qml
from scipy.linalg.blas import zherk

from qcore import QuantumKernel
from timing import best_seconds

GATES = {"ry": qml.RY, "rz": qml.RZ, "cp": qml.ControlledPhaseShift, "cx": qml.CNOT}
CASES = [
    (4, 10),
    (4, 500),
    (4, 10_000),
    (8, 64),
    (8, 500),
    (8, 2000),
    (8, 10_000),
    (12, 10),
    (12, 500),
    (16, 10),
    (16, 100),
]


def pennylane_kernel(kernel, rows):
    circuits = [kernel.state_circuit(row) for row in rows]
    steps = []
    for gates in zip(*(circuit.data for circuit in circuits), strict=True):
        angles = np.array([gate.params for gate in gates]).T
        values = [column if np.ptp(column) else column[0] for column in angles]
        wires = [circuits[0].find_bit(qubit).index for qubit in gates[0].qubits]
        steps.append((GATES[gates[0].name], values, wires))

    @qml.qnode(qml.device("default.qubit", wires=circuits[0].num_qubits), diff_method=None)
    def states():
        for gate, values, wires in steps:
            gate(*values, wires=wires)
        return qml.state()

    def matrix():
        kets = states()
        return np.abs(kets.conj() @ kets.T) ** 2

    return matrix, states()


if __name__ == "__main__":
    print("qubits      N   qcore ms  PennyLane ms   ratio  zherk ms  largest difference")
    for qubits, count in CASES:
        rows = np.random.default_rng(count).uniform(-1, 1, (count, qubits))
        kernel = QuantumKernel({"qubits": qubits})
        peer, states = pennylane_kernel(kernel, rows)
        ours, theirs = best_seconds(partial(kernel, rows), 5), best_seconds(peer, 2)
        floor = best_seconds(partial(zherk, 1.0, np.asfortranarray(states)), 2)
        print(
            f"{qubits:6} {count:6} {ours * 1e3:10.2f} {theirs * 1e3:13.1f} {theirs / ours:7.1f} "
            f"{floor * 1e3:9.2f} {np.abs(kernel(rows) - peer()).max():19.1e}"
        )
