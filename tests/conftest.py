import os
import sys
from pathlib import Path

import pytest

from qcore.cli import main


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the user's ledger, or writes outside its own folder."""
    monkeypatch.setenv("QCORE_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `qcore ...` and returns its exit status and everything it printed."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["qcore", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        printed = capsys.readouterr()
        return exit_info.value.code or 0, printed.out + printed.err

    return run


@pytest.fixture
def nsl_kdd_file():
    folder = os.environ.get("QCORE_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data"
    path = Path(folder, "nsl_kdd", "KDDTrain+.txt.gz")
    if not path.exists():
        pytest.skip("NSL-KDD is not bundled; set QCORE_TEST_DATA to a folder with nsl_kdd/ in it")
    return path
