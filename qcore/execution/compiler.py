"""Fitting a parameterised circuit to a device, once."""

from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import CXGate
from qiskit.transpiler import InstructionProperties, Target

from qcore.errors import InputError
from qcore.execution.program import Program
from qcore.simulation.gates import positions

# Calibration data marks a coupler that is out of order with an error near 1.
_BROKEN = 0.5
_SEED = 0


def compile_for(circuit: QuantumCircuit, target: Target) -> Program:
    """Route on the working couplers, then translate to the native gates.

    Qiskit cannot do both at once on a device that mixes kinds of directed two-qubit gate.
    """
    if circuit.num_qubits > target.num_qubits:
        raise InputError(
            f"the circuit has {circuit.num_qubits} qubits, and the device {target.num_qubits}."
        )
    rates = {
        (name, qubits): properties.error
        for name, placements in target.items()
        for qubits, properties in placements.items()
        if properties and properties.error
    }
    # With measurements the layout also avoids bad readout. Their barrier shields the last gates.
    routed = transpile(
        circuit.measure_all(inplace=False),
        target=_routing_target(target),
        optimization_level=3,
        seed_transpiler=_SEED,
    )
    initial = routed.layout.initial_index_layout(filter_ancillas=True)
    final = routed.layout.final_index_layout()
    gates = QuantumCircuit(target.num_qubits)
    for gate in routed.data:
        if gate.name not in ("measure", "barrier"):
            gates.append(gate.operation, positions(routed, gate))
    native = transpile(
        gates,
        target=target,
        initial_layout=list(range(target.num_qubits)),
        routing_method="none",
        optimization_level=2,
        seed_transpiler=_SEED,
    )
    native.global_phase = 0
    return Program(native, tuple(circuit.parameters), tuple(initial), tuple(final), rates)


def _routing_target(target: Target) -> Target:
    """The device with a CNOT on each working coupler, in that coupler's directions."""
    simple = Target(num_qubits=target.num_qubits)
    for name in ("rz", "sx", "x", "measure"):
        simple.add_instruction(target.operation_from_name(name), dict(target[name]))
    couplers = {}
    for placements in target.values():
        for qubits, properties in placements.items():
            error = (properties and properties.error) or 0.0
            if qubits and len(qubits) == 2 and error < _BROKEN:
                couplers[qubits] = InstructionProperties(error=error)
    if couplers:
        simple.add_instruction(CXGate(), couplers)
    return simple
