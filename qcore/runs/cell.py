"""Running one cell: learn from the release, then score the records."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from qcore.execution.contracts import Backend
from qcore.privacy.release import Release
from qcore.privacy.units import held_out_rows
from qcore.progress import Progress
from qcore.queued.queue import Queue
from qcore.runs import cluster_task, expectation_task, kernel_task
from qcore.runs.custodian import Custodian
from qcore.runs.dataset import Dataset, Datasets
from qcore.runs.folder import RunFolder, write_files, write_summary
from qcore.runs.outputs import Learned, Outputs
from qcore.spec.expectation import ExpectationJob
from qcore.spec.job import Job
from qcore.spec.study import Cell


@dataclass(frozen=True)
class Task:
    """`width` goes from the table's features to the circuit's. `check` refuses before anything is
    spent. `learn` gets records only without a release."""

    width: Callable[[Job, int], int]
    check: Callable[[Job, Dataset], None]
    learn: Callable[[Job, Release | Dataset, Progress], Learned]


_NO_BUDGET: dict[str, Any] = {"epsilon": None, "epsilon_total": None, "delta": None}
TASKS = {
    "kernel": Task(kernel_task.circuit_width, kernel_task.check, kernel_task.learn),
    "cluster": Task(cluster_task.circuit_width, cluster_task.check, cluster_task.learn),
}


def served(cell: Cell, queue: Queue) -> Cell:
    """The cell, with any paid backend behind the run's journal."""
    backend = queue.serving(cell.job.backend, f"cell {cell.index}")
    return replace(cell, job=cell.job.model_copy(update={"backend": backend}))


def check_cell(cell: Cell, datasets: Datasets) -> str:
    """Raise whatever is wrong with the cell or its input, and return the input's fingerprint."""
    if isinstance(job := cell.job, ExpectationJob):
        expectation_task.check(job)
        return expectation_task.fingerprint(job)
    TASKS[job.task].check(job, datasets[job.data])
    return _fingerprint(job, datasets[job.data])


def _fingerprint(job: Job, dataset: Dataset) -> str:
    return dataset.records.fingerprint + job.circuit.encoder.fingerprint()


def run_cell(
    cell: Cell, folder: RunFolder, datasets: Datasets, custodian: Custodian, progress: Progress
) -> None:
    job, started = cell.job, time.perf_counter()
    if isinstance(job, ExpectationJob):
        outputs = expectation_task.measure(job)
        write_files(folder.scored_place(cell), outputs)
        summary = _summary(outputs, job.backend, _NO_BUDGET | {"guarantee": "no data"})
        summary["fingerprint"] = expectation_task.fingerprint(job)
    else:
        summary = _learn_and_score(job, cell, folder, datasets[job.data], custodian, progress)
    summary["seconds"] = round(time.perf_counter() - started, 3)
    write_summary(folder.scored_place(cell), summary)


def _learn_and_score(
    job: Job,
    cell: Cell,
    folder: RunFolder,
    dataset: Dataset,
    custodian: Custodian,
    progress: Progress,
) -> dict[str, Any]:
    stored = custodian.release(job) if job.needs_release else None
    learned = TASKS[job.task].learn(job, stored.release if stored else dataset, progress)
    if stored:
        learned.outputs.files["release.npz"] = stored.release.to_bytes()
    learned.outputs.notes += dataset.notes
    write_files(folder.learned_place(cell), learned.outputs)
    summary = _summary(
        learned.outputs, job.backend, _privacy(job, stored.release if stored else None, custodian)
    )
    if not (is_together := folder.learned_place(cell) == folder.scored_place(cell)):
        write_summary(folder.learned_place(cell), summary)

    records, scored = dataset.records, Outputs()
    if stored and learned.score:
        is_current = stored.fingerprint == records.fingerprint
        held_out = held_out_rows(records, job.data.holdout_share * is_current, stored.secret)
        scored = learned.score(records, held_out)
        if not is_current:
            scored.notes.append("The data changed after its release, so all rows are scored.")
    write_files(folder.scored_place(cell), scored)
    return summary | {
        "metrics": scored.metrics | summary["metrics"],
        "notes": learned.outputs.notes + scored.notes + records.warnings,
        "fingerprint": _fingerprint(job, dataset),
        "files": [*(learned.outputs.files if is_together else ()), *scored.files],
    }


def _summary(outputs: Outputs, backend: Backend, privacy: dict[str, Any]) -> dict[str, Any]:
    if provenance := backend.provenance():
        outputs.details["device"] = provenance
    if (billed := provenance.get("seconds_billed")) is not None:
        outputs.metrics["device_seconds"] = billed
    return {
        "privacy": privacy,
        "metrics": outputs.metrics,
        "notes": outputs.notes,
        "details": outputs.details,
        "files": list(outputs.files),
    }


def _privacy(job: Job, release: Release | None, custodian: Custodian) -> dict[str, Any]:
    if release is None or release.epsilon is None:
        return _NO_BUDGET | {"guarantee": "none"}
    unit = release.schema.unit
    total, total_unit = release.epsilon, unit
    if job.uses_ledger:
        account = custodian.ledger.require_account(str(job.data.name))
        total, total_unit = account.spent(release.delta), account.unit
    return {
        "epsilon": release.epsilon,
        "epsilon_total": total,
        "delta": release.delta,
        "guarantee": release.guarantee,
        "unit": unit or "row",
        "total_unit": total_unit or "row",
    }
