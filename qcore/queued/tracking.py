"""Bringing a journal up to date with the service, and stopping jobs. Nothing here sends one."""

import time
from contextlib import suppress
from typing import Any

from qcore.errors import QcoreError
from qcore.queued.connections import Connections
from qcore.queued.contracts import JobState, Service
from qcore.queued.journal import Attempt, Chunk, Journal


class Tracker:
    """`failures` gathers the attempts that it has seen fail."""

    def __init__(self, journal: Journal, connections: Connections) -> None:
        self._journal, self._connections = journal, connections
        self.failures: list[tuple[Attempt, JobState]] = []

    def refresh(self) -> None:
        chunks = self._journal.chunks()
        for attempt in self._journal.attempts():
            if attempt.state == "open":
                self._observe(attempt, chunks[attempt.chunk])
        attempts = self._journal.attempts()
        for attempt in attempts:
            if attempt.state != "open" and attempt.job and attempt.billed is None:
                service = self._service(chunks[attempt.chunk])
                self._update(attempt, billed=service.billed(attempt.job))
        for session in self._journal.sessions():
            own = [a for a in self._journal.attempts() if a.session == session.id]
            is_over = session.closed and all(a.state != "open" or a.replaced for a in own)
            if session.allowed and is_over and session.billed is None:
                elapsed = self._connections[session.sender].session_billed(session.id)
                self._journal.update(session, billed=max(elapsed, sum(a.billed or 0 for a in own)))

    def cancel(self, *, only_queued: bool = False) -> list[str]:
        """Returns the tags of the jobs that may be running all the same."""
        chunks, missed = self._journal.chunks(), []
        for attempt in self._journal.attempts():
            if attempt.state == "open" and (attempt.remark == "queued" or not only_queued):
                service = self._service(chunks[attempt.chunk])
                with suppress(QcoreError):
                    if job := attempt.job or service.find(attempt.tag):
                        service.cancel(job)
                        continue
                missed.append(attempt.tag)
        return missed

    def close_sessions(self, but: str | None = None) -> None:
        for session in self._journal.sessions():
            if not session.closed and session.id != but:
                self._connections[session.sender].close_session(session.id)
                self._journal.update(session, closed=True)

    def _observe(self, attempt: Attempt, chunk: Chunk) -> None:
        service = self._service(chunk)
        if not (job := attempt.job or service.find(attempt.tag)):
            return
        self._update(attempt, job=job)
        state = service.state(job)
        since = attempt.job and attempt.doubted
        if state.phase in ("queued", "running"):
            self._update(attempt, doubted=None, remark=state.phase)
            if chunk.done:
                # It was given up and sent again, and only one of the two is needed.
                service.cancel(job)
        elif state.phase == "unknown":
            self._update(attempt, doubted=since or time.time(), remark=state.reason)
        elif state.phase != "done":
            if state.phase == "overran":
                # The estimate was too low, and the same allowance would be wasted again.
                self._journal.update(chunk, seconds=max(chunk.seconds, 2 * attempt.allowed))
            self._end(attempt, "failed", f"{state.phase} {state.reason}".strip())
            if not attempt.replaced:
                self.failures.append((attempt, state))
        elif self._journal.finish(chunk, service.results(job, chunk.shots)):
            self._end(attempt, "done", "done")
        elif attempt.replaced:
            self._end(attempt, "failed", "no result")
        else:
            self._update(attempt, doubted=since or time.time(), remark="no whole result")

    def _end(self, attempt: Attempt, state: str, remark: str) -> None:
        self._update(attempt, state=state, remark=remark, doubted=None, ended=time.time())

    def _update(self, attempt: Attempt, **values: Any) -> None:
        if changes := {name: v for name, v in values.items() if getattr(attempt, name) != v}:
            self._journal.update(attempt, **changes)

    def _service(self, chunk: Chunk) -> Service:
        return self._connections[chunk.sender]
