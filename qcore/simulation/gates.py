"""A Qiskit circuit as a flat list of one-qubit gates, each with at most one control."""

from dataclasses import dataclass

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter, ParameterExpression
from qiskit.circuit.library import get_standard_gate_name_mapping

from qcore.arrays import Complexes, Floats, Ints
from qcore.errors import InputError

_STANDARD = get_standard_gate_name_mapping()
_AXES = {"rx": "x", "ry": "y", "rz": "z", "crx": "x", "cry": "y", "crz": "z"}
_FIXED = {name: name for name in ("id", "x", "y", "z", "h", "s", "sdg", "t", "tdg", "sx", "sxdg")}
_FIXED |= {"cx": "x", "cy": "y", "cz": "z"}
_SUPPORTED = {*_AXES, *_FIXED}
NO_CONTROL = -1


@dataclass(frozen=True)
class GateList:
    """Gate g is `terms[g, 0] cos(a / 2) + terms[g, 1] sin(a / 2)`; a fixed gate has a = 0.

    The angles a of all gates are `bindings @ slopes + shifts`. Global phase is not kept.
    """

    qubits: int
    targets: Ints
    controls: Ints
    terms: Complexes
    slopes: Floats
    shifts: Floats


def list_gates(circuit: QuantumCircuit) -> GateList:
    columns = {parameter: column for column, parameter in enumerate(circuit.parameters)}
    if not circuit.count_ops().keys() <= {*_SUPPORTED, "barrier"}:
        circuit = transpile(circuit, basis_gates=sorted(_SUPPORTED), optimization_level=0)
    gates = [instruction for instruction in circuit.data if instruction.name != "barrier"]
    listed = GateList(
        qubits=circuit.num_qubits,
        targets=np.zeros(len(gates), dtype=np.int64),
        controls=np.full(len(gates), NO_CONTROL, dtype=np.int64),
        terms=np.zeros((len(gates), 2, 2, 2), dtype=np.complex128),
        slopes=np.zeros((len(columns), len(gates))),
        shifts=np.zeros(len(gates)),
    )
    for index, gate in enumerate(gates):
        *controls, listed.targets[index] = (circuit.find_bit(q).index for q in gate.qubits)
        if controls:
            listed.controls[index] = controls[0]
        if gate.name in _FIXED:
            listed.terms[index, 0] = _STANDARD[_FIXED[gate.name]].to_matrix()
        elif gate.name in _AXES:
            listed.terms[index] = np.eye(2), -1j * _STANDARD[_AXES[gate.name]].to_matrix()
            listed.shifts[index], slopes = affine_form(gate.params[0])
            for parameter, slope in slopes.items():
                listed.slopes[columns[parameter], index] = slope
        else:
            raise InputError(f"{gate.name!r} is not a gate, so the circuit has no single state.")
    return listed


def affine_form(angle: float | ParameterExpression) -> tuple[float, dict[Parameter, float]]:
    """An angle's value when every parameter is zero, and its slope in each parameter."""
    if isinstance(angle, Parameter):
        return 0.0, {angle: 1.0}
    if not isinstance(angle, ParameterExpression):
        return float(angle), {}
    try:
        slopes = {parameter: float(angle.gradient(parameter)) for parameter in angle.parameters}
    except TypeError:
        raise InputError(
            f"the gate angle {angle} is not linear in its parameters. "
            "Give the gate a parameter of its own, and compute it in the encoder's `angles`."
        ) from None
    return float(angle.bind(dict.fromkeys(slopes, 0.0))), slopes
