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
from typing import TYPE_CHECKING, Literal, NamedTuple

from pydantic import Field, NonNegativeInt, field_validator

from qcore.data.columns import name_key
from qcore.data.contracts import DataFormat, Notation, Table
from qcore.errors import InputError
from qcore.parts import problem

if TYPE_CHECKING:
    import pyarrow as pa

_DELIMITERS = ",;\t|"
_BLOCK_BYTES = 4 * 2**20
_TITLE_HINT = "If lines stand above the header, skip them: `data.format: {skip_rows: 1}`."


class _Shape(NamedTuple):
    names: list[str]
    width: int
    delimiter: str
    skipped_lines: int


class CsvFormat(DataFormat):
    """Comma-, semicolon- or tab-separated text, gzipped or not."""

    name = "csv"
    extensions = (".csv", ".tsv", ".txt")

    delimiter: str | None = Field(default=None, min_length=1, max_length=1)
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8"
    skip_rows: NonNegativeInt = 0
    names: tuple[str, ...] | None = None
    multiline: bool = False

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            return codecs.lookup(encoding).name
        except LookupError:
            raise problem(f"unknown encoding {encoding!r}; try utf-8, utf-16 or cp1252") from None

    def open(self, path: Path) -> Table:
        skipped, first = self._first_line(path)
        delimiter = self._delimiter(path, first)
        cells = [cell.strip() for cell in _cells(first, delimiter)]
        header = list(cells)
        # A delimiter at the end of every line makes columns with no name and nothing in them.
        while header and not header[-1]:
            header.pop()
        remaining = map(name_key, self.names or ())
        repeats_names = all(name_key(cell) in remaining for cell in header)
        has_header = not self.names or repeats_names
        names = header if has_header else list(self.names or ())
        if not self.names:
            _check_header(path, names, line=skipped + 1)
        shape = _Shape(names, max(len(names), len(cells)), delimiter, skipped + has_header)
        warnings: set[str] = set()
        batches = partial(self._batches, path, shape, warnings)
        decimal = self.decimal or ("," if delimiter == ";" else ".")
        notation = Notation(decimal, stated=bool(self.decimal))
        hint = _TITLE_HINT if len(names) == 1 else ""
        return Table(str(path), names, batches, notation, warnings, hint)

    def open_unlabelled(self, path: Path, features: list[str]) -> Table:
        _, first = self._first_line(path)
        if self.names and len(_cells(first, self._delimiter(path, first))) == len(features):
            return self.model_copy(update={"names": tuple(features)}).open(path)
        return self.open(path)

    def _delimiter(self, path: Path, first_line: str) -> str:
        if self.names:
            # The first line may be a private record, which must not decide how others are read.
            return self.delimiter or ("\t" if ".tsv" in path.name.lower() else ",")
        return self.delimiter or max(_DELIMITERS, key=lambda d: len(_cells(first_line, d)))

    def _first_line(self, path: Path) -> tuple[int, str]:
        """The first line with anything in it, and how many lines come before it."""
        import pyarrow as pa

        with _reading(path), io.TextIOWrapper(pa.input_stream(path), self.encoding) as text:
            for number, line in islice(enumerate(text), self.skip_rows, None):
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
                    if not self.multiline:
                        _check_quotes(path, batch, delimiter)
                    nameless = batch.select(positions[len(names) :])
                    if nameless.num_columns and len(_without_blank_rows(nameless)):
                        raise _nameless_column(path, len(names) + 1)
                    chosen = _without_blank_rows(batch).select([names.index(n) for n in wanted])
                    if len(chosen) < len(batch):
                        warnings.add("Rows with only blank cells were skipped, and get no output.")
                    yield chosen.rename_columns(wanted)
            except pa.ArrowInvalid:
                if not ragged:
                    raise
                raise InputError(
                    f"{path}, row {ragged[0].number}: {ragged[0].actual_columns} cells where "
                    f"{width} were expected. Mend the row, quoting any cell that holds "
                    f"{delimiter!r}, or give the right `delimiter`. {_TITLE_HINT}"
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
