"""Running experiments: by a backend's fast route where it has one, and otherwise as circuits."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from qiskit import QuantumCircuit
from scipy.sparse import csr_array

from qcore.arrays import Floats
from qcore.errors import InputError, QcoreError
from qcore.execution.contracts import Backend, Batch, Outcomes, PairRoute
from qcore.execution.experiments import Experiment, Measurement, Pairs, Statistic
from qcore.execution.program import measured


def whole_shots(experiment: Experiment) -> int | None:
    if experiment.shots is None:
        return None
    if (shots := int(experiment.shots + 1e-6)) < 1:
        raise InputError("there are too few shots to share with the mitigation. Raise `shots`.")
    return shots


def circuit_of(experiment: Experiment) -> QuantumCircuit:
    program = experiment.program
    return measured(
        program.pair_circuit if experiment.pairs else program.circuit, experiment.qubits
    )


@dataclass(frozen=True)
class Bench:
    """Turns experiments into measurements that carry `replicates` rows beside the estimate."""

    backend: Backend
    rng: np.random.Generator
    replicates: int = 0

    def measure(self, experiments: list[Experiment]) -> list[Measurement]:
        routes = [self.backend.pair_route(e.program) if e.pairs else None for e in experiments]
        # In one submission, so that a queue runs them close together.
        batches = [
            self._batch(e) for e, route in zip(experiments, routes, strict=True) if not route
        ]
        answers = self.backend.collect(self.backend.submit(batches)) if batches else []
        if [len(answer) for answer in answers] != [len(batch.bindings) for batch in batches]:
            raise QcoreError(f"The {self.backend.name} backend did not answer for every binding.")
        outcomes = iter(answers)
        return [
            partial(self._from_route, experiment, experiment.pairs, route)
            if route and experiment.pairs
            else self._from_outcomes(experiment, next(outcomes))
            for experiment, route in zip(experiments, routes, strict=True)
        ]

    def _batch(self, experiment: Experiment) -> Batch:
        bindings = experiment.left
        if pairs := experiment.pairs:
            bindings = np.hstack([bindings[pairs.first], pairs.right[pairs.second]])
        seed = int(self.rng.integers(2**31))
        return Batch(circuit_of(experiment), bindings, whole_shots(experiment), seed)

    def _from_outcomes(self, experiment: Experiment, outcomes: Outcomes) -> Measurement:
        column_of: dict[int, int] = {}
        columns = [column_of.setdefault(o, len(column_of)) for seen in outcomes for o in seen]
        starts = np.cumsum([0, *map(len, outcomes)])
        counts = np.array([count for seen in outcomes for count in seen.values()], dtype=np.float64)
        counts /= np.repeat(np.add.reduceat(counts, starts[:-1]), np.diff(starts))
        frequencies = csr_array((counts, columns, starts))
        qubits = np.arange(len(experiment.qubits))
        bits = np.array([[int(outcome) >> q & 1 for q in qubits.tolist()] for outcome in column_of])

        def measurement(statistic: Statistic) -> Floats:
            scores = np.array(
                [
                    statistic.coefficients @ f[:, qubits, bits].prod(axis=2)
                    for f in statistic.factors
                ]
            )
            means = (frequencies @ scores.T).T
            return self._scattered(means, frequencies @ scores[0] ** 2, whole_shots(experiment))

        return measurement

    def _from_route(
        self, experiment: Experiment, pairs: Pairs, route: PairRoute, statistic: Statistic
    ) -> Floats:
        """Draw shots with the mean and variance that running the circuits would give."""
        factors, shots = statistic.factors[:, 0], whole_shots(experiment)
        right = None if pairs.right is experiment.left else pairs.right
        means = squares = route(experiment.left, right, factors[0])[pairs.first, pairs.second]
        if shots:
            if not np.array_equal(factors[0] ** 2, factors[0]):
                squares = route(experiment.left, right, factors[0] ** 2)[pairs.first, pairs.second]
            # A shot scores either nothing or one fixed value. For a plain count of all-zeros
            # outcomes that is the very binomial; otherwise it has the right two moments.
            chances = np.clip(means**2 / np.maximum(squares, 1e-300), 0, 1)
            value = np.divide(squares, means, out=np.zeros_like(means), where=chances > 0)
            hits = self.rng.binomial(shots, chances) / shots
            means, squares = hits * value, hits * value**2
        # Uncertain factors act mainly through the weight of the all-zeros outcome.
        zeros_weight = factors[:, :, 0].prod(axis=1)
        return self._scattered(np.outer(zeros_weight / zeros_weight[0], means), squares, shots)

    def _scattered(self, means: Floats, squares: Floats, shots: int | None) -> Floats:
        if not shots or not self.replicates:
            return means
        # One imagined extra outcome keeps the error from vanishing when a rare one is not seen.
        variances = (np.maximum(squares - means[0] ** 2, 0) + 1 / (shots + 1)) / shots
        draws = np.zeros((1 + self.replicates, means.shape[1]))
        normals = self.rng.standard_normal(draws[1:].shape)
        normals -= normals.mean(axis=0)
        draws[1:] = normals * np.sqrt(variances / (normals**2).mean(axis=0))
        draws += means
        return draws
