"""What fitted models share: their file, and reading new records for them."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from numpy.typing import NDArray

from qcore.arrays import Floats
from qcore.data.columns import Schema
from qcore.data.contracts import DataFormat, Table
from qcore.data.in_memory import columns_of, table_of
from qcore.data.records import read_records
from qcore.errors import InputError, reading
from qcore.files import pack, unpack
from qcore.parts import Settings
from qcore.spec.data import DataSpec, format_for
from qcore.spec.part_fields import Named
from qcore.spec.validation import validate

Arrays = dict[str, NDArray[Any]]


class ModelHeader(Settings):
    table: Schema
    format: Annotated[DataFormat, Named(DataFormat)] | None = None


@dataclass(frozen=True)
class SavedModel(ABC):
    """Predicts on this machine. It holds nothing beyond what it was trained on."""

    kind: ClassVar[str]
    schema: Schema
    format: DataFormat | None

    @abstractmethod
    def predict(self, records: Any) -> NDArray[Any]:
        """For a file like the training one, a data frame, or an array of its columns."""

    @abstractmethod
    def predictions_csv(self, records: Any) -> bytes: ...

    @abstractmethod
    def _parts(self) -> tuple[ModelHeader, Arrays]: ...

    @classmethod
    @abstractmethod
    def _assembled(cls, settings: Callable[[Any], Any], arrays: Arrays) -> Self:
        """`settings` validates the file's header as the model that it is given."""

    def to_bytes(self) -> bytes:
        header, arrays = self._parts()
        return pack(
            self.kind, {"settings": header.model_dump(mode="json", exclude_none=True)}, arrays
        )

    @classmethod
    def from_bytes(cls, content: bytes, source: object = "the pickled model") -> Self:
        written, arrays = unpack(cls.kind, content, source=source)
        with reading(source):
            return cls._assembled(
                lambda header: validate(header, written["settings"], {(): str(source)}), arrays
            )

    def __reduce__(self) -> tuple[Any, ...]:
        # Circuits hold closures, so an estimator is copied or pickled through the file format.
        return self.from_bytes, (self.to_bytes(),)

    def _features(self, records: Any) -> Iterator[Floats]:
        features = Schema(columns=self.schema.columns)
        chunks = read_records(self._table(records), features, for_fitting=False)
        for warning in chunks.warnings:
            warnings.warn(warning, stacklevel=3)
        return (features.encode(chunk.values) for chunk in chunks)

    def _table(self, records: Any) -> Table:
        if isinstance(records, str | PathLike):
            # The training file's format and options, unless this file's ending says otherwise.
            own, found = self.format, format_for(path := Path(records))
            is_other = own and own.extensions and found and not isinstance(own, found)
            given = {"path": path, "format": None if is_other else own, "public": True}
            return validate(DataSpec, given).open(features=list(self.schema.columns))
        columns, names = columns_of(records), list(self.schema.columns)
        if hasattr(records, "columns"):
            return table_of(columns, origin="X")
        if len(columns) != len(names):
            raise InputError(f"X has {len(columns)} columns, and the model has {len(names)}.")
        return table_of(dict(zip(names, columns.values(), strict=True)), origin="X")
