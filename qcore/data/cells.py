"""Turning cells into numbers and category codes. No cell's reading depends on another's."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qcore.arrays import Floats
from qcore.data.columns import category_key, name_key
from qcore.data.contracts import Notation
from qcore.errors import InputError

MISSING = frozenset({"", "?", "-", ".", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"})
_EXPONENT = r"([eE][+-]?[0-9]+)?"


@dataclass(frozen=True)
class Parsed:
    """NaN marks missing cells, and the unreadable ones that are treated as missing."""

    values: Floats
    unreadable: int = 0
    example: str = ""


def parse_numbers(cells: pa.Array, notation: Notation) -> Parsed:
    if not pa.types.is_string(cells.type):
        return Parsed(_floats(pc.cast(cells, pa.float64(), safe=False)))
    cells = pc.ascii_trim_whitespace(cells).fill_null("")
    mark = notation.decimal
    plain = pc.match_substring_regex(cells, f"^-?[0-9]+([{mark}][0-9]+)?{_EXPONENT}$")
    dotted = cells if mark == "." else pc.replace_substring(cells, mark, ".")
    values = _floats(pc.cast(pc.if_else(plain, dotted, None), pa.float64()))
    if plain.false_count == 0:
        return Parsed(values)
    rest = _parse_distinct(cells.filter(pc.invert(plain)), lambda text: _number(text, notation))
    values[np.isnan(values)] = rest.values
    return Parsed(values, rest.unreadable, rest.example)


def parse_categories(cells: pa.Array, categories: Sequence[str]) -> Parsed:
    codes = {category_key(category): code for code, category in enumerate(categories)}
    return _parse_distinct(as_text(cells), lambda text: codes.get(category_key(text)))


def as_text(cells: pa.Array) -> pa.Array:
    return pc.cast(cells, pa.string()).fill_null("")


def _floats(numbers: pa.Array) -> Floats:
    values: Floats = numbers.to_numpy(zero_copy_only=False, writable=True)
    return values


def _parse_distinct(cells: pa.Array, parse: Callable[[str], float | None]) -> Parsed:
    encoded = cells.dictionary_encode()
    texts, positions = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    values = np.array([parse(text) for text in texts], dtype=np.float64)
    unreadable = [i for i in np.flatnonzero(np.isnan(values)) if name_key(texts[i]) not in MISSING]
    example = texts[unreadable[0]] if unreadable else ""
    return Parsed(values[positions], int(np.isin(positions, unreadable).sum()), example)


def _number(text: str, notation: Notation) -> float | None:
    """A number in any usual spelling. With two readings, the stated decimal mark decides."""
    spelled = name_key(text).replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"[+-]?inf(inity)?", spelled):
        return float(spelled)
    readings = {}
    for mark, grouping in ((".", ","), (",", ".")):
        separator = f"[{grouping} '\N{RIGHT SINGLE QUOTATION MARK}]"
        whole = f"([0-9]*|[1-9][0-9]{{0,2}}({separator}[0-9]{{3}})+)"
        if re.fullmatch(f"[+-]?(?=[{mark}]?[0-9]){whole}([{mark}][0-9]*)?{_EXPONENT}", spelled):
            readings[mark] = float(re.sub(separator, "", spelled).replace(mark, "."))
    if len(set(readings.values())) < 2:
        return next(iter(readings.values()), None)
    if notation.stated or notation.decimal in spelled:
        return readings[notation.decimal]
    raise InputError(
        f"{text!r} could mean {readings['.']:g} or {readings[',']:g}. Say which with "
        "`data.format: {name: csv, decimal: '.'}` or `decimal: ','`."
    )
