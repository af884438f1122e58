"""Any circuit as standard gates whose angles are linear in its parameters.

That is the one form that the engines, the compiler and the mitigations need to know.
"""

from collections.abc import Callable

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import (
    CircuitInstruction,
    Gate,
    Instruction,
    Parameter,
    ParameterExpression,
    ParameterVector,
)
from qiskit.circuit.library import get_standard_gate_name_mapping

from qcore.arrays import Floats
from qcore.simulation.gates import lowered, positions

_STANDARD = {
    name: op for name, op in get_standard_gate_name_mapping().items() if isinstance(op, Gate)
}


def first_non_gate(circuit: QuantumCircuit) -> str | None:
    """The name of the first step that cannot be undone."""
    for step in circuit.data:
        if step.clbits or step.is_control_flow() or step.name in ("reset", "initialize", "delay"):
            return str(step.name)
        if (block := _definition(step)) and (inner := first_non_gate(block)):
            return inner
        if (
            block is None
            and not step.is_standard_gate()
            and type(step.operation) in (Gate, Instruction)
        ):
            return f"the undefined gate {step.name}"
    return None


def in_standard_gates(circuit: QuantumCircuit) -> QuantumCircuit:
    """On one register, with no barriers, classical bits or global phase."""
    plain = QuantumCircuit(circuit.num_qubits)

    def append(source: QuantumCircuit, places: list[int]) -> None:
        for step in source.data:
            own = [places[qubit] for qubit in positions(source, step)]
            # By definitions, never by names: a gate of the user's own may have a standard one's.
            if (block := _definition(step)) is not None:
                append(block, own)
            elif step.name != "barrier":
                plain.append(step.operation, own)

    append(circuit, list(range(circuit.num_qubits)))
    return lowered(plain, _STANDARD)


def _definition(step: CircuitInstruction) -> QuantumCircuit | None:
    return None if step.is_standard_gate() else getattr(step.operation, "definition", None)


def linearised(circuit: QuantumCircuit) -> tuple[QuantumCircuit, Callable[[Floats], Floats]]:
    """The plain circuit, and the map from rows of the given one's bindings to its own."""
    plain = in_standard_gates(circuit)
    angles = [a for step in plain.data for a in step.params if isinstance(a, ParameterExpression)]
    if plain.parameters == circuit.parameters and all(map(_is_linear, angles)):
        return plain, lambda bindings: bindings

    import sympy

    # SymPy writes names into the function that it makes, so none of the user's may reach it.
    safe = {old: Parameter(f"p{index}") for index, old in enumerate(circuit.parameters)}
    distinct = list(dict.fromkeys(angles))
    formulas = [a.subs({old: safe[old] for old in a.parameters}).sympify() for a in distinct]
    evaluate = sympy.lambdify([new.sympify() for new in safe.values()], formulas, "numpy")
    fresh = dict(zip(distinct, ParameterVector("value", len(distinct)), strict=True))
    linear = QuantumCircuit(plain.qubits)
    for step in plain.data:
        own = [fresh.get(angle, angle) for angle in step.params]
        linear.append(step.operation.base_class(*own) if own else step.operation, step.qubits)

    def values(bindings: Floats) -> Floats:
        columns = np.empty((len(distinct), len(bindings)))
        with np.errstate(all="ignore"):
            for column, found in zip(columns, evaluate(*bindings.T.copy()), strict=True):
                column[:] = found
        return columns.T

    return linear, values


def _is_linear(angle: ParameterExpression) -> bool:
    if angle.is_symbol():
        return True
    slopes = (angle.gradient(parameter) for parameter in angle.parameters)
    try:
        return not any(getattr(slope, "parameters", None) for slope in slopes)
    except (RuntimeError, TypeError):
        return False
