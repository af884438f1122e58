"""Conformance suites: what every part of a kind must do, whoever wrote it.

`check(part)` runs them all. With pytest, `checks(part)` gives each one as a test of its own.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from qcore.errors import InputError
from qcore.parts import Part
from qcore.testing import circuits, data, execution, learning
from qcore.testing.suite import SUITES, ConformanceError, Trial

__all__ = ["ConformanceError", "check", "checks"]
_MODULES = (circuits, data, execution, learning)


def checks(
    part: Part, *, qubits: int = 4, sample: Path | None = None
) -> dict[str, Callable[[], None]]:
    """By name. Circuit parts are tried on `qubits`, and a format on the file `sample`."""
    if not isinstance(part, Part):
        raise InputError(f"Check an instance of a part, as in check(MyPart()), not {part!r}.")
    trial = Trial(part, qubits, sample)
    return {own.__name__: partial(own, trial) for own in (*SUITES[""], *SUITES[part.kind])}


def check(part: Part, *, qubits: int = 4, sample: Path | None = None) -> None:
    """Raise `ConformanceError`, with the reason, at the first check that `part` fails."""
    for run in checks(part, qubits=qubits, sample=sample).values():
        run()
