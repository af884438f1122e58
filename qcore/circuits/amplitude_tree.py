"""Amplitudes loaded by a tree of rotations, which is invertible and built once."""

from __future__ import annotations

from functools import cache
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from qcore.arrays import Floats, States

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


def normalised(rows: Floats) -> Floats:
    """Changes the rows in place. One of zeros becomes |0>, as it does in the tree."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    rows[lengths == 0, 0] = lengths[lengths == 0] = 1.0
    rows /= lengths[:, None]
    return rows


def tree_circuit(qubits: int, depth: int, *, phases: bool = False) -> QuantumCircuit:
    """A tree on the lowest `depth` qubits: each turns by an angle chosen by those below it.

    With `phases`, a second tree of RZs follows, for complex amplitudes.
    """
    from qiskit import QuantumCircuit
    from qiskit.circuit import ParameterVector

    circuit = QuantumCircuit(qubits)
    angles = iter(ParameterVector("amplitude", (2**depth - 1) * (1 + phases)))
    for turn, level in product([circuit.ry, circuit.rz][: 1 + phases], range(depth)):
        for step in range(1, 2**level + 1):
            turn(next(angles), level)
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


def state_angles(states: States) -> Floats:
    """The angles for `tree_circuit`, with `phases` if the states are complex."""
    if not np.iscomplexobj(states):
        return tree_angles(states.real)
    phases, levels = np.angle(states), []
    while (count := phases.shape[1] // 2) > 0:
        zero, one = phases[:, :count], phases[:, count:]
        levels.append((one - zero) / 2 @ _gray_transform(count.bit_length() - 1))
        phases = (zero + one) / 2
    return np.hstack([tree_angles(np.abs(states)), *levels[::-1]])


@cache
def _gray_transform(level: int) -> Floats:
    """From each branch's half-angle to the rotations between the CNOTs."""
    branches = np.arange(2**level)
    flips = np.bitwise_count(branches[:, None] & (branches ^ (branches >> 1)))
    transform: Floats = np.where(flips % 2, -2.0, 2.0) / 2**level
    return transform
