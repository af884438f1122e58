"""Membership inference, model inversion and attribute inference against a published model."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from qcore.arrays import Flags, Floats, Ints
from qcore.evaluation.metrics import area_under_curve

_LOW_FALSE_POSITIVE_RATE = 0.01
_HIDDEN_UNITS = 64
_DIRECTIONS, _STEPS = 12, 20


@dataclass(frozen=True)
class Target:
    """What an attacker can compute from everything that a run publishes.

    `scores` is the model's output for rows of features. `loss` also takes their labels, and is low
    for rows that fit the release well. `points` are any rows of features that it holds.
    """

    scores: Callable[[Floats], Floats]
    loss: Callable[[Floats, Ints], Floats]
    points: Floats

    def signals(self, features: Floats, labels: Ints) -> Floats:
        """Higher for members: confidence, minus the loss, and the margin over the second best."""
        scores = np.sort(np.maximum(self.scores(features), -1e6), axis=1)
        losses = np.log(np.maximum(self.loss(features, labels), 0) + 1e-9)
        return np.stack([scores[:, -1], -losses, np.ptp(scores[:, -2:], axis=1)], axis=1)


def best_cut(evidence: Floats, is_member: Flags) -> tuple[float, float]:
    """The threshold with the highest balanced accuracy, and that accuracy."""
    cuts = np.unique(evidence)
    members, others = (
        np.searchsorted(np.sort(evidence[own]), cuts, "right") / own.sum()
        for own in (is_member, ~is_member)
    )
    best = int((others - members).argmax())
    return float(cuts[best]), float(1 + others[best] - members[best]) / 2


def judged(evidence: Floats, is_member: Flags, cut: float) -> dict[str, float]:
    """An attack that is reliably wrong can be flipped, so its advantage counts either way."""
    hits, false_alarms = (float((evidence[own] > cut).mean()) for own in (is_member, ~is_member))
    strict = np.quantile(evidence[~is_member], 1 - _LOW_FALSE_POSITIVE_RATE, method="higher")
    return {
        "auc": area_under_curve(evidence, is_member),
        "success": (1 + hits - false_alarms) / 2,
        "advantage": abs(hits - false_alarms),
        "tpr_at_1pct": float((evidence[is_member] > strict).mean()),
    }


Attack = Callable[[Floats, Flags], dict[str, float]]


def membership_attacks(signals: Floats, is_member: Flags, seed: int) -> dict[str, Attack]:
    """Three attacks, each fitted to the shadow models' signals, and judged on those it is given."""
    from sklearn.neural_network import MLPClassifier

    centre, spread = signals.mean(axis=0), signals.std(axis=0) + 1e-12
    network = MLPClassifier(
        (_HIDDEN_UNITS,), max_iter=40, learning_rate_init=3e-3, random_state=seed % 2**32
    )
    with warnings.catch_warnings(action="ignore"):
        network.fit((signals - centre) / spread, is_member)

    def attack(evidence: Callable[[Floats], Floats]) -> Attack:
        cut = best_cut(evidence(signals), is_member)[0]
        return lambda own, truth: judged(evidence(own), truth, cut)

    return {
        "shadow": attack(lambda own: network.predict_proba((own - centre) / spread)[:, 1]),
        "threshold": attack(lambda own: own[:, 0]),
        "loss": attack(lambda own: own[:, 1]),
    }


def inverted(
    target: Target, outputs: Floats, known: Floats, rng: np.random.Generator
) -> dict[str, Floats]:
    """Rows that would give `outputs`, by each of two methods. `known` are other people's rows.

    Both start from the best match among those and the model's own points, and move along the
    directions in which such rows vary most.
    """
    outputs, candidates = np.maximum(outputs, -1e6), np.vstack([known, target.points])
    _, lengths, axes = np.linalg.svd(known - known.mean(axis=0), full_matrices=False)
    axes = (axes * lengths[:, None] / len(known) ** 0.5)[:_DIRECTIONS]

    def scores(rows: Floats) -> Floats:
        flat = np.maximum(target.scores(np.clip(rows.reshape(-1, rows.shape[-1]), -1, 1)), -1e6)
        return flat.reshape(*rows.shape[:-1], -1)

    def best_of(trials: Floats) -> Floats:
        misses = ((scores(trials) - outputs[:, None]) ** 2).sum(axis=2)
        best: Floats = trials[np.arange(len(trials)), misses.argmin(axis=1)]
        return np.clip(best, -1, 1)

    start = candidates[((scores(candidates) - outputs[:, None]) ** 2).sum(axis=2).argmin(axis=1)]
    by_gradient = by_search = start
    for step in range(_STEPS):
        probes = scores(by_gradient[:, None] + 1e-3 * np.vstack([0 * axes[:1], axes]))
        slopes = np.einsum("ndk,nk->nd", probes[:, 1:] - probes[:, :1], probes[:, 0] - outputs)
        descent = -slopes / np.maximum(np.linalg.norm(slopes, axis=1, keepdims=True), 1e-300) @ axes
        by_gradient = best_of(
            by_gradient[:, None] + np.array([0, 0.03, 0.1, 0.3])[:, None] * descent[:, None]
        )
        moves = rng.normal(size=(len(outputs), _DIRECTIONS, len(axes))) @ axes * 0.3 * 0.85**step
        moves[:, 0] = 0
        by_search = best_of(by_search[:, None] + moves)
    return {"gradient": by_gradient, "search": by_search}


def attribute_errors(
    targets: Sequence[Target], features: Floats, labels: Ints, columns: Ints, known: Floats
) -> list[float]:
    """For each target, how often the value that gives a row the least loss is the wrong one.

    `columns` are one attribute's features. A number is right if it is on the right side of the
    median. Ties go to the commonest value.
    """
    if len(columns) == 1:
        values = np.unique(np.quantile(known[:, columns], np.linspace(0, 1, 15), axis=0), axis=0)
        values = values[np.argsort(np.abs(values[:, 0] - np.median(known[:, columns])))]
    else:
        values, counts = np.unique(known[:, columns], axis=0, return_counts=True)
        values = values[np.argsort(-counts)[:15]]

    def category(own: Floats) -> Ints:
        found: Ints = (
            own.argmax(axis=1)
            if len(columns) > 1
            else (own[:, 0] > np.median(known[:, columns])) * 1
        )
        return found

    trials = np.repeat(features[:, None], len(values), axis=1)
    trials[:, :, columns] = values
    each = (
        t.loss(trials.reshape(-1, features.shape[1]), np.repeat(labels, len(values)))
        for t in targets
    )
    guesses = (values[losses.reshape(len(features), -1).round(9).argmin(axis=1)] for losses in each)
    return [float((category(own) != category(features[:, columns])).mean()) for own in guesses]
