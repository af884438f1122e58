"""Running a job file."""

import glob
import itertools
import math
import re
import shlex
import time
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing, nullcontext, suppress
from dataclasses import replace
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from qcore.errors import InputError, QcoreError, located
from qcore.files import write_whole
from qcore.progress import SILENT, Progress
from qcore.queued.approval import agree
from qcore.queued.contracts import is_paid
from qcore.queued.packing import prices_of
from qcore.queued.queue import Pending, Queue
from qcore.runs import index
from qcore.runs.cell import check_cell, run_cell, served
from qcore.runs.custodian import Consent, Custodian
from qcore.runs.dataset import Datasets
from qcore.runs.folder import RunFolder
from qcore.runs.planning import device_jobs, plan_cell
from qcore.runs.results import RunResult, write_results
from qcore.runs.scheduler import connect, may_travel, on_workers
from qcore.runs.workers import Failure, failure_of, in_processes, worthwhile_workers
from qcore.spec.job import DataJob
from qcore.spec.study import Cell, Study, load_study


def run(
    job: str | PathLike[str] | Mapping[str, Any] | Study,
    out: str | PathLike[str] | None = None,
    *,
    overrides: Iterable[str] = (),
    confirm_data: bool = False,
    reuse_release: bool = False,
    rehearse: bool = False,
    detach: bool = False,
    resend: bool = False,
    max_seconds: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = SILENT,
) -> RunResult:
    """Run a job file or dict into the folder `out`. Running it there again resumes it.

    Everything that can refuse the job does so before any budget is spent. A cell that fails does
    not stop the others, and is reported by a `QcoreError` once they have finished.

    `rehearse` checks the real data, and then runs on synthetic rows, here and at no cost.
    `workers` is the most processes to run cells in. By default, all cores are used where it pays.
    `scheduler` is the address of a Dask cluster to learn on.

    On hardware, `detach` returns once the jobs are sent, `resend` sends uncertain ones again, and
    `max_seconds` replaces the cap.
    """
    if max_seconds is not None and not (
        isinstance(max_seconds, Real) and 0 < max_seconds < math.inf
    ):
        raise InputError(f"The cap must be a positive number of seconds, not {max_seconds!r}.")
    study = job if isinstance(job, Study) else load_study(job, overrides)
    consent = Consent(confirm_data, reuse_release)
    if rehearse:
        _check_real(study, consent, progress)
        study = replace(load_study(study.resolved(), ["rehearsal=true"]), origin=study.origin)
    folder = RunFolder(Path(out), study) if out is not None else _default_folder(study)
    folder.require_free()
    datasets = Datasets(progress)
    custodian = Custodian(datasets, consent, progress)
    queue = Queue(folder.journal, (cell.job.backend for cell in study.cells), progress)
    failures: list[tuple[Cell, Exception]] = []

    def note(failure: Failure | None) -> None:
        if failure:
            failures.append((cell := study.cells[failure[0]], failure[1]))
            # The disk may be what failed.
            with suppress(OSError):
                write_whole(folder.error_log(cell), failure[2].encode())

    def attempt(cells: list[Cell]) -> Iterator[Cell]:
        """Run the cells, and yield those that have to wait for a device."""
        for cell in cells:
            try:
                run_cell(served(cell, queue), folder, datasets, custodian, progress)
            except Pending:
                yield cell
            except Exception as error:
                note(failure_of(cell.index, error))

    def run_unpaid(cells: list[Cell]) -> None:
        """One after another, until what is left is worth starting workers for."""
        seconds: list[float] = []
        for done, cell in enumerate(progress.track(cells, "Cells")):
            # The first cell also pays for what the others reuse, unless it is very long.
            typical = np.mean(seconds[1:]) if len(seconds) > 2 else max(seconds, default=0) / 10
            count = worthwhile_workers(cells[done:], math.inf if workers else float(typical))
            if (count := min(count, workers or count)) > 1:
                break
            started = time.perf_counter()
            list(attempt([cell]))
            seconds.append(time.perf_counter() - started)
        else:
            return
        follow(cells[done:], in_processes(folder, cells[done:], consent, count))

    def follow(cells: list[Cell], outcomes: Generator[Failure | None]) -> None:
        with closing(outcomes):
            for _ in progress.track(cells, "Cells"):
                note(next(outcomes))

    with folder.claimed(), connect(scheduler) if scheduler else nullcontext() as client:
        data_jobs = [cell.job for cell in study.cells if isinstance(cell.job, DataJob)]
        folder.require_ledger(custodian.receipts(data_jobs))
        waiting = _checked(folder, queue, datasets, custodian)
        paid = [cell for cell in waiting if is_paid(cell.job.backend)]
        cap = _approved(paid, queue, datasets, max_seconds, progress) if paid else 0
        index.remember(folder.path)
        custodian.charge([cell.job for cell in waiting if isinstance(cell.job, DataJob)])

        folder.begin(custodian.receipts(data_jobs))
        for cell in waiting:
            folder.error_log(cell).unlink(missing_ok=True)
        try:
            with queue.spending(cap, resend=resend) if paid else nullcontext():
                # All cells' circuits go out together, so that they run close in time.
                pending = list(attempt(paid))
                obstacle = queue.flush() if pending else None
                unpaid = [cell for cell in waiting if not is_paid(cell.job.backend)]
                if client and (sent := list(filter(may_travel, unpaid))):
                    follow(sent, on_workers(client, sent, folder, datasets, custodian))
                run_unpaid([cell for cell in unpaid if not (client and may_travel(cell))])
                if detach and obstacle:
                    raise QcoreError(obstacle)
                queue.is_waiting = True
                list(attempt([] if detach else pending))
        except KeyboardInterrupt as interrupt:
            write_results(folder, with_report=False)
            running = ", and jobs that were sent keep running" if paid else ""
            interrupt.add_note(f"Finished cells are kept{running}. {how_to_resume(folder.path)}")
            raise
        except QcoreError as error:
            kind = InputError if isinstance(error, InputError) else QcoreError
            raise kind(f"{error}\n{how_to_resume(folder.path)}") from error
        result = write_results(folder)
    if failures:
        is_bad_input = all(isinstance(error, InputError) for _, error in failures)
        kind = InputError if is_bad_input else QcoreError
        raise kind(_describe(failures, folder)) from failures[0][1]
    return result


def audited(study: Study) -> Study:
    """The same cells, each attacked in place of being run."""
    return replace(load_study({"audit": {}} | study.resolved()), origin=study.origin)


def audit(
    job: str | PathLike[str] | Mapping[str, Any],
    out: str | PathLike[str] | None = None,
    *,
    overrides: Iterable[str] = (),
) -> RunResult:
    """Attack what a job would publish. Nothing is charged, and nothing leaves this machine."""
    return run(audited(load_study(job, overrides)), out)


def _check_real(study: Study, consent: Consent, progress: Progress) -> None:
    """Raise whatever would refuse the real run. Nothing is spent, sent or written."""
    datasets, jobs = Datasets(progress), [c.job for c in study.cells if isinstance(c.job, DataJob)]
    custodian = Custodian(datasets, consent, progress)
    custodian.admit(jobs)
    tables = (datasets.table(job.data) for job in jobs if not job.data.releases)
    for records in dict.fromkeys(table.records for table in tables):
        progress.tell(
            "\n".join([f"The real data reads well: {records.count:,} rows.", *records.warnings])
        )
    custodian.recognise(jobs)


def _checked(
    folder: RunFolder, queue: Queue, datasets: Datasets, custodian: Custodian
) -> list[Cell]:
    """The cells that are left to run."""
    study = folder.study
    summaries = [folder.summary(cell) for cell in study.cells]
    waiting = [cell for cell in study.cells if not summaries[cell.index]]
    custodian.admit([cell.job for cell in waiting if isinstance(cell.job, DataJob)])
    for cell, summary in zip(study.cells, summaries, strict=True):
        with located(study.place_of(cell)):
            fingerprint = check_cell(served(cell, queue), datasets)
            if summary and summary["fingerprint"] != fingerprint:
                raise InputError(
                    f"the input has changed since {folder.path} was made from it. "
                    "Choose another output folder with --out."
                )
    return waiting


def _approved(
    cells: list[Cell], queue: Queue, datasets: Datasets, cap: float | None, progress: Progress
) -> float:
    """The cap. Once jobs have been sent, the queue holds the rest of them to it."""
    cap = cap or queue.cap
    if cap and queue.journal.attempts():
        return cap
    plans = [plan_cell(cell, queue, datasets) for cell in cells]
    for warning in dict.fromkeys(own.warning for own in plans if own.warning):
        progress.tell(warning)
    return agree(cap, prices_of(device_jobs(plans, queue)), queue.connections, progress)


def _default_folder(study: Study) -> RunFolder:
    """Of runs/NAME, runs/NAME-2, -3, ..., the one that holds this job, or else a free one."""
    first = study.cells[0].job
    stem = Path(study.origin).stem + "-rehearsal" * first.rehearsal
    stem += "-audit" * bool(isinstance(first, DataJob) and first.audit)
    begun = sorted(path.parent for path in Path("runs").glob(f"{glob.escape(stem)}*/job.yaml"))
    own = (path for path in begun if re.fullmatch(r"(-\d+)?", path.name[len(stem) :]))
    fresh = (Path("runs", f"{stem}-{n}" if n > 1 else stem) for n in itertools.count(1))
    folders = (RunFolder(path, study) for path in itertools.chain(own, fresh))
    return next(folder for folder in folders if not folder.conflict())


def _describe(failures: list[tuple[Cell, Exception]], folder: RunFolder) -> str:
    firsts = {str(error): cell for cell, error in reversed(failures)}
    lines = [
        f"Cell {cell.index} failed: {cause} (see {folder.error_log(cell)})"
        for cause, cell in sorted(firsts.items(), key=lambda first: first[1].index)[:5]
    ]
    states = [folder.state(cell) for cell in folder.study.cells]
    done = f"{states.count('done')} of {len(states)} cells are done."
    return "\n".join([*lines, f"{done} {how_to_resume(folder.path)}"])


def how_to_resume(folder: Path) -> str:
    return f"To run the rest, at no further privacy cost: qcore resume {shlex.quote(str(folder))}"
