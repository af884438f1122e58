"""What formats share: a header row that may be absent or lie under a title, and an encoding."""

import codecs
import re
from pathlib import Path

from pydantic import NonNegativeInt, field_validator

from qcore.data.columns import name_key
from qcore.data.contracts import DataFormat
from qcore.errors import HeaderlessError, InputError
from qcore.parts import problem

TITLE_HINT = "If lines stand above the header, skip them: `data.format: {skip_rows: 1}`."
ROW_LABELS = "(row)"
BLANK_ROWS = "Rows with only blank cells were skipped, and get no output."


class Encoded(DataFormat):
    encoding: str = "utf-8"

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            return codecs.lookup(encoding).name
        except LookupError:
            raise problem(f"unknown encoding {encoding!r}; try utf-8, utf-16 or cp1252") from None


class Headed(DataFormat):
    skip_rows: NonNegativeInt = 0
    names: tuple[str, ...] | None = None

    def _names(
        self, path: Path, cells: list[str], place: str, **options: str
    ) -> tuple[list[str], bool]:
        """The columns' names, and whether these cells of the first row are a header."""
        header = [cell.strip() for cell in cells]
        # A delimiter at the end of every line makes columns with no name and nothing in them.
        while header and not header[-1]:
            header.pop()
        if self.names:
            remaining = map(name_key, self.names)
            repeats_names = all(name_key(cell) in remaining for cell in header)
            return header if repeats_names else list(self.names), repeats_names
        # A first record taken for a header would be published with the schema.
        is_numbered = header[:2] == ["0", "1"] and header[:-1] == list(
            map(str, range(len(header) - 1))
        )
        if not is_numbered and any(
            re.fullmatch(r"[-+]?\d[\d.,:/ -]*([eE][-+]?\d+)?|\.\d+", name) for name in header
        ):
            error = HeaderlessError(
                f"{path}, {place} holds numbers, so it may be a record and not a header. Give the "
                "names with `data.format: {names: [...]}`, adding `skip_rows: 1` if it is a header."
            )
            error.columns, error.options = len(cells), options
            raise error
        if header[:1] == [""] and all(header[1:]):
            # As pandas and R write their row labels.
            return [ROW_LABELS, *header[1:]], True
        if "" in header:
            raise nameless_column(path, header.index("") + 1)
        return header, True


def nameless_column(path: Path, position: int) -> InputError:
    return InputError(
        f"{path}: column {position} has no name in the header. Name it, and list it in "
        f"`data.ignore` if it only numbers the rows. {TITLE_HINT}"
    )
