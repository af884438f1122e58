"""Scoring the records against a trained classifier, beside its baselines. All of it is local."""

import warnings
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from qcore.arrays import Flags, Floats, Ints
from qcore.data.records import NO_LABEL, Records
from qcore.evaluation.metrics import classification, contingency
from qcore.evaluation.paper_estimates import projection_loss
from qcore.learning.classifier import margins
from qcore.learning.denoising import Estimates
from qcore.privacy.batching import even_batches, overlaps, spectral_batches
from qcore.progress import Progress
from qcore.runs.outputs import Outputs
from qcore.runs.saved_classifier import SavedClassifier
from qcore.runs.tables import columns_csv
from qcore.spec.job import StatesJob

# The baselines and the paper's estimate are fitted on a sample of about this size.
_SAMPLE_VALUES, _PAIRED_VECTORS = 2**22, 1500


def score(
    job: StatesJob,
    model: SavedClassifier,
    states: Estimates,
    progress: Progress,
    records: Records,
    held_out: Flags,
) -> Outputs:
    """On the held-out rows, or else on all."""
    labels = np.concatenate([chunk.labels for chunk in records])
    judged = (held_out if held_out.any() else ~held_out) & (labels != NO_LABEL)
    rng, trained = np.random.default_rng(job.seed), ~held_out & (labels != NO_LABEL)
    sampled = trained & (
        rng.random(len(labels)) * len(labels) * model.schema.width < _SAMPLE_VALUES
    )
    sample = np.vstack([model.schema.encode(c.values)[sampled[c.rows]] for c in records])
    logistic = _logistic(sample, labels[sampled], model) if job.is_public else None

    scores: dict[str, list[Floats]] = defaultdict(list)
    for chunk in progress.track(records, "Scoring the records"):
        features = model.schema.encode(chunk.values)
        scores[""].append(model.scores(features))
        scores["best_measurement_"].append(_best(features[judged[chunk.rows]], model, states))
        if logistic:
            scores["logistic_"].append(logistic(features[judged[chunk.rows]]))
    found = {name: np.vstack(parts) for name, parts in scores.items()}
    outputs = Outputs(
        files={"predictions.csv": columns_csv(**model.columns(found[""]), held_out=held_out)}
    )
    if judged.any():
        found[""] = found[""][judged]
        for prefix, own in found.items():
            figures = classification(own, labels[judged])
            outputs.metrics |= {prefix + name: value for name, value in figures.items()}
        outputs.metrics["rows_scored"] = int(judged.sum())
        table = contingency(labels[judged], found[""].argmax(axis=1), len(model.schema.classes))
        outputs.details["confusion"] = dict(zip(model.schema.classes, table.tolist(), strict=True))
    if (estimate := _equation_53(job, model, sample, labels[sampled], trained.sum())) is not None:
        outputs.metrics["eq53_estimate"] = estimate
    if not held_out.any():
        outputs.notes.append("No rows were held out, so the scores are on the training rows.")
    return outputs


def _best(features: Floats, model: SavedClassifier, states: Estimates) -> Floats:
    """Each record's nearness to each class's state, with no circuit."""
    vectors = model.embedding.vectors(features)
    flat, closeness = (
        vectors.reshape(-1, vectors.shape[2]),
        np.empty((len(vectors), len(states.classes))),
    )
    for column, state in zip(closeness.T, states.classes, strict=True):
        each = np.einsum("ij,ij->i", flat.conj() @ state, flat).real.reshape(vectors.shape[:2])
        column[:] = each.sum(axis=1) - np.vdot(state, state).real / 2
    return model.widened(margins(closeness), states.class_labels)


def _logistic(
    sample: Floats, labels: Ints, model: SavedClassifier
) -> Callable[[Floats], Floats] | None:
    """With the classes weighted equally, as the circuit's are."""
    from sklearn.linear_model import LogisticRegression

    if len(present := np.unique(labels)) < 2:
        return None
    sample = np.nan_to_num(sample)
    mean, spread = sample.mean(axis=0), np.maximum(sample.std(axis=0), 1e-9)
    with warnings.catch_warnings(action="ignore"):
        fitted = LogisticRegression(class_weight="balanced").fit((sample - mean) / spread, labels)

    def scores(features: Floats) -> Floats:
        logits = (np.nan_to_num(features) - mean) / spread @ fitted.coef_.T + fitted.intercept_
        return model.widened(margins(logits * ([-1, 1] if len(present) == 2 else 1)), present)

    return scores


def _equation_53(
    job: StatesJob, model: SavedClassifier, sample: Floats, labels: Ints, rows: int
) -> float | None:
    """For the paper's own batches, with no noise, whatever the job released."""
    rank = model.embedding.vectors(sample[:1]).shape[1]
    count, rng, parts = job.release.batches, np.random.default_rng(job.seed), []
    for label in np.unique(labels):
        own = sample[labels == label]
        vectors = model.embedding.vectors(own[: _PAIRED_VECTORS // rank + 2])
        if job.release.batching == "smart":
            batches = spectral_batches(vectors, count, job.seed)(vectors)
        else:
            batches = even_batches(np.zeros(len(vectors), dtype=np.int64), count, rng)
        if (sizes := np.bincount(batches)[batches]).min() < 2:
            return None
        pairs = overlaps(vectors, vectors) * (batches[:, None] == batches)
        without = (pairs.sum(axis=1) - pairs.diagonal()) / (sizes - 1)
        parts.append(
            [without, pairs.diagonal(), sizes * rows / len(sample) * len(own) / len(sizes)]
        )
    return projection_loss(*np.hstack(parts)) if parts else None
