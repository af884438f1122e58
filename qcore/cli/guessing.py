"""Guessing what a table's columns are, for a person to confirm."""

import math
import re
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from qcore.data.cells import BOOLEANS
from qcore.data.columns import Column, name_key
from qcore.data.contracts import Table
from qcore.data.survey import MOST_CATEGORIES, Seen, survey

_PERSON = (
    r"(pat|patient|nhs|medical[ _]?record|subject|"
    r"person|user|customer|client|member|employee|student|participant)"
)
_IDENTIFIER = (
    r"(.*[ _.-])?(id|uuid|mrn|ssn|email|phone|zip|postcode)|(first|last|full|sur)?[ _]?name"
)
# A column whose mean lies this near its least value is mostly a long tail.
_SKEWED = 0.05


@dataclass(frozen=True)
class Guess:
    """`kind` is number, date, boolean, category, identifier or text. `values` came from records."""

    kind: str
    bare: Any = None
    values: Any = None


def names_a_person(name: str) -> bool:
    return bool(re.fullmatch(rf"{_PERSON}[ _.-]?(id|no|nr|number|key)?|mrn|ssn", name_key(name)))


def guess_columns(table: Table, names: list[str], *, whole: bool) -> dict[str, Guess]:
    """From all the rows, or else from the first few thousand."""
    batches = islice(table.batches(names), None if whole else 1) if names else ()
    seen = survey(table, batches, {})
    return {name: _guess(name, own, table.described.get(name)) for name, own in seen.items()}


def _guess(name: str, seen: Seen, described: Column | None) -> Guess:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    if names_a_person(name) or re.fullmatch(_IDENTIFIER, name_key(spaced)):
        return Guess("identifier")
    if described and described.categories:
        return Guess("category", values={"categories": list(described.categories)})
    words = seen.distinct.keys() - {"0", "1"}
    if words and seen.distinct.keys() <= BOOLEANS.keys() and words not in ({"f"}, {"n"}):
        return Guess("boolean", "boolean", "boolean")
    if not seen.is_measured:
        is_few = len(seen.distinct) <= min(MOST_CATEGORIES, max(seen.tally.unreadable / 2, 5))
        return (
            Guess("category", values={"categories": seen.categories}) if is_few else Guess("text")
        )
    if seen.column.kind == "date":
        order = {"order": seen.column.order} if seen.column.order else {}
        ends = seen.column.within(_whole_years(*seen.span)).model_dump(mode="json")["bounds"]
        return Guess(
            "date",
            {"kind": "date", **order} if order else "date",
            {"bounds": ends, **order} if order else ends,
        )
    ends = [_rounded(seen.span[0], math.floor), _rounded(seen.span[1], math.ceil)]
    is_skewed = (
        seen.count
        and ends[0] >= 0
        and ends[1] > 100
        and seen.total / seen.count < _SKEWED * ends[1]
    )
    return Guess("number", "number", {"bounds": ends, "scale": "log"} if is_skewed else ends)


def _whole_years(low: float, high: float) -> tuple[float, float]:
    """Which also holds whichever way round the day and the month are."""
    first, last = (
        np.datetime64(int(days), "D").astype("datetime64[Y]") for days in (low, high - 1)
    )
    return first.astype("datetime64[D]").astype(int), (last + 1).astype("datetime64[D]").astype(
        int
    ) - 1


def _rounded(end: float, outward: Any) -> float:
    """To three figures."""
    step = 10.0 ** (math.floor(math.log10(abs(end))) - 2) if end else 1
    rounded = float(f"{outward(round(end / step, 9)) * step:.4g}")
    return int(rounded) if rounded.is_integer() and abs(rounded) < 1e15 else rounded
