"""Noiseless kernels through `QuantumKernel`: each size, kind, encoder and backend."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit_machine_learning.kernels import FidelityStatevectorKernel
from scipy.linalg.blas import zherk
from scipy.spatial.distance import cdist

import qcore
from paths.peers import aer_states, overlaps, parameterised, pennylane_states, steps_of
from timing import Timing, best_seconds, outside

SIZES = {4: (10, 1000, 10_000), 8: (10, 100, 1000, 10_000), 12: (10, 1000), 16: (10, 100)}


class OnlyACircuit(qcore.Encoder):
    """A plugin that gives no fast states, and has angles that are not linear."""

    name = "only_a_circuit"

    def circuit(self, qubits, features):
        circuit, x = QuantumCircuit(qubits), ParameterVector("x", features)
        for qubit in range(features):
            circuit.rx(x[qubit].sin() * (1 + x[qubit - 1]), qubit)
        return circuit


def projected(kets):
    qubits, coordinates = kets.shape[1].bit_length() - 1, []
    for qubit in range(qubits):
        zero, one = kets.reshape(len(kets), -1, 2, 2**qubit).transpose(2, 0, 1, 3)
        across = 2 * np.einsum("nij,nij->n", zero.conj(), one)
        coordinates += [across.real, across.imag, 1 - 2 * (abs(one) ** 2).sum(axis=(1, 2))]
    vectors = np.transpose(coordinates)
    return np.exp(-cdist(vectors, vectors, "sqeuclidean") / 4)


def sampled(kets):
    matrix, upper = overlaps(kets), np.triu_indices(len(kets), 1)
    matrix[upper] = np.random.default_rng().binomial(1000, matrix[upper].clip(0, 1)) / 1000
    matrix.T[upper] = matrix[upper]
    return matrix


def compared(title, count, qubits=8, finish=overlaps, circuit=None, **options):
    rows = np.random.default_rng(count).uniform(-1, 1, (count, qubits))
    kernel = qcore.QuantumKernel({"qubits": qubits} | (circuit or {}), **options)
    steps = steps_of(kernel, rows)
    peers = {"PennyLane": pennylane_states(qubits, steps), "Aer": aer_states(qubits, steps)}
    for name, states in peers.items():
        gap = np.abs(kernel(rows[:10]) - finish(states()[:10])).max()
        assert gap < (0.15 if kernel.get_params()["shots"] else 1e-9), (title, name, gap)
    # Other rows each time, so that no answer is remembered.
    ours = best_seconds(lambda: kernel(rows * np.random.default_rng().uniform(0.9, 1)))
    timing = Timing(title, ours)
    timing.peers = {name: best_seconds(lambda s=s: finish(s())) for name, s in peers.items()}
    return timing, steps, peers["Aer"]


def timings():
    for qubits, counts in SIZES.items():
        for count in counts:
            timing, steps, states = compared(f"{qubits} qubits, {count:,} rows", count, qubits)
            if (qubits, count) == (8, 100):
                circuit, angles = parameterised(qubits, steps)
                theirs = FidelityStatevectorKernel(feature_map=circuit, enforce_psd=False)
                timing.peers["Qiskit ML"] = best_seconds(lambda t=theirs, a=angles: t.evaluate(a))
                timing.peers["sQUlearn"] = outside("squlearn_kernel", qubits, steps)
            if count >= 1000:
                kets = np.asfortranarray(states())
                floor = best_seconds(lambda kets=kets: zherk(1.0, kets))
                timing.note = f"{timing.seconds / floor:.1f} times `zherk`"
            yield timing
    kinds = {
        "`swap_test`": {"circuit": {"kernel": "swap_test"}},
        "`projected`": {"circuit": {"kernel": "projected"}, "finish": projected},
        "1,000 shots": {"shots": 1000, "finish": sampled},
        **{f"`{name}`": {"circuit": {"encoder": name}} for name in ("angle", "amplitude", "zz")},
        "A plugin's encoder": {"circuit": {"encoder": OnlyACircuit()}},
        **{f"Backend `{name}`": {"backend": name} for name in ("aer", "pennylane")},
    }
    for title, options in kinds.items():
        for count in (10, 1000):
            yield compared(f"{title}, {count:,} rows", count, **options)[0]
