"""scikit-learn estimators over the same code, and the same ledger, as job files."""

import secrets
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from pydantic import PrivateAttr
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from qcore.arrays import Ints
from qcore.data.contracts import Generator, Table
from qcore.data.in_memory import columns_of, table_of
from qcore.errors import InputError
from qcore.queued.contracts import is_paid
from qcore.queued.packing import prices_of
from qcore.queued.queue import Queue
from qcore.runs import cluster_task
from qcore.runs.calls import approved, call, queue_for
from qcore.runs.custodian import Consent, Custodian
from qcore.runs.dataset import Datasets
from qcore.runs.planning import device_jobs, plan_cell
from qcore.runs.saved_model import SavedModel
from qcore.spec.job import Job
from qcore.spec.study import Cell
from qcore.spec.validation import validate

_LABEL = "(label)"


class _Arrays(Generator):
    name = "arrays"
    _table: Table = PrivateAttr()

    def table(self) -> Table:
        return self._table


class PrivateQuantumClustering(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Quantum-kernel clustering of a differentially private coreset.

    Private data needs `data_name`, the ledger's key. Fitting again reuses the stored release, and
    stops if the rows have changed. To pay for a new one, give another `data_version`, or set
    `fresh_release` to pay for every fit. A private fit keeps only released values, so it has no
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
        self.n_clusters = n_clusters
        self.epsilon = epsilon
        self.delta = delta
        self.total = total
        self.data_name = data_name
        self.data_version = data_version
        self.fresh_release = fresh_release
        self.public = public
        self.confirm_data = confirm_data
        self.reuse_release = reuse_release
        self.unit = unit
        self.bounds = bounds
        self.classes = classes
        self.max_points = max_points
        self.tune = tune
        self.method = method
        self.optimizer = optimizer
        self.circuit = circuit
        self.backend = backend
        self.shots = shots
        self.mitigation = mitigation
        self.seed = seed

    def fit(self, X: Any, y: Any = None, units: Any = None, *, resend: bool = False) -> Self:
        """`units` gives each row's person, to protect people rather than rows.

        On hardware, `resend` sends again the jobs that the same fit left uncertain.
        """
        job, datasets = self._job(columns_of(X), y, units), Datasets()
        dataset = datasets[job.data]
        planned = Queue(None, [job.backend]).serving(job.backend, "check")
        cluster_task.check(job.model_copy(update={"backend": planned}), dataset)
        custodian = Custodian(datasets, Consent(self.confirm_data, self.reuse_release))
        custodian.admit([job])
        if is_paid(backend := job.backend) and any(quote.new for quote in custodian.quote([job])):
            # A cap that refuses the fit must do so before any epsilon is spent.
            queue = queue_for(backend)
            prices = prices_of(device_jobs([plan_cell(Cell(0, {}, job), queue, datasets)], queue))
            job = job.model_copy(update={"backend": approved(backend, queue, prices)})
        custodian.charge([job])
        release = custodian.release(job).release
        model = call(
            lambda own: cluster_task.fit_quantum(own, release).final.model,
            job,
            [release.coreset.points, release.coreset.weights],
            resend=resend,
        )
        if shortfall := cluster_task.shortfall(job, model):
            warnings.warn(shortfall, stacklevel=2)

        self.release_ = release
        self.model_ = SavedModel(release.schema, job.circuit, model)
        self.n_features_in_ = len(release.schema.columns)
        self.n_clusters_ = int(model.grouping.labels.max()) + 1
        self.epsilon_ = self.epsilon_total_ = release.epsilon
        self.unit_ = self.total_unit_ = release.schema.unit or "row"
        if job.uses_ledger:
            account = custodian.ledger.require_account(str(job.data.name))
            self.epsilon_total_ = account.spent(release.delta)
            self.total_unit_ = account.unit or "row"
        self.__dict__.pop("labels_", None)
        if job.data.public:
            self.labels_ = self.predict(X)
        return self

    def predict(self, X: Any) -> Ints:
        check_is_fitted(self)
        return self.model_.predict(X)

    def fit_predict(self, X: Any, y: Any = None, units: Any = None) -> Ints:
        self.fit(X, y, units)
        return self.labels_ if hasattr(self, "labels_") else self.predict(X)

    def _job(self, features: dict[str, Any], y: Any, units: Any) -> Job:
        if not self.public and not (self.data_name and self.epsilon):
            raise InputError(
                "Private data needs `epsilon` and `data_name`, under which its budget is kept. "
                "For data that anyone may see, pass public=True."
            )
        columns, declared = dict(features), _declarations(self.bounds, list(features))
        if self.tune == "labels":
            if y is None or not (self.public or self.classes is not None):
                raise InputError('tune="labels" needs `y` and, on private data, `classes`.')
            columns[_LABEL] = y
            if self.classes is not None:
                declared[_LABEL] = {"categories": np.asarray(self.classes).tolist()}
        if units is not None:
            if self.unit in columns:
                raise InputError(f"X has a column {self.unit!r}. Drop it, or name another `unit`.")
            columns[self.unit] = units
        arrays = _Arrays()
        arrays._table = table_of(columns, origin="X")
        data = {
            "generator": arrays,
            "name": self.data_name,
            # Never from the rows: whether two fits share their noise would then reveal them.
            "version": secrets.token_hex(8) if self.fresh_release else self.data_version,
            "public": self.public,
            "columns": declared,
            "label": _LABEL if _LABEL in columns else None,
            "unit": None if units is None else self.unit,
            "holdout": 0.0,
        }
        privacy = {"epsilon": self.epsilon, "delta": self.delta, "total": self.total}
        cluster = {"k": self.n_clusters} | self._given("tune", "method", "optimizer")
        return validate(
            Job,
            {
                "task": "cluster",
                "data": data,
                "privacy": None if self.epsilon is None else privacy,
                "coreset": {"max_points": self.max_points},
                "cluster": cluster,
                **self._given("circuit", "backend", "shots", "mitigation", "seed"),
            },
        )

    def _given(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}


def _declarations(bounds: Any, names: list[str]) -> dict[str, Any]:
    if bounds is None:
        return {}
    if not isinstance(bounds, Mapping):
        each = [bounds] * len(names) if all(map(np.isscalar, bounds)) else list(bounds)
        if len(each) != len(names):
            raise InputError(
                f"`bounds` has {len(each)} entries for {len(names)} columns. Give one "
                "(low, high) for all columns, or one for each."
            )
        bounds = dict(zip(names, each, strict=True))
    return {
        str(name): column if isinstance(column, str | Mapping) else np.asarray(column).tolist()
        for name, column in bounds.items()
    }
