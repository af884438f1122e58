"""Delimited text."""

from __future__ import annotations

import codecs
import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import Field, NonNegativeInt, field_validator

from qcore.data.contracts import DataFormat, Notation, Table
from qcore.errors import InputError
from qcore.parts import problem

if TYPE_CHECKING:
    import pyarrow as pa

_DELIMITERS = ",;\t|"
_BLOCK_BYTES = 4 * 2**20
_TITLE_HINT = "If lines stand above the header, skip them: `data.format: {skip_rows: 1}`."


class CsvFormat(DataFormat):
    """Comma-, semicolon- or tab-separated text, gzipped or not."""

    name = "csv"
    extensions = (".csv", ".tsv", ".txt")

    delimiter: str | None = Field(default=None, min_length=1, max_length=1)
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8"
    skip_rows: NonNegativeInt = 0
    names: tuple[str, ...] | None = None

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            return codecs.lookup(encoding).name
        except LookupError:
            raise problem(f"unknown encoding {encoding!r}; try utf-8, utf-16 or cp1252") from None

    def open(self, path: Path) -> Table:
        skipped, first = self._first_line(path)
        delimiter = self.delimiter or max(_DELIMITERS, key=lambda d: len(_cells(first, d)))
        names = list(self.names or (cell.strip() for cell in _cells(first, delimiter)))
        # A delimiter at the end of every line makes columns with no name and nothing in them.
        while names and not names[-1]:
            names.pop()
        if not self.names:
            _check_header(path, names, line=skipped + 1)
        width = max(len(names), len(_cells(first, delimiter)))
        batches = partial(self._batches, path, names, width, delimiter, skipped + (not self.names))
        if len(names) == 1:
            # It may be a title. The rows below say so more clearly than a missing column would.
            next(batches(names), None)
        decimal = self.decimal or ("," if delimiter == ";" else ".")
        return Table(str(path), names, batches, Notation(decimal, stated=bool(self.decimal)))

    def _first_line(self, path: Path) -> tuple[int, str]:
        """The first line with anything in it, and how many lines come before it."""
        import pyarrow as pa

        with _reading(path), io.TextIOWrapper(pa.input_stream(path), self.encoding) as text:
            for number, line in islice(enumerate(text), self.skip_rows, None):
                if line.strip(f'\ufeff \n"{_DELIMITERS}'):
                    return number, line.lstrip("\ufeff").rstrip("\n")
        raise InputError(f"{path} is empty.")

    def _batches(
        self, path: Path, names: list[str], width: int, delimiter: str, skip: int, wanted: list[str]
    ) -> Iterator[pa.RecordBatch]:
        import pyarrow as pa
        import pyarrow.csv

        ragged: list[pa.csv.InvalidRow] = []

        def on_ragged(row: pa.csv.InvalidRow) -> str:
            if not row.text.strip(f" {_DELIMITERS}"):
                return "skip"
            ragged.append(row)
            return "error"

        positions = [str(position) for position in range(width)]
        with _reading(path):
            try:
                for batch in pa.csv.open_csv(
                    pa.input_stream(path),
                    pa.csv.ReadOptions(
                        column_names=positions,
                        skip_rows=skip,
                        encoding=self.encoding,
                        block_size=_BLOCK_BYTES,
                        use_threads=False,
                    ),
                    pa.csv.ParseOptions(
                        delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_ragged
                    ),
                    pa.csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.string())),
                ):
                    _check_quotes(path, batch, delimiter)
                    nameless = batch.select(positions[len(names) :])
                    if nameless.num_columns and len(_without_blank_rows(nameless)):
                        raise _nameless_column(path, len(names) + 1)
                    chosen = _without_blank_rows(batch).select([names.index(n) for n in wanted])
                    yield chosen.rename_columns(wanted)
            except pa.ArrowInvalid:
                if not ragged:
                    raise
                raise InputError(
                    f"{path}, row {ragged[0].number}: {ragged[0].actual_columns} cells where "
                    f"{width} were expected. Mend the row, quoting any cell that holds "
                    f"{delimiter!r}. {_TITLE_HINT}"
                ) from None


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def _nameless_column(path: Path, position: int) -> InputError:
    return InputError(
        f"{path}: column {position} has no name in the header. Name it, and list it in "
        f"`data.ignore` if it only numbers the rows. {_TITLE_HINT}"
    )


def _check_header(path: Path, names: list[str], *, line: int) -> None:
    """A first record taken for a header would be published with the schema."""
    if "" in names:
        raise _nameless_column(path, names.index("") + 1)
    numbered = names[:2] == ["0", "1"] and names[:-1] == [str(n) for n in range(len(names) - 1)]
    if not numbered and any(re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", name) for name in names):
        raise InputError(
            f"{path}, line {line} holds numbers, so it may be a record and not a header. Give "
            "the names with `data.format: {names: [...]}`, adding `skip_rows: 1` if it is a header."
        )


def _without_blank_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    import pyarrow.compute as pc

    blank = True
    for column in batch.columns:
        blank = pc.and_(blank, pc.equal(pc.ascii_trim_whitespace(column), ""))
        if not pc.any(blank).as_py():
            return batch
    return batch.filter(pc.invert(blank))


def _check_quotes(path: Path, batch: pa.RecordBatch, delimiter: str) -> None:
    """An unclosed quote can swallow whole rows and still leave the right number of cells."""
    import pyarrow.compute as pc

    for column in batch.columns:
        if not re.search(rb"[\r\n]", column.buffers()[2] or b""):
            continue
        for cell in column.filter(pc.match_substring_regex(column, r"[\r\n]")).to_pylist():
            if batch.num_columns - 1 <= cell.count(delimiter) and any(
                line.count(delimiter) == batch.num_columns - 1 for line in cell.splitlines()[1:]
            ):
                raise InputError(
                    f"{path}: the quote before {cell[:40]!r} is not closed, and takes in the "
                    "rows after it. Close or remove it."
                )


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, csv.Error) as error:
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise InputError(
                f"{path} is not in the expected text encoding. Name the one it has, as in "
                "`data.format: {encoding: cp1252}` or `{encoding: utf-16}`."
            ) from None
        raise InputError(f"{path} cannot be read: {error}") from None
