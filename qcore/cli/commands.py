"""The commands and their arguments."""

import sys
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(
    help="Run privacy-preserving quantum machine learning jobs, written in YAML.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


@app.command()
def run(
    job: Annotated[Path, typer.Argument(help="The job file.")],
    out: Annotated[
        Path | None, typer.Option(help="The output folder. Default: runs/ and the job's name.")
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a value, by its dotted key."),
    ] = None,
    confirm_data: Annotated[
        bool,
        typer.Option("--confirm-data", help="Accept a new name, or `public`, for known data."),
    ] = False,
    reuse_release: Annotated[
        bool,
        typer.Option("--reuse-release", help="Keep the stored release though the data changed."),
    ] = False,
) -> None:
    """Run a job. Running it again into the same folder finishes what is left."""
    from qcore.cli.display import progress_bars, show_run
    from qcore.runs import runner

    with progress_bars() as progress:
        result = runner.run(
            job,
            out,
            overrides=overrides or (),
            confirm_data=confirm_data,
            reuse_release=reuse_release,
            progress=progress,
        )
    show_run(result)


@app.command()
def predict(
    run: Annotated[Path, typer.Argument(help="A run folder or a model.npz.")],
    file: Annotated[Path, typer.Argument(help="Records in the training file's format.")],
    cell: Annotated[int, typer.Option(help="The cell whose model to use.")] = 0,
) -> None:
    """Print each record's cluster as CSV. The output is as private as the records."""
    from qcore.runs.saved_model import load_model
    from qcore.runs.tables import integer_csv

    sys.stdout.write(integer_csv(cluster=load_model(run, cell).predict(file)).decode())


@app.command()
def budget(
    name: Annotated[str | None, typer.Argument(help="A data.name. Default: list all.")] = None,
    total: Annotated[float | None, typer.Option(help="Set this data's lifetime epsilon.")] = None,
) -> None:
    """Show what each private data set has spent, or change its total."""
    from qcore.cli.display import show_accounts, show_charges
    from qcore.privacy.ledger import Ledger

    ledger = Ledger()
    if name is None:
        if total is not None:
            raise typer.BadParameter("name the data whose total to set", param_hint="--total")
        show_accounts(ledger.accounts())
        return
    if total is not None:
        ledger.set_total(name, total)
    account = ledger.require_account(name)
    show_accounts([account])
    show_charges(account)


@app.command()
def plugins() -> None:
    """List the installed encoders, backends and other parts."""
    from qcore.cli.display import show_parts
    from qcore.registry import installed

    show_parts(installed())
