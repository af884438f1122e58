"""The list of run folders, so that `qcore status` can find them."""

from pathlib import Path

from qcore.home import database, home_folder

_TABLES = ("runs (folder TEXT PRIMARY KEY, started TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP)",)


def remember(folder: Path) -> None:
    with database(home_folder() / "runs.sqlite", _TABLES) as db:
        db.execute("INSERT OR REPLACE INTO runs (folder) VALUES (?)", (str(folder.resolve()),))


def remembered() -> list[Path]:
    """The folders that still hold a run, latest first."""
    with database(home_folder() / "runs.sqlite", _TABLES) as db:
        folders = [
            Path(row[0]) for row in db.execute("SELECT folder FROM runs ORDER BY rowid DESC")
        ]
    return [folder for folder in folders if (folder / "job.yaml").is_file()]
