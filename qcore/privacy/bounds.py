"""Private bounds for numeric columns that the job leaves open.

A histogram over powers of two finds each column's magnitude, and two even histograms then close
in on where its values lie.
"""

from collections.abc import Iterator

import numpy as np

from qcore.arrays import Floats
from qcore.data.records import Records
from qcore.privacy.sums import Contributions, Meter

_POWERS = 2.0 ** np.arange(-30, 64)
_MAGNITUDE_EDGES = np.concatenate([-_POWERS[::-1], _POWERS])
_EVEN_BINS = 12
_STAGES = 3
# A bin counts if it stands this many sigmas above zero. One false power of two would ruin a
# column, whereas a false even bin only widens it.
_MAGNITUDE_SIGMAS, _EVEN_SIGMAS = 4.5, 2.5


def estimate_bounds(
    records: Records, weights: Floats, meter: Meter, *, share: float
) -> dict[str, tuple[float, float]]:
    columns = {name: c for name, c in records.schema.columns.items() if c.needs_bounds}
    edges = np.tile(_MAGNITUDE_EDGES, (len(columns), 1))
    # A row falls into one bin of every column.
    mass = len(columns) ** -0.5

    def histograms(edges: Floats) -> Iterator[Contributions]:
        for chunk in records:
            values = np.array([c.on_scale(chunk.values[name]) for name, c in columns.items()])
            bins = [
                np.searchsorted(e[1:-1], v, "right") for e, v in zip(edges, values, strict=True)
            ]
            present = np.ascontiguousarray(np.isfinite(values).T)
            yield Contributions(np.stack(bins, axis=1), present * mass, weights[chunk.rows])

    for stage in range(_STAGES):
        counts = meter.noisy_sum(
            histograms(edges),
            shape=(edges.shape[1] - 1, len(columns)),
            share=share / _STAGES,
            purpose="bounds",
        )
        threshold = counts.sigma * (_EVEN_SIGMAS if stage else _MAGNITUDE_SIGMAS)
        ranges = [_occupied(*pair, threshold) for pair in zip(edges, counts.values.T, strict=True)]
        edges = np.array([np.linspace(*ends, _EVEN_BINS + 1) for ends in ranges])

    bounds = {}
    for (name, column), (low, high) in zip(columns.items(), ranges, strict=True):
        # The thin tails beyond the last bin that counted.
        margin = (high - low) / _EVEN_BINS
        ends = np.array([low - margin, high + margin])
        low, high = column.off_scale(np.clip(ends, -700, 700) if column.scale == "log" else ends)
        bounds[name] = (float(low), float(max(high, np.nextafter(low, np.inf))))
    return bounds


def _occupied(edges: Floats, counts: Floats, threshold: float) -> tuple[float, float]:
    """From the first to the last bin above the threshold; failing that, the fullest bin."""
    occupied = np.flatnonzero(counts >= min(max(threshold, 1e-9), counts.max()))
    return edges[occupied[0]], edges[occupied[-1] + 1]
