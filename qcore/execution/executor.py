"""Answering workloads on a backend, through a chain of mitigations."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
from qiskit import QuantumCircuit

from qcore.arrays import Floats
from qcore.circuits.template import Template
from qcore.errors import InputError
from qcore.execution.contracts import Backend, Mitigation, require_sendable
from qcore.execution.engine_backend import EngineBackend, require_room_for_states
from qcore.execution.experiments import Experiment, Findings, Pairs, Statistic, Sum
from qcore.execution.measuring import Bench, whole_shots
from qcore.execution.observables import observable_sums, split_constant
from qcore.execution.program import Program
from qcore.execution.repair import nearest_kernel
from qcore.execution.workloads import Estimate, Expectations, Overlaps, Rows
from qcore.memory import require_memory
from qcore.simulation.readings import expectations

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
        for mitigation in mitigations:
            mitigation.check()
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

    @property
    def _is_ideal(self) -> bool:
        return self.backend.noiseless and not self._mitigations

    def program(self, circuit: QuantumCircuit) -> Program:
        """Compiled once for each backend, however many executors and rows use it."""
        return _compile(self.backend, _Source(circuit, id(circuit)))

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

        def bind(rows: Rows) -> Floats:
            return template.bindings(rows.values, workload.weights)

        left, right = bind(workload.left), bind(workload.right) if workload.right else None
        if not self.shots and (exact := self._ideal_overlaps(template, left, right)) is not None:
            return Estimate(exact)
        # A state's overlap with itself is one, and a pair needs measuring only one way round.
        first, second = (
            np.triu_indices(shape[0], 1) if right is None else np.indices(shape).reshape(2, -1)
        )
        if not len(first):
            return Estimate(np.ones(shape))
        found = self._pairs(workload, left, Pairs(left if right is None else right, first, second))

        def matrix(entries: Floats, diagonal: float) -> Floats:
            whole = np.full(shape, diagonal)
            whole[first, second] = entries
            if right is None:
                whole[second, first] = entries
            return whole

        values = matrix(found.values, 1.0)
        return replace(
            found,
            values=nearest_kernel(values) if self._repair and right is None else values,
            raw=None if found.raw is None else matrix(found.raw, 1.0),
            errors=None if found.errors is None else matrix(found.errors, 0.0),
        )

    def expectations(self, workload: Expectations) -> Estimate:
        require_sendable(self.backend, type(workload.bindings))
        program = self.program(workload.circuit)
        bindings, mixture = program.bind(workload.bindings.values), workload.mixture
        if self.is_exact:
            require_room_for_states(workload.circuit.num_qubits)
            means = expectations(program.engine.states, bindings, workload.observables)
            return Estimate(_mixed(means.T, mixture).T)
        constants, terms = zip(*map(split_constant, workload.observables), strict=True)
        if not all(own.size for own in terms):
            raise InputError("an observable is a constant, so there is nothing to measure.")
        sets = [list(terms)] if workload.together else [[own] for own in terms]
        states = len(bindings if mixture is None else mixture)
        shots = self.shots and self.shots * states / len(bindings)
        sums = [s for own in sets for s in observable_sums(program, bindings, own, shots)]
        reaches = [np.abs(own.coeffs).sum() for own in terms]
        offsets, reach = np.repeat([constants, reaches], states, axis=1)
        found = self._estimate(sums, offsets, offsets - reach, offsets + reach, mixture=mixture)
        return found.reshaped(lambda values: values.reshape(len(terms), -1).T)

    def _ideal_overlaps(
        self, template: Template, left: Floats, right: Floats | None
    ) -> Floats | None:
        """If the backend has no noise to undo, and a faster route."""
        if not self._is_ideal:
            return None
        program = self.program(template.circuit)
        if not (route := self.backend.pair_route(program)):
            return None
        zeros = Statistic.all_zeros(len(program.initial)).factors[0, 0]
        return route(program.bind(left), None if right is None else program.bind(right), zeros)

    def _pairs(self, workload: Overlaps, left: Floats, pairs: Pairs) -> Estimate:
        if workload.test is None:
            program = self.program(workload.template.circuit)
            bound = program.bind(left)
            pairs = replace(
                pairs, right=bound if pairs.right is left else program.bind(pairs.right)
            )
            experiment = Experiment.overlaps(program, bound, pairs, self.shots)
        elif (exact := self._ideal_overlaps(workload.template, left, pairs.right)) is not None:
            means, shots = exact[pairs.first, pairs.second], self.shots or 0
            draws = Bench(self.backend, self._rng, 2).signs(means, shots) if shots else means[None]
            return self._finished(draws, (0.0, 1.0), shots * len(means), Findings(len(means)))
        else:
            program = self.program(workload.test)
            both = program.bind(np.hstack([left[pairs.first], pairs.right[pairs.second]]))
            sign = Statistic.product([(1, -1)])
            experiment = Experiment(program, both, None, program.final[-1:], sign, self.shots)
        return self._estimate([[(experiment, experiment.statistic)]], 0.0, 0.0, 1.0)

    def _replicates(self, estimates: int, *, are_sums: bool = False) -> int:
        if not self.shots:
            return 0
        if not self._mitigations and not are_sums:
            # With a single source of error, two give it exactly.
            return 2
        return min(max(_CHEAP_VALUES // max(estimates, 1), _LEAST_REPLICATES), _MOST_REPLICATES)

    def _expanded(self, sums: list[Sum]) -> list[list[Experiment]]:
        """The experiments, and what each mitigation makes of them. The last are run."""
        # The last mitigation of a chain works on what the earlier ones give, so it expands first.
        stages = [list(dict.fromkeys(experiment for parts in sums for experiment, _ in parts))]
        for mitigation in reversed(self._mitigations):
            stages.append(mitigation.expand(stages[-1], self._rng))
            before, after = (sum(experiment.budget for experiment in own) for own in stages[-2:])
            if after > before * (1 + 1e-6):
                raise mitigation.fault(f"asked for {after:,.0f} shots, and was given {before:,.0f}")
        return stages

    def _estimate(
        self, sums: list[Sum], *ranges: Floats | float, mixture: Floats | None = None
    ) -> Estimate:
        """Run every experiment together. The sums' values follow one another in a flat array.

        `ranges` are a constant for each value, and the least and the most that it can be.
        """
        (offsets, low, high), stages = ranges, self._expanded(sums)
        shots_used = sum(e.circuits * (whole_shots(e) or 0) for e in stages[-1])
        estimates = sum(experiment.circuits for parts in sums for experiment, _ in parts)
        replicates = self._replicates(
            estimates, are_sums=mixture is not None or max(map(len, sums)) > 1
        )
        measurements = Bench(self.backend, self._rng, replicates).measure(stages[-1])

        findings = Findings(estimates)
        for mitigation in self._mitigations:
            results = list(zip(stages.pop(), measurements, strict=True))
            measurements = mitigation.combine(stages[-1], results, findings)
            if len(measurements) != len(stages[-1]):
                raise mitigation.fault("did not give one measurement for each experiment")
        of = dict(zip(stages[0], measurements, strict=True))
        totals = (np.sum([of[e](read) for e, read in parts], axis=0) for parts in sums)
        draws = offsets + np.hstack([_mixed(total, mixture) for total in totals])
        return self._finished(draws, (low, high), shots_used, findings)

    def _finished(
        self,
        draws: Floats,
        limits: tuple[Floats | float, Floats | float],
        shots_used: int,
        findings: Findings,
    ) -> Estimate:
        self.shots_used += shots_used
        raw, (low, high) = draws[0].copy(), limits
        findings.counts["out_of_range"] = int(((raw < low - 1e-9) | (raw > high + 1e-9)).sum())
        errors = draws[1:].std(axis=0) if self.shots else None
        return Estimate(np.clip(raw, low, high), raw, errors, shots_used, findings)


def _mixed(means: Floats, mixture: Floats | None) -> Floats:
    return means if mixture is None else (means.reshape(-1, *mixture.shape) * mixture).sum(axis=2)


@dataclass(frozen=True)
class _Source:
    """A circuit as a key. Qiskit's cannot be hashed, and are slow to compare."""

    circuit: QuantumCircuit = field(compare=False)
    identity: int


@lru_cache(maxsize=64)
def _compile(backend: Backend, source: _Source) -> Program:
    if not isinstance(program := backend.compile(source.circuit), Program):
        raise backend.fault(f"compiled to a {type(program).__name__}, not to a Program")
    return program
