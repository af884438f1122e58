"""Matching a job's declarations to a table's columns."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from qcore.data.cells import MISSING, Tally, as_text, parse_numbers
from qcore.data.columns import MAX_FEATURES, Column, Schema, category_key, name_key
from qcore.data.contracts import Table
from qcore.errors import InputError, suggest

_MOST_FOUND_CATEGORIES = 500
_OPEN = Column()


def find_column(table: Table, name: str, *, role: str) -> str:
    """The table's own spelling of `name`."""
    found = table.spellings.get(name_key(name), [])
    if not found:
        raise InputError(
            f"{table.origin} has no column {name!r}, which {role} names. "
            f"{suggest(name, table.names)} {table.hint}".strip()
        )
    if len(found) > 1:
        raise InputError(f"{table.origin} has {len(found)} columns called {name!r}. Rename one.")
    return found[0]


def resolve_schema(
    table: Table,
    *,
    declared: dict[str, Column],
    label: str | None,
    unit: str | None,
    ignore: Iterable[str],
    public: bool,
    evenly: int | None = None,
    most: int = MAX_FEATURES,
) -> Schema:
    """Every column that is not the label, the unit or ignored is a feature.

    Undeclared columns of public data are read from the records. Those of private data are
    numbers with open bounds, and no record is read here. `evenly` keeps that many columns, at even
    steps through the table.
    """
    if table.names_fault and not public:
        raise InputError(f"{table.origin}: {table.names_fault}")
    left_out = {find_column(table, name, role="data.ignore") for name in ignore} | {table.id}
    if unit:
        left_out.add(find_column(table, unit, role="data.unit"))
    label_column = label and find_column(table, label, role="data.label")
    known = {find_column(table, n, role="data.columns"): column for n, column in declared.items()}
    used = [find_column(table, n, role="the header") for n in table.names if n not in left_out]
    features = [name for name in used if name != label_column]
    if evenly and evenly < len(features):
        features = [features[step * len(features) // evenly] for step in range(evenly)]
    _require_features(table, len(features), most)
    if table.undeclared:
        known = dict.fromkeys(features, table.undeclared) | known
    if public:
        open_ended = [
            name
            for name in [*features, label_column]
            if name and known.get(name, _OPEN).needs_bounds
        ]
        known |= _survey(table, open_ended, known, label_column)
    schema = Schema(
        columns={name_key(n): known.get(n, _OPEN) for n in features},
        label=label and name_key(label),
        classes=(known[label_column].categories or ()) if label_column else (),
        unit=unit and name_key(unit),
    )
    _require_features(table, schema.width, most)
    return schema


def _require_features(table: Table, count: int, most: int) -> None:
    if not 1 <= count <= most:
        raise InputError(
            f"{table.origin} gives {count:,} features, counting one for each category; a job takes "
            f"1 to {most:,}. Keep fewer with `data.features`, or list some in `data.ignore`."
        )


@dataclass
class _Seen:
    numbers: int = 0
    tally: Tally = field(default_factory=Tally)
    low: float = np.inf
    high: float = -np.inf
    distinct: set[str] = field(default_factory=set)


def _survey(
    table: Table, names: list[str], declared: dict[str, Column], label: str | None
) -> dict[str, Column]:
    """Bounds or categories of public columns. One that holds mostly numbers is numeric."""
    if not names:
        return {}
    seen = {name: _Seen() for name in names}
    for batch in table.batches(names):
        for name, so_far in seen.items():
            if len(so_far.distinct) <= _MOST_FOUND_CATEGORIES:
                texts = as_text(batch[name].unique()[: 8 * _MOST_FOUND_CATEGORIES]).to_pylist()
                so_far.distinct |= set(map(category_key, texts)) - MISSING
            if name == label:
                continue
            values = parse_numbers(batch[name], table.notation, so_far.tally)
            finite = values[np.isfinite(values)]
            so_far.numbers += len(finite)
            so_far.low = finite.min(initial=so_far.low)
            so_far.high = finite.max(initial=so_far.high)

    found = {}
    for name, whole in seen.items():
        if name != label and (name in declared or whole.numbers >= whole.tally.unreadable):
            if max(-whole.low, whole.high) > 1e300:
                raise InputError(
                    f"{table.origin}: column {name!r} is too wide. Declare its bounds."
                )
            found[name] = declared.get(name, Column()).within(_span(whole.low, whole.high))
        elif 0 < len(whole.distinct) <= _MOST_FOUND_CATEGORIES:
            found[name] = Column(categories=tuple(sorted(whole.distinct)))
        elif name == label:
            raise InputError(
                f"{table.origin}: the label {name!r} must hold classes, from 1 to "
                f"{_MOST_FOUND_CATEGORIES} different values."
            )
        else:
            raise InputError(
                f"{table.origin}: column {name!r} needs 1 to {_MOST_FOUND_CATEGORIES} different "
                "values to count as categories. Declare it in `data.columns`, or, if it is an "
                "identifier or free text, list it in `data.ignore`."
            )
    return found


def _span(low: float, high: float) -> tuple[float, float]:
    if low > high:
        return -1.0, 1.0
    margin = max(abs(low), 1.0) if low == high else 0.0
    return low - margin, high + margin
