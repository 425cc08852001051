"""How well one column is predicted by others, and how much columns resemble a sampling plan."""

from collections.abc import Iterator
from statistics import NormalDist

import numpy as np

from rfann_cli.data.table import Array

MIN_ROWS = 8
"""The row count below which a regression is no evidence."""
_MAX_ROWS = 400
MAX_PREDICTORS = 40
_MAX_FEATURES = 80


def sample_rows(row_count: int) -> Array:
    """Return the indices of a reproducible sample that bounds the cost of each regression."""
    return np.random.default_rng(0).choice(row_count, min(row_count, _MAX_ROWS), replace=False)


def compute_explained_variance(target: Array, predictors: list[Array]) -> float:
    """Return the best leave-one-out R^2 of low-order polynomials and of nearest neighbours."""
    if len(target) < MIN_ROWS or not predictors or not np.ptp(target):
        return 0.0
    columns = np.array([target, *predictors[:MAX_PREDICTORS]])
    scores = [0.0]
    for scaled in (_standardize(columns), _standardize(compute_ranks(columns))):
        scores += [
            _score_linear_fit(scaled[0], features)
            for features in _generate_feature_sets(scaled[1:])
        ]
    return max(*scores, _score_nearest_neighbors(scaled[0], scaled[1:]))


def compute_ranks(columns: Array) -> Array:
    """Return the ranks within each row of `columns`. Equal values share their mean rank."""
    return np.array(
        [
            (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / 2
            for values, ordered in zip(columns, np.sort(columns), strict=True)
        ]
    )


def compute_nonuniformity(values: Array) -> float:
    """Return the Cramer-von Mises distance to a uniform or log-uniform distribution of levels.

    It is scaled to a mean of 1 for uniform samples, of which 0.1% exceed 7.
    """
    levels, indices = np.unique(values, return_inverse=True)
    if len(levels) < MIN_ROWS:
        return 1.0
    quantiles = compute_ranks(indices[None])[0] / len(values)
    margin = 0.5 / len(levels)
    scales = [levels, np.log(levels)] if levels[0] > 0 else [levels]
    uniform_cdfs = (np.interp(scale, scale[[0, -1]], [margin, 1 - margin]) for scale in scales)
    return min(6 * float(np.sum((cdf[indices] - quantiles) ** 2)) for cdf in uniform_cdfs)


def compute_nonnormality(values: Array) -> float:
    """Return the distance to a normal distribution, on the scale of `compute_nonuniformity`."""
    quantiles = compute_ranks(values[None])[0] / len(values)
    expected = np.array(list(map(NormalDist().cdf, _standardize(values[None])[0])))
    # Fitting the mean and variance lowers the statistic's mean from 1/6 to about 1/16.
    return 16 * float(np.sum((expected - quantiles) ** 2))


def compute_correlations(first: Array, second: Array) -> Array:
    """Return the correlation of each row of `first` with each row of `second`."""
    return np.asarray(_standardize(first) @ _standardize(second).T / first.shape[1])


def _standardize(columns: Array) -> Array:
    """Return each row of (columns, samples) `columns` with zero mean and unit variance."""
    scaled = columns / np.maximum(abs(columns).max(axis=1, keepdims=True), np.finfo(float).tiny)
    centered = scaled - scaled.mean(axis=1, keepdims=True)
    deviation = centered.std(axis=1, keepdims=True)
    return np.asarray(centered / np.where(deviation > 0, deviation, 1))


def _generate_feature_sets(predictors: Array) -> Iterator[Array]:
    """Yield the linear, additive cubic and full quadratic features that the rows can determine."""
    first, second = np.triu_indices(len(predictors))
    cubic, quadratic = [predictors**2, predictors**3], [predictors[first] * predictors[second]]
    for terms in ([], cubic, quadratic):
        features = np.vstack([np.ones(predictors.shape[1]), predictors, *terms])
        if len(features) <= min(_MAX_FEATURES, features.shape[1] / 1.5):
            yield features


def _score_nearest_neighbors(target: Array, predictors: Array) -> float:
    """Return the R^2 of the mean of the two nearest rows, which follows resonances too."""
    distances = np.sum(predictors**2, axis=0) - 2 * predictors.T @ predictors
    np.fill_diagonal(distances, np.inf)
    neighbors = np.argpartition(distances, 2)[:, :2]
    return 1 - float(np.mean((target - target[neighbors].mean(axis=1)) ** 2))


def _score_linear_fit(target: Array, features: Array) -> float:
    """Return the leave-one-out R^2 of a least-squares fit to (features, samples) `features`."""
    basis, singular_values, _ = np.linalg.svd(features.T, full_matrices=False)
    basis = basis[:, singular_values > 1e-9 * singular_values[0]]
    leverage = np.sum(basis**2, axis=1)
    residuals = (target - basis @ (basis.T @ target)) / np.maximum(1 - leverage, 1e-9)
    return 1 - float(np.mean(residuals**2))
