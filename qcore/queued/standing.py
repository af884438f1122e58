"""What a journal adds up to at one moment."""

import time
from dataclasses import dataclass

from qcore.queued.journal import Attempt, Chunk, Journal, Session


@dataclass(frozen=True)
class Standing:
    chunks: dict[int, Chunk]
    attempts: list[Attempt]
    sessions: list[Session]
    patience: float
    now: float

    @classmethod
    def of(cls, journal: Journal, patience: float, now: float | None = None) -> "Standing":
        """Give as `now` the time when the service was last asked."""
        records = journal.chunks(), journal.attempts(), journal.sessions()
        return cls(*records, patience, now or time.time())

    @property
    def open(self) -> list[Attempt]:
        return [a for a in self.attempts if a.state == "open" and not a.replaced]

    @property
    def unsent(self) -> list[Chunk]:
        busy = {attempt.chunk for attempt in self.open}
        return [chunk for chunk in self.chunks.values() if not chunk.done and chunk.id not in busy]

    def is_uncertain(self, attempt: Attempt) -> bool:
        return attempt.doubted is not None and self.now - attempt.doubted > self.patience

    def awaits_bill(self, attempt: Attempt) -> bool:
        has_ended = attempt.ended is not None and self.now - attempt.ended < self.patience
        return has_ended and attempt.billed is None

    @property
    def is_confirming(self) -> bool:
        """Whether a job may just have been made without our hearing of it."""
        return any(a.job is None and not self.is_uncertain(a) for a in self.open)

    @property
    def is_settling(self) -> bool:
        """Whether waiting may free some of the cap."""
        return not all(map(self.is_uncertain, self.open)) or any(
            map(self.awaits_bill, self.attempts)
        )

    @property
    def billed(self) -> float:
        return sum(record.billed or 0 for record in self._accounts)

    @property
    def committed(self) -> float:
        """What was billed, and the most that the rest may be."""
        return sum(r.allowed if r.billed is None else r.billed for r in self._accounts)

    @property
    def _accounts(self) -> list[Attempt | Session]:
        """A session pays for its jobs. An attempt that was given up may yet run, so it counts."""
        held = {session.id: session for session in self.sessions if session.allowed}
        own = [a for a in self.attempts if a.session not in held]
        return [*held.values(), *own]
