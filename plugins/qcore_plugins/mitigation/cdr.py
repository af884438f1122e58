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
    wanted, noisy, exact = measurement(statistic), trained(statistic), _exact(training, statistic)
    scatter = noisy.std(axis=1, keepdims=True)
    centres, covariance = (
        noisy.mean(axis=1, keepdims=True),
        np.cov(noisy[0], exact, bias=True)[0, 1],
    )
    if covariance <= _LEAST_CORRELATION * scatter[0, 0] * exact.std() + 1e-15:
        findings.counts["fits_failed"] += wanted.shape[1]
        return wanted
    # The training circuits are a random choice. Where they stray from the line by more than shot
    # noise explains, the replicates must stray as much.
    slope, targets = covariance / scatter[0, 0] ** 2, np.tile(exact, (len(noisy), 1))
    if len(noisy) > 1:
        unexplained = (
            np.var(exact - slope * noisy[0], ddof=2) - slope**2 * noisy[1:].var(axis=0).mean()
        )
        targets[1:] += np.random.default_rng(0).normal(
            0, max(unexplained, 0) ** 0.5, noisy[1:].shape
        )
    slopes = ((noisy - centres) * targets).mean(axis=1, keepdims=True) / scatter**2
    regressed: Floats = targets.mean(axis=1, keepdims=True) + slopes * (wanted - centres)
    return regressed
