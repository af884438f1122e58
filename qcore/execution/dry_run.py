"""Finding out what a workload would run, without running it."""

import numpy as np

from qcore.arrays import Floats
from qcore.execution.executor import Executor
from qcore.execution.experiments import Experiment
from qcore.execution.workloads import Estimate


class DryRun(Executor):
    """Gathers the experiments, a mitigation's included, and answers with zeros."""

    experiments: tuple[Experiment, ...] = ()

    @property
    def is_exact(self) -> bool:
        return False

    def _estimate(self, sums: list[list[Experiment]], *ranges: Floats | float) -> Estimate:
        self.experiments += tuple(self._expanded(sums)[-1])
        return Estimate(np.zeros(sum(parts[0].circuits for parts in sums)))
