"""How good a grouping of the coreset is, judged from the release alone."""

from collections.abc import Callable

import numpy as np

from qcore.arrays import Floats, Ints
from qcore.data.geometry import squared_distances
from qcore.evaluation.metrics import matched_accuracy, normalised_mutual_information
from qcore.learning.partition import memberships
from qcore.privacy.coreset import Coreset

Objective = Callable[[Ints], float]


def cleaned_label_counts(coreset: Coreset) -> Floats:
    """The released counts, without those that are likely to be noise alone."""
    counts = coreset.label_counts
    if counts is None:
        raise ValueError("the release has no label counts")
    is_signal = (counts > 2 * coreset.label_sigma) | (counts == counts.max(axis=1, keepdims=True))
    return np.where(is_signal, np.maximum(counts, 1e-9), 0.0)


def label_agreement(coreset: Coreset) -> Objective:
    """The mean of accuracy and NMI against the released label counts."""
    counts = cleaned_label_counts(coreset)

    def objective(labels: Ints) -> float:
        table = (labels == np.arange(labels.max() + 1)[:, None]) @ counts
        return (matched_accuracy(table) + normalised_mutual_information(table)) / 2

    return objective


def silhouette(coreset: Coreset) -> Objective:
    """The records' silhouette in feature space, estimated from the cells' centres and radii.

    It owes nothing to any kernel, so tuning cannot raise it by merely bending the kernel.
    """
    spread = coreset.radii**2
    distances = np.sqrt(
        squared_distances(coreset.points, coreset.points) + spread[:, None] + spread
    )
    cells = np.arange(len(spread))

    def objective(labels: Ints) -> float:
        if not labels.any():
            return 0.0
        to_clusters = distances @ memberships(labels, coreset.weights)
        own = to_clusters[cells, labels]
        to_clusters[cells, labels] = np.inf
        other = to_clusters.min(axis=1)
        return float(np.average((other - own) / np.maximum(own, other), weights=coreset.weights))

    return objective
