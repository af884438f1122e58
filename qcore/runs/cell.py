"""Running one cell: learn from the release, then score the records."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from qcore.execution.contracts import Backend
from qcore.privacy.randomness import SeededRandomness
from qcore.privacy.release import Release
from qcore.privacy.units import held_out_rows
from qcore.progress import Progress
from qcore.queued.queue import Queue
from qcore.runs import classify_task, cluster_task, expectation_task, kernel_task, release_task
from qcore.runs.auditing import Audit
from qcore.runs.custodian import Custodian
from qcore.runs.dataset import Dataset, Datasets, Input, Pool
from qcore.runs.folder import RunFolder, write_files, write_summary
from qcore.runs.outputs import Learned, Outputs
from qcore.runs.task import Material, Task
from qcore.spec.expectation import ExpectationJob
from qcore.spec.job import DataJob, Job, StatesJob
from qcore.spec.study import Cell

_NO_BUDGET: dict[str, Any] = {"epsilon": None, "epsilon_total": None, "delta": None}
_REHEARSED = "This is a rehearsal on synthetic rows, run here. It says nothing about the real data."
TASKS = {
    name: Task(module.check, module.rehearse, module.learn)
    for name, module in {
        "kernel": kernel_task,
        "cluster": cluster_task,
        "release": release_task,
        "classify": classify_task,
    }.items()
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


def _fingerprint(job: DataJob, given: Input) -> str:
    encoder = job.circuit.encoder if isinstance(job, Job | StatesJob) else None
    return given.fingerprint + (encoder.fingerprint() if encoder else "")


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
        given = datasets[job.data]
        if isinstance(given, Pool):
            summary = _learn_from_sites(job, folder.learned_place(cell), given, progress)
        elif job.audit:
            outputs = Audit(job, job.audit, given, TASKS[job.task], progress).run()
            claim = {"epsilon": job.epsilon, "delta": job.privacy and job.privacy.delta}
            summary = _summary(outputs, job.backend, _NO_BUDGET | claim)
            summary["privacy"]["guarantee"] = "audit"
        else:
            summary = _learn_and_score(job, cell, folder, given, custodian, progress)
        summary["fingerprint"] = _fingerprint(job, given)
    summary["seconds"] = round(time.perf_counter() - started, 3)
    write_summary(folder.scored_place(cell), summary)


def _learn_from_sites(job: DataJob, place: Path, pool: Pool, progress: Progress) -> dict[str, Any]:
    outputs = TASKS[job.task].learn(job, Material(pool.release), progress).outputs
    write_files(place, outputs)
    outputs.details["sites"] = {name: guarantee_of(own) for name, own in pool.sites.items()}
    pooled = "disjoint sites" if job.data.disjoint else "sites that may share people"
    return _summary(
        outputs, job.backend, guarantee_of(pool.release) | {"epsilon_total": None, "pooled": pooled}
    )


def _learn_and_score(
    job: DataJob,
    cell: Cell,
    folder: RunFolder,
    dataset: Dataset,
    custodian: Custodian,
    progress: Progress,
) -> dict[str, Any]:
    records = dataset.records
    stored = custodian.release(job) if job.needs_release else None
    release = stored.release if stored else None
    is_current = not stored or stored.fingerprint == records.fingerprint
    share = job.holdout if is_current and job.task != "kernel" else 0.0
    held_out = held_out_rows(records, share, (stored or SeededRandomness(job.seed)).secret)
    material = Material(release, None if job.epsilon else (records, held_out))
    learned: Learned = TASKS[job.task].learn(job, material, progress)
    if release and job.publishable:
        learned.outputs.files["release.npz"] = release.to_bytes()
    learned.outputs.notes += [_REHEARSED] * job.rehearsal + dataset.notes
    write_files(folder.learned_place(cell), learned.outputs)
    summary = _summary(learned.outputs, job.backend, privacy_of(job, release, custodian))
    if not (is_together := folder.learned_place(cell) == folder.scored_place(cell)):
        write_summary(folder.learned_place(cell), summary)

    scored = learned.score(records, held_out) if learned.score else Outputs()
    if learned.score and not is_current:
        scored.notes.append("The data changed after its release, so all rows are scored.")
    write_files(folder.scored_place(cell), scored)
    return summary | {
        "metrics": scored.metrics | summary["metrics"],
        "notes": learned.outputs.notes + scored.notes + records.warnings,
        "details": summary["details"] | scored.details,
        "files": [*(learned.outputs.files if is_together else ()), *scored.files],
    }


def _summary(outputs: Outputs, backend: Backend, privacy: dict[str, Any]) -> dict[str, Any]:
    if provenance := backend.provenance():
        outputs.details["device"] = provenance
    if (billed := provenance.get("seconds_billed")) is not None:
        outputs.metrics["device_seconds"] = billed
    return {
        "privacy": privacy | outputs.privacy,
        "metrics": outputs.metrics,
        "notes": outputs.notes,
        "details": outputs.details,
        "files": list(outputs.files),
    }


def guarantee_of(release: Release | None) -> dict[str, Any]:
    if release is None or release.epsilon is None:
        return _NO_BUDGET | {"guarantee": "none"}
    return {
        "epsilon": release.epsilon,
        "epsilon_total": release.epsilon,
        "delta": release.delta,
        "guarantee": release.guarantee,
        **dict.fromkeys(("unit", "total_unit"), release.schema.unit or "row"),
    }


def privacy_of(job: DataJob, release: Release | None, custodian: Custodian) -> dict[str, Any]:
    if not (release and job.uses_ledger):
        return guarantee_of(release)
    account = custodian.ledger.require_account(str(job.data.name))
    total = {"epsilon_total": account.spent(release.delta), "total_unit": account.unit or "row"}
    return guarantee_of(release) | total
