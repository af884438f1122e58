"""Refusing work that cannot fit, before it starts."""

from contextlib import suppress
from pathlib import Path

import psutil

from qcore.errors import InputError

# Below this, asking the system would cost more than the work.
_ALWAYS_FITS = 64 * 2**20


def available_bytes() -> int:
    """Free memory, or what a container's or the process's own limit leaves, if that is less."""
    limits = [psutil.virtual_memory().available]
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    if psutil.LINUX:
        process = psutil.Process()
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            limits.append(address_space - process.memory_info().vms)
    return min(limits)


def require_memory(needed: float, *, what: str, mend: str) -> None:
    if needed > _ALWAYS_FITS and needed > (available := available_bytes()):
        raise InputError(
            f"{what} needs {needed / 1e9:,.1f} GB of memory, "
            f"and {available / 1e9:,.1f} GB is available. {mend}"
        )
