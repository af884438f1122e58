"""Delimited text."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from pydantic import Field

from qcore.data.contracts import Notation, Table
from qcore.errors import InputError
from qcore_plugins.formats.headers import (
    BLANK_ROWS,
    ROW_LABELS,
    TITLE_HINT,
    Encoded,
    Headed,
    nameless_column,
)

if TYPE_CHECKING:
    import pyarrow as pa

_DELIMITERS = ",;\t|"
_BLOCK_BYTES = 4 * 2**20
_LONGEST_LINE = 2**26


class _Shape(NamedTuple):
    names: list[str]
    width: int
    delimiter: str
    skipped_lines: int


class CsvFormat(Encoded, Headed):
    """Comma-, semicolon- or tab-separated text, gzipped or not."""

    name = "csv"
    extensions = (".csv", ".tsv", ".txt")

    delimiter: str | None = Field(default=None, min_length=1, max_length=1)
    decimal: Literal[".", ","] | None = None
    multiline: bool = False

    def open(self, path: Path) -> Table:
        skipped, first = self._first_line(path)
        delimiter = self._delimiter(path, first)
        with decoding(path):
            cells = _cells(first, delimiter)
        names, has_header = self._names(path, cells, f"line {skipped + 1}", delimiter=delimiter)
        shape = _Shape(names, max(len(names), len(cells)), delimiter, skipped + has_header)
        warnings: set[str] = set()
        batches = partial(self._batches, path, shape, warnings)
        decimal = self.decimal or ("," if delimiter == ";" else ".")
        notation = Notation(decimal, stated=bool(self.decimal))
        hint = TITLE_HINT if len(names) == 1 else ""
        return Table(
            str(path),
            names,
            batches,
            notation,
            warnings,
            hint,
            ids=(ROW_LABELS,) * (ROW_LABELS in names),
        )

    def open_unlabelled(self, path: Path, features: list[str]) -> Table:
        _, first = self._first_line(path)
        if self.names and len(_cells(first, self._delimiter(path, first))) == len(features):
            return self.model_copy(update={"names": tuple(features)}).open(path)
        return self.open(path)

    def _delimiter(self, path: Path, first_line: str) -> str:
        if self.names:
            # The first line may be a private record, which must not decide how others are read.
            return self.delimiter or ("\t" if ".tsv" in path.name.lower() else ",")
        return self.delimiter or max(_DELIMITERS, key=re.sub(r'"[^"]*"', "", first_line).count)

    def _first_line(self, path: Path) -> tuple[int, str]:
        """The first line with anything in it, and how many lines come before it."""
        import pyarrow as pa

        with decoding(path), io.TextIOWrapper(pa.input_stream(path), self.encoding) as text:
            for number, line in islice(
                enumerate(iter(partial(text.readline, _LONGEST_LINE), "")), self.skip_rows, None
            ):
                if line.strip(f'\ufeff \n"{_DELIMITERS}'):
                    return number, line.lstrip("\ufeff").rstrip("\n")
        raise InputError(f"{path} is empty.")

    def _batches(
        self, path: Path, shape: _Shape, warnings: set[str], wanted: list[str]
    ) -> Iterator[pa.RecordBatch]:
        import pyarrow as pa
        import pyarrow.csv

        names, width, delimiter, skip = shape
        ragged: list[pa.csv.InvalidRow] = []

        def on_ragged(row: pa.csv.InvalidRow) -> str:
            if not row.text.strip(f" {_DELIMITERS}"):
                return "skip"
            ragged.append(row)
            return "error"

        positions = [str(position) for position in range(width)]
        with decoding(path):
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
                    if not self.multiline:
                        _check_quotes(path, batch, delimiter)
                    nameless = batch.select(positions[len(names) :])
                    if nameless.num_columns and len(_without_blank_rows(nameless)):
                        raise nameless_column(path, len(names) + 1)
                    chosen = _without_blank_rows(batch).select([names.index(n) for n in wanted])
                    if len(chosen) < len(batch):
                        warnings.add(BLANK_ROWS)
                    yield chosen.rename_columns(wanted)
            except pa.ArrowInvalid:
                if not ragged:
                    raise
                raise InputError(
                    f"{path}, row {ragged[0].number}: {ragged[0].actual_columns} cells where "
                    f"{width} were expected. Mend the row, quoting any cell that holds "
                    f"{delimiter!r} with no space before the quote, "
                    f"or give the right `delimiter`. {TITLE_HINT}"
                ) from None


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def _without_blank_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    import pyarrow.compute as pc

    blank = True
    for column in batch.columns:
        blank = pc.and_(blank, pc.equal(pc.ascii_trim_whitespace(column), ""))
        if not pc.any(blank).as_py():
            return batch
    return batch.filter(pc.invert(blank))


def _check_quotes(path: Path, batch: pa.RecordBatch, delimiter: str) -> None:
    """An unclosed quote can swallow whole rows and still leave the right number of cells.

    A swallowed row leaves a full row's delimiters on the record's later lines.
    """
    import pyarrow.compute as pc

    if not any(re.search(rb"[\r\n]", column.buffers()[2] or b"") for column in batch.columns):
        return
    rows = pc.binary_join_element_wise(*batch.columns, delimiter)
    for row in rows.filter(pc.match_substring_regex(rows, r"[\r\n]")).to_pylist():
        first, *later = re.split(r"[\r\n]+", row)
        if sum(line.count(delimiter) for line in later) >= batch.num_columns - 1:
            raise InputError(
                f"{path}: a quote in the row {first[:60]!r} seems not to be closed, and takes in "
                "the next row. Mend it or, if the cell really spans lines, set `multiline: true`."
            )


@contextmanager
def decoding(path: Path) -> Iterator[None]:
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
