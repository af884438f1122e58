"""Reaching the services of a run's backends, on first use and always at the same device."""

from collections.abc import Iterable
from typing import Any

from qcore.execution.contracts import Backend
from qcore.queued.contracts import Device, QueuedBackend, Service
from qcore.queued.journal import Journal


class Connections:
    """`pins` are the choices made since the journal was last written."""

    def __init__(self, backends: Iterable[Backend], journal: Journal) -> None:
        self._queued = [b for b in dict.fromkeys(backends) if isinstance(b, QueuedBackend)]
        self._simulated = {backend.sender: backend.simulated() for backend in self._queued}
        self.live = [backend for backend in self._queued if not self._simulated[backend.sender]]
        self.backends = {backend.sender: backend for backend in self.live}
        self.pins: dict[str, Any] = {}
        self._journal = journal
        self._services: dict[str, Service] = {}

    def __getitem__(self, sender: str) -> Service:
        if sender not in self._services:
            backend = self.backends[sender]
            name = f"pin {backend.destination}"
            self._services[sender] = backend.connect(
                self._journal.fact(name) or self.pins.get(name)
            )
            self.pins[name] = self._services[sender].pin
        return self._services[sender]

    def device(self, sender: str) -> Device:
        return self._simulated[sender] or self[sender].device

    @property
    def patience(self) -> float:
        """How long to bear with a job that is unaccounted for, or with no answer at all."""
        return max(backend.lookup_seconds for backend in self.live)

    @property
    def cap(self) -> float | None:
        """One cap covers the whole run, so the smallest holds."""
        return min((b.max_seconds for b in self._queued if b.max_seconds), default=None)
