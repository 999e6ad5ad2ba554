"""Estimates over seeds, with their uncertainty."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

type Array = NDArray[np.float64]
CONFIDENCE = 0.95
FEWEST_SEEDS = 3
RESAMPLES = 5000
_MOST_POINTS = 200


class Estimate(NamedTuple):
    """A value with its confidence interval, which is None if there are too few seeds."""

    value: float
    low: float | None = None
    high: float | None = None


class Band(NamedTuple):
    """A mean curve, with its standard error and the number of seeds at each point."""

    x: Array
    mean: Array
    error: Array  # NaN where there is one seed
    seeds: NDArray[np.int64]


def band(curves: Sequence[tuple[Array, Array]]) -> Band:
    """Returns the mean and its standard error at each x, over the curves that span it. None is extrapolated."""
    x = np.unique(np.concatenate([curve_x for curve_x, _ in curves]))
    if len(x) > _MOST_POINTS:
        ends = [curve_x[end] for curve_x, _ in curves for end in (0, -1)]
        x = np.union1d(x[np.linspace(0, len(x) - 1, _MOST_POINTS).astype(int)], ends)
    values = np.array([np.interp(x, *curve, left=np.nan, right=np.nan) for curve in curves])  # [seeds, x]
    seeds = np.sum(~np.isnan(values), axis=0)
    with np.errstate(invalid="ignore"):
        mean = np.nansum(values, axis=0) / seeds
        variance = np.nansum((values - mean) ** 2, axis=0) / (seeds - 1)
        return Band(x, mean, np.sqrt(variance / seeds), seeds)


def standard_error(scores: Sequence[float]) -> float | None:
    return float(np.std(scores, ddof=1) / np.sqrt(len(scores))) if len(scores) > 1 else None


def interquartile_mean(strata: Sequence[Array]) -> Estimate:
    """Returns the mean of the middle half of all scores (Agarwal et al., 2021). Each stratum is one task's [seeds].

    The percentile interval is from resampling each task's seeds apart.
    """

    def statistic(*samples: Array, axis: int = -1) -> Array:
        return stats.trim_mean(np.concatenate(samples, axis), 0.25, axis)

    value = float(statistic(*strata))
    if min(map(len, strata)) < FEWEST_SEEDS:
        return Estimate(value)
    resampled = stats.bootstrap(
        strata, statistic, n_resamples=RESAMPLES, confidence_level=CONFIDENCE, method="percentile", rng=0
    )
    return Estimate(value, *map(float, resampled.confidence_interval))


def sum_of_means(samples: Sequence[Array], least_spreads: Sequence[float]) -> Estimate:
    """Returns Σ mean(sample) over independent samples, with Welch's t interval. For a difference, negate one.

    Each sample's standard deviation counts as no less than its entry in `least_spreads`. With few seeds a
    bootstrap interval is far too narrow to decide by, which this one is not.
    """
    value = float(sum(sample.mean() for sample in samples))
    sizes = np.array([len(sample) for sample in samples])
    if sizes.min() < FEWEST_SEEDS:
        return Estimate(value)
    variances = np.maximum([sample.std(ddof=1) for sample in samples], least_spreads) ** 2 / sizes
    degrees_of_freedom = variances.sum() ** 2 / np.sum(variances**2 / (sizes - 1))
    half_width = float(stats.t.ppf((1 + CONFIDENCE) / 2, degrees_of_freedom) * np.sqrt(variances.sum()))
    return Estimate(value, value - half_width, value + half_width)
