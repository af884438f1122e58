"""Quantum kernels."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qcore.arrays import Floats
from qcore.execution.workloads import Estimate, Overlaps, Rows
from qcore.learning.contracts import Kernel

if TYPE_CHECKING:
    from qcore.circuits.template import Template
    from qcore.execution.executor import Executor


class ComputeUncomputeKernel(Kernel):
    """The overlap of two states: prepare one, undo the other, and count the all-zeros outcomes."""

    name = "compute_uncompute"

    def trim(self, template: Template) -> Template:
        return template.for_overlaps

    def estimate(
        self,
        template: Template,
        weights: Floats,
        left: Rows,
        right: Rows | None,
        executor: Executor,
    ) -> Estimate:
        return executor.overlaps(Overlaps(template, weights, left, right))
