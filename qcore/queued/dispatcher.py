"""Sending a journal's chunks, each once and within the cap, and waiting for them."""

import math
import secrets
import time
from collections import Counter
from collections.abc import Callable, Collection

from qcore.errors import QcoreError
from qcore.progress import Progress
from qcore.queued.connections import Connections
from qcore.queued.contracts import Order, RefusedError, UnreachableError
from qcore.queued.journal import CANCELLED, Attempt, CancelledError, Chunk, Journal, Session
from qcore.queued.standing import Standing
from qcore.queued.stored_circuits import from_qpy
from qcore.queued.tracking import Tracker

_TRIES = 3
# A job may take this many times its price, if the cap has the room.
_LEEWAY = 3
_MOST_JOB_SECONDS = 3 * 3600
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 30


class Dispatcher:
    """With `resend`, attempts from before that prove uncertain are given up and sent again.

    What failed in an earlier process gets fresh tries.
    """

    def __init__(
        self,
        journal: Journal,
        connections: Connections,
        progress: Progress,
        *,
        cap: float,
        resend: bool,
    ) -> None:
        self._journal, self._connections, self._progress = journal, connections, progress
        self._cap, self._tracker = cap, Tracker(journal, connections)
        self._resendable = {attempt.tag for attempt in journal.attempts() if resend}
        self._tries: Counter[int] = Counter()
        self._given_up: dict[int, str] = {}
        self._session: Session | None = None
        self._silent_since: float | None = None
        self.halt: str | None = None

    def look(self) -> None:
        """Collect what has finished, and send nothing."""
        self._drive(lambda standing: True, sending=False)

    def flush(self) -> None:
        """Send all that can be sent without waiting for results."""

        def is_flushed(standing: Standing) -> bool:
            is_sent = self.halt or not self._ready(standing) or not self._can_pay(standing)
            return bool(is_sent) and not standing.is_confirming

        self._drive(is_flushed)

    def wait(self, chunks: Collection[int]) -> None:
        """Until these have their results and their bills, or one of them cannot get any."""

        def is_over(standing: Standing) -> bool:
            if obstacle := self.obstacle(standing, chunks):
                raise QcoreError(obstacle)
            own = (attempt for attempt in standing.attempts if attempt.chunk in chunks)
            is_done = all(standing.chunks[chunk].done for chunk in chunks)
            return is_done and not any(map(standing.awaits_bill, own))

        self._drive(is_over)

    def close_session(self) -> None:
        self._session = None
        self._tracker.close_sessions()

    def obstacle(self, standing: Standing, chunks: Collection[int]) -> str | None:
        """What keeps these chunks from finishing, once nothing more of them is under way."""
        own = [a for a in standing.open if a.chunk in chunks and not standing.chunks[a.chunk].done]
        unsent = [chunk.id for chunk in standing.unsent if chunk.id in chunks]
        reasons = [self._given_up.get(chunk) or self.halt for chunk in unsent]
        if not all(reasons) or not all(map(standing.is_uncertain, own)):
            return None
        reasons += [
            f"The job tagged {attempt.tag} is uncertain: {attempt.remark} after "
            f"{standing.patience:g} s. Resuming looks for it again. To send it again, at the risk "
            "of paying twice, resume with --resend (`resend=True` in Python)."
            for attempt in own
        ]
        return " ".join(dict.fromkeys(filter(None, reasons))) or None

    def _drive(self, is_over: Callable[[Standing], bool], *, sending: bool = True) -> None:
        pause = _FIRST_PAUSE
        while True:
            try:
                standing = self._refreshed()
                while sending and self._send_next(standing):
                    standing, pause = self._standing(standing.now), _FIRST_PAUSE
                self._silent_since = None
                if is_over(standing):
                    return
                done = sum(chunk.done for chunk in standing.chunks.values())
                self._progress.tell(
                    f"Device jobs: {done} done, {len(standing.open)} under way, "
                    f"{len(standing.unsent)} to send."
                )
            except UnreachableError:
                self._silent_since = self._silent_since or time.time()
                if time.time() - self._silent_since > self._connections.patience:
                    raise
            time.sleep(pause)
            pause = min(1.5 * pause, _LONGEST_PAUSE, self._connections.patience / 4)

    def _standing(self, now: float) -> Standing:
        return Standing.of(self._journal, self._connections.patience, now)

    def _refreshed(self) -> Standing:
        if self._journal.fact(CANCELLED):
            self._tracker.cancel()
            raise CancelledError
        self._tracker.close_sessions(but=self._session.id if self._session else None)
        asked = time.time()
        self._tracker.refresh()
        while self._tracker.failures:
            attempt, state = self._tracker.failures.pop()
            message = f"The job tagged {attempt.tag} ended as {state.phase}. {state.reason}"
            if state.phase == "overran":
                message += f" It was allowed {attempt.allowed} s, and resuming doubles that."
            self._failed(attempt, message.strip(), retry=state.phase in ("failed", "expired"))
        standing = self._standing(asked)
        for attempt in standing.open:
            if attempt.tag in self._resendable and standing.is_uncertain(attempt):
                if attempt.job:
                    self._connections[standing.chunks[attempt.chunk].sender].cancel(attempt.job)
                self._journal.update(attempt, replaced=True)
        queued = [a for a in standing.open if a.remark == "queued"]
        if standing.billed + sum(standing.chunks[a.chunk].seconds for a in queued) > self._cap:
            self.halt = f"The queued jobs were cancelled. {self._over_cap(standing)}"
            self._tracker.cancel(only_queued=True)
        return self._standing(asked)

    def _failed(self, attempt: Attempt, message: str, *, retry: bool) -> None:
        self._tries[attempt.chunk] += 1
        if self._session and self._session.id == attempt.session:
            self.close_session()
        if self.halt:
            return
        if not retry or self._tries[attempt.chunk] >= _TRIES:
            self._given_up[attempt.chunk] = message

    def _ready(self, standing: Standing) -> list[Chunk]:
        return [chunk for chunk in standing.unsent if chunk.id not in self._given_up]

    def _can_pay(self, standing: Standing) -> bool:
        ready, held = self._ready(standing), self._session
        if held and held.allowed and held.sender == ready[0].sender:
            return True
        return sum(chunk.seconds for chunk in ready) <= self._cap - standing.committed

    def _send_next(self, standing: Standing) -> bool:
        if self.halt or standing.is_confirming or not (ready := self._ready(standing)):
            return False
        chunk = ready[0]
        if self._session and self._session.sender != chunk.sender:
            self.close_session()
            return False
        if sum(attempt.job is None for attempt in standing.open) >= _TRIES:
            self.halt = "Sending has stopped, because several jobs are uncertain."
            return False
        if not self._can_pay(standing):
            self.halt = None if standing.is_settling else self._over_cap(standing)
            return False
        backend = self._connections.backends[chunk.sender]
        if sum(time.time() - a.sent < 61 for a in standing.attempts) >= backend.jobs_per_minute:
            return False

        # The spare part of the cap is shared out by price, so that the allowances cannot exceed it.
        stretch = (self._cap - standing.committed) / sum(own.seconds for own in ready)
        try:
            if backend.mode != "job" and not self._session:
                own = sum(other.seconds for other in ready if other.sender == chunk.sender)
                allowed = int(own * stretch) if backend.mode == "session" else 0
                service = self._connections[chunk.sender]
                self._session = Session(service.open_session(allowed), chunk.sender, allowed)
                self._journal.begin(self._session)
            if self._session and self._session.allowed:
                stretch = self._session.allowed / chunk.seconds
            self._send(chunk, min(int(chunk.seconds * min(stretch, _LEEWAY)), _MOST_JOB_SECONDS))
        except RefusedError as refusal:
            self.halt = str(refusal)
        return True

    def _send(self, chunk: Chunk, allowed: int) -> None:
        contents = self._journal.contents(chunk.id)
        circuits = {name: from_qpy(self._journal.circuit(name)) for name in dict(contents)}
        session, tag = self._session.id if self._session else None, f"qcore-{secrets.token_hex(16)}"
        pubs = [(circuits[name], bindings) for name, bindings in contents]
        intents: list[Attempt] = []

        def store_intent() -> None:
            intents.append(Attempt(tag, chunk.id, time.time(), allowed, session, time.time()))
            self._journal.begin(intents[0])

        try:
            order = Order(pubs, chunk.shots, tag, allowed, session)
            job = self._connections[chunk.sender].send(order, store_intent)
        except UnreachableError:
            if not intents:
                raise
            self._journal.update(intents[0], doubted=time.time(), remark="not found")
        except RefusedError as refusal:
            for intent in intents:
                self._journal.update(
                    intent, state="failed", remark="refused", doubted=None, billed=0
                )
            if not (refusal.retry and intents):
                raise
            self._failed(intents[0], str(refusal), retry=True)
        else:
            self._journal.update(intents[0], job=job, doubted=None, remark="queued")

    def _over_cap(self, standing: Standing) -> str:
        left = sum(chunk.seconds for chunk in standing.unsent)
        return (
            f"The cap of {self._cap:g} device seconds does not cover the rest: {standing.billed:g} "
            f"s are billed, and it needs about {math.ceil(standing.committed + left)} s in all. "
            "To go on, raise `max_seconds`, or resume with --max-seconds."
        )
