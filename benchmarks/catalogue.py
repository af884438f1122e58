"""A plugin's encoder beside built-in ones, and each kernel and simulator beside its peer."""

import numpy as np
import pennylane as qml
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

import qcore
from timing import best_seconds

QUBITS = 8
ROWS = np.random.default_rng(0).uniform(-1, 1, (500, QUBITS))


class OnlyACircuit(qcore.Encoder):
    """As many gates as `angle`, about another axis, and with angles that are not linear."""

    name = "only_a_circuit"

    def circuit(self, qubits, features):
        circuit, x = QuantumCircuit(qubits), ParameterVector("x", features)
        for qubit in range(features):
            circuit.rx(x[qubit].sin() * (1 + x[qubit - 1]), qubit)
        return circuit


def seconds(rows, circuit, backend=None):
    kernel = qcore.QuantumKernel(circuit, backend)
    # Fresh rows each time, so that no answer is remembered.
    return best_seconds(lambda: kernel(rows * np.random.default_rng().uniform(0.5, 1)), 5)


def projected_in_pennylane(weights):
    @qml.qnode(qml.device("default.qubit"), diff_method=None)
    def bloch(rows):
        for layer in weights:
            qml.AngleEmbedding(rows * np.pi / 16, range(QUBITS), "Y")
            for qubit in range(QUBITS):
                qml.RY(layer[qubit], qubit)
                qml.RZ(layer[QUBITS + qubit], qubit)
            for first in (*range(0, QUBITS - 1, 2), *range(1, QUBITS - 1, 2)):
                qml.CNOT([first, first + 1])
        return [qml.expval(axis(q)) for axis in (qml.X, qml.Y, qml.Z) for q in range(QUBITS)]

    vectors = np.transpose(bloch(ROWS))
    lengths = (vectors**2).sum(axis=1)
    return np.exp(-(lengths[:, None] + lengths - 2 * vectors @ vectors.T) / 4)


noisy = {"name": "aer", "noise": "cairo_2023"}
for title, rows, backend in (("exact", ROWS, None), ("noisy", ROWS[:50], noisy)):
    theirs, ours = (seconds(rows, {"encoder": e}, backend) for e in (OnlyACircuit(), "angle"))
    print(f"{title}: plugin {1e3 * theirs:.1f} ms, angle {1e3 * ours:.1f} ms, {theirs / ours:.2f}x")

ansatz = {"name": "cnot", "entanglement": "linear"}
circuit = {"encoder": "angle", "ansatz": ansatz, "sharing": "none", "kernel": "projected"}
weights = (kernel := qcore.QuantumKernel(circuit)).weights.reshape(4, -1)
ours, peer = seconds(ROWS, circuit), best_seconds(lambda: projected_in_pennylane(weights), 3)
gap = np.abs(kernel(ROWS) - projected_in_pennylane(weights)).max()
print(f"projected: {1e3 * ours:.1f} ms, PennyLane {1e3 * peer:.0f} ms, agreeing to {gap:.0e}")
for name in ("compute_uncompute", "swap_test", "projected"):
    each = (seconds(ROWS, {"kernel": name}, backend) for backend in ("statevector", "pennylane"))
    print(f"{name}: statevector and pennylane backends", *(f"{1e3 * s:.1f} ms" for s in each))
