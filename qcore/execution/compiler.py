"""Fitting a parameterised circuit to a device, once."""

from typing import NamedTuple

from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Instruction
from qiskit.circuit.library import CXGate, get_standard_gate_name_mapping
from qiskit.transpiler import (
    InstructionProperties,
    Target,
    TranspilerError,
    generate_preset_pass_manager,
)

from qcore.errors import InputError
from qcore.execution.program import Program
from qcore.simulation.gates import lowered, positions

# Calibration data marks a coupler that is out of order with an error near 1.
_BROKEN = 0.5
_ROUTINGS = 12
_BASIS = ["cx", "rz", "sx", "x"]
_PLAIN = {name: get_standard_gate_name_mapping()[name] for name in ("rz", "sx", "x", "measure")}

Step = tuple[Instruction, tuple[int, ...]]
Rates = dict[tuple[str, tuple[int, ...]], float]


class _Routing(NamedTuple):
    steps: list[Step]
    initial: tuple[int, ...]
    final: tuple[int, ...]


def compile_for(circuit: QuantumCircuit, target: Target) -> Program:
    """Of several routings, keep the one that the calibration expects the fewest errors of.

    Routing is in CNOTs, and native gates come last. Qiskit cannot do both at once on a device that
    mixes kinds of directed two-qubit gate. A device without IBM's one-qubit gates is left with
    those and CNOTs, which is what folding and mirroring can work on.
    """
    if circuit.num_qubits > target.num_qubits:
        raise InputError(
            f"the circuit has {circuit.num_qubits} qubits, and the device {target.num_qubits}."
        )
    simple = _routing_target(target)
    # With measurements the layout also avoids bad readout. Their barrier shields the last gates.
    measured = lowered(circuit, _BASIS).measure_all(inplace=False)
    plain = transpile(measured, basis_gates=_BASIS, optimization_level=1)
    try:
        routings = [_route(plain, simple, seed) for seed in range(_ROUTINGS)]
    except TranspilerError as error:
        raise InputError(
            f"the device's working couplers cannot hold this circuit: {error.message}"
        ) from None
    rates = error_rates(simple)
    best = min(routings, key=lambda routing: _expected_errors(routing, rates))

    native = QuantumCircuit(target.num_qubits)
    for operation, qubits in best.steps:
        native.append(operation, qubits)
    in_place = list(range(target.num_qubits))
    for stage in (simple, target) if _PLAIN.keys() <= target.keys() else (simple,):
        native = transpile(
            native,
            target=stage,
            initial_layout=in_place,
            routing_method="none",
            optimization_level=2,
            seed_transpiler=0,
        )
    native.global_phase = 0
    return Program(native, tuple(circuit.parameters), best.initial, best.final, error_rates(target))


def error_rates(target: Target) -> Rates:
    return {
        (name, qubits): properties.error
        for name, placements in target.items()
        for qubits, properties in placements.items()
        if qubits and properties and properties.error
    }


def _route(circuit: QuantumCircuit, target: Target, seed: int) -> _Routing:
    manager = generate_preset_pass_manager(2, target=target, seed_transpiler=seed)
    manager.init = manager.translation = manager.optimization = manager.scheduling = None
    routed = manager.run(circuit)
    gates = (gate for gate in routed.data if gate.name not in ("measure", "barrier"))
    return _Routing(
        _without_swaps([(gate.operation, positions(routed, gate)) for gate in gates]),
        tuple(routed.layout.initial_index_layout(filter_ancillas=True)),
        tuple(routed.layout.final_index_layout()),
    )


def _without_swaps(steps: list[Step]) -> list[Step]:
    """A swap is three CNOTs, but only one more if it can be moved back to a CNOT on its pair.

    Qiskit finds that saving numerically, and so not while the gates still have parameters.
    """
    out: list[Step] = []
    for operation, qubits in steps:
        if operation.name != "swap":
            out.append((operation, qubits))
            continue
        other = dict(zip(qubits, qubits[::-1], strict=True))
        earlier = (
            i for i in reversed(range(len(out))) if len(out[i][1]) == 2 and other.keys() & out[i][1]
        )
        last = next(earlier, None)
        if last is None or set(out[last][1]) != other.keys():
            out += [(CXGate(), pair) for pair in (qubits, qubits[::-1], qubits)]
        else:
            pair = out[last][1]
            moved = [(gate, tuple(other.get(q, q) for q in on)) for gate, on in out[last + 1 :]]
            out[last:] = [(CXGate(), pair[::-1]), (CXGate(), pair), *moved]
    return out


def _expected_errors(routing: _Routing, rates: Rates) -> float:
    """A floor for each CNOT makes fewer of them win on a device with no calibration."""
    pairs = (qubits for _, qubits in routing.steps if len(qubits) == 2)
    gates = sum(rates.get(("cx", pair), rates.get(("cx", pair[::-1]), 1e-6)) for pair in pairs)
    # An overlap runs the gates twice, and is measured once.
    return 2 * gates + sum(rates.get(("measure", (qubit,)), 0.0) for qubit in routing.initial)


def _routing_target(target: Target) -> Target:
    """The device with a CNOT on each working coupler, in that coupler's directions."""
    simple = Target(num_qubits=target.num_qubits)
    anywhere = dict.fromkeys((qubit,) for qubit in range(target.num_qubits))
    for name, operation in _PLAIN.items():
        known = name in target and None not in target[name]
        simple.add_instruction(operation, dict(target[name] if known else anywhere))
    couplers = {}
    for placements in target.values():
        for qubits, properties in placements.items():
            error = (properties and properties.error) or 0.0
            if qubits and len(qubits) == 2 and error < _BROKEN:
                couplers[qubits] = InstructionProperties(error=error)
    if couplers:
        simple.add_instruction(CXGate(), couplers)
    return simple
