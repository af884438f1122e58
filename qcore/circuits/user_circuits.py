"""Reading a user's own circuit and observables."""

import re
from collections.abc import Mapping
from pathlib import Path

from qiskit import QuantumCircuit, qasm2, qpy, transpile
from qiskit.circuit import Gate
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.quantum_info import SparsePauliOp

from qcore.errors import InputError, suggest

MAX_BYTES = 2 * 2**20
_STANDARD = [name for name, op in get_standard_gate_name_mapping().items() if isinstance(op, Gate)]


def read_circuit(path: Path, parameters: Mapping[str, float]) -> QuantumCircuit:
    """A bound circuit of standard gates, without its final measurements."""
    circuit = _parse(path).remove_final_measurements(inplace=False)
    names = [parameter.name for parameter in circuit.parameters]
    if unknown := parameters.keys() - set(names):
        raise InputError(
            f"{path} has no parameter {min(unknown)!r}. {suggest(min(unknown), names)}"
        )
    if unbound := set(names) - parameters.keys():
        raise InputError(f"{path} needs values for {sorted(unbound)} in `expectation.parameters`.")
    gates = QuantumCircuit(circuit.qubits)
    for step in circuit.assign_parameters(dict(parameters)).data:
        if step.clbits or step.is_control_flow() or step.name in ("reset", "initialize", "delay"):
            raise InputError(
                f"{path} uses {step.name!r} before its end. Only gates can be studied."
            )
        gates.append(step)
    plain = QuantumCircuit(circuit.num_qubits).compose(gates)
    lowered = transpile(plain, basis_gates=_STANDARD, optimization_level=0)
    lowered.global_phase = 0
    return lowered


def _parse(path: Path) -> QuantumCircuit:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_BYTES // 2**20} MB")
        if path.suffix.lower() == ".qpy":
            with path.open("rb") as stream:
                circuits = qpy.load(stream)
            if len(circuits) != 1:
                raise ValueError(f"it holds {len(circuits)} circuits, and a job takes one")
            return circuits[0]
        text = path.read_text("utf-8-sig")
        if not text.strip():
            raise ValueError("it is empty")
        if re.search(r"^\s*OPENQASM\s+2", text, re.MULTILINE):
            legacy = qasm2.LEGACY_CUSTOM_INSTRUCTIONS
            return qasm2.loads(text, include_path=[path.parent], custom_instructions=legacy)
        return _from_qasm3(text)
    except Exception as error:
        # The three parsers raise many unrelated types, some of them with no message.
        reason = "save it as UTF-8" if isinstance(error, UnicodeError) else str(error)
        raise InputError(f"{path} cannot be read: {reason or 'its syntax is wrong'}") from None


def _from_qasm3(text: str) -> QuantumCircuit:
    """Qiskit's importer binds a defined gate's arguments in alphabetical order, whatever order
    they were declared in. So they are first renamed, to make the two orders agree."""
    import openqasm3
    from openqasm3.visitor import QASMVisitor
    from qiskit_qasm3_import import convert

    class Renamer(QASMVisitor[dict[str, str]]):
        def visit_Identifier(self, node: openqasm3.ast.Identifier, names: dict[str, str]) -> None:
            node.name = names.get(node.name, node.name)

    program = openqasm3.parse(text)
    for statement in program.statements:
        if isinstance(statement, openqasm3.ast.QuantumGateDefinition) and statement.arguments:
            arguments = enumerate(statement.arguments)
            names = {argument.name: f"a{index:04}_{argument.name}" for index, argument in arguments}
            for node in (*statement.arguments, *statement.body):
                Renamer().visit(node, names)
    return convert(program)


def read_observable(terms: Mapping[str, float], qubits: int) -> SparsePauliOp:
    """A term is a letter for every qubit with qubit 0 last, as in Qiskit, or sparse: `X0 Z2`."""
    sparse = []
    for term, coefficient in terms.items():
        text = "".join(term.upper().split())
        if re.fullmatch(f"[IXYZ]{{{qubits}}}", text):
            letters, places = text[::-1], list(range(qubits))
        else:
            letters, places = re.sub(r"\d", "", text), [int(n) for n in re.findall(r"\d+", text)]
            is_sparse = re.fullmatch(r"([IXYZ]\d+)+", text) and len(set(places)) == len(places)
            if not is_sparse or max(places) >= qubits:
                raise InputError(
                    f"{term!r} is not a Pauli term on {qubits} qubits. Write {qubits} of the "
                    f"letters I, X, Y and Z, or letters with qubits 0 to {qubits - 1}, as in Z0."
                )
        sparse.append((letters, places, coefficient))
    return SparsePauliOp.from_sparse_list(sparse, qubits).simplify(atol=0, rtol=0)
