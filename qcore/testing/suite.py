"""What the suites share."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from qcore.arrays import Floats
from qcore.parts import Part

AnyPart = TypeVar("AnyPart", bound=Part)


class ConformanceError(AssertionError):
    """A part does not keep its kind's contract."""


@dataclass(frozen=True)
class Trial(Generic[AnyPart]):
    part: AnyPart
    qubits: int
    sample: Path | None

    def require(self, holds: object, rule: str) -> None:
        if not holds:
            raise ConformanceError(f"{self.part.title()} breaks a rule: {rule}.")

    def require_close(
        self, found: ArrayLike, expected: ArrayLike, rule: str, within: ArrayLike = 1e-9
    ) -> None:
        shapes = np.shape(found), np.shape(expected)
        self.require(shapes[0] == shapes[1], f"{rule}; the shape is {shapes[0]}, not {shapes[1]}")
        gaps = np.abs(np.subtract(found, expected))
        self.require(
            (gaps <= within).all(), f"{rule}; it is off by up to {gaps.max(initial=0):.3g}"
        )


Check = Callable[[Trial[Any]], None]
SUITES: dict[str, list[Check]] = defaultdict(list)


def suite(kind: str) -> Callable[[Check], Check]:
    def enlist(check: Check) -> Check:
        SUITES[kind].append(check)
        return check

    return enlist


def some_rows(count: int, features: int) -> Floats:
    return np.random.default_rng(0).uniform(-1, 1, (count, features))


@suite("")
def options_survive_a_job_file(trial: Trial[Part]) -> None:
    written = trial.part.describe()
    again = type(trial.part).model_validate({k: v for k, v in written.items() if k != "name"})
    trial.require(again.describe() == written, "its options must read back as they are written")
