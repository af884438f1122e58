"""Intervals and paired tests over a study's seeds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

_RESAMPLES = 2000


@dataclass(frozen=True)
class Summary:
    """A mean with its 95% percentile-bootstrap interval, which takes two or more values."""

    mean: float
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class Difference:
    """The second sample less the first, with a paired t-test's interval and p, and Cohen's d."""

    pairs: int
    change: Summary
    p: float | None
    d: float | None


def summarise(values: Sequence[float]) -> Summary:
    mean = float(np.mean(values))
    if len(values) < 2:
        return Summary(mean, None)
    # A fixed seed, so that the same results always give the same page.
    resamples = np.random.default_rng(0).choice(values, size=(_RESAMPLES, len(values)))
    low, high = np.quantile(resamples.mean(axis=1), [0.025, 0.975])
    return Summary(mean, (float(low), float(high)))


def paired_difference(first: Sequence[float], second: Sequence[float]) -> Difference:
    changes = np.subtract(second, first)
    mean = float(changes.mean())
    if len(changes) < 2 or np.ptp(changes) < 1e-12:
        return Difference(len(changes), Summary(mean, None), None, None)
    test = scipy.stats.ttest_rel(second, first)
    low, high = map(float, test.confidence_interval())
    d = mean / float(changes.std(ddof=1))
    return Difference(len(changes), Summary(mean, (low, high)), float(test.pvalue), d)
