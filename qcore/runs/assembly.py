"""From settings to the objects that compute a kernel."""

from dataclasses import replace

import numpy as np

from qcore.arrays import Floats
from qcore.circuits.building import build_template
from qcore.errors import InputError
from qcore.execution.dry_run import DryRun
from qcore.execution.executor import Executor
from qcore.learning.similarity import QuantumSimilarity
from qcore.spec.job import CircuitSpec, ExecutionSpec, Job, QuantumSpec

_SMALL_WEIGHT = 0.1


def exact_similarity(circuit: CircuitSpec, features: int, seed: int) -> QuantumSimilarity:
    """The kernel on the core's own engine, at its starting weights."""
    template = build_template(
        encoder=circuit.encoder,
        ansatz=circuit.ansatz,
        sharing=circuit.sharing,
        sites=circuit.sites,
        features=features,
    )
    start = _starting_weights(circuit, template.weight_count, seed)
    return QuantumSimilarity(circuit.kernel, circuit.kernel.trim(template), features, start)


def executor_for(spec: ExecutionSpec, repair: bool | None = None) -> Executor:
    return Executor(
        spec.backend, shots=spec.shots, mitigations=spec.mitigation, repair=repair, seed=spec.seed
    )


def on_backend(similarity: QuantumSimilarity, spec: QuantumSpec) -> QuantumSimilarity:
    return replace(similarity, executor=executor_for(spec, spec.repair))


def check_kernel(job: Job, *, features: int, points: int) -> QuantumSimilarity:
    """Raise now whatever would stop this kernel later."""
    executor_for(job).require_room((points, points), job.circuit.qubits)
    similarity = exact_similarity(job.circuit, features, job.seed)
    similarity.rehearsed(DryRun(job.backend))
    return similarity


def _starting_weights(circuit: CircuitSpec, count: int, seed: int) -> Floats:
    if circuit.weights == "small":
        # Not from the seed: a study's seeds should all estimate the same kernel.
        scattered: Floats = _SMALL_WEIGHT * np.sin(np.arange(1, count + 1) ** 2)
        return scattered
    if circuit.weights == "zero":
        return np.zeros(count)
    if circuit.weights == "uniform":
        return np.random.default_rng(seed).uniform(-np.pi, np.pi, count)
    if len(circuit.weights) != count:
        raise InputError(f"circuit.weights has {len(circuit.weights)} values; {count} are needed.")
    return np.array(circuit.weights)
