"""Real amplitudes loaded by a tree of RY rotations, which is invertible and built once."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from qcore.arrays import Floats

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


def tree_circuit(qubits: int, depth: int) -> QuantumCircuit:
    """A tree on the lowest `depth` qubits: each turns by an angle chosen by those below it."""
    from qiskit import QuantumCircuit
    from qiskit.circuit import ParameterVector

    circuit = QuantumCircuit(qubits)
    angles = iter(ParameterVector("amplitude", 2**depth - 1))
    for level in range(depth):
        for step in range(1, 2**level + 1):
            circuit.ry(next(angles), level)
            if level:
                # Walking the controls in Gray-code order needs one CNOT for each rotation.
                circuit.cx(min((step & -step).bit_length(), level) - 1, level)
    return circuit


def tree_angles(amplitudes: Floats) -> Floats:
    """The angles with which `tree_circuit` prepares each row of 2^depth values, normalised."""
    # Adding zero clears minus zero, which arctan2 would take for half a turn.
    nodes, depth = amplitudes + 0.0, amplitudes.shape[1].bit_length() - 1
    angles = np.empty((len(amplitudes), 2**depth - 1))
    for level in reversed(range(depth)):
        count = 2**level
        zero, one = nodes[:, :count], nodes[:, count:]
        angles[:, count - 1 : 2 * count - 1] = np.arctan2(one, zero) @ _gray_transform(level)
        nodes = np.sqrt(zero * zero + one * one)
    return angles


@cache
def _gray_transform(level: int) -> Floats:
    """From each branch's half-angle to the rotations between the CNOTs."""
    branches = np.arange(2**level)
    flips = np.bitwise_count(branches[:, None] & (branches ^ (branches >> 1)))
    transform: Floats = np.where(flips % 2, -2.0, 2.0) / 2**level
    return transform
