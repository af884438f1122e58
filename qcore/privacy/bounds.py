"""Private bounds for numeric columns that the job leaves open.

A histogram over powers of two finds each column's magnitude, and an even histogram closes in on
where its values lie. The mean and spread within that window then give the bounds, which puts the
columns on a common scale more precisely than bin edges could.
"""

from collections.abc import Callable, Iterator

import numpy as np

from qcore.arrays import Floats, Ints
from qcore.data.records import Records
from qcore.privacy.sums import Contributions, Meter, NoisySum

_POWERS = 2.0 ** np.arange(-30, 64)
_MAGNITUDE_EDGES = np.concatenate([-_POWERS[::-1], _POWERS])
_EVEN_BINS = 16
# A bin counts if it stands this many sigmas above zero. One false power of two would ruin a
# column, whereas a false even bin only widens its window.
_MAGNITUDE_SIGMAS, _EVEN_SIGMAS = 4.5, 3.0
_DEVIATIONS = 4.0


def estimate_bounds(
    records: Records, weights: Floats, meter: Meter, *, share: float
) -> dict[str, tuple[float, float]]:
    columns = {name: c for name, c in records.schema.columns.items() if c.needs_bounds}

    def read(
        statistic: Callable[[Floats], tuple[Ints, Floats]], shape: tuple[int, int], part: float
    ) -> NoisySum:
        def contributions() -> Iterator[Contributions]:
            for chunk in records:
                values = [column.on_scale(chunk.values[name]) for name, column in columns.items()]
                places, vectors = statistic(np.stack(values, axis=1))
                yield Contributions(places, vectors / np.sqrt(shape[1]), weights[chunk.rows])

        return meter.noisy_sum(contributions(), shape=shape, share=share * part, purpose="bounds")

    def occupied(edges: Floats, sigmas: float, part: float) -> Floats:
        """For each column, from the first to the last bin that counts, or else the fullest."""

        def histogram(values: Floats) -> tuple[Ints, Floats]:
            pairs = zip(edges, values.T, strict=True)
            bins = [np.searchsorted(own[1:-1], cells, "right") for own, cells in pairs]
            return np.stack(bins, axis=1), np.isfinite(values) * 1.0

        counts = read(histogram, (edges.shape[1] - 1, len(columns)), part)
        full = counts.values >= np.minimum(sigmas * counts.sigma + 1e-9, counts.values.max(axis=0))
        ends = np.stack([full.argmax(axis=0), len(full) - full[::-1].argmax(axis=0)], axis=1)
        return np.take_along_axis(edges, ends, axis=1).T

    low, high = occupied(np.tile(_MAGNITUDE_EDGES, (len(columns), 1)), _MAGNITUDE_SIGMAS, 0.3)
    low, high = occupied(np.linspace(low, high, _EVEN_BINS + 1, axis=1), _EVEN_SIGMAS, 0.25)
    centre, reach = (low + high) / 2, (high - low) / 2

    def spread_about(centre: Floats, part: float) -> tuple[Floats, Floats]:
        """The mean, and the mean distance from `centre`, of values clipped to within reach."""

        def moments(values: Floats) -> tuple[Ints, Floats]:
            offsets = np.clip((values - centre) / reach, -1, 1)
            present = ~np.isnan(values)
            entries = np.nan_to_num(np.hstack([offsets, 2 * np.abs(offsets) - 1, present]))
            return np.zeros((len(values), 1), dtype=np.int64), entries

        sums = read(moments, (1, 3 * len(columns)), part)
        offsets, distances, counts = sums.values.reshape(3, -1)
        counts = np.maximum(counts, 3 * sums.sigma + 1e-9)
        deviation = np.clip((distances / counts + 1) / 2, sums.sigma / counts + 0.01, 1)
        return centre + reach * np.clip(offsets / counts, -1, 1), reach * deviation

    centre, _ = spread_about(centre, 0.1)
    centre, deviation = spread_about(centre, 0.35)
    bounds = {}
    for (name, column), middle, half in zip(
        columns.items(), centre, _DEVIATIONS * deviation, strict=True
    ):
        if column.scale == "log":
            # Noise must not carry a logarithm past what a float can hold.
            middle, half = np.clip(middle, -600, 600), min(half, 100)
        ends = column.off_scale(np.array([middle - half, middle + half]))
        bounds[name] = (float(ends[0]), float(ends[1]))
    return bounds
