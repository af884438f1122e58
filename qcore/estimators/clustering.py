"""Private clustering as an estimator."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

from sklearn.base import ClusterMixin

from qcore.arrays import Ints
from qcore.errors import InputError
from qcore.estimators.base import ReleasingEstimator
from qcore.runs import cluster_task
from qcore.runs.calls import call
from qcore.runs.saved_clustering import SavedClustering
from qcore.spec.job import Job
from qcore.spec.validation import validate


class PrivateQuantumClustering(ClusterMixin, ReleasingEstimator):  # type: ignore[misc]
    """Quantum-kernel clustering of a differentially private coreset.

    Private data needs `data_name`, the ledger's key. Fitting the same rows again reuses their
    release, and a fit on other rows is charged, within `total`. With `fresh_release`, every fit is
    charged. A private fit keeps only released values, so it has no
    `labels_`: call `predict`.

    `bounds` is one (low, high) for all columns, a declaration for each, or a dict by column name,
    written as in a job's `data.columns`. Open bounds are estimated privately. `y` is read only
    with `tune="labels"`, and private data must declare its `classes`.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        epsilon: float | None = 1.0,
        delta: float = 1e-5,
        total: float | None = None,
        data_name: str | None = None,
        data_version: str | None = None,
        fresh_release: bool = False,
        public: bool = False,
        confirm_data: bool = False,
        reuse_release: bool = False,
        unit: str = "person",
        bounds: Any = None,
        classes: Sequence[Any] | None = None,
        max_points: int = 64,
        tune: str = "unsupervised",
        method: Any = None,
        optimizer: Any = None,
        circuit: Any = None,
        backend: Any = None,
        shots: int | None = None,
        mitigation: Any = None,
        seed: int = 0,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any = None, units: Any = None, *, resend: bool = False) -> Self:
        """`units` gives each row's person, to protect people rather than rows.

        On hardware, `resend` sends again the jobs that the same fit left uncertain.
        """
        if self.tune == "labels" and y is None:
            raise InputError('tune="labels" needs `y`.')
        blocks = self._blocks(X, y if self.tune == "labels" else None, units)
        blocks["cluster"] = {"k": self.n_clusters} | self._given("tune", "method", "optimizer")
        blocks["coreset"] = {"max_points": self.max_points}
        job, material = self._released(validate(Job, {"task": "cluster", **blocks}))
        release = material.release
        model = call(
            lambda own: cluster_task.fit_quantum(own, release).final.model,
            job,
            [release.coreset.points, release.coreset.weights],
            resend=resend,
        )
        if shortfall := cluster_task.shortfall(job, model):
            warnings.warn(shortfall, stacklevel=2)
        self.model_ = SavedClustering(release.schema, None, model, job.circuit)
        self.n_clusters_ = int(model.grouping.labels.max()) + 1
        self.__dict__.pop("labels_", None)
        if job.data.public:
            self.labels_ = self.predict(X)
        return self

    def predict(self, X: Any) -> Ints:
        X = self._checked(X)
        return self.model_.predict(X)

    def fit_predict(self, X: Any, y: Any = None, units: Any = None) -> Ints:
        self.fit(X, y, units)
        return self.labels_ if hasattr(self, "labels_") else self.predict(X)
