"""Opening what a run stored."""

from os import PathLike
from pathlib import Path

from qcore.errors import InputError
from qcore.files import read_archive, unpack
from qcore.privacy.release import Release
from qcore.runs.saved_classifier import SavedClassifier
from qcore.runs.saved_clustering import SavedClustering, SavedPrototypes
from qcore.runs.saved_model import SavedModel

_MODELS: dict[str, type[SavedModel]] = {
    own.kind: own for own in (SavedClustering, SavedPrototypes, SavedClassifier)
}


def load_model(path: str | PathLike[str], cell: int = 0) -> SavedModel:
    """Open a model.npz, or that of one cell of a run folder."""
    content, place = _stored(Path(path), cell, "model")
    kind = unpack(tuple(_MODELS), content, source=place)[0]["kind"]
    return _MODELS[kind].from_bytes(content, place)


def load_release(path: str | PathLike[str], cell: int = 0) -> Release:
    """Open a release.npz, or that of one cell of a run folder."""
    content, place = _stored(Path(path), cell, "release")
    return Release.from_bytes(content, source=place)


def _stored(given: Path, cell: int, what: str) -> tuple[bytes, Path]:
    for place in (given, *(given / top / f"cells/{cell}/{what}.npz" for top in ("", "private"))):
        if place.is_file():
            return read_archive(place), place
    raise InputError(f"{given} is neither a {what} nor a run with a {what} in cell {cell}.")
