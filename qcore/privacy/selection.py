"""Choosing columns by their variance, or by their association with the label."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from qcore.arrays import Floats
from qcore.data.columns import Schema
from qcore.data.records import NO_LABEL, Records
from qcore.privacy.sums import Contributions, Meter

Criterion = Literal["variance", "association"]


def select_columns(
    records: Records,
    schema: Schema,
    weights: Floats,
    meter: Meter,
    *,
    criterion: Criterion,
    count: int,
    share: float,
) -> Schema:
    """One read gives each class's size, and each feature's sum and sum of squares."""
    width, by_class = schema.width, criterion == "association"
    scale = (2.2 * width) ** -0.5
    size_scale = (1 - 2 * width * scale**2) ** 0.5

    def contributions() -> Iterator[Contributions]:
        for chunk in records:
            features = np.nan_to_num(schema.encode(chunk.values))
            sizes = np.full((len(features), 1), size_scale)
            vectors = np.hstack([scale * features, scale * (2 * features**2 - 1), sizes])
            counted = weights[chunk.rows] * ((chunk.labels != NO_LABEL) | (not by_class))
            yield Contributions(np.maximum(chunk.labels * by_class, 0)[:, None], vectors, counted)

    shape = (len(schema.classes) if by_class else 1, 2 * width + 1)
    released = meter.noisy_sum(contributions(), shape=shape, share=share, purpose="selection")
    sizes = np.maximum(released.values[:, -1:] / size_scale, 1 + 3 * released.sigma / size_scale)
    sums, squares = released.values[:, :width] / scale, released.values[:, width:-1] / scale
    total, means = sizes.sum(), sums.sum(axis=0) / sizes.sum()
    scores = (squares.sum(axis=0) / total + 1) / 2 - means**2
    if by_class:
        # The share of the variance that lies between classes: for two, the squared correlation.
        noise = released.sigma / scale / total
        between = (sizes * (sums / sizes - means) ** 2).sum(axis=0) / total
        scores = between / (np.maximum(scores, 0) + 3 * noise + 1e-6)
    starts = np.cumsum([0, *(column.width for column in schema.columns.values())])[:-1]
    best = np.argsort(-np.maximum.reduceat(scores, starts), kind="stable")[:count]
    columns = list(schema.columns.items())
    return schema.with_columns(dict(columns[index] for index in sorted(best)))
