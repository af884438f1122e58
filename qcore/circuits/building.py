"""Putting a template together from its parts, each held to its contract."""

from collections import Counter
from functools import lru_cache

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector

from qcore.arrays import Floats
from qcore.circuits.contracts import Ansatz, Encoder, Sharing, Sites, Slot, Upload
from qcore.circuits.plain import first_non_gate, in_standard_gates, linearised
from qcore.circuits.template import Template
from qcore.errors import InputError
from qcore.parts import Part


@lru_cache(maxsize=64)
def build_template(
    *, encoder: Encoder, ansatz: Ansatz, sharing: Sharing, sites: Sites, features: int
) -> Template:
    uploads = uploads_of(encoder, len(sites), features, ansatz.layers if ansatz.reupload else 1)
    layers = tied_layers(ansatz, sharing, sites)
    blocks = [*(upload.circuit for upload in uploads), *layers]
    angles = iter(ParameterVector("angle", sum(block.num_parameters for block in blocks)))
    blocks = [block.assign_parameters([next(angles) for _ in block.parameters]) for block in blocks]
    circuit = QuantumCircuit(len(sites))
    for depth, layer in enumerate(blocks[len(uploads) :]):
        if depth < len(uploads):
            circuit.compose(blocks[depth], inplace=True)
        circuit.compose(layer, inplace=True)
    return Template(circuit, uploads, sum(layer.num_parameters for layer in layers))


def uploads_of(encoder: Encoder, qubits: int, features: int, count: int) -> list[Upload]:
    """In plain gates, and checked on every use."""
    if not 1 <= features <= (capacity := encoder.capacity(qubits)):
        raise InputError(
            f"the {encoder.name} encoder takes 1 to {capacity} features on {qubits} qubits, "
            f"not {features}. Use fewer features, more qubits or another encoder."
        )
    given = encoder.uploads(qubits, features, count)
    if not 1 <= len(given) <= count:
        raise encoder.fault(f"gave {len(given)} uploads for {count} layers")
    distinct = {id(upload): upload for upload in given}
    plain = {key: _plain(encoder, upload, qubits) for key, upload in distinct.items()}
    return [plain[id(upload)] for upload in given]


def _plain(encoder: Encoder, upload: Upload, qubits: int) -> Upload:
    circuit, values = linearised(_checked(encoder, upload.circuit, qubits))

    def angles(rows: Floats) -> Floats:
        given, wanted = np.asarray(upload.angles(rows)), (len(rows), upload.circuit.num_parameters)
        if given.shape != wanted and type(encoder).angles is Encoder.angles:
            raise encoder.fault(
                f"gave a circuit with {wanted[1]} parameters for {rows.shape[1]} features. It "
                "needs one for each feature, and there may be fewer features than qubits"
            )
        if given.shape != wanted or given.dtype.kind not in "iuf":
            raise encoder.fault(
                f"gave {given.dtype} angles of shape {given.shape}, where its circuit needs real "
                f"ones of shape {wanted}: a row for each record, and a column for each parameter"
            )
        if not np.isfinite(found := values(given.astype(np.float64, copy=False))).all():
            raise encoder.fault("gave a gate an angle that is not a finite number")
        return found

    return Upload(circuit, angles)


def tied_layers(ansatz: Ansatz, sharing: Sharing, sites: Sites) -> list[QuantumCircuit]:
    """Each layer, with a parameter for each of its weights after sharing."""
    layers = []
    for depth in range(ansatz.layers):
        given = _checked(ansatz, ansatz.layer(len(sites), depth), len(sites))
        layer = in_standard_gates(given)
        tags = sharing.tags(slots := _slots(layer), sites)
        if len(tags) != len(slots):
            raise sharing.fault(f"gave {len(tags)} tags for {len(slots)} slots")
        distinct = list(dict.fromkeys(tags))
        weight_of = dict(zip(distinct, ParameterVector("tied", len(distinct)), strict=True))
        layers.append(layer.assign_parameters([weight_of[tag] for tag in tags]))
    return layers


def _checked(part: Part, circuit: QuantumCircuit, qubits: int) -> QuantumCircuit:
    if not isinstance(circuit, QuantumCircuit):
        raise part.fault(f"gave a {type(circuit).__name__}, not a QuantumCircuit")
    if circuit.num_qubits > qubits:
        raise part.fault(f"gave a circuit on {circuit.num_qubits} qubits, and the job has {qubits}")
    if step := first_non_gate(circuit):
        raise part.fault(f"gave a circuit with {step!r} in it, which cannot be undone")
    return circuit


def _slots(layer: QuantumCircuit) -> list[Slot]:
    slots: dict[Parameter, Slot] = {}
    seen: Counter[tuple[str, frozenset[int]]] = Counter()
    for gate in layer.data:
        qubits = tuple(layer.find_bit(qubit).index for qubit in gate.qubits)
        for value in gate.params:
            for parameter in sorted(getattr(value, "parameters", set()) - slots.keys(), key=str):
                slots[parameter] = Slot(gate.name, qubits, seen[gate.name, frozenset(qubits)])
                seen[gate.name, frozenset(qubits)] += 1
    return [slots[parameter] for parameter in layer.parameters]
