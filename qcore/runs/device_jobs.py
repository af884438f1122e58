"""Looking at and cancelling a run's device jobs, whether or not a process is waiting for them."""

from qcore.errors import QcoreError
from qcore.queued.journal import CANCELLED, Attempt
from qcore.queued.queue import Queue
from qcore.queued.standing import Standing
from qcore.queued.tracking import Tracker
from qcore.report.tables import Table
from qcore.report.wording import number
from qcore.runs.folder import RunFolder


def queue_of(folder: RunFolder) -> Queue:
    return Queue(folder.journal, (cell.job.backend for cell in folder.study.cells))


def overview(folder: RunFolder) -> tuple[Table, list[str]]:
    """A row for each job, and remarks. The service is asked about the open ones."""
    queue = queue_of(folder)
    standing, rows = queue.standing(), []
    remarks: list[str] = []
    for attempt in standing.attempts:
        job, state = attempt.job, attempt.remark
        if attempt.state == "open" and not remarks:
            try:
                job, state = _asked(attempt, standing, queue)
            except QcoreError as error:
                remarks.append(f"These are the last known states. {error}")
        price = standing.chunks[attempt.chunk].seconds
        rows.append([job or "-", attempt.tag, state, str(price), number(attempt.billed)])
    remarks.append(
        f"Billed so far: {standing.billed:g} s, of a cap of {number(queue.cap)}. "
        f"Jobs still to send: {len(standing.unsent)}."
    )
    return Table(["job", "tag", "state", "estimated s", "billed s"], rows), remarks


def _asked(attempt: Attempt, standing: Standing, queue: Queue) -> tuple[str | None, str]:
    service = queue.connections[standing.chunks[attempt.chunk].sender]
    if not (job := attempt.job or service.find(attempt.tag)):
        doubt = "uncertain" if standing.is_uncertain(attempt) else "not found yet"
        return None, "given up" if attempt.replaced else doubt
    state = service.state(job)
    if state.phase == "done":
        return job, f"uncertain: {attempt.remark}" if attempt.job and attempt.doubted else "ready"
    return job, f"{state.phase} {state.reason}".strip()


def cancel(folder: RunFolder) -> None:
    """Results that are in are kept. A process that is running the folder stops by itself."""
    queue = queue_of(folder)
    queue.journal.note(CANCELLED, True)
    tracker = Tracker(queue.journal, queue.connections)
    try:
        tracker.cancel()
    finally:
        tracker.close_sessions()
    tracker.refresh()
