"""What learning code asks of a backend, as data, and what it gets back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

from qcore.arrays import Floats
from qcore.execution.experiments import Findings

if TYPE_CHECKING:
    from qiskit import QuantumCircuit
    from qiskit.quantum_info import SparsePauliOp

    from qcore.circuits.template import Template


@dataclass(frozen=True)
class Rows:
    """Feature rows that must stay on this machine."""

    values: Floats

    def map(self, transform: Callable[[Floats], Floats]) -> Self:
        """`transform` must have been learned from nothing more private than these rows."""
        return type(self)(transform(self.values))


class Shareable(Rows):
    """Rows that come from a release or from public data. Only these reach a remote backend."""


@dataclass(frozen=True)
class Overlaps:
    """|<left_i|right_j>|^2 for all pairs. Without `right`, of the left rows with each other."""

    template: Template
    weights: Floats
    left: Rows
    right: Rows | None = None


@dataclass(frozen=True, eq=False)
class Expectations:
    """Observables on the state that a bound circuit prepares. The circuit counts as public."""

    circuit: QuantumCircuit
    observables: list[SparsePauliOp]


@dataclass(frozen=True)
class Estimate:
    """`raw` is `values` before clipping to the physical range and before any repair.

    `errors` are the standard errors of `raw`. Both are None where they would add nothing.
    """

    values: Floats
    raw: Floats | None = None
    errors: Floats | None = None
    shots_used: int = 0
    findings: Findings = field(default_factory=Findings)
