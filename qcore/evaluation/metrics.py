"""Clustering metrics from a table of counts, so that they serve noisy counts as well as records."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from qcore.arrays import Floats, Ints


def contingency(clusters: Ints, labels: Ints) -> Floats:
    """How many rows of each class (columns) each cluster (rows) has."""
    table = np.zeros((clusters.max() + 1, labels.max() + 1))
    np.add.at(table, (clusters, labels), 1.0)
    return table


def matched_accuracy(table: Floats) -> float:
    """Accuracy under the best one-to-one matching of clusters to classes."""
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / table.sum())


def normalised_mutual_information(table: Floats) -> float:
    """Mutual information over the mean of the two entropies."""
    entropies = _entropy(table.sum(axis=0)) + _entropy(table.sum(axis=1))
    return max(2 * (1 - _entropy(table) / entropies), 0.0) if entropies > 1e-12 else 1.0


def adjusted_rand_index(table: Floats) -> float:
    together, by_cluster, by_class, pairs = (
        float((counts * (counts - 1)).sum()) / 2
        for counts in (table, table.sum(axis=1), table.sum(axis=0), table.sum(keepdims=True))
    )
    expected, best = by_cluster * by_class / max(pairs, 1.0), (by_cluster + by_class) / 2
    return (together - expected) / (best - expected) if best != expected else 1.0


def agreement(table: Floats) -> dict[str, float]:
    return {
        "accuracy": matched_accuracy(table),
        "nmi": normalised_mutual_information(table),
        "ari": adjusted_rand_index(table),
    }


def _entropy(counts: Floats) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares * np.log(shares)).sum())
