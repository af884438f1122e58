"""Metrics. Those of clustering take a table of counts, so that they serve noisy counts too."""

import numpy as np
import scipy

from qcore.arrays import Flags, Floats, Ints


def contingency(clusters: Ints, labels: Ints, least: int = 1) -> Floats:
    """How many rows of each class (columns) each cluster (rows) has."""
    table = np.zeros((max(clusters.max() + 1, least), max(labels.max() + 1, least)))
    np.add.at(table, (clusters, labels), 1.0)
    return table


def matched_accuracy(table: Floats) -> float:
    """Accuracy under the best one-to-one matching of clusters to classes."""
    return float(
        table[scipy.optimize.linear_sum_assignment(table, maximize=True)].sum() / table.sum()
    )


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


def area_under_curve(evidence: Floats, is_positive: Flags) -> float:
    """The chance that a positive has more evidence than a negative, with ties counted half."""
    negatives = np.sort(evidence[~is_positive])
    below = sum(
        np.searchsorted(negatives, evidence[is_positive], side) for side in ("left", "right")
    )
    return float(np.mean(below) / 2 / len(negatives))


def matched_classes(table: Floats) -> Ints:
    """The class that each cluster is matched to, or -1."""
    classes = np.full(len(table), -1)
    rows, columns = scipy.optimize.linear_sum_assignment(table, maximize=True)
    classes[rows] = columns
    return classes


def classification(scores: Floats, labels: Ints) -> dict[str, float]:
    """`scores` has a column for each class. AUC is each class's against the rest, averaged."""
    is_right, present = scores.argmax(axis=1) == labels, np.unique(labels)
    found = {
        "accuracy": float(is_right.mean()),
        "balanced_accuracy": float(np.mean([is_right[labels == own].mean() for own in present])),
    }
    if len(present) < 2:
        return found
    areas = [area_under_curve(scores[:, own], labels == own) for own in present]
    return {"auc": float(np.mean(areas))} | found
