"""Distances between rows that may have missing features."""

import numpy as np

from qcore.arrays import Floats, Ints

_CACHED_VALUES = 2**16


def nearest(rows: Floats, points: Floats) -> Ints:
    """Each row's nearest point, over the features that the row has."""
    owners, halves = np.empty(len(rows), dtype=np.int64), (points * points / 2).T
    step, lengths = max(_CACHED_VALUES // len(points), 256), halves.sum(axis=0)
    for start in range(0, len(rows), step):
        some = rows[start : start + step]
        if (missing := np.isnan(some)).any():
            closeness = np.where(missing, 0.0, some) @ points.T
            closeness -= ~missing @ halves
        else:
            closeness = some @ points.T
            closeness -= lengths
        closeness.argmax(axis=1, out=owners[start : start + step])
    return owners


def nearest_gaps(rows: Floats, points: Floats) -> Floats:
    gaps: Floats = np.nansum((rows - points[nearest(rows, points)]) ** 2, axis=1)
    return gaps


def mean_imputed(features: Floats) -> Floats:
    present = ~np.isnan(features)
    means = np.nansum(features, axis=0) / np.maximum(present.sum(axis=0), 1)
    return np.where(present, features, means)


def impute(rows: Floats, points: Floats) -> Floats:
    """Fill each row's missing features from its nearest point."""
    missing = np.isnan(rows)
    return np.where(missing, points[nearest(rows, points)], rows) if missing.any() else rows


def squared_distances(left: Floats, right: Floats) -> Floats:
    squares: Floats = (left * left).sum(axis=1)[:, None] + (right * right).sum(axis=1)
    return np.maximum(squares - 2 * left @ right.T, 0.0)
