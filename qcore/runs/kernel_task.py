"""`task: kernel`: the kernel matrix of the coreset or, with no budget, of the records."""

import numpy as np

from qcore.arrays import Floats
from qcore.circuits.groups import placed
from qcore.learning.projection import Cloud, by_group, principal_components
from qcore.memory import require_memory
from qcore.privacy.release import Release
from qcore.progress import Progress
from qcore.runs.assembly import check_kernel, exact_similarity, on_backend
from qcore.runs.dataset import Dataset
from qcore.runs.diagnostics import kernel_outputs, symmetry_notes
from qcore.runs.outputs import Learned
from qcore.spec.job import Job


def check(job: Job, dataset: Dataset) -> None:
    points = job.coreset.max_points if job.needs_release else dataset.records.count
    job.circuit.places(dataset.schema.feature_columns)
    check_kernel(job, features=circuit_width(job, dataset.schema.width), points=points)
    if not job.needs_release:
        size = 4 * 8 * points * dataset.schema.width
        require_memory(size, what="the table", mend="Use fewer rows or columns.")


def learn(job: Job, source: Release | Dataset, progress: Progress) -> Learned:
    if isinstance(source, Release):
        points, weights = source.coreset.points, source.coreset.weights
    else:
        points = _mean_imputed(np.vstack([source.schema.encode(c.values) for c in source.records]))
        weights = np.ones(len(points))
    notes = symmetry_notes(job.circuit)
    features, width = points.shape[1], circuit_width(job, points.shape[1])
    cloud = Cloud.of(points, weights).keeping(job.data.features)
    if places := job.circuit.places(source.schema.feature_columns):
        if (as_they_are := placed(points, places, width)) is None:
            notes.append("Groups with more features than qubits were reduced to components.")
        points = by_group(cloud, places, width)(points) if as_they_are is None else as_they_are
    elif width < min(features, job.data.features or features):
        points = principal_components(cloud, width)(points)
        notes.append(f"{features} features were reduced to {width} principal components.")
    elif width < features:
        points = points[:, np.sort(np.argsort(-cloud.variances)[:width])]

    exact, rows = exact_similarity(job.circuit, width, job.seed), job.rows(points)
    measured = on_backend(exact, job)
    estimate = measured.estimate(exact.start, rows)
    truth = estimate if measured.executor.is_exact else exact.estimate(exact.start, rows)
    outputs = kernel_outputs(estimate, truth.values, measured)
    outputs.metrics["points"] = len(points)
    outputs.files["features.npy"] = points
    outputs.notes += notes
    return Learned(outputs)


def circuit_width(job: Job, features: int) -> int:
    """All the features if they fit, and otherwise one principal component for each qubit."""
    if job.circuit.groups:
        return job.circuit.qubits
    kept = min(features, job.data.features or features)
    return kept if kept <= job.circuit.capacity else min(job.circuit.qubits, job.circuit.capacity)


def _mean_imputed(features: Floats) -> Floats:
    present = ~np.isnan(features)
    means = np.nansum(features, axis=0) / np.maximum(present.sum(axis=0), 1)
    return np.where(present, features, means)
