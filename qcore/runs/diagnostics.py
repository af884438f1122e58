"""How an estimate compares with the exact answer, and what was run to get it."""

from functools import lru_cache

import numpy as np
from qiskit import QuantumCircuit

from qcore.arrays import Floats
from qcore.circuits.symmetry import MOST_QUBITS, is_symmetric
from qcore.circuits.template import Template
from qcore.execution.dry_run import DryRun
from qcore.execution.workloads import Estimate
from qcore.learning.similarity import QuantumSimilarity
from qcore.runs.outputs import Outputs
from qcore.spec.blocks import CircuitSpec

_MOST_DRAWN_GATES = 600


def estimate_outputs(estimate: Estimate, exact: Floats | None, entries: int) -> Outputs:
    """`entries` counts the measured values: a kernel's diagonal is exact and adds no error."""

    def root_mean_square(values: Floats) -> float:
        return float(np.linalg.norm(values) / np.sqrt(max(entries, 1)))

    outputs = Outputs(details=dict(estimate.findings.details))
    if exact is not None:
        is_exact = estimate.values is exact
        outputs.metrics["rmse"] = 0.0 if is_exact else root_mean_square(estimate.values - exact)
    if estimate.raw is not None:
        spread = 0.0 if estimate.errors is None else root_mean_square(estimate.errors)
        if exact is not None:
            error = root_mean_square(estimate.raw - exact)
            outputs.metrics["bias"] = max(error**2 - spread**2, 0.0) ** 0.5
        counts = {"fits_failed": 0, **estimate.findings.counts}
        outputs.metrics |= {"spread": spread, **counts}
        if counts["fits_failed"] > estimate.findings.estimates / 4:
            outputs.notes.append(
                "In some cells many of a mitigation's fits failed for lack of signal, so their "
                "values are partly unmitigated. Use more shots, or a shallower circuit."
            )
    outputs.metrics["shots_used"] = estimate.shots_used
    return outputs


def kernel_outputs(estimate: Estimate, exact: Floats, similarity: QuantumSimilarity) -> Outputs:
    outputs = estimate_outputs(estimate, exact, exact.size - len(exact))
    outputs.files["kernel.npy"] = estimate.values
    if len(exact) > 1:
        outputs.details["exact_mean"] = float(exact.sum() - len(exact)) / (exact.size - len(exact))
    if estimate.raw is not None:
        outputs.files |= {"kernel_exact.npy": exact, "kernel_raw.npy": estimate.raw}
    if estimate.errors is not None:
        outputs.files["kernel_errors.npy"] = estimate.errors
    outputs.files["circuit.txt"] = _template_drawing(similarity.template)
    outputs.details["circuit"] = similarity.rehearsed(DryRun(similarity.executor.backend)).facts
    return outputs


def symmetry_notes(circuit: CircuitSpec) -> list[str]:
    ansatz, sharing, sites = circuit.ansatz, circuit.sharing, circuit.sites
    if len(sites) > MOST_QUBITS or is_symmetric(ansatz, sharing, sites):
        return []
    return [
        f"`{sharing.name}` ties the weights, but the circuit does not commute with its group, "
        "since the ansatz's own gates lack that symmetry. `eqc` with `entanglement: all_to_all` "
        "has every symmetry."
    ]


def drawing(circuit: QuantumCircuit) -> bytes:
    if len(circuit) > _MOST_DRAWN_GATES:
        return f"Too large to draw: {dict(circuit.count_ops())}".encode()
    return "\n".join(circuit.draw("text", fold=-1).lines()).encode()


@lru_cache(maxsize=16)
def _template_drawing(template: Template) -> bytes:
    return drawing(template.circuit)
