"""What a kernel and a clusterer must supply."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from qcore.arrays import Floats, Ints
from qcore.parts import Part

if TYPE_CHECKING:
    from qcore.circuits.template import Template
    from qcore.execution.executor import Executor
    from qcore.execution.workloads import Estimate, Rows


class Kernel(Part):
    """A similarity between the states that a template prepares."""

    kind = "kernel"

    def trim(self, template: Template) -> Template:
        """The template without any gates that cannot affect this kernel."""
        return template

    @abstractmethod
    def estimate(
        self,
        template: Template,
        weights: Floats,
        left: Rows,
        right: Rows | None,
        executor: Executor,
    ) -> Estimate:
        """The matrix of `left` against `right`, or against itself."""


@dataclass(frozen=True)
class Grouping:
    """Each point's cluster, and the rule for new rows as plain numbers that can be saved."""

    labels: Ints
    coefficients: Floats
    offsets: Floats
    power: int = 1

    @classmethod
    def by_nearest_mean(cls, labels: Ints, kernel: Floats, weights: Floats) -> Grouping:
        """New rows join the cluster whose mean is nearest in the kernel's feature space."""
        from qcore.learning.partition import memberships

        labels = np.unique(labels, return_inverse=True)[1]
        means = memberships(labels, weights)
        return cls(labels, 2 * means, -(means * (kernel @ means)).sum(axis=0))

    def assign(self, kernel_rows: Floats) -> Ints:
        """The cluster of each row, from its kernel values against the points."""
        clusters: Ints = self.scores(kernel_rows).argmax(axis=1)
        return clusters

    def scores(self, kernel_rows: Floats) -> Floats:
        return kernel_rows**self.power @ self.coefficients + self.offsets


def grouping_fault(grouping: Grouping, points: int, k: int) -> str | None:
    if not isinstance(grouping, Grouping):
        return f"gave a {type(grouping).__name__}, not a Grouping"
    found = len(grouping.offsets)
    if (np.shape(grouping.labels), np.shape(grouping.coefficients)) != ((points,), (points, found)):
        return f"did not give each of {points} points a label, and a coefficient for each cluster"
    if found > k or set(grouping.labels.tolist()) != set(range(found)):
        return f"did not give at most {k} clusters, numbered from zero with none empty"
    return None


class Clusterer(Part):
    """Groups weighted points, seeing nothing of them but their kernel."""

    kind = "clusterer"

    @abstractmethod
    def group(self, kernel: Floats, weights: Floats, k: int, rng: np.random.Generator) -> Grouping:
        """At most `k` clusters, numbered from zero with none empty. There are at least k points."""
