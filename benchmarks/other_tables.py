"""Untuned, label-free clustering at epsilon 1, beside non-private k-means on the same split.

Usage: other_tables.py [FILE ...]   Each file is a headerless numeric CSV with the label last.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_classification
from sklearn.metrics import normalized_mutual_info_score
from sklearn.preprocessing import minmax_scale

from qcore import PrivateQuantumClustering

SEEDS = [42, 123, 456, 789, 1011, 1213, 1415, 1617, 1819, 2021]


def tables():
    for path in map(Path, sys.argv[1:]):
        frame = pd.read_csv(path, header=None)
        yield path.stem, frame.iloc[:, :-1].to_numpy(float), pd.factorize(frame.iloc[:, -1])[0]
    blobs = [
        (3, 9, 1.5),
        (10, 5, 7),
        (12, 14, 7),
        (20, 3, 14),
        (20, 8, 12),
        (20, 14, 8),
        (20, 14, 12),
    ]
    for columns, k, spread in blobs:
        made = make_blobs(10_000, columns, centers=k, cluster_std=spread, random_state=100)
        yield f"blobs, spread {spread}", *made
    yield "unequal blobs", *make_blobs([15_000, 3000, 700, 700], 8, cluster_std=3, random_state=101)
    yield (
        "stretched",
        *make_classification(
            14_000,
            18,
            n_informative=7,
            n_classes=7,
            n_clusters_per_class=1,
            class_sep=2.2,
            random_state=102,
        ),
    )


def scores(X, y, k, seed):
    held_out = np.random.default_rng(seed).random(len(X)) < 0.2
    ours = PrivateQuantumClustering(k, public=True, bounds=(0, 1), seed=seed)
    for model in (ours, KMeans(k, n_init=10, random_state=seed)):
        yield normalized_mutual_info_score(
            y[held_out], model.fit(X[~held_out]).predict(X[held_out])
        )


if __name__ == "__main__":
    print("table                  rows  columns   k    NMI  k-means  ratio")
    for name, X, y in tables():
        k = y.max() + 1
        ours, peer = np.mean([list(scores(minmax_scale(X), y, k, seed)) for seed in SEEDS], axis=0)
        print(
            f"{name:20} {len(X):6} {X.shape[1]:8} {k:3} {ours:6.3f} {peer:8.3f} {ours / peer:6.2f}"
        )
