"""A job's data, opened once however many cells use it."""

import hashlib
from functools import cached_property

from qcore.data.layout import resolve_schema
from qcore.data.records import Records, read_records
from qcore.progress import SILENT, Progress
from qcore.spec.data import DataSpec


class Dataset:
    """Opening reads only the header of private data. The records are read on first use."""

    def __init__(self, data: DataSpec, progress: Progress = SILENT) -> None:
        self._path, self._progress = data.path, progress
        self.table = data.open()
        self.schema = resolve_schema(
            self.table,
            declared=data.declared,
            label=data.label_column,
            unit=data.unit,
            ignore=data.ignored,
            public=data.public,
        )
        self._undeclared = {n: c for n, c in self.schema.columns.items() if n not in data.declared}

    @property
    def notes(self) -> list[str]:
        """What was assumed about columns. On private data this follows from the header alone."""
        assumptions = {
            "numbers, with estimated bounds": [
                name for name, column in self.schema.columns.items() if column.needs_bounds
            ],
            "categories": [name for name, c in self._undeclared.items() if c.categories],
        }
        return [
            f"Undeclared columns were used as {kind}: {', '.join(names[:8])}"
            + (", ..." if len(names) > 8 else ".")
            for kind, names in assumptions.items()
            if names
        ]

    @cached_property
    def records(self) -> Records:
        return read_records(self.table, self.schema, self._progress)

    @cached_property
    def known_by(self) -> tuple[str, ...]:
        """Marks by which the ledger recognises the data, under any name and any schema."""
        marks = [self.records.feature_fingerprint]
        if self._path and self._path.is_file():
            with self._path.open("rb") as stream:
                marks.append(hashlib.file_digest(stream, "sha256").hexdigest())
        elif not self._path:
            marks.append(self._cells_digest())
        return tuple(marks)

    def _cells_digest(self) -> str:
        """Of the cells as given, whatever is declared of them and whatever their columns' names."""
        digests = {name: hashlib.sha256() for name in self.table.names}
        for batch in self.table.batches(self.table.names):
            for name, digest in digests.items():
                digest.update(batch.select([name]).rename_columns([""]).serialize())
        return hashlib.sha256(b"".join(sorted(d.digest() for d in digests.values()))).hexdigest()


class Datasets:
    def __init__(self, progress: Progress = SILENT) -> None:
        self._progress = progress
        self._open: dict[str, Dataset] = {}

    def __getitem__(self, data: DataSpec) -> Dataset:
        key = data.model_dump_json(exclude={"name", "version", "holdout", "features"})
        if key not in self._open:
            self._open[key] = Dataset(data, self._progress)
        return self._open[key]
