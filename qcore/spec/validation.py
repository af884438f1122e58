"""Validating settings, with errors that give the place and the mend."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from qcore.errors import InputError
from qcore.parts import Settings
from qcore.spec.yaml_text import Location

Model = TypeVar("Model", bound=Settings)


def validate(
    model: type[Model],
    given: Any,
    places: Mapping[Location, str] | None = None,
    folder: Path | None = None,
) -> Model:
    """`places` says where values were written, and `folder` anchors relative paths."""
    try:
        return model.model_validate(given, context=folder)
    except ValidationError as error:
        lines = dict.fromkeys(_explain(details, places or {}) for details in error.errors())
        raise InputError("\n".join(list(lines)[:10])) from None


def place_of(location: Location, places: Mapping[Location, str]) -> str:
    """Where the value, or else the nearest block around it, was written."""
    enclosing = (location[:length] for length in range(len(location), -1, -1))
    return next((places[outer] for outer in enclosing if outer in places), "")


def _explain(details: ErrorDetails, places: Mapping[Location, str]) -> str:
    # Pydantic also lists which arm of a union failed, under names that no user wrote.
    location = tuple(step for step in details["loc"] if "[" not in str(step))
    if details["type"] == "problem":
        key = details["ctx"]["key"]
        location += tuple(key.split(".")) if key else ()
        message = details["ctx"]["message"]
    elif details["type"] == "missing":
        message = "this key is required"
    elif details["type"] in ("too_short", "too_long"):
        message = details["msg"].replace("Tuple should", "must").replace(" after validation", "")
    elif details["type"] in ("model_type", "dict_type"):
        message = f"expected a block of `key: value` pairs, not {details['input']!r:.60}"
    else:
        message = f"{details['msg'].replace('Input should', 'must')}, not {details['input']!r:.60}"
    where = [place_of(location, places), ".".join(map(str, location))]
    return ": ".join([*filter(None, where), message if message[-1] in ".?" else f"{message}."])
