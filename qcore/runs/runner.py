"""Running a job file."""

import itertools
import shlex
import traceback
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from qcore.errors import InputError, QcoreError, located
from qcore.files import write_whole
from qcore.progress import SILENT, Progress
from qcore.runs import index
from qcore.runs.cell import check_cell, run_cell
from qcore.runs.custodian import Consent, Custodian
from qcore.runs.dataset import Datasets
from qcore.runs.folder import RunFolder, read_summary
from qcore.runs.results import RunResult, write_results
from qcore.spec.job import Job
from qcore.spec.study import Cell, Study, load_study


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
        data_jobs = [cell.job for cell in waiting if isinstance(cell.job, Job)]
        custodian.admit(data_jobs)
        for cell, summary in zip(study.cells, summaries, strict=True):
            with located(study.origin + (f", cell {cell.index}" if study.sweep else "")):
                fingerprint = check_cell(cell, datasets)
                if summary and summary["fingerprint"] != fingerprint:
                    raise InputError(
                        f"the input has changed since {folder.path} was made from it. "
                        "Choose another output folder with --out."
                    )
        index.remember(folder.path)
        custodian.charge(data_jobs)

        folder.begin()
        failures: list[tuple[Cell, Exception]] = []
        try:
            for cell in progress.track(waiting, "Cells"):
                try:
                    run_cell(cell, folder, datasets, custodian, progress)
                    folder.error_log(cell).unlink(missing_ok=True)
                except Exception as error:
                    failures.append((cell, error))
                    write_whole(folder.error_log(cell), traceback.format_exc().encode())
        except KeyboardInterrupt as interrupt:
            write_results(folder, with_report=False)
            interrupt.add_note(f"Finished cells are kept. {_how_to_resume(folder)}")
            raise
        result = write_results(folder)
    if failures:
        is_bad_input = all(isinstance(error, InputError) for _, error in failures)
        kind = InputError if is_bad_input else QcoreError
        raise kind(_describe(failures, folder)) from failures[0][1]
    return result


def _default_folder(study: Study) -> RunFolder:
    """runs/NAME, or the first of runs/NAME-2, -3, ... that no other job holds."""
    stem = Path(study.origin).stem
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    folders = (RunFolder(Path("runs", name), study) for name in names)
    return next(folder for folder in folders if not folder.conflict())


def _describe(failures: list[tuple[Cell, Exception]], folder: RunFolder) -> str:
    lines = [
        f"Cell {cell.index} failed: {error} (see {folder.error_log(cell)})"
        for cell, error in failures[:5]
    ]
    total = len(folder.study.cells)
    lines.append(f"{total - len(failures)} of {total} cells are done. {_how_to_resume(folder)}")
    return "\n".join(lines)


def _how_to_resume(folder: RunFolder) -> str:
    return (
        f"To run the rest, at no further privacy cost: qcore resume {shlex.quote(str(folder.path))}"
    )
