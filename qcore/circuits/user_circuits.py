"""Reading a user's own circuit and observables."""

import io
import re
from collections.abc import Mapping
from pathlib import Path

from qiskit import QuantumCircuit, qasm2, qpy
from qiskit.circuit import Parameter
from qiskit.quantum_info import SparsePauliOp

from qcore.circuits.plain import first_non_gate, in_standard_gates
from qcore.errors import InputError, reading, suggest

MAX_BYTES = 2 * 2**20
QPY_MARK = b"QISKIT"
_INPUTS = "qcore inputs"


def read_circuit(path: Path, parameters: Mapping[str, float]) -> QuantumCircuit:
    """A bound circuit of standard gates, without its final measurements."""
    circuit = parse_circuit(read_source(path), origin=path, includes=[path.parent])
    names = [parameter.name for parameter in circuit.parameters]
    if unknown := parameters.keys() - set(names):
        raise InputError(
            f"{path} has no parameter {min(unknown)!r}. {suggest(min(unknown), names)}"
        )
    if unbound := set(names) - parameters.keys():
        raise InputError(f"{path} needs values for {sorted(unbound)} in `expectation.parameters`.")
    return in_standard_gates(circuit.assign_parameters(dict(parameters)))


def read_source(path: Path, limit: int = MAX_BYTES) -> bytes | str:
    """QPY as bytes, and OpenQASM as text."""
    with reading(path):
        if path.stat().st_size > limit:
            raise ValueError(f"it is larger than the limit of {limit // 1024:,} KB")
        content = path.read_bytes()
        return content if content.startswith(QPY_MARK) else path.read_text("utf-8-sig")


def parse_circuit(
    source: bytes | str, *, origin: object, includes: list[Path] | None = None
) -> QuantumCircuit:
    """Its gates, without its final measurements."""
    with reading(origin):
        if isinstance(source, bytes):
            circuit, *others = qpy.load(io.BytesIO(source))
            if others:
                raise ValueError(f"it holds {len(others) + 1} circuits, and a job takes one")
        elif not source.strip():
            raise ValueError("it is empty")
        elif re.search(r"^\s*OPENQASM\s+2", source, re.MULTILINE):
            legacy = qasm2.LEGACY_CUSTOM_INSTRUCTIONS
            circuit = qasm2.loads(source, include_path=includes or (), custom_instructions=legacy)
        else:
            circuit = _from_qasm3(source)
    circuit.remove_final_measurements()
    if step := first_non_gate(circuit):
        raise InputError(f"{origin} uses {step!r} before its end. Only gates can be studied.")
    return circuit


def inputs_of(circuit: QuantumCircuit) -> list[Parameter | None]:
    """OpenQASM's inputs as declared, with None for unused ones. Otherwise by name: x2, then x10."""
    by_name = {parameter.name: parameter for parameter in circuit.parameters}

    def natural(name: str) -> list[str]:
        return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", name)]

    return list(map(by_name.get, circuit.metadata.get(_INPUTS) or sorted(by_name, key=natural)))


def _from_qasm3(text: str) -> QuantumCircuit:
    """Qiskit's importer binds a defined gate's arguments in alphabetical order, whatever order
    they were declared in. So they are first renamed, to make the two orders agree."""
    import openqasm3
    from openqasm3.visitor import QASMVisitor
    from qiskit_qasm3_import import ConversionError, convert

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
    try:
        circuit = convert(program)
    except ConversionError as error:
        raise ValueError(
            f"{error} Qiskit imports only part of OpenQASM 3. Save the circuit as QPY."
        ) from None
    declared = (s for s in program.statements if isinstance(s, openqasm3.ast.IODeclaration))
    circuit.metadata = {
        _INPUTS: [s.identifier.name for s in declared if s.io_identifier.name == "input"]
    }
    return circuit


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
