"""Calls from Python on a paid backend. Each has a journal, so repeating one resumes it."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import filelock
import numpy as np

from qcore.arrays import Floats
from qcore.errors import QcoreError
from qcore.home import home_folder
from qcore.progress import SILENT
from qcore.queued.approval import agree
from qcore.queued.contracts import QueuedBackend, is_paid, without_adjustable
from qcore.queued.queue import Pending, Queue
from qcore.spec.job import QuantumSpec

Spec = TypeVar("Spec", bound=QuantumSpec)
Answer = TypeVar("Answer")

# For the whole process: a search clones its kernel, and must not get the cap afresh each time.
_spent: dict[str, dict[object, float]] = defaultdict(dict)
_pins: dict[str, Any] = {}


def call(
    work: Callable[[Spec], Answer],
    spec: Spec,
    inputs: Iterable[Floats],
    *,
    keep: bool = True,
    resend: bool = False,
) -> Answer:
    """`work` must depend only on `spec` and `inputs`. Without `keep`, its results are used once."""
    backend = spec.backend
    if not is_paid(backend):
        return work(spec)
    settings = without_adjustable(spec.model_dump(mode="json", exclude={"data"}))
    values = [(np.round(array, 9) + 0.0).tolist() for array in inputs]
    name = hashlib.sha256(json.dumps([settings, values, keep]).encode()).hexdigest()[:32]
    path = home_folder() / "calls" / f"{name}.sqlite"
    for folder in (home_folder(), path.parent):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with filelock.FileLock(path.with_suffix(".lock"), blocking=False):
            answer = _journalled(work, spec, backend, path, resend)
            if not keep:
                path.unlink(missing_ok=True)
                spent = _spent[backend.destination]
                spent[object()] = spent.pop(path, 0.0)
            return answer
    except filelock.Timeout:
        raise QcoreError("Another process is making the same call.") from None


def _journalled(
    work: Callable[[Spec], Answer], spec: Spec, backend: QueuedBackend, path: Path, resend: bool
) -> Answer:
    queue = Queue(path, [backend])
    queue.connections.pins = _pins

    def attempt() -> Answer:
        return work(spec.model_copy(update={"backend": queue.serving(backend, "call")}))

    try:
        return attempt()
    except Pending:
        spent = _spent[backend.destination]
    cap = queue.cap
    if backend.max_seconds:
        cap = backend.max_seconds - sum(own for key, own in spent.items() if key != path)
    if cap is None or queue.prices():
        cap = agree(cap, queue.prices(), queue.connections, SILENT)
    try:
        with queue.spending(cap, resend=resend):
            queue.is_waiting = True
            return attempt()
    finally:
        spent[path] = queue.standing().committed
