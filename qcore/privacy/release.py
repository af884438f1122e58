"""The release: all that is ever learned from the records, and what it cost."""

from dataclasses import asdict, dataclass
from typing import Literal

import numpy as np

from qcore.data.columns import Schema
from qcore.data.records import Records
from qcore.data.spool import Spool
from qcore.files import pack, unpack
from qcore.privacy.accounting import Read, calibrate, epsilon_of, round_up
from qcore.privacy.bounds import estimate_bounds
from qcore.privacy.coreset import Coreset, count_labels, grow_coreset, on_grid
from qcore.privacy.randomness import Randomness, SecretRandomness
from qcore.privacy.sums import Meter
from qcore.privacy.units import held_out_rows, row_weights
from qcore.progress import SILENT, Progress

_BOUNDS_SHARE, _LABELS_SHARE = 0.15, 0.1


@dataclass(frozen=True)
class Recipe:
    """The mechanism's settings. With no epsilon, no noise is added and nothing is promised."""

    epsilon: float | None
    delta: float
    holdout: float
    max_points: int
    labels: bool

    def planned_reads(self) -> list[Read]:
        """One read that costs as much as all the mechanism's reads together."""
        return [Read("release", calibrate(self.epsilon, self.delta))] if self.epsilon else []


@dataclass(frozen=True)
class Release:
    schema: Schema
    coreset: Coreset
    reads: list[Read]
    delta: float
    guarantee: Literal["differential privacy", "simulated", "none"]

    @property
    def epsilon(self) -> float | None:
        return round_up(epsilon_of(self.reads, self.delta)) if self.reads else None

    def to_bytes(self) -> bytes:
        header = {
            "schema": self.schema.model_dump(mode="json", exclude_defaults=True),
            "reads": [asdict(read) for read in self.reads],
            "epsilon": self.epsilon,
            "delta": self.delta,
            "guarantee": self.guarantee,
            "label_sigma": self.coreset.label_sigma,
        }
        arrays = {k: v for k, v in vars(self.coreset).items() if isinstance(v, np.ndarray)}
        return pack("coreset release", header, arrays)

    @classmethod
    def from_bytes(cls, content: bytes, *, source: object) -> "Release":
        header, arrays = unpack("coreset release", content, source=source)
        return cls(
            schema=Schema.model_validate(header["schema"]),
            coreset=Coreset(label_sigma=header["label_sigma"], **arrays),
            reads=[Read(**read) for read in header["reads"]],
            delta=header["delta"],
            guarantee=header["guarantee"],
        )


def make_release(
    records: Records, recipe: Recipe, randomness: Randomness, progress: Progress = SILENT
) -> Release:
    planned = recipe.planned_reads()
    meter = Meter(planned[0].multiplier if planned else None, randomness)
    weights = row_weights(records)
    weights[held_out_rows(records, recipe.holdout, randomness.secret)] = 0.0

    schema, share = records.schema, 1.0 - _LABELS_SHARE * recipe.labels
    if any(column.needs_bounds for column in schema.columns.values()):
        schema = schema.with_bounds(estimate_bounds(records, weights, meter, share=_BOUNDS_SHARE))
        share -= _BOUNDS_SHARE

    rows = Spool()
    for chunk in records:
        used = weights[chunk.rows] > 0
        features = on_grid(schema.encode(chunk.values)[used]).astype(np.float32)
        rows.append(features, chunk.labels[used], weights[chunk.rows][used])
    coreset = grow_coreset(
        rows,
        meter,
        width=schema.width,
        share=share,
        max_points=recipe.max_points,
        labelled=recipe.labels,
        progress=progress,
    )
    if recipe.labels:
        classes = len(schema.classes)
        coreset = count_labels(rows, coreset, meter, classes=classes, share=_LABELS_SHARE)

    if not meter.reads:
        return Release(schema, coreset, [], recipe.delta, "none")
    is_real = isinstance(randomness, SecretRandomness)
    return Release(
        schema,
        coreset,
        meter.reads,
        recipe.delta,
        "differential privacy" if is_real else "simulated",
    )
