"""Clifford data regression."""

from dataclasses import replace
from functools import partial

import numpy as np
from pydantic import Field

from qcore.arrays import Floats
from qcore.execution.contracts import Mitigation
from qcore.execution.engine_backend import EngineBackend
from qcore.execution.experiments import Experiment, Findings, Measurement, Pairs, Statistic

_CANDIDATES_PER_CIRCUIT = 6
# Below this correlation between noisy and exact training values, the line means nothing.
_LEAST_CORRELATION = 0.5


class CdrMitigation(Mitigation):
    """Learns the line from noisy to exact values on near-Clifford relatives of the circuits.

    Only the relatives are simulated, never the circuits whose values are wanted.
    """

    name = "cdr"

    circuits: int = Field(default=32, ge=4, le=1000)
    non_clifford: int = Field(default=10, ge=0)

    def expand(self, experiments: list[Experiment], rng: np.random.Generator) -> list[Experiment]:
        expanded = []
        for experiment in experiments:
            # All of an experiment's estimates share the two coefficients.
            share, budget = 1 / (1 + max(experiment.circuits / 2, 1) ** 0.5), experiment.budget
            training = self._training(experiment, rng).given(budget * share)
            expanded += [experiment.given(budget * (1 - share)), training]
        return expanded

    def combine(
        self,
        experiments: list[Experiment],
        results: list[tuple[Experiment, Measurement]],
        findings: Findings,
    ) -> list[Measurement]:
        return [
            partial(_regressed, measurement, *training, findings)
            for (_, measurement), training in zip(results[::2], results[1::2], strict=True)
        ]

    def _training(self, experiment: Experiment, rng: np.random.Generator) -> Experiment:
        """Of many relatives, those whose exact values cover the range best."""
        from qcore_plugins.mitigation.near_clifford import free_angles

        free = free_angles(experiment.program)
        chosen = rng.integers(experiment.circuits, size=_CANDIDATES_PER_CIRCUIT * self.circuits)
        pairs = experiment.pairs
        sides = (
            [experiment.left[pairs.first[chosen]], pairs.right[pairs.second[chosen]]]
            if pairs
            else [experiment.left[chosen]]
        )
        left, *right = free.relatives(sides, self.non_clifford, rng)

        def among(rows: slice | list[int]) -> Experiment:
            mirrored = Pairs.zipped(right[0][rows]) if right else None
            return replace(experiment, program=free.program, left=left[rows], pairs=mirrored)

        exact = _exact(among(slice(None)), experiment.statistic)
        picked: list[int] = []
        low, high = np.quantile(exact, [0.02, 0.98])
        for target in np.linspace(low, high, self.circuits):
            distances = np.abs(exact - target)
            distances[picked] = np.inf
            picked.append(int(distances.argmin()))
        return among(picked)


def _exact(training: Experiment, statistic: Statistic) -> Floats:
    from qcore.execution.measuring import Bench

    (measurement,) = Bench(EngineBackend(), np.random.default_rng(0)).measure(
        [replace(training, shots=None)]
    )
    values: Floats = measurement(statistic)[0]
    return values


def _regressed(
    measurement: Measurement,
    training: Experiment,
    trained: Measurement,
    findings: Findings,
    statistic: Statistic,
) -> Floats:
    noisy, exact, wanted = trained(statistic), _exact(training, statistic), measurement(statistic)
    centres = noisy.mean(axis=1, keepdims=True)
    covariances = (noisy - centres) @ (exact - exact.mean())[:, None] / len(exact)
    variances = noisy.var(axis=1, keepdims=True)
    if covariances[0, 0] <= _LEAST_CORRELATION * np.sqrt(variances[0, 0] * exact.var()) + 1e-15:
        findings.counts["fits_failed"] += wanted.shape[1]
        return wanted
    regressed: Floats = exact.mean() + covariances / variances * (wanted - centres)
    return regressed
