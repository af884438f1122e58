"""The clustering paper's equivariant circuit."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qcore.circuits.contracts import Ansatz
from qcore_plugins.grid import Grid

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


class EqcAnsatz(Ansatz):
    """RY and RZ on each qubit, then a controlled RZ on each edge of a two-row ring grid."""

    name = "eqc"

    def layer(self, qubits: int) -> QuantumCircuit:
        from qiskit import QuantumCircuit
        from qiskit.circuit import ParameterVector

        edges = Grid.of(qubits).edges()
        weights = iter(ParameterVector("weight", 2 * qubits + len(edges)))
        circuit = QuantumCircuit(qubits)
        for rotate in (circuit.ry, circuit.rz):
            for qubit in range(qubits):
                rotate(next(weights), qubit)
        for control, target in edges:
            circuit.crz(next(weights), control, target)
        return circuit
