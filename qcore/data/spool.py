"""Chunks that can be read many times, in bounded memory."""

import tempfile
import weakref
from collections.abc import Iterator
from functools import cached_property
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

_MEMORY_BYTES = 128 * 2**20


class Spool:
    """Chunks stay in memory up to a limit, and the rest go to a nameless temporary file."""

    def __init__(self) -> None:
        self._held: list[tuple[NDArray[Any], ...]] = []
        self._bytes = 0
        self._spilled: list[tuple[int, int]] = []

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the spool
        weakref.finalize(self, file.close)
        return file

    def append(self, *arrays: NDArray[Any]) -> None:
        self._bytes += sum(array.nbytes for array in arrays)
        if self._bytes <= _MEMORY_BYTES:
            self._held.append(arrays)
            return
        self._spilled.append((self._file.seek(0, 2), len(arrays)))
        for array in arrays:
            np.save(self._file, array, allow_pickle=False)

    def __getstate__(self) -> dict[str, Any]:
        return {"_held": list(self), "_bytes": 0, "_spilled": []}

    def __len__(self) -> int:
        return len(self._held) + len(self._spilled)

    def __iter__(self) -> Iterator[tuple[NDArray[Any], ...]]:
        yield from self._held
        for offset, count in self._spilled:
            self._file.seek(offset)
            yield tuple(np.load(self._file) for _ in range(count))
