"""A parameterised circuit, built once, and the map from rows and weights to its angles."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector, Qubit

from qcore.arrays import Floats, Ints
from qcore.circuits.contracts import Ansatz, Encoder, Sharing, Slot, Upload
from qcore.errors import InputError

_DIAGONAL = frozenset({"rz", "p", "z", "s", "sdg", "t", "tdg", "cz", "crz", "cp", "rzz"})


@dataclass(frozen=True, eq=False)
class Template:
    """`circuit` is over one parameter vector: every upload's angles, then the weights."""

    circuit: QuantumCircuit
    uploads: list[Upload]
    weight_count: int

    @cached_property
    def _upload_angles(self) -> int:
        return sum(upload.circuit.num_parameters for upload in self.uploads)

    @cached_property
    def _used(self) -> Ints:
        return np.array([parameter.index for parameter in self.circuit.parameters], dtype=np.int64)

    @cached_property
    def live_weights(self) -> Ints:
        """The indices of the weights that still drive a gate."""
        return self._used[self._used >= self._upload_angles] - self._upload_angles

    def bindings(self, rows: Floats, weights: Floats) -> Floats:
        """The values of `circuit.parameters` for each row."""
        columns = [upload.angles(rows) for upload in self.uploads]
        columns.append(np.broadcast_to(weights, (len(rows), self.weight_count)))
        return np.concatenate(columns, axis=1).take(self._used, axis=1)

    def bound(self, row: Floats, weights: Floats) -> QuantumCircuit:
        return self.circuit.assign_parameters(self.bindings(row[None], weights)[0])

    @cached_property
    def for_overlaps(self) -> "Template":
        """This template without the gates that cancel between the two halves of an overlap.

        Those are the gates that do not depend on the row, and that commute with every kept gate
        after them, by sharing no qubit with it or by both being diagonal.
        """
        kept = []
        followed: set[Qubit] = set()
        mixed: set[Qubit] = set()
        for instruction in reversed(self.circuit.data):
            reads_row = any(
                parameter.index < self._upload_angles
                for value in instruction.params
                for parameter in getattr(value, "parameters", ())
            )
            is_diagonal = instruction.name in _DIAGONAL
            if reads_row or not (mixed if is_diagonal else followed).isdisjoint(instruction.qubits):
                kept.append(instruction)
                followed.update(instruction.qubits)
                mixed.update(() if is_diagonal else instruction.qubits)
        circuit = QuantumCircuit(self.circuit.qubits, *self.circuit.qregs)
        for instruction in reversed(kept):
            circuit.append(instruction)
        return replace(self, circuit=circuit)


@lru_cache(maxsize=64)
def build_template(
    *, encoder: Encoder, ansatz: Ansatz, sharing: Sharing, qubits: int, features: int
) -> Template:
    capacity = encoder.capacity(qubits)
    if not 1 <= features <= capacity:
        raise InputError(
            f"the {encoder.name} encoder takes 1 to {capacity} features on {qubits} qubits, "
            f"not {features}. Use fewer features, more qubits or another encoder."
        )
    uploads = encoder.uploads(qubits, features, ansatz.layers if ansatz.reupload else 1)
    layer = ansatz.layer(qubits)
    tags = sharing.groups(_slots(layer), qubits)
    distinct = list(dict.fromkeys(tags))
    weight_count = len(distinct) * ansatz.layers
    upload_angles = sum(upload.circuit.num_parameters for upload in uploads)
    angles = ParameterVector("angle", upload_angles + weight_count)

    circuit = QuantumCircuit(qubits)
    unused = iter(angles)
    for depth in range(ansatz.layers):
        if depth < len(uploads):
            upload = uploads[depth].circuit
            own = [next(unused) for _ in upload.parameters]
            circuit.compose(upload.assign_parameters(own), inplace=True)
        first = upload_angles + depth * len(distinct)
        shared = [angles[first + distinct.index(tag)] for tag in tags]
        circuit.compose(layer.assign_parameters(shared), inplace=True)
    return Template(circuit, uploads, weight_count)


def _slots(layer: QuantumCircuit) -> list[Slot]:
    slots = {
        parameter: Slot(gate.name, tuple(layer.find_bit(qubit).index for qubit in gate.qubits))
        for gate in layer.data
        for value in gate.params
        for parameter in getattr(value, "parameters", ())
    }
    return [slots[parameter] for parameter in layer.parameters]
