"""A run's results, gathered from its cells' summaries."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qcore.files import write_whole
from qcore.runs.folder import RunFolder, read_summary
from qcore.runs.tables import rows_csv
from qcore.spec.study import Cell


@dataclass(frozen=True)
class CellResult:
    """`privacy` is empty until the cell has finished."""

    index: int
    swept: dict[str, Any]
    privacy: dict[str, Any]
    metrics: dict[str, float]
    notes: list[str]

    @property
    def row(self) -> dict[str, Any]:
        status = {"status": "done" if self.privacy else "unfinished", "notes": " ".join(self.notes)}
        return {"cell": self.index, **self.swept, **self.privacy, **self.metrics, **status}


@dataclass(frozen=True)
class RunResult:
    """The custodian's view: on private data, it includes what lies under `private/`."""

    folder: Path
    cells: list[CellResult]
    has_private_outputs: bool

    @property
    def rows(self) -> list[dict[str, Any]]:
        """A dict for each cell, as in results.csv."""
        return [cell.row for cell in self.cells]


def write_results(folder: RunFolder) -> RunResult:
    cells = folder.study.cells
    publishable = _gather([cell for cell in cells if cell.job.publishable], folder.learned_place)
    if publishable:
        write_whole(folder.path / "results.csv", rows_csv([cell.row for cell in publishable]))
    result = RunResult(folder.path, _gather(cells, folder.scored_place), folder.private.exists())
    if result.has_private_outputs:
        write_whole(folder.private / "results.csv", rows_csv(result.rows))
    return result


def privacy_statement(privacy: dict[str, Any]) -> str:
    if privacy["guarantee"] == "none":
        return "No noise was added, and there is no privacy guarantee."
    budget = f"epsilon {privacy['epsilon']:g}, delta {privacy['delta']:g}"
    if privacy["guarantee"] == "simulated":
        return (
            f"The data is public: {budget} is simulated with seeded noise and guarantees nothing."
        )
    return (
        f"The release is differentially private at {budget}, for adding or removing one "
        f"{privacy['unit']}. All releases of this data so far: epsilon "
        f"{privacy['epsilon_total']:g} for one {privacy['total_unit']}."
    )


def _gather(cells: list[Cell], place_of: Callable[[Cell], Path]) -> list[CellResult]:
    results = []
    for cell in cells:
        summary = read_summary(place_of(cell)) or {"privacy": {}, "metrics": {}, "notes": []}
        found = (summary[part] for part in ("privacy", "metrics", "notes"))
        results.append(CellResult(cell.index, cell.swept, *found))
    return results
