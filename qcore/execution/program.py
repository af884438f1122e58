"""A circuit compiled once for a backend, and the measured circuits that are made from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import pi

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import CircuitInstruction, Parameter, ParameterVector

from qcore.arrays import Floats, Ints
from qcore.simulation.statevector import Engine


@dataclass(frozen=True, eq=False)
class Program:
    """Bindings have a column for each of `parameters`, the source circuit's.

    `initial` and `final` give the device qubit that holds each of its qubits before and after.
    """

    circuit: QuantumCircuit
    parameters: tuple[Parameter, ...]
    initial: tuple[int, ...]
    final: tuple[int, ...]

    @classmethod
    def unrouted(cls, circuit: QuantumCircuit) -> "Program":
        qubits = tuple(range(circuit.num_qubits))
        return cls(circuit, tuple(circuit.parameters), qubits, qubits)

    def bind(self, bindings: Floats) -> Floats:
        """The columns that `circuit` uses, in its order."""
        return bindings.take(self._columns, axis=1)

    @cached_property
    def _columns(self) -> Ints:
        position = {parameter: column for column, parameter in enumerate(self.parameters)}
        return np.array([position[used] for used in self.circuit.parameters], dtype=np.int64)

    @cached_property
    def engine(self) -> Engine:
        return Engine(self.circuit)

    @cached_property
    def mirror(self) -> QuantumCircuit:
        """The inverse, gate by gate, so that it undoes the routing and stays on native gates."""
        mirror = self.circuit.copy_empty_like()
        mirror.global_phase = 0
        for instruction in reversed(self.circuit.data):
            append_inverse(mirror, instruction)
        return mirror

    @cached_property
    def pair_circuit(self) -> QuantumCircuit:
        """The circuit, then its mirror. Its parameters are the left row's, then the right's."""
        count = self.circuit.num_parameters
        pair = self.circuit.assign_parameters(ParameterVector("left", count))
        pair.compose(self.mirror.assign_parameters(ParameterVector("right", count)), inplace=True)
        return measured(pair, self.initial)


def append_inverse(circuit: QuantumCircuit, instruction: CircuitInstruction) -> None:
    if instruction.name == "sx":
        # No device has SX's inverse as a gate.
        (qubit,) = instruction.qubits
        circuit.rz(pi, qubit)
        circuit.sx(qubit)
        circuit.rz(pi, qubit)
    else:
        circuit.append(instruction.operation.inverse(), instruction.qubits)


def measured(circuit: QuantumCircuit, qubits: Sequence[int]) -> QuantumCircuit:
    """A copy that measures `qubits[i]` into bit i."""
    copy = circuit.copy()
    copy.add_register(bits := ClassicalRegister(len(qubits), "bits"))
    copy.measure(qubits, bits)
    return copy
