"""Finding quadrics that contain no data point and too many probes for that to be chance.

Probes are where data could have been: failed designs, or random points of the sampled box. If
points and probes had one distribution, the m that lie deepest in a quadric would all be probes
with a hypergeometric probability. That test is exact in any dimension and at the box's corners.

Arrays are (axes, points), normalized to -1..1. A *subspace* is a tuple of axis indices.
"""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.models.domain import expand_features

Subspace = tuple[int, ...]

MAX_TRIPLE_COUNT = 120  # with more subspaces of three axes, only pairs are searched
TIE_TOLERANCE = 1e-9
_DIRECTION_COUNT = 32
_CENTER_COUNT = 64
_NEWTON_STEP_COUNT = 8
_L2_STRENGTH = 1e-2


class Candidates(NamedTuple):
    quadrics: Array
    """(candidates, features). Each is the level set that touches the data."""
    penalties: Array
    """The logarithm of the number of tests in each one's family, for a Bonferroni correction."""


def list_subspaces(axis_count: int, min_size: int) -> Iterator[tuple[Subspace, float]]:
    """Yield the small subspaces and the whole space, each with its Bonferroni penalty.

    That is the logarithm of the number of subspaces of its size. A region that depends on few
    inputs is much easier to detect without the others.
    """
    max_size = 3 if math.comb(axis_count, 3) <= MAX_TRIPLE_COUNT else 2
    for size in range(min_size, axis_count + 1):
        if size <= max_size or size == axis_count:
            for subspace in combinations(range(axis_count), size):
                yield subspace, math.log(math.comb(axis_count, size))


def propose_quadrics(points: Array, probes: Array, rng: np.random.Generator) -> Candidates:
    """Return half-spaces, balls and the outside of a ball, none of which contains a point."""
    axis_count, point_count = points.shape
    angles = np.linspace(0, 2 * np.pi, _DIRECTION_COUNT, endpoint=False)
    directions = np.c_[np.cos(angles), np.sin(angles)]
    if axis_count != 2:
        directions = np.unique(rng.integers(-1, 2, (_DIRECTION_COUNT * 2, axis_count)), axis=0)
    eigenvectors = np.linalg.eigh(np.atleast_2d(np.cov(points, bias=True)))[1].T
    fitted_directions = np.vstack(
        [eigenvectors, -eigenvectors, _fit_logistic_direction(points, probes)]
    )
    first, second = probes.T[rng.integers(probes.shape[1], size=(2, _CENTER_COUNT))]
    centers = np.unique(np.vstack([first, 1.5 * first, (first + second) / 2]), axis=0)
    # Sauer's bound on the number of ways in which a fitted hyperplane can split the points.
    fitted_penalty = axis_count * (1 + math.log(max(point_count / axis_count, 1)))
    # A ball that is centered on probes can fall into any of the gaps between the points.
    ball_penalty = math.log(point_count) + axis_count - 1
    families = [  # the linear coefficients, the coefficient of the squares, and the penalty
        (directions, 0, math.log(len(directions))),
        (fitted_directions, 0, fitted_penalty),
        (2 * centers, -1, ball_penalty),
        (np.zeros((1, axis_count)), 1, 1),
    ]
    quadrics = np.vstack(
        [
            np.c_[linear, np.full(linear.shape, square), np.zeros(len(linear))]
            for linear, square, _ in families
        ]
    )
    quadrics[:, -1] = -(quadrics @ expand_features(points)).max(axis=1)
    penalties = np.concatenate([np.full(len(linear), penalty) for linear, _, penalty in families])
    return Candidates(quadrics, penalties)


def compute_surprisal(enclosed_counts: Array, probe_count: int, point_count: int) -> Array:
    """Return -log P(the `enclosed_counts` deepest of all probes and points are all probes)."""
    log_terms = np.log1p(point_count / np.arange(probe_count, 0, -1))
    return np.asarray(np.r_[0, np.cumsum(log_terms)][enclosed_counts])


def _fit_logistic_direction(points: Array, probes: Array) -> Array:
    """Return the unit normal of the logistic regression that separates `probes` and `points`."""
    x = np.hstack([points, probes])
    x = np.vstack([x, np.ones(x.shape[1])])
    labels, weights = np.arange(x.shape[1]) >= points.shape[1], np.zeros(len(x))
    for _ in range(_NEWTON_STEP_COUNT):
        probabilities = (1 + np.tanh(weights @ x / 2)) / 2
        hessian = (x * probabilities * (1 - probabilities)) @ x.T + _L2_STRENGTH * np.eye(len(x))
        weights += np.linalg.solve(hessian, x @ (labels - probabilities) - _L2_STRENGTH * weights)
    return np.asarray(weights[:-1] / (np.linalg.norm(weights[:-1]) or 1))
