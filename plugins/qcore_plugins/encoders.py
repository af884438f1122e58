"""Angle, amplitude and hybrid encoding."""

from __future__ import annotations

from math import pi
from typing import TYPE_CHECKING

import numpy as np
from pydantic import PositiveFloat

from qcore.arrays import Floats
from qcore.circuits.contracts import Encoder, Upload
from qcore_plugins.amplitude_tree import tree_angles, tree_circuit

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

# No two values in range coincide, and unrelated rows of 8 features overlap by about a half. A
# wider scale crowds the kernel toward zero, where device noise leaves little to measure.
_ANGLE_SCALE = pi / 4
# Near zero, a feature then moves the state as far in an amplitude as in an angle.
_CONSTANT = 2 / _ANGLE_SCALE
# The tree's transform has 4^(depth - 1) entries.
_DEEPEST_TREE = 11


def _rotations(gate: str, qubits: int, targets: range) -> QuantumCircuit:
    from qiskit import QuantumCircuit
    from qiskit.circuit import ParameterVector

    circuit = QuantumCircuit(qubits)
    for angle, target in zip(ParameterVector("feature", len(targets)), targets, strict=True):
        getattr(circuit, gate)(angle, target)
    return circuit


class AngleEncoder(Encoder):
    """One feature a qubit, as RY(scale x) in all. The clustering paper's scale is 2 pi."""

    name = "angle"
    scale: PositiveFloat = _ANGLE_SCALE

    def circuit(self, qubits: int, features: int) -> QuantumCircuit:
        return _rotations("ry", qubits, range(features))

    def angles(self, rows: Floats, qubits: int) -> Floats:
        return rows * self.scale


class AmplitudeEncoder(Encoder):
    """A constant and the features as amplitudes, so that length and sign survive."""

    name = "amplitude"
    constant: PositiveFloat = _CONSTANT

    def capacity(self, qubits: int) -> int:
        return (1 << min(qubits, _DEEPEST_TREE)) - 1

    def circuit(self, qubits: int, features: int) -> QuantumCircuit:
        return tree_circuit(qubits, features.bit_length())

    def angles(self, rows: Floats, qubits: int) -> Floats:
        amplitudes = np.concatenate([np.full((len(rows), 1), self.constant), rows], axis=1)
        return tree_angles(amplitudes, rows.shape[1].bit_length())

    def uploads(self, qubits: int, features: int, count: int) -> list[Upload]:
        """The tree once, then the leading features as phases, since trees do not add up.

        The phases sum to less than pi / 2, so they never hide an amplitude's sign.
        """
        depth = features.bit_length()
        tree = Upload(self.circuit(qubits, features), lambda rows: self.angles(rows, qubits))
        phases = Upload(
            _rotations("rz", qubits, range(depth)),
            lambda rows: rows[:, :depth] * (pi / 2 / depth / count),
        )
        return [tree] + [phases] * (count - 1)


class HybridEncoder(Encoder):
    """Leading features as angles on the upper half of the qubits, the rest as amplitudes."""

    name = "hybrid"
    scale: PositiveFloat = _ANGLE_SCALE
    constant: PositiveFloat = _CONSTANT

    def capacity(self, qubits: int) -> int:
        return _angle_qubits(qubits) + self._amplitudes.capacity(qubits // 2)

    def circuit(self, qubits: int, features: int) -> QuantumCircuit:
        tree = self._amplitudes.circuit(qubits, max(features - _angle_qubits(qubits), 0))
        return tree.compose(self._turns(qubits, features))

    def angles(self, rows: Floats, qubits: int, *, uploads: int = 1) -> Floats:
        split = _angle_qubits(qubits)
        tree = self._amplitudes.angles(rows[:, split:], qubits)
        return np.concatenate([tree, rows[:, :split] * (self.scale / uploads)], axis=1)

    def uploads(self, qubits: int, features: int, count: int) -> list[Upload]:
        """The amplitudes load once, and the angles before every layer."""
        first = Upload(
            self.circuit(qubits, features), lambda rows: self.angles(rows, qubits, uploads=count)
        )
        again = Upload(
            self._turns(qubits, features),
            lambda rows: rows[:, : _angle_qubits(qubits)] * (self.scale / count),
        )
        return [first] + [again] * (count - 1)

    @property
    def _amplitudes(self) -> AmplitudeEncoder:
        return AmplitudeEncoder(constant=self.constant)

    def _turns(self, qubits: int, features: int) -> QuantumCircuit:
        return _rotations("ry", qubits, range(qubits // 2, qubits)[:features])


def _angle_qubits(qubits: int) -> int:
    return qubits - qubits // 2
