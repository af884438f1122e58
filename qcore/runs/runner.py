"""Running a job file."""

import itertools
import traceback
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from qcore.errors import InputError, QcoreError, located
from qcore.files import write_whole
from qcore.progress import SILENT, Progress
from qcore.runs.cell import TASKS, run_cell
from qcore.runs.custodian import Consent, Custodian
from qcore.runs.dataset import Datasets
from qcore.runs.folder import RunFolder, read_summary
from qcore.runs.results import RunResult, write_results
from qcore.spec.study import Cell, Study, load_study

_ERROR = "error.txt"


def run(
    job: str | PathLike[str] | Mapping[str, Any],
    out: str | PathLike[str] | None = None,
    *,
    overrides: Iterable[str] = (),
    confirm_data: bool = False,
    reuse_release: bool = False,
    progress: Progress = SILENT,
) -> RunResult:
    """Run a job file or dict into the folder `out`. Running it there again resumes it.

    Everything that can refuse the job does so before any budget is spent. A cell that fails does
    not stop the others, and is reported by a `QcoreError` once they have finished.
    """
    study = load_study(job, overrides)
    folder = RunFolder(Path(out), study) if out is not None else _default_folder(study)
    folder.require_free()
    datasets = Datasets(progress)
    custodian = Custodian(datasets, Consent(confirm_data, reuse_release), progress)
    with folder.claimed():
        summaries = [read_summary(folder.scored_place(cell)) for cell in study.cells]
        waiting = [cell for cell in study.cells if not summaries[cell.index]]
        custodian.admit([cell.job for cell in waiting])
        for cell, summary in zip(study.cells, summaries, strict=True):
            with located(study.origin + (f", cell {cell.index}" if study.sweep else "")):
                dataset = datasets[cell.job.data]
                TASKS[cell.job.task].check(cell.job, dataset)
            if summary and summary["fingerprint"] != dataset.records.fingerprint:
                raise InputError(
                    f"{dataset.table.origin} has changed since {folder.path} was made from it. "
                    "Choose another output folder with --out."
                )
        # A file that turns out to be bad must not cost the budget of the files before it.
        for cell in waiting:
            _ = datasets[cell.job.data].records
        custodian.charge([cell.job for cell in waiting])

        folder.begin()
        failures: list[tuple[Cell, Exception]] = []
        try:
            for cell in progress.track(waiting, "Cells"):
                log = folder.scored_place(cell) / _ERROR
                try:
                    run_cell(cell, folder, datasets[cell.job.data], custodian, progress)
                    log.unlink(missing_ok=True)
                except Exception as error:
                    failures.append((cell, error))
                    write_whole(log, traceback.format_exc().encode())
        finally:
            result = write_results(folder)
    if failures:
        raise QcoreError(_describe(failures, folder)) from failures[0][1]
    return result


def _default_folder(study: Study) -> RunFolder:
    """runs/NAME, or the first of runs/NAME-2, -3, ... that no other job holds."""
    stem = Path(study.origin).stem
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    folders = (RunFolder(Path("runs", name), study) for name in names)
    return next(folder for folder in folders if not folder.conflict())


def _describe(failures: list[tuple[Cell, Exception]], folder: RunFolder) -> str:
    lines = [
        f"Cell {cell.index} failed: {error} (see {folder.scored_place(cell) / _ERROR})"
        for cell, error in failures[:5]
    ]
    done = len(folder.study.cells) - len(failures)
    lines.append(
        f"{done} of {len(folder.study.cells)} cells are done. Running the job again repeats only "
        "the others, and costs no further privacy budget."
    )
    return "\n".join(lines)
