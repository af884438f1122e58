"""Answering workloads on a backend."""

from functools import lru_cache

import numpy as np

from qcore.arrays import Floats
from qcore.circuits.template import Template
from qcore.errors import InputError
from qcore.execution.contracts import Backend, Batch
from qcore.execution.engine_backend import EngineBackend
from qcore.execution.program import Program
from qcore.execution.workloads import Estimate, Overlaps, Rows, Shareable
from qcore.memory import require_memory


class Executor:
    """A backend with a number of shots for each estimate, or None for exact values."""

    def __init__(
        self, backend: Backend | None = None, shots: int | None = None, seed: int | None = None
    ) -> None:
        self.backend = backend or EngineBackend()
        self.shots = shots
        self._rng = np.random.default_rng(seed)

    @property
    def is_exact(self) -> bool:
        return isinstance(self.backend, EngineBackend) and not self.shots

    def overlaps(self, workload: Overlaps) -> Estimate:
        require_sendable(self.backend, type(workload.left))
        require_sendable(self.backend, type(workload.right or workload.left))
        template, symmetric = workload.template, workload.right is None
        shape = len(workload.left.values), len((workload.right or workload.left).values)
        require_kernel_memory(shape, qubits=template.circuit.num_qubits, sampled=bool(self.shots))
        program = _compile(self.backend, template)

        def bind(rows: Rows) -> Floats:
            return program.bind(template.bindings(rows.values, workload.weights))

        left, right = bind(workload.left), bind(workload.right) if workload.right else None
        route = self.backend.pair_route(program)
        if route and not self.shots:
            return Estimate(route(left, right))

        first, second = (
            np.triu_indices(shape[0], 1) if symmetric else np.indices(shape).reshape(2, -1)
        )
        if route and self.shots:
            chances = route(left, right)[first, second]
            found = self._rng.binomial(self.shots, chances) / self.shots
        else:
            bindings = np.hstack([left[first], (left if right is None else right)[second]])
            batch = Batch(
                program.pair_circuit, bindings, self.shots, int(self._rng.integers(2**31))
            )
            (outcomes,) = self.backend.collect(self.backend.submit([batch]))
            found = np.array([seen.get(0, 0) / sum(seen.values()) for seen in outcomes])
        values = np.ones(shape)
        values[first, second] = found
        if symmetric:
            values[second, first] = found
        if not self.shots:
            return Estimate(values)
        return Estimate(
            values, np.sqrt(values * (1 - values) / self.shots), self.shots * len(found)
        )


def require_sendable(backend: Backend, rows: type[Rows]) -> None:
    """The one gate between private records and other people's machines."""
    if not backend.local and not issubclass(rows, Shareable):
        raise InputError(
            f"the {backend.name} backend is not known to be local, so it may receive only public "
            "data or a private release. Give a privacy budget, mark the data public, or use a "
            "local backend."
        )


def require_kernel_memory(shape: tuple[int, int], *, qubits: int, sampled: bool) -> None:
    scratch_states, copies = 12, 6 if sampled else 1
    require_memory(
        16 * 2**qubits * (shape[1] + scratch_states) + 8 * copies * shape[0] * shape[1],
        what=f"a {shape[0]:,} x {shape[1]:,} kernel on {qubits} qubits",
        mend="Use fewer qubits or fewer rows; with a privacy budget, `coreset.max_points` rows.",
    )


@lru_cache(maxsize=64)
def _compile(backend: Backend, template: Template) -> Program:
    return backend.compile(template.circuit)
