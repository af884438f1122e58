"""A fitted clustering as a file, and its use on new records."""

import warnings
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from qcore.arrays import Ints
from qcore.data.columns import Schema
from qcore.data.contracts import DataFormat, Table
from qcore.data.in_memory import columns_of, table_of
from qcore.data.records import read_records
from qcore.errors import InputError
from qcore.files import pack, unpack
from qcore.learning.clustering import ClusterModel
from qcore.learning.contracts import Grouping
from qcore.learning.projection import Projection
from qcore.parts import Settings
from qcore.runs.assembly import exact_similarity
from qcore.spec.data import DataSpec
from qcore.spec.job import CircuitSpec
from qcore.spec.part_fields import Named
from qcore.spec.validation import validate

_KIND = "clustering model"


class _Header(Settings):
    table: Schema
    circuit: CircuitSpec
    format: Annotated[DataFormat, Named(DataFormat)] | None = None
    power: int


@dataclass(frozen=True)
class SavedModel:
    """Assigns records to clusters, on this machine. It holds nothing beyond its release."""

    schema: Schema
    circuit: CircuitSpec
    model: ClusterModel
    format: DataFormat | None = None

    def predict(self, records: Any) -> Ints:
        """Clusters for a file like the training one, a data frame, or an array of its columns."""
        features = Schema(columns=self.schema.columns)
        chunks = read_records(self._table(records), features, for_fitting=False)
        for warning in chunks.warnings:
            warnings.warn(warning, stacklevel=2)
        return np.concatenate([self.model.assign(features.encode(c.values)) for c in chunks])

    def _table(self, records: Any) -> Table:
        if isinstance(records, str | PathLike):
            path = Path(records)
            given = {"path": path, "format": self.format, "public": True}
            return validate(DataSpec, given).open(features=list(self.schema.columns))
        columns, names = columns_of(records), list(self.schema.columns)
        if hasattr(records, "columns"):
            return table_of(columns, origin="X")
        if len(columns) != len(names):
            raise InputError(f"X has {len(columns)} columns, and the model has {len(names)}.")
        return table_of(dict(zip(names, columns.values(), strict=True)), origin="X")

    def to_bytes(self) -> bytes:
        model, grouping = self.model, self.model.grouping
        header = _Header(
            table=self.schema, circuit=self.circuit, format=self.format, power=grouping.power
        )
        arrays = {
            "weights": model.weights,
            "points": model.points,
            "projection": model.projection.matrix,
            "projection_offset": model.projection.offset,
            "point_clusters": grouping.labels,
            "coefficients": grouping.coefficients,
            "offsets": grouping.offsets,
        }
        return pack(_KIND, {"settings": header.model_dump(mode="json", exclude_none=True)}, arrays)

    @classmethod
    def from_bytes(cls, content: bytes, *, source: object) -> "SavedModel":
        written, arrays = unpack(_KIND, content, source=source)
        header = validate(_Header, written["settings"], {(): str(source)})
        projection = Projection(arrays["projection"], arrays["projection_offset"])
        grouping = Grouping(
            arrays["point_clusters"], arrays["coefficients"], arrays["offsets"], header.power
        )
        similarity = exact_similarity(header.circuit, len(projection.offset), seed=0)
        model = ClusterModel(similarity, arrays["weights"], arrays["points"], projection, grouping)
        return cls(header.table, header.circuit, model, header.format)

    def __reduce__(self) -> tuple[Any, ...]:
        # Templates hold closures, so an estimator is copied or pickled through the file format.
        return _restore, (self.to_bytes(),)


def _restore(content: bytes) -> SavedModel:
    return SavedModel.from_bytes(content, source="the pickled model")


def load_model(path: str | PathLike[str], cell: int = 0) -> SavedModel:
    """Open a model.npz, or that of one cell of a run folder."""
    given = Path(path)
    places = [given, *(given / top / f"cells/{cell}/model.npz" for top in ("", "private"))]
    for place in places:
        if place.is_file():
            return SavedModel.from_bytes(place.read_bytes(), source=place)
    raise InputError(f"{given} is neither a model nor a run with a model in cell {cell}.")
