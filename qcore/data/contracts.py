"""What a data format and a generator must supply."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal

from qcore.data.columns import Column
from qcore.parts import Part

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Notation:
    """The decimal mark of numbers written as text, and whether the user stated it."""

    decimal: Literal[".", ","] = "."
    stated: bool = False


@dataclass(frozen=True)
class Table:
    """Named columns. `batches(names)` streams those columns, as Arrow text or numbers.

    How one row is read must not depend on any other row. Reading may add to `warnings`.
    `hint` is advice for when a column is not found.
    """

    origin: str
    names: list[str]
    batches: Callable[[list[str]], Iterator[pa.RecordBatch]]
    notation: Notation = Notation()
    warnings: set[str] = field(default_factory=set)
    hint: str = ""


class Source(Part):
    """May know things about its tables in advance, which spares a job declaring them.

    These count as public knowledge, so they must never come from the records.
    """

    def columns(self) -> dict[str, Column]:
        return {}

    def label(self) -> str | None:
        return None

    def ignored(self) -> tuple[str, ...]:
        return ()


class DataFormat(Source):
    """Reads a file."""

    kind = "format"
    extensions: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def open(self, path: Path) -> Table: ...

    def open_unlabelled(self, path: Path, features: list[str]) -> Table:
        """New records for a model, which may have only these columns."""
        return self.open(path)


class Generator(Source):
    """Makes a table, the same one for the same options."""

    kind = "generator"

    @abstractmethod
    def table(self) -> Table: ...
