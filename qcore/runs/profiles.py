"""What each cluster looks like in the table's own columns and units, from the release alone."""

from typing import Any

import numpy as np

from qcore.arrays import Floats, Ints
from qcore.data.columns import Column, date_text
from qcore.learning.partition import memberships
from qcore.learning.projection import Cloud, principal_components
from qcore.privacy.coreset import ROUNDS, noise_of
from qcore.privacy.release import Release
from qcore.runs.outputs import Outputs
from qcore.runs.tables import rows_csv

# A profile is shown only if its 95% margin is within this share of each column's range.
_WIDEST_MARGIN = 0.1
_SHOWN_COLUMNS = 30
LITTLE_SIGNAL = (
    "There is too little signal at this epsilon: noise could account for what tells these "
    "clusters apart, so none is described. It takes a few hundred people for each cluster at "
    "epsilon 1, and more with many columns."
)


def describe_clusters(release: Release, labels: Ints, outputs: Outputs) -> None:
    coreset, schema = release.coreset, release.schema
    rounds = [read.multiplier for read in release.reads if read.purpose == "coreset"]
    # Each site's last round is the one that counts. Where there are several, take the noisiest.
    sigma = max(rounds[ROUNDS - 1 :: ROUNDS], default=0.0)
    size_noise, point_noise = noise_of(coreset, sigma)
    shares = memberships(labels, coreset.weights).T
    centres, sizes = (
        shares @ coreset.points,
        np.bincount(labels, coreset.weights).astype(np.float64),
    )
    # Features span 2, so two deviations are this share of a column's range.
    margins = np.sqrt(shares**2 @ point_noise**2)
    is_clear = margins <= _WIDEST_MARGIN
    if sigma and (len(centres) < 2 or not is_clear.any()):
        outputs.details["little_signal"] = LITTLE_SIGNAL
        outputs.notes.append(LITTLE_SIGNAL)
        return

    edges = np.cumsum([column.width for column in schema.columns.values()])[:-1]
    blocks = dict(zip(schema.columns, np.split(centres, edges, axis=1), strict=True))
    telling = sorted(blocks, key=lambda name: -Cloud.of(blocks[name], sizes).variances.sum())
    rows: list[dict[str, Any]] = []
    for cluster, size in enumerate(sizes):
        rows.append(
            {
                "cluster": cluster,
                "size": round(size),
                "size margin": round(2 * size_noise * np.count_nonzero(labels == cluster) ** 0.5),
                "noise": f"{margins[cluster]:.1%}",
            }
        )
        for name in telling:
            typical = _typical(schema.columns[name], blocks[name][cluster])
            rows[-1][f"{name} (column)" if name in rows[-1] else name] = (
                typical if is_clear[cluster] else "too noisy"
            )
    outputs.files["clusters.csv"] = rows_csv(rows)
    outputs.details["profiles"] = [dict(list(row.items())[: 4 + _SHOWN_COLUMNS]) for row in rows]
    cloud = Cloud.of(coreset.points, coreset.weights)
    places = cloud.offsets @ principal_components(cloud, 2).matrix
    outputs.details["map"] = np.c_[places, cloud.shares].round(4).tolist()


def _typical(column: Column, features: Floats) -> str | float:
    values = column.decode(features)
    if column.categories:
        return f"{column.categories[values.argmax()]} ({values.max():.0%})"
    if column.kind == "number":
        return float(f"{values[0]:.4g}")
    return date_text(values[0]) if column.kind == "date" else f"{values[0]:.0%} yes"
