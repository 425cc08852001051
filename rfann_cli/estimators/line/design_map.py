"""The elements' dependence on the design, as sparse polynomials.

A network has redundant coefficients, and a real part changes few of them. So each starts as a
constant, and gains one term at a time while the evidence rises. Each design keeps its own delays.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.estimators.line.data import Samples
from rfann_cli.estimators.line.objective import (
    NEGLIGIBLE_LOSS,
    Linearization,
    LinearMap,
    LineObjective,
    find_delays,
)
from rfann_cli.graph import Node, affine, concat, constant
from rfann_cli.models.line_network import LineNetwork

MAX_DEGREE, MAX_CANDIDATE_COUNT, MAX_NEW_TERMS = 6, 12_000, 400
PRIOR_DEVIATION, PRIOR_DECAY = 1.0, 0.4  # of a constant, and the factor for each degree
PROXIMITY = 1e-3  # keeps the first map near the designs' own fits, in their redundant directions
MIN_FIRST_LOSS = 1e-6
DELAY_DEVIATION = 100.0
MIN_LOG_EVIDENCE = 3.0  # that a term must add
MIN_PREDICTED_FRACTION = 0.02  # of the loss; below it, the quadratic model no longer holds


def list_monomials(designs: Array, coefficient_count: int) -> list[tuple[int, ...]]:
    """Return the inputs that each candidate term multiplies, by ascending degree."""
    levels = [len(np.unique(values)) for values in designs.T]
    monomials: list[tuple[int, ...]] = [()]
    for degree in range(1, MAX_DEGREE + 1):
        count = len(monomials) + math.comb(len(levels) + degree - 1, degree)
        if degree > 1 and count * coefficient_count > MAX_CANDIDATE_COUNT:
            break
        terms = itertools.combinations_with_replacement(range(len(levels)), degree)
        monomials += [term for term in terms if all(term.count(i) < levels[i] for i in term)]
    return monomials


@dataclass(frozen=True, eq=False)
class DesignMap:
    """coefficients = offsets + the weighted terms. The weights of the designs' delays come last."""

    network: LineNetwork
    designs: Array
    """(designs, inputs), scaled to -1..1."""
    monomials: Sequence[tuple[int, ...]]
    offsets: Array
    """(designs, coefficients); only the delays differ among designs."""
    terms: Array
    """(terms, 2): the index of a monomial, and of a coefficient."""
    weights: Array
    has_free_delays: bool = True

    @classmethod
    def approximate(
        cls, network: LineNetwork, designs: Array, fitted: Array, samples: Sequence[Samples]
    ) -> tuple[Self, float]:
        """Return a map near each design's own `fitted` coefficients, and the loss of those."""
        delays = find_delays(network).ravel()
        offsets = np.tile(np.median(fitted, axis=0), (len(designs), 1))
        offsets[:, delays] = fitted[:, delays]
        others = np.setdiff1d(np.arange(network.coefficient_count), delays)
        terms, weights = (
            np.c_[0 * others, others],
            np.zeros(len(others) + delays.size * len(designs)),
        )
        constants = cls(
            network, designs, list_monomials(designs, len(others)), offsets, terms, weights
        )
        floor, _, blocks = constants.build_objective(samples, 0).linearize(fitted)
        blocks += PROXIMITY / len(designs) * np.eye(network.coefficient_count)
        gradients = np.matvec(blocks, offsets - fitted)
        loss = floor + float(np.vdot(gradients, offsets - fitted)) / 2
        result, weights = constants.add_terms(
            Linearization(loss, gradients, blocks), max(floor, MIN_FIRST_LOSS)
        )
        return replace(result, weights=weights), floor

    @cached_property
    def features(self) -> Array:
        """(designs, monomials)"""
        return np.column_stack(
            [self.designs[:, list(term)].prod(axis=1) for term in self.monomials]
        )

    @cached_property
    def linear_map(self) -> LinearMap:
        monomials, indices = self.terms.T
        delays = find_delays(self.network).ravel()[: None if self.has_free_delays else 0]
        indicators = np.repeat(np.eye(len(self.designs)), len(delays), axis=1)
        return LinearMap(
            self.offsets,
            np.r_[indices, np.tile(delays, len(self.designs))],
            np.c_[self.features[:, monomials], indicators],
        )

    @property
    def coefficients(self) -> Array:
        return self.linear_map.compute_coefficients(self.weights)

    def with_fixed_delays(self, delays: Array) -> Self:
        """Return the map in which the designs have these `delays`, as (designs, delays)."""
        offsets = self.offsets.copy()
        offsets[:, find_delays(self.network).ravel()] = delays
        return replace(
            self, offsets=offsets, weights=self.weights[: len(self.terms)], has_free_delays=False
        )

    def build_objective(self, samples: Sequence[Samples], loss: float) -> LineObjective:
        """Return the objective whose prior suits residuals with that `loss`."""
        return LineObjective(
            self.network, samples, self.linear_map, self._compute_l2_strengths(loss)
        )

    def add_terms(self, local: Linearization, noise_loss: float) -> tuple[Self, Array]:
        """Return the map with more terms of zero weight, and the weights that `local` predicts.

        This is forward selection on the quadratic loss `local`, as a pivoted Cholesky
        factorization. `noise_loss` is a loss that no map can remove.
        """
        from scipy.linalg import cholesky, solve_triangular

        linear_map, features = self.linear_map, self.features
        strengths = self._compute_l2_strengths(max(noise_loss, MIN_PREDICTED_FRACTION * local.loss))
        strength_per_precision = strengths[0] * PRIOR_DEVIATION**2
        factor = cholesky(self._build_matrix(local, strengths), lower=True)
        gradient = linear_map.project_gradient(local.gradients) + strengths * self.weights
        projected_gradient = solve_triangular(factor, gradient, lower=True)
        # The candidates are all (monomial, coefficient) pairs, flattened.
        products = local.blocks[:, linear_map.indices] * linear_map.features[..., None]
        couplings = (features.T @ products.swapaxes(0, 1)).reshape(len(gradient), -1)
        rows = np.empty((len(gradient) + MAX_NEW_TERMS, couplings.shape[1]))
        rows[: len(gradient)] = known = solve_triangular(factor, couplings, lower=True)
        priors = np.repeat(
            strength_per_precision * self._precisions, self.network.coefficient_count
        )
        curvatures = (features.T**2 @ np.einsum("dii->di", local.blocks)).ravel()
        curvatures = np.maximum(curvatures - np.sum(known**2, axis=0), 0) + priors
        slopes = (features.T @ local.gradients).ravel() - projected_gradient @ known
        is_candidate = np.ones((len(self.monomials), self.network.coefficient_count), bool)
        is_candidate[*self.terms.T] = is_candidate[:, find_delays(self.network).ravel()] = False
        loss, new_terms = local.loss - projected_gradient @ projected_gradient / 2, []
        for row_count in range(len(gradient), len(rows)):
            gains = slopes**2 / (2 * curvatures)
            evidence = (
                gains / self._get_noise(max(loss, noise_loss)) - np.log(curvatures / priors) / 2
            )
            best = np.argmax(np.where(is_candidate.ravel(), evidence, -np.inf))
            is_useless = not is_candidate.flat[best] or evidence[best] < MIN_LOG_EVIDENCE
            if is_useless or loss < MIN_PREDICTED_FRACTION * local.loss * (not noise_loss):
                break
            monomial, index = np.unravel_index(best, is_candidate.shape)
            column = (features.T @ (local.blocks[:, index] * features[:, [monomial]])).ravel()
            root = np.sqrt(curvatures[best])
            rows[row_count] = row = (column - rows[:row_count, best] @ rows[:row_count]) / root
            loss, slopes = loss - gains[best], slopes - row * slopes[best] / root
            curvatures = np.maximum(curvatures - row**2, priors)
            is_candidate.flat[best] = False
            new_terms.append((monomial, index))
        result = replace(
            self,
            terms=np.vstack([self.terms, *new_terms]),
            weights=np.insert(self.weights, len(self.terms), np.zeros(len(new_terms))),
        )
        return result, result._solve(local, max(loss, noise_loss))

    def remove_terms(self, local: Linearization) -> Self:
        """Return the map without the terms that later ones have made useless."""
        covariance = np.linalg.inv(
            self._build_matrix(local, self._compute_l2_strengths(local.loss))
        )
        weights, is_kept = self.weights.copy(), np.ones(len(self.weights), bool)
        candidates = np.flatnonzero(self.terms[:, 0] > 0)
        while len(candidates):
            costs = weights[candidates] ** 2 / (2 * covariance[candidates, candidates])
            if costs.min() > MIN_LOG_EVIDENCE / 2 * self._get_noise(local.loss):
                break
            worst, candidates = (
                candidates[np.argmin(costs)],
                np.delete(candidates, np.argmin(costs)),
            )
            gains = covariance[worst] / covariance[worst, worst]
            weights -= gains * weights[worst]
            covariance -= np.outer(gains, covariance[worst])
            is_kept[worst] = False
        return replace(self, terms=self.terms[is_kept[: len(self.terms)]], weights=weights[is_kept])

    def predict_held_out(self, local: Linearization, fold_indices: Array) -> Array:
        """Return each design's coefficients after a Newton step without its fold."""
        coefficients, strengths = self.coefficients, self._compute_l2_strengths(local.loss)
        for fold_index in np.unique(fold_indices):
            is_held_out = fold_indices == fold_index
            others = local._replace(blocks=local.blocks * ~is_held_out[:, None, None])
            # At the minimum, the gradient of the rest is minus that of the fold.
            gradient = self.linear_map.project_gradient(local.gradients * is_held_out[:, None])
            step = np.linalg.solve(self._build_matrix(others, strengths), gradient)
            shifted = self.linear_map.compute_coefficients(self.weights + step)
            coefficients[is_held_out] = shifted[is_held_out]
        return coefficients

    def build_coefficients(self, x: Node, delays: Node) -> Node:
        """Return the coefficients as part of a graph, from the scaled inputs `x` and the delays."""
        used = np.union1d(self.terms[:, 0], 0)
        nodes = [math.prod((x[i] for i in self.monomials[m]), start=constant(1)) for m in used]
        delay_indices = find_delays(self.network).ravel()
        matrix = np.zeros((self.network.coefficient_count, len(used) + len(delay_indices)))
        matrix[self.terms[:, 1], np.searchsorted(used, self.terms[:, 0])] = self.weights
        matrix[:, 0] += self.offsets[0]
        matrix[delay_indices] = np.eye(len(delay_indices), matrix.shape[1], len(used))
        return affine(concat([*nodes, delays]), matrix)

    @cached_property
    def _precisions(self) -> Array:
        """The inverse prior variance of each monomial's weights."""
        degrees = np.array(list(map(len, self.monomials)))
        return np.asarray((PRIOR_DEVIATION * PRIOR_DECAY**degrees) ** -2.0)

    def _get_noise(self, loss: float) -> float:
        """Return the change in loss that is one unit of log likelihood.

        Residuals are smooth in frequency, so a design counts as a few values for each entry of S.
        """
        port_count = self.network.port_count
        sample_count = len(self.designs) * (10 + 1.5 * port_count * (port_count + 1))
        return 2 * max(loss, NEGLIGIBLE_LOSS) / sample_count

    def _compute_l2_strengths(self, loss: float) -> Array:
        precisions = np.full(len(self.weights), DELAY_DEVIATION**-2)
        precisions[: len(self.terms)] = self._precisions[self.terms[:, 0]]
        return self._get_noise(loss) * precisions

    def _build_matrix(self, local: Linearization, strengths: Array) -> Array:
        matrix = self.linear_map.project_matrix(local.blocks)
        diagonal = np.diag_indices_from(matrix)
        matrix[diagonal] *= 1 + 1e-12  # rounding makes J'J slightly indefinite
        matrix[diagonal] += strengths
        return matrix

    def _solve(self, local: Linearization, loss: float) -> Array:
        strengths = self._compute_l2_strengths(loss)
        gradient = self.linear_map.project_gradient(local.gradients) + strengths * self.weights
        return np.asarray(
            self.weights - np.linalg.solve(self._build_matrix(local, strengths), gradient)
        )
