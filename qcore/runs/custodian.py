"""Getting each job its release: reused if it exists, and otherwise admitted, made and charged."""

import hashlib
import json
import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from qcore.errors import BudgetError
from qcore.privacy.ledger import PUBLIC, Ledger, Request, Stored
from qcore.privacy.randomness import Randomness, SecretRandomness, SeededRandomness
from qcore.privacy.release import Recipe, make_release
from qcore.progress import SILENT, Progress
from qcore.runs.dataset import Datasets
from qcore.spec.job import Job, PrivacySpec


@dataclass(frozen=True)
class Consent:
    """The custodian's answers to the two questions that the ledger can ask."""

    confirm_data: bool = False
    reuse_release: bool = False


class Custodian:
    def __init__(self, datasets: Datasets, consent: Consent, progress: Progress = SILENT) -> None:
        self.ledger = Ledger()
        self._datasets, self._consent, self._progress = datasets, consent, progress
        self._simulated: dict[tuple[object, ...], Stored] = {}

    def admit(self, jobs: Sequence[Job]) -> None:
        """Refuse the jobs, without reading a record, unless the budgets cover them all."""
        if requests := [_request(job) for job in jobs if job.uses_ledger]:
            self.ledger.admit(requests)

    def charge(self, jobs: Sequence[Job]) -> None:
        """Make the missing private releases, then charge for and store them in one transaction."""
        # Before any release is made, so that a refusal comes quickly.
        known_by = {pair for job in jobs if job.publishable for pair in self._recognise(job)}
        wanted = {_request(job): job for job in jobs if job.uses_ledger}
        made: dict[tuple[str, str], Stored] = {}
        for request, job in wanted.items():
            if stored := self.ledger.stored(request):
                self._require_unchanged(job, stored)
            elif (request.name, request.key) not in made:
                made[request.name, request.key] = self._make(job, SecretRandomness())
        new = [(r, made[r.name, r.key]) for r in wanted if (r.name, r.key) in made]
        if new or known_by:
            self.ledger.commit(new, known_by)

    def release(self, job: Job) -> Stored:
        """A private release comes only out of the ledger, so none is used before it is paid for."""
        if job.uses_ledger:
            stored = self.ledger.stored(_request(job))
            if stored is None:
                raise RuntimeError("a private release was asked for before it was charged")
            self._require_unchanged(job, stored)
            return stored
        key = (self._datasets[job.data], _recipe(job), job.seed)
        if key not in self._simulated:
            self._simulated[key] = self._make(job, SeededRandomness(job.seed))
        return self._simulated[key]

    def _make(self, job: Job, randomness: Randomness) -> Stored:
        records = self._datasets[job.data].records
        release = make_release(records, _recipe(job), randomness, self._progress)
        return Stored(release, randomness.secret, records.fingerprint)

    def _recognise(self, job: Job) -> list[tuple[str, str]]:
        """The (fingerprint, name) pairs to file, unless the ledger knows the data otherwise."""
        if job.data.public and not self.ledger.path.exists():
            return []
        dataset = self._datasets[job.data]
        name = PUBLIC if job.data.public else str(job.data.name)
        names = self.ledger.names_of(dataset.known_by)
        if names and name not in names and not self._consent.confirm_data:
            known = " and ".join(map(repr, sorted(names - {PUBLIC})))
            claim = "calls it public" if job.data.public else f"starts a new budget as {name!r}"
            raise BudgetError(
                f"The ledger knows {dataset.table.origin} as the private data {known}, and this "
                f"job {claim}. Use the known name or, if the job is right, confirm it once with "
                "--confirm-data (`confirm_data=True` in Python)."
            )
        return [(mark, name) for mark in dataset.known_by] if names or job.uses_ledger else []

    def _require_unchanged(self, job: Job, stored: Stored) -> None:
        dataset = self._datasets[job.data]
        same_columns = dataset.schema.columns.keys() == stored.release.schema.columns.keys()
        if stored.fingerprint == dataset.records.fingerprint:
            return
        if self._consent.reuse_release and same_columns:
            return
        offers = ["To pay for a new release, give the data a new `data.version`."]
        if same_columns:
            offers.append(
                "To keep the old one at no cost, add --reuse-release "
                "(`reuse_release=True` in Python)."
            )
        raise BudgetError(
            f"{dataset.table.origin} has changed since {shlex.quote(str(job.data.name))} was "
            f"released. {' '.join(offers)}"
        )


def _recipe(job: Job) -> Recipe:
    privacy = job.privacy or PrivacySpec(mechanism="none")
    return Recipe(
        epsilon=job.epsilon,
        delta=privacy.delta,
        holdout=job.data.holdout_share,
        max_points=job.coreset.max_points,
        labels=job.releases_labels,
    )


def _request(job: Job) -> Request:
    data, recipe = job.data, _recipe(job)
    identity = {
        "version": data.version,
        "columns": {
            name: column.model_dump(mode="json", exclude_defaults=True)
            for name, column in data.declared.items()
        },
        "ignored": data.ignored,
        "label": data.label_column,
        "unit": data.unit,
        "coreset": asdict(recipe),
    }
    return Request(
        name=str(data.name),
        key=hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest(),
        version=data.version,
        reads=tuple(recipe.planned_reads()),
        delta=recipe.delta,
        total=job.privacy.total if job.privacy else None,
    )
