"""Calls from Python on a paid backend. Each has a journal, so repeating one resumes it."""

import hashlib
import json
import multiprocessing
import secrets
import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import filelock
import numpy as np
import psutil

from qcore.arrays import States
from qcore.errors import QcoreError
from qcore.files import write_whole
from qcore.home import home_folder
from qcore.progress import SILENT
from qcore.queued.approval import agree
from qcore.queued.contracts import QueuedBackend, is_paid, without_adjustable
from qcore.queued.journal import Journal
from qcore.queued.queue import Pending, Queue
from qcore.spec.job import ExecutionSpec
from qcore.spec.validation import validate

Spec = TypeVar("Spec", bound=ExecutionSpec)
Answer = TypeVar("Answer")

_BACKEND = "backend"
_pins: dict[str, Any] = {}


def call(
    work: Callable[[Spec], Answer],
    spec: Spec,
    inputs: Iterable[States],
    *,
    keep: bool = True,
    resend: bool = False,
) -> Answer:
    """`work` must depend only on `spec` and `inputs`. Without `keep`, its results are used once."""
    backend = spec.backend
    if not is_paid(backend):
        return work(spec)
    settings = without_adjustable(spec.model_dump(mode="json", exclude={"data", "privacy"}))
    digest = hashlib.sha256(json.dumps([settings, keep]).encode())
    for array in inputs:
        digest.update(repr(array.shape).encode() + (np.round(array, 9) + 0.0).tobytes())
    path = _folder() / f"{digest.hexdigest()[:32]}.sqlite"
    try:
        with _tally(backend) as spent, filelock.FileLock(path.with_suffix(".lock"), blocking=False):
            answer = _journalled(work, spec, backend, path, spent, resend)
            if not keep:
                path.unlink(missing_ok=True)
                spent[secrets.token_hex(8)] = spent.pop(path.stem, 0.0)
            return answer
    except filelock.Timeout:
        raise QcoreError("Another process is making the same call.") from None
    except KeyboardInterrupt as interrupt:
        if path.exists():
            interrupt.add_note(
                "Jobs that were sent keep running. Repeat the call to collect them, or stop them: "
                f"qcore cancel {shlex.quote(str(path))}"
            )
        raise


def queue_for(backend: QueuedBackend, path: Path | None = None) -> Queue:
    queue = Queue(path, [backend])
    queue.connections.pins = _pins
    return queue


def approved(backend: QueuedBackend, queue: Queue, prices: dict[str, int]) -> QueuedBackend:
    """Raise now if a call at these prices would be refused. A cap agreed to here is filled in."""
    with _tally(backend) as spent:
        before = sum(spent.values())
        cap = agree(_left(backend, before), prices, queue.connections, SILENT)
    return backend.model_copy(update={"max_seconds": backend.max_seconds or before + cap})


def reopened(path: Path) -> Queue:
    settings = {"backend": Journal(path).fact(_BACKEND), "shots": 1}
    return Queue(path, [validate(ExecutionSpec, settings).backend])


def _folder() -> Path:
    for folder in (home_folder(), home_folder() / "calls"):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


@contextmanager
def _tally(backend: QueuedBackend) -> Iterator[dict[str, float]]:
    """What each call of this process and its workers has spent. They take turns.

    A search clones its kernel and hands it to workers, and must not get the cap afresh each time.
    """
    parent = multiprocessing.parent_process()
    root = psutil.Process(parent.pid if parent else None)
    identity = f"{root.pid} {root.create_time()} {backend.destination}"
    path = _folder() / f"spent-{hashlib.sha256(identity.encode()).hexdigest()[:32]}.json"
    with filelock.FileLock(path.with_suffix(".lock")):
        spent = json.loads(path.read_bytes()) if path.exists() else {}
        try:
            yield spent
        finally:
            write_whole(path, json.dumps(spent).encode())


def _left(backend: QueuedBackend, spent: float) -> float | None:
    return backend.max_seconds and max(backend.max_seconds - spent, 0)


def _journalled(
    work: Callable[[Spec], Answer],
    spec: Spec,
    backend: QueuedBackend,
    path: Path,
    spent: dict[str, float],
    resend: bool,
) -> Answer:
    queue = queue_for(backend, path)

    def attempt() -> Answer:
        return work(spec.model_copy(update={"backend": queue.serving(backend, "call")}))

    try:
        return attempt()
    except Pending:
        others = sum(own for name, own in spent.items() if name != path.stem)
    cap = _left(backend, others) if backend.max_seconds else queue.cap
    if cap is None or queue.prices():
        cap = agree(cap, queue.prices(), queue.connections, SILENT)
    queue.journal.note(_BACKEND, backend.describe())
    try:
        with queue.spending(cap, resend=resend):
            queue.is_waiting = True
            return attempt()
    finally:
        spent[path.stem] = queue.standing().committed
