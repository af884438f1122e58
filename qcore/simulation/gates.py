"""A Qiskit circuit as a flat list of one-qubit gates, each with at most one control."""

from dataclasses import dataclass

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import CircuitInstruction
from qiskit.circuit.library import get_standard_gate_name_mapping

from qcore.arrays import Complexes, Ints
from qcore.errors import InputError
from qcore.simulation.angles import AffineMap

_STANDARD = get_standard_gate_name_mapping()
_AXES = {"rx": "x", "ry": "y", "rz": "z", "crx": "x", "cry": "y", "crz": "z"}
_FIXED = {name: name for name in ("id", "x", "y", "z", "h", "s", "sdg", "t", "tdg", "sx", "sxdg")}
_FIXED |= {"cx": "x", "cy": "y", "cz": "z"}
_SUPPORTED = {*_AXES, *_FIXED}
NO_CONTROL = -1


@dataclass(frozen=True)
class GateList:
    """Gate g is `terms[g, 0] cos(a / 2) + terms[g, 1] sin(a / 2)`; a fixed gate has a = 0.

    `angles` gives every gate's a from the bindings. Global phase is not kept.
    """

    qubits: int
    targets: Ints
    controls: Ints
    terms: Complexes
    angles: AffineMap


def positions(circuit: QuantumCircuit, gate: CircuitInstruction) -> tuple[int, ...]:
    return tuple(circuit.find_bit(qubit).index for qubit in gate.qubits)


def in_engine_gates(circuit: QuantumCircuit) -> QuantumCircuit:
    """Two-qubit phases stay diagonal, and so cheap. Qiskit would make each of them two CNOTs."""
    if circuit.count_ops().keys() & {"cp", "rzz"}:
        source, circuit = circuit, circuit.copy_empty_like()
        for gate in source.data:
            if gate.name == "cp":
                circuit.rz(gate.params[0] / 2, gate.qubits[0])
                circuit.crz(gate.params[0], *gate.qubits)
            elif gate.name == "rzz":
                circuit.rz(gate.params[0], gate.qubits[1])
                circuit.crz(-2 * gate.params[0], *gate.qubits)
            else:
                circuit.append(gate)
    if circuit.count_ops().keys() <= {*_SUPPORTED, "barrier"}:
        return circuit
    return transpile(circuit, basis_gates=sorted(_SUPPORTED), optimization_level=0)


def list_gates(circuit: QuantumCircuit) -> GateList:
    parameters = circuit.parameters
    circuit = in_engine_gates(circuit)
    gates = [instruction for instruction in circuit.data if instruction.name != "barrier"]
    angles = [gate.params[0] if gate.name in _AXES else 0.0 for gate in gates]
    listed = GateList(
        qubits=circuit.num_qubits,
        targets=np.zeros(len(gates), dtype=np.int64),
        controls=np.full(len(gates), NO_CONTROL, dtype=np.int64),
        terms=np.zeros((len(gates), 2, 2, 2), dtype=np.complex128),
        angles=AffineMap.of(angles, parameters),
    )
    for index, gate in enumerate(gates):
        *controls, listed.targets[index] = positions(circuit, gate)
        if controls:
            listed.controls[index] = controls[0]
        if gate.name in _FIXED:
            listed.terms[index, 0] = _STANDARD[_FIXED[gate.name]].to_matrix()
        elif gate.name in _AXES:
            listed.terms[index] = np.eye(2), -1j * _STANDARD[_AXES[gate.name]].to_matrix()
        else:
            raise InputError(f"{gate.name!r} is not a gate, so the circuit has no single state.")
    return listed
