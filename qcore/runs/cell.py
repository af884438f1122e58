"""Running one cell: learn from the release, then score the records."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from qcore.privacy.release import Release
from qcore.privacy.units import held_out_rows
from qcore.progress import Progress
from qcore.runs import cluster_task, kernel_task
from qcore.runs.custodian import Custodian
from qcore.runs.dataset import Dataset
from qcore.runs.folder import RunFolder, write_files, write_summary
from qcore.runs.outputs import Learned, Outputs
from qcore.spec.job import Job
from qcore.spec.study import Cell


@dataclass(frozen=True)
class Task:
    """`check` refuses before anything is spent. `learn` gets records only without a release."""

    check: Callable[[Job, Dataset], None]
    learn: Callable[[Job, Release | Dataset, Progress], Learned]


TASKS = {
    "kernel": Task(kernel_task.check, kernel_task.learn),
    "cluster": Task(cluster_task.check, cluster_task.learn),
}


def run_cell(
    cell: Cell, folder: RunFolder, dataset: Dataset, custodian: Custodian, progress: Progress
) -> None:
    job, started = cell.job, time.perf_counter()
    stored = custodian.release(job) if job.needs_release else None
    learned = TASKS[job.task].learn(job, stored.release if stored else dataset, progress)
    if stored:
        learned.outputs.files["release.npz"] = stored.release.to_bytes()
    learned.outputs.notes += dataset.notes
    write_files(folder.learned_place(cell), learned.outputs)
    summary: dict[str, Any] = {
        "privacy": _privacy(job, stored.release if stored else None, custodian),
        "metrics": learned.outputs.metrics,
        "notes": learned.outputs.notes,
    }
    if folder.learned_place(cell) != folder.scored_place(cell):
        write_summary(folder.learned_place(cell), summary)

    records, scored = dataset.records, Outputs()
    if stored and learned.score:
        is_current = stored.fingerprint == records.fingerprint
        held_out = held_out_rows(records, job.data.holdout_share * is_current, stored.secret)
        scored = learned.score(records, held_out)
        if not is_current:
            scored.notes.append("The data changed after its release, so all rows are scored.")
    write_files(folder.scored_place(cell), scored)
    summary |= {
        "metrics": scored.metrics | learned.outputs.metrics,
        "notes": learned.outputs.notes + scored.notes + records.warnings,
        "fingerprint": records.fingerprint,
        "seconds": round(time.perf_counter() - started, 3),
    }
    write_summary(folder.scored_place(cell), summary)


def _privacy(job: Job, release: Release | None, custodian: Custodian) -> dict[str, Any]:
    if release is None or release.epsilon is None:
        return {"epsilon": None, "epsilon_total": None, "delta": None, "guarantee": "none"}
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
