"""Distances between rows that may have missing features."""

import numpy as np

from qcore.arrays import Floats, Ints


def nearest(rows: Floats, points: Floats) -> Ints:
    """Each row's nearest point, over the features that the row has."""
    missing = np.isnan(rows)
    if missing.any():
        closeness = np.where(missing, 0.0, rows) @ points.T
        closeness -= ~missing @ (points * points / 2).T
    else:
        closeness = rows @ points.T
        closeness -= (points * points / 2).sum(axis=1)
    owners: Ints = closeness.argmax(axis=1)
    return owners


def impute(rows: Floats, points: Floats) -> Floats:
    """Fill each row's missing features from its nearest point."""
    missing = np.isnan(rows)
    return np.where(missing, points[nearest(rows, points)], rows) if missing.any() else rows


def squared_distances(left: Floats, right: Floats) -> Floats:
    squares: Floats = (left * left).sum(axis=1)[:, None] + (right * right).sum(axis=1)
    return np.maximum(squares - 2 * left @ right.T, 0.0)
