"""What the terminal shows. It is for the data's custodian, so it includes private figures."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table

from qcore.progress import Progress, Step

if TYPE_CHECKING:
    import rich.progress

    from qcore.privacy.ledger import Account
    from qcore.registry import Registry
    from qcore.runs.results import RunResult

_SHOWN_METRICS = ("points", "clusters", "accuracy", "nmi", "rbf_accuracy", "rbf_nmi")
_MOST_ROWS = 60


class _Bars(Progress):
    def __init__(self, bars: rich.progress.Progress) -> None:
        self._bars = bars

    def track(self, steps: Iterable[Step], description: str) -> Iterator[Step]:
        task = self._bars.add_task(
            description, total=len(steps) if isinstance(steps, Sized) else None
        )
        try:
            for step in steps:
                yield step
                self._bars.advance(task)
        finally:
            self._bars.remove_task(task)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    import rich.progress

    console = Console(stderr=True)
    with rich.progress.Progress(
        console=console, transient=True, disable=not console.is_terminal
    ) as bars:
        yield _Bars(bars)


def show_run(result: RunResult) -> None:
    from qcore.runs.results import privacy_statement

    rows = result.rows
    metrics = [name for name in _SHOWN_METRICS if any(name in row for row in rows)]
    if "clusters" in metrics and "accuracy" not in metrics:
        metrics += ["coreset_score", "rbf_coreset_score"]
    metrics += [name for name in ("rmse", "shots_used") if any(row.get(name) for row in rows)]
    names = ["cell", *result.cells[0].swept, "epsilon", *metrics]
    _table(names, [[row.get(name) for name in names] for row in rows[:_MOST_ROWS]])
    if len(rows) > _MOST_ROWS:
        print(f"... and {len(rows) - _MOST_ROWS} more cells.")
    lines = [note for cell in result.cells for note in cell.notes]
    lines += [privacy_statement(cell.privacy) for cell in result.cells]
    print(*dict.fromkeys(lines), sep="\n")
    print(f"Results: {result.folder}")
    if result.has_private_outputs:
        print(
            f"Do not publish {result.folder / 'private'}, or scores on records shown here. "
            "Choosing a cell by those scores is outside the guarantee."
        )


def show_accounts(accounts: Sequence[Account]) -> None:
    if not accounts:
        print("No private data has been released yet.")
        return
    _table(
        ["data", "releases", "epsilon spent", "total", "delta", "unit"],
        [[a.name, len(a.charges), a.spent(), a.total, a.delta, a.unit or "row"] for a in accounts],
    )


def show_charges(account: Account) -> None:
    from qcore.privacy.accounting import epsilon_of, round_up

    rows = [
        [
            charge.made,
            charge.version,
            round_up(epsilon_of(charge.reads, account.delta)),
            charge.unit or "row",
            ", ".join(dict.fromkeys(read.purpose for read in charge.reads)),
        ]
        for charge in account.charges
    ]
    _table(["released (UTC)", "version", "epsilon alone", "unit", "reads"], rows)


def show_parts(registry: Registry) -> None:
    entries = sorted(registry.parts, key=lambda entry: (entry.part.kind, entry.part.name))
    rows = [
        [e.part.kind, e.part.name, f"{e.package} {e.version}", ", ".join(e.part.model_fields)]
        for e in entries
    ]
    _table(["kind", "name", "package", "options"], rows)
    for failure in registry.failures:
        print(failure)


def _table(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True, pad_edge=False)
    for name in names:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*map(_text, row))
    # Without markup, so that brackets in users' names stay text; a pipe gets unwrapped lines.
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 250
    console.print(table)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    if isinstance(value, dict):
        return " ".join(_text(v) if k == "name" else f"{k}={_text(v)}" for k, v in value.items())
    return "-" if value is None else f"{value:.5g}" if isinstance(value, float) else str(value)
