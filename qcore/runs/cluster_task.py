"""`task: cluster`: the quantum pipeline and its classical control, on one coreset."""

from functools import partial

import numpy as np

from qcore.arrays import Flags, Floats, Ints
from qcore.data.geometry import nearest
from qcore.data.records import NO_LABEL, Records
from qcore.errors import InputError
from qcore.evaluation.metrics import agreement, contingency
from qcore.execution.workloads import Rows
from qcore.learning.clustering import ClusterModel, Fit, Pipeline
from qcore.learning.similarity import RbfSimilarity
from qcore.privacy.release import Release
from qcore.progress import SILENT, Progress
from qcore.runs.assembly import (
    check_kernel,
    exact_similarity,
    kernel_metrics,
    on_backend,
    rows_type,
)
from qcore.runs.dataset import Dataset
from qcore.runs.outputs import Learned, Outputs
from qcore.runs.saved_model import SavedModel
from qcore.runs.tables import integer_csv
from qcore.spec.job import ClusterSpec, Job


def check(job: Job, dataset: Dataset) -> None:
    width = _width(job, dataset.schema.width)
    similarity = check_kernel(job, features=width, points=job.coreset.max_points)
    if _settings(job).tune != "none" and not len(similarity.tunable):
        raise InputError(
            "this kernel cannot depend on its weights: they act only after the last upload of the "
            "features, where they cancel in an overlap. Use two or more layers with `reupload`, "
            "or set `cluster.tune: none`."
        )


def fit_quantum(job: Job, release: Release, progress: Progress = SILENT) -> Fit:
    pipeline = _pipeline(job, release)
    exact = exact_similarity(job.circuit, pipeline.width, job.seed)
    return pipeline.fit(exact, on_backend(exact, job), progress)


def shortfall(job: Job, model: ClusterModel) -> str | None:
    """What to tell the user if there are fewer clusters than they asked for."""
    found, wanted = model.grouping.labels.max() + 1, _settings(job).k
    if found == wanted:
        return None
    if len(model.points) >= wanted:
        return f"Only {found} of {wanted} clusters: the kernel tells no more of the points apart."
    advice = "More records, fewer columns or a larger epsilon would give more."
    return (
        f"The coreset has {len(model.points)} of the {wanted} points needed, so there are fewer "
        f"clusters than the {wanted} asked for. "
        + (advice if job.epsilon else "The records take too few different values.")
    )


def learn(job: Job, source: Release | Dataset, progress: Progress) -> Learned:
    if not isinstance(source, Release):
        raise TypeError("clustering works on a release")
    quantum = fit_quantum(job, source, progress)
    control = _pipeline(job, source).fit(RbfSimilarity(), progress=progress)
    model = quantum.model
    exact = model.similarity.estimate(model.weights, Rows(model.projection(model.points)))
    outputs = Outputs(
        metrics={
            "points": len(model.points),
            "clusters": int(model.grouping.labels.max()) + 1,
            "coreset_score": quantum.score,
            "rbf_coreset_score": control.score,
            **kernel_metrics(quantum.kernel, exact.values),
        },
        notes=list(filter(None, [shortfall(job, model)])),
        files={
            "kernel.npy": quantum.kernel.values,
            "model.npz": SavedModel(source.schema, job.circuit, model, job.data.format).to_bytes(),
        },
    )
    return Learned(outputs, partial(_score, source, model, control.model, progress))


def _score(
    release: Release,
    model: ClusterModel,
    control: ClusterModel,
    progress: Progress,
    records: Records,
    held_out: Flags,
) -> Outputs:
    """Assign every record, and compare with the labels on the held-out ones, or else on all."""
    clusters = np.empty(records.count, dtype=np.int64)
    judged = held_out if held_out.any() else np.ones_like(held_out)
    answers: list[Ints] = []
    for chunk in progress.track(records, "Assigning the records"):
        features: Floats = release.schema.encode(chunk.values)
        clusters[chunk.rows] = model.assign(features)
        chosen = judged[chunk.rows] & (chunk.labels != NO_LABEL)
        if chosen.any():
            by_control = control.assign(features[chosen])
            cells = nearest(features[chosen], model.points)
            answers.append(
                np.stack([chunk.labels[chosen], clusters[chunk.rows][chosen], by_control, cells])
            )

    outputs = Outputs(files={"assignments.csv": integer_csv(cluster=clusters, held_out=held_out)})
    if answers:
        labels, by_model, by_control, cells = np.hstack(answers)
        outputs.metrics |= agreement(contingency(by_model, labels))
        for name, value in agreement(contingency(by_control, labels)).items():
            outputs.metrics[f"rbf_{name}"] = value
        if release.coreset.label_counts is not None:
            votes = release.coreset.label_counts.argmax(axis=1)[cells]
            outputs.metrics["cell_vote_accuracy"] = float((votes == labels).mean())
        outputs.metrics["rows_scored"] = len(labels)
    return outputs


def _pipeline(job: Job, release: Release) -> Pipeline:
    settings = _settings(job)
    return Pipeline(
        coreset=release.coreset,
        rows=rows_type(job),
        k=settings.k,
        width=_width(job, release.schema.width),
        kept_features=job.data.features,
        clusterer=settings.method,
        tune=settings.tune,
        optimizer=settings.optimizer,
        seed=job.seed,
    )


def _width(job: Job, features: int) -> int:
    """A feature for each qubit, or as many as k centres can span if the encoder has the room."""
    settings = _settings(job)
    wanted = max(job.circuit.qubits, settings.k - 1)
    return settings.width or min(wanted, job.circuit.capacity, features)


def _settings(job: Job) -> ClusterSpec:
    if job.cluster is None:
        raise TypeError("the job has no cluster block")
    return job.cluster
