"""Whole-or-nothing writes, and the versioned, pickle-free archive that artifacts use."""

import io
import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from qcore.errors import InputError

FORMAT_VERSION = 1
PARTIAL_SUFFIX = ".partial"


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A stream whose content appears at `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + PARTIAL_SUFFIX)
    try:
        with partial.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as stream:
        stream.write(content)


def require_known_version(version: int, *, source: object) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{source} has format version {version}, and this qcore reads up to "
            f"{FORMAT_VERSION}. Upgrade qcore."
        )


def pack(kind: str, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> bytes:
    """An npz archive of `arrays`, with `header` as JSON text under the name `header`."""
    text = json.dumps({"kind": kind, "format_version": FORMAT_VERSION, **header})
    stream = io.BytesIO()
    np.savez(stream, header=np.array(text), **arrays)
    return stream.getvalue()


def unpack(
    kind: str, content: bytes, *, source: object
) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The header and arrays that `pack` was given."""
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            arrays = dict(archive)
        header = json.loads(arrays.pop("header").item())
        found, version = header["kind"], header["format_version"]
    except (ValueError, TypeError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{source} is damaged, or is not a qcore {kind}.") from error
    if found != kind:
        raise InputError(f"{source} holds a {found}, not a {kind}.")
    require_known_version(version, source=source)
    return header, arrays
