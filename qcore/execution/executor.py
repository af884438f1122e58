"""Answering workloads on a backend, through a chain of mitigations."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from qcore.arrays import Floats
from qcore.circuits.template import Template
from qcore.errors import InputError
from qcore.execution.contracts import Backend, Mitigation, require_sendable
from qcore.execution.engine_backend import EngineBackend
from qcore.execution.experiments import Experiment, Findings, Pairs, Statistic
from qcore.execution.measuring import Bench, whole_shots
from qcore.execution.observables import observable_experiments, split_constant
from qcore.execution.program import Program
from qcore.execution.repair import nearest_kernel
from qcore.execution.workloads import Estimate, Expectations, Overlaps, Rows
from qcore.memory import require_memory

# Replicates behind each standard error: many while they are cheap, and never fewer than give it
# to about a tenth.
_LEAST_REPLICATES, _MOST_REPLICATES, _CHEAP_VALUES = 48, 400, 200_000


class Executor:
    """`shots` is for each estimate, a mitigation's extra circuits included, or None for exact.

    Kernels are repaired if the backend may be noisy or a mitigation ran, unless `repair` says.
    """

    def __init__(
        self,
        backend: Backend | None = None,
        *,
        shots: int | None = None,
        mitigations: Sequence[Mitigation] = (),
        repair: bool | None = None,
        seed: int | None = None,
    ) -> None:
        self.backend = backend or EngineBackend()
        self.shots = shots
        self.shots_used = 0
        self._mitigations = sorted(mitigations, key=lambda mitigation: not mitigation.innermost)
        self._is_unbiased = isinstance(self.backend, EngineBackend) and not mitigations
        self._repair = not self._is_unbiased if repair is None else repair
        self._rng = np.random.default_rng(seed)

    @property
    def is_exact(self) -> bool:
        return self._is_unbiased and not self.shots

    def program(self, source: Template | Expectations) -> Program:
        """Compiled once for each backend, however many executors and rows use it."""
        return _compile(self.backend, source)

    def require_room(self, shape: tuple[int, int], qubits: int) -> None:
        scratch_states, copies = (
            12,
            1 if self.is_exact else 6 + 3 * self._replicates(shape[0] * shape[1]),
        )
        require_memory(
            16 * 2**qubits * (shape[1] + scratch_states) + 8 * copies * shape[0] * shape[1],
            what=f"a {shape[0]:,} x {shape[1]:,} kernel on {qubits} qubits",
            mend="Use fewer qubits or rows. With a budget, the rows are `coreset.max_points`.",
        )

    def overlaps(self, workload: Overlaps) -> Estimate:
        template, other = workload.template, workload.right or workload.left
        require_sendable(self.backend, type(workload.left))
        require_sendable(self.backend, type(other))
        shape = len(workload.left.values), len(other.values)
        self.require_room(shape, template.circuit.num_qubits)
        program = self.program(template)

        def bind(rows: Rows) -> Floats:
            return program.bind(template.bindings(rows.values, workload.weights))

        left, right = bind(workload.left), bind(workload.right) if workload.right else None
        if self.is_exact and (route := self.backend.pair_route(program)):
            return Estimate(
                route(left, right, Statistic.all_zeros(len(program.initial)).factors[0, 0])
            )

        # A state's overlap with itself is one, and a pair needs measuring only one way round.
        first, second = (
            np.triu_indices(shape[0], 1) if right is None else np.indices(shape).reshape(2, -1)
        )
        if not len(first):
            return Estimate(np.ones(shape))
        pairs = Pairs(left if right is None else right, first, second)
        found = self._estimate(
            [[Experiment.overlaps(program, left, pairs, self.shots)]], 0.0, 0.0, 1.0
        )

        def matrix(entries: Floats, diagonal: float) -> Floats:
            whole = np.full(shape, diagonal)
            whole[first, second] = entries
            if right is None:
                whole[second, first] = entries
            return whole

        values = matrix(found.values, 1.0)
        return Estimate(
            nearest_kernel(values) if self._repair and right is None else values,
            raw=None if found.raw is None else matrix(found.raw, 1.0),
            errors=None if found.errors is None else matrix(found.errors, 0.0),
            shots_used=found.shots_used,
            findings=found.findings,
        )

    def expectations(self, workload: Expectations) -> Estimate:
        program = self.program(workload)
        constants, terms = zip(*map(split_constant, workload.observables), strict=True)
        sums = [observable_experiments(program, part, self.shots) for part in terms]
        if not all(sums):
            raise InputError("an observable is a constant, so there is nothing to measure.")
        offsets, reach = np.array(constants), np.array([np.abs(t.coeffs).sum() for t in terms])
        return self._estimate(sums, offsets, offsets - reach, offsets + reach)

    def _replicates(self, estimates: int, *, are_sums: bool = False) -> int:
        if not self.shots:
            return 0
        if not self._mitigations and not are_sums:
            # With a single source of error, two give it exactly.
            return 2
        return min(max(_CHEAP_VALUES // max(estimates, 1), _LEAST_REPLICATES), _MOST_REPLICATES)

    def _expanded(self, sums: list[list[Experiment]]) -> list[list[Experiment]]:
        """The experiments, and what each mitigation makes of them. The last are run."""
        # The last mitigation of a chain works on what the earlier ones give, so it expands first.
        stages = [[experiment for parts in sums for experiment in parts]]
        for mitigation in reversed(self._mitigations):
            stages.append(mitigation.expand(stages[-1], self._rng))
        return stages

    def _estimate(self, sums: list[list[Experiment]], *ranges: Floats | float) -> Estimate:
        """Run every experiment together. The means within each inner list are added up.

        `ranges` are a constant for each sum, and the least and the most that the total can be.
        """
        (offsets, low, high), stages = ranges, self._expanded(sums)
        shots_used = sum(e.circuits * (whole_shots(e) or 0) for e in stages[-1])
        if shots_used > sum(experiment.budget for experiment in stages[0]) * (1 + 1e-6):
            raise ValueError("a mitigation asked for more shots than it was given")
        estimates = sum(experiment.circuits for experiment in stages[0])
        replicates = self._replicates(estimates, are_sums=len(stages[0]) > len(sums))
        measurements = Bench(self.backend, self._rng, replicates).measure(stages[-1])
        self.shots_used += shots_used

        findings = Findings(estimates)
        for mitigation in self._mitigations:
            results = list(zip(stages.pop(), measurements, strict=True))
            measurements = mitigation.combine(stages[-1], results, findings)
        each = iter(measurements)
        draws = offsets + np.hstack([sum(next(each)(e.statistic) for e in parts) for parts in sums])
        raw = draws[0].copy()
        findings.counts["out_of_range"] = int(((raw < low - 1e-9) | (raw > high + 1e-9)).sum())
        errors = draws[1:].std(axis=0) if self.shots else None
        return Estimate(np.clip(raw, low, high), raw, errors, shots_used, findings)


@lru_cache(maxsize=64)
def _compile(backend: Backend, source: Template | Expectations) -> Program:
    return backend.compile(source.circuit)
