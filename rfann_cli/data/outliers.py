"""Values that their neighbours cannot predict, although the neighbours predict each other.

Each value is compared with a local kriging estimate from the nearest rows, which lie along a sweep
or across scattered designs. With the precision matrix P of a neighbourhood, (P y)_j / P_jj is the
leave-one-out residual of row j, and its score |P y|_j / sqrt(P_jj) is that residual over its
standard deviation. One pivot on P removes a row from the neighbourhood, and another restores it.

In a small scattered table, a neighbourhood spans too much of the response for one fixed kernel.
There, all rows also form one Gaussian process whose hyperparameters maximize the likelihood.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from rfann_cli.data.table import Array

if TYPE_CHECKING:
    from scipy.spatial import KDTree

SCORE_RATIO = 5.0  # an outlier's score over the largest score among its neighbours
NOISE_RATIO = 8.0  # its residual over their median residual: 5.4 sigma for Gaussian noise
MIN_ERROR = 0.02  # of the output's range; a smaller error is left to the loss function
MAX_CLUSTER_SIZE = 3  # outliers in one neighbourhood; more are taken as a feature of the data
SKIRT_ROW_COUNT = 4  # the nearest rows, which reveal the skirts of a real peak
SKIRT_RATIO = 4.0  # their score over the median score, above which they are skirts
MAX_SKIRT_FACTOR = 1e3  # by which skirts raise SCORE_RATIO
MIN_ROW_COUNT = 10
BLOCK_SIZE = 32
SWEEP_SIZE = 24
CORRELATION_LENGTH = 3.0  # in units of the neighbourhood's radius
NUGGET = 1e-5
MAX_PASS_COUNT = 4
MAX_PEER_SAMPLE = 20_000  # rows searched for an error that recurs
CHUNK_SIZE = 2**20  # array elements per batch
MAX_GLOBAL_ROW_COUNT = 300  # for the global Gaussian process, whose cost is cubic
GLOBAL_SCORE_RATIO = 7.0  # SCORE_RATIO for it
GLOBAL_SKIRT_RATIO = 3.0  # SKIRT_RATIO for it, applied to the RMS score of the nearest rows
GLOBAL_LENGTHS = (0.25, 0.5, 1.0, 2.0, 4.0)  # in units of the table's radius
GLOBAL_NUGGETS = (1e-8, 1e-6, 1e-4, 1e-2)


@dataclass(frozen=True)
class Neighborhoods:
    """A batch of neighbourhoods, each with its row indices and its precision matrix."""

    rows: Array
    precision: Array

    @classmethod
    def build(cls, points: Array, rows: Array) -> Self:
        """Use a Matern 3/2 kernel with an unknown mean. `rows` is (neighbourhoods, size)."""
        local = points[rows] - points[rows].mean(axis=1, keepdims=True)
        norms = np.sum(local**2, axis=2)
        squares = norms[:, :, None] + norms[:, None, :] - 2 * local @ local.mT
        lengths = CORRELATION_LENGTH**2 * np.maximum(norms.max(axis=1), 1e-20)
        distances = np.sqrt(np.abs(squares) * (3 / lengths)[:, None, None])
        kernel = (1 + distances) * np.exp(-distances) + NUGGET * np.eye(rows.shape[1])
        inverse = np.linalg.inv(kernel)
        sums = inverse.sum(axis=2, keepdims=True)
        return cls(rows, inverse - sums * sums.mT / sums.sum(axis=1, keepdims=True))


def find_outliers(points: Array, outputs: Sequence[Sequence[Array]]) -> Array:
    """Return an (outputs, rows) mask of the outliers.

    `points` is (rows, inputs), with each input scaled to a similar range. Each output is a list of
    its representations, real or complex, such as decibels and power. The first sets the size of
    the error, and an outlier must be unpredictable in all of them.
    """
    mask = np.zeros((len(outputs), len(points)), bool)
    # A large outlier hides smaller ones near it until it is removed.
    pending = np.arange(len(outputs))
    for _ in range(MAX_PASS_COUNT):
        rows = np.flatnonzero(~mask.any(axis=0))
        if len(rows) < MIN_ROW_COUNT or not len(pending):
            break
        remaining = [[values[rows] for values in outputs[index]] for index in pending.tolist()]
        new_outliers = _run_pass(points[rows], remaining)
        mask[np.ix_(pending, rows)] = new_outliers
        pending = pending[new_outliers.any(axis=1)]
    rows = np.flatnonzero(~mask.any(axis=0))
    if SWEEP_SIZE <= len(rows) <= MAX_GLOBAL_ROW_COUNT:
        remaining = [[values[rows] for values in output] for output in outputs]
        mask[:, rows] = _run_global_pass(points[rows], remaining)
    return mask


def _run_pass(points: Array, outputs: Sequence[Sequence[Array]]) -> Array:
    from scipy.spatial import KDTree

    tree = KDTree(points)
    values = np.array([representations[0] for representations in outputs])
    min_errors = MIN_ERROR * np.array([_compute_robust_range(each) for each in values])
    residuals, priorities = _screen_rows(points, tree.indices, values)
    priorities[(residuals <= min_errors[:, None]) | (min_errors[:, None] == 0)] = 0
    candidates = np.flatnonzero(priorities)
    candidates = candidates[np.argsort(-priorities.flat[candidates])[: 500 + len(points) // 50]]

    mask = np.zeros(values.shape, bool)
    sample = np.random.default_rng(0).permutation(len(points))[:MAX_PEER_SAMPLE]
    size = min(len(points), int(np.clip(8 * points.shape[1], SWEEP_SIZE, 2 * SWEEP_SIZE)))
    for chunk in _split_into_chunks(candidates, size**2):
        indices, rows = np.unravel_index(chunk, values.shape)
        nearest = tree.query(points[rows], size)[1]
        # Among rows with equal inputs, the candidate need not be the first that is returned.
        others = np.argsort(nearest == rows[:, None], axis=1, kind="stable")[:, :-1]
        batch = Neighborhoods.build(points, np.c_[rows, np.take_along_axis(nearest, others, 1)])
        is_outlier, errors = _test_first_rows(batch.precision, values[indices[:, None], batch.rows])
        for candidate in np.flatnonzero(is_outlier & (errors > min_errors[indices])):
            index, neighbors = indices[candidate], batch.rows[candidate]
            neighborhoods = [neighbors, *_find_sweep(tree, neighbors[0])]
            if _is_systematic(points, residuals[index], neighbors, sample, errors[candidate]):
                continue
            mask[index, neighbors[0]] = all(
                _is_outlier(points, neighborhood, outputs[index]) for neighborhood in neighborhoods
            )
    return mask


def _find_sweep(tree: KDTree, row: int) -> list[Array]:
    """Return `row` and its nearest rows along one input, or no array if it is on no sweep.

    A resonance that moves from design to design shows its skirts only along the sweep.
    """
    nearest = tree.query(tree.data[row], min(tree.n, 16 * SWEEP_SIZE))[1]
    differs = tree.data[nearest] != tree.data[row]
    on_line = differs & (differs.sum(axis=1, keepdims=True) == 1)
    others = nearest[on_line[:, on_line.sum(axis=0).argmax()]][: SWEEP_SIZE - 1]
    return [np.r_[row, others]] if len(others) >= 2 * SWEEP_SIZE // 3 else []


def _is_outlier(points: Array, rows: Array, representations: Sequence[Array]) -> bool:
    """Whether the other `rows` fail to predict the first in all of the `representations`."""
    precision = Neighborhoods.build(points, rows[None]).precision
    return all(_test_first_rows(precision, values[rows][None])[0] for values in representations)


def _compute_robust_range(values: Array) -> float:
    margin = 1 + len(values) // 100
    parts: Array = np.partition([values.real, values.imag], [margin, -1 - margin], axis=1)
    lows: Array = parts[:, margin]
    highs: Array = parts[:, -1 - margin]
    ranges: Array = highs - lows
    return float(ranges.max())


def _split_into_chunks(items: Array, item_size: int) -> Iterator[Array]:
    step = max(1, CHUNK_SIZE // item_size)
    return (items[start : start + step] for start in range(0, len(items), step))


def _screen_rows(points: Array, order: Array, values: Array) -> tuple[Array, Array]:
    """Return each value's absolute residual, and its priority for the full test (0 for none).

    Consecutive rows in `order` are near each other, so overlapping blocks of them serve as
    neighbourhoods. That costs one matrix inverse per block and no search.
    """
    size = min(BLOCK_SIZE, len(order))
    starts = np.r_[0 : len(order) - size : size // 2, len(order) - size]
    residuals, priorities = np.full(values.shape, np.inf), np.zeros(values.shape)
    for chunk in _split_into_chunks(starts, size * max(size, len(values))):
        batch = Neighborhoods.build(points, order[chunk[:, None] + np.arange(size)])
        diagonal = np.diagonal(batch.precision, axis1=1, axis2=2)[:, :, None]
        products = np.abs(batch.precision @ values.T[batch.rows])
        scores = products / np.sqrt(diagonal)
        ordered = np.sort(scores, axis=1)
        ratios = scores / (ordered[:, [3 * size // 4 - 1]] + 1e-3 * ordered[:, [-1]] + 1e-300)
        ratios[(ratios < 2) | (scores < ordered[:, [-3]])] = 0
        np.minimum.at(residuals.T, batch.rows, products / diagonal)
        np.maximum.at(priorities.T, batch.rows, ratios)
    return residuals, priorities


def _test_first_rows(precision: Array, values: Array) -> tuple[Array, Array]:
    """Return whether each neighbourhood's first value is an outlier, and its absolute residual.

    This is a forward search. The first row and the least predictable others are removed, and the
    others are then restored unless they are outliers of a similar size.
    """
    search, size = _ForwardSearch(precision, values), values.shape[1]
    other_count = min(MAX_CLUSTER_SIZE, size // 6) - 1
    search.toggle_rows(np.zeros(len(values), int))
    for _ in range(other_count):
        search.toggle_rows(np.where(search.is_removed, -1, search.scores).argmax(axis=1))
    for _ in range(other_count):
        errors = np.where(search.is_removed, search.residuals, 0)
        is_small = 2 * errors < errors.max(axis=1, keepdims=True)
        is_predicted = search.scores <= SCORE_RATIO * search.get_max_score()[:, None]
        is_valid = (search.is_removed & (is_small | is_predicted))[:, 1:]
        best = np.where(is_valid, search.scores[:, 1:], np.inf).argmin(axis=1)
        search.toggle_rows(1 + best, is_valid.any(axis=1))
    scores, errors, max_scores = search.scores[:, 0], search.residuals[:, 0], search.get_max_score()
    exceeds_noise = errors > NOISE_RATIO * search.compute_retained_median(search.residuals)

    # Beside a real peak, the nearest rows depart from what the more distant ones predict.
    was_retained = ~search.is_removed
    for _ in range(min(SKIRT_ROW_COUNT, size // 4)):
        search.toggle_rows(np.asarray(search.is_removed.argmin(axis=1)))
    skirts = np.where(was_retained & search.is_removed, search.scores, 0).max(axis=1)
    onsets = SKIRT_RATIO * search.compute_retained_median(search.scores) + 1e-6 * skirts + 1e-300
    factors = np.clip((skirts / onsets) ** 2, 1, MAX_SKIRT_FACTOR)
    return exceeds_noise & (scores > SCORE_RATIO * factors * max_scores), errors


class _ForwardSearch:
    """The scores of a batch of neighbourhoods, each predicted from its retained rows."""

    def __init__(self, precision: Array, values: Array) -> None:
        self.matrix = precision.copy()
        self.products = np.matvec(precision, values - values[:, [-1]])
        self.is_removed = np.zeros(values.shape, bool)

    @property
    def scores(self) -> Array:
        diagonal = np.diagonal(self.matrix, axis1=1, axis2=2)
        scores: Array = np.abs(self.products) / np.sqrt(np.abs(diagonal))
        return scores

    @property
    def residuals(self) -> Array:
        diagonal = np.diagonal(self.matrix, axis1=1, axis2=2)
        return np.abs(self.products / np.where(self.is_removed, 1, diagonal))

    def get_max_score(self) -> Array:
        """Return the largest score among the retained rows."""
        largest: Array = np.where(self.is_removed, 0, self.scores).max(axis=1)
        return largest

    def compute_retained_median(self, values: Array) -> Array:
        ordered = np.sort(np.where(self.is_removed, np.inf, values), axis=1)
        return ordered[np.arange(len(values)), np.sum(~self.is_removed, axis=1) // 2]

    def toggle_rows(self, rows: Array, where: Array | bool = True) -> None:
        """Remove or restore one row of each neighbourhood, by the reversible sweep operator."""
        batch = np.arange(len(rows))[np.broadcast_to(where, len(rows))]
        rows = rows[batch]
        column, pivot = self.matrix[batch, rows], self.matrix[batch, rows, rows][:, None]
        product = self.products[batch, rows][:, None]
        ratios: Array = column / pivot
        left: Array = column[:, :, None]
        right: Array = ratios[:, None, :]
        update: Array = left * right
        self.matrix[batch] -= update
        self.matrix[batch, rows] = self.matrix[batch, :, rows] = column / np.abs(pivot)
        self.matrix[batch, rows, rows] = -1 / pivot[:, 0]
        self.products[batch] -= column * product / pivot
        self.products[batch, rows] = (product / np.abs(pivot))[:, 0]
        self.is_removed[batch, rows] ^= True


def _is_systematic(
    points: Array, residuals: Array, neighbors: Array, sample: Array, error: float
) -> bool:
    """Whether `error` recurs wherever an input has the value of row `neighbors[0]`, as at 0 Hz."""
    distant = sample[~np.isin(sample, neighbors)]
    point: Array = points[int(neighbors[0])]
    has_same_value: Array = points[distant] == point
    distant_residuals: Array = residuals[distant]
    for is_peer in has_same_value.T:
        peers: Array = distant_residuals[is_peer]
        if len(peers) >= 2 and SCORE_RATIO * float(np.median(peers)) > error:
            return True
    return False


def _run_global_pass(points: Array, outputs: Sequence[Sequence[Array]]) -> Array:
    """Return an (outputs, rows) mask of the outliers from one Gaussian process on all rows."""
    from scipy.spatial import KDTree

    tree, processes = KDTree(points), _GaussianProcesses.build(points)
    all_rows = np.arange(len(points))
    mask = np.zeros((len(outputs), len(points)), bool)
    for index, (values, *other_forms) in enumerate(outputs):
        if not (min_error := MIN_ERROR * _compute_robust_range(values)):
            continue
        removed: list[int] = []
        for _ in range(MAX_CLUSTER_SIZE):
            removed.append(processes.select_next_row(values, removed))
            residuals, scores = processes.cross_validate(values, removed)
            if not _are_isolated_errors(tree, values, residuals, scores, removed):
                continue
            is_outlier = residuals > min_error
            for form in other_forms:
                form_scores = processes.cross_validate(form, removed)[1]
                is_outlier &= form_scores > np.delete(form_scores, removed).max()
            for row in removed:
                mask[index, row] = (
                    is_outlier[row]
                    and not _is_systematic(
                        points, residuals, all_rows[[row]], all_rows, residuals[row]
                    )
                    # Along a sweep, the local test tells an outlier from a resonance more reliably.
                    and not _find_sweep(tree, row)
                )
    return mask


def _are_isolated_errors(
    tree: KDTree, values: Array, residuals: Array, scores: Array, removed: list[int]
) -> bool:
    """Whether all `removed` rows are unpredictable, while the rows around them are ordinary."""
    retained_scores = np.delete(scores, removed)
    if scores[removed].min() <= GLOBAL_SCORE_RATIO * retained_scores.max():
        return False
    if residuals[removed].min() <= SCORE_RATIO * np.delete(residuals, removed).max():
        return False
    nearest = tree.query(tree.data[removed], 1 + 2 * SKIRT_ROW_COUNT)[1][:, 1:]
    if np.isin(nearest, removed).any():  # adjacent rows that deviate together are a real feature
        return False
    skirts = np.mean(scores[nearest[:, :SKIRT_ROW_COUNT]] ** 2, axis=1) ** 0.5
    # The tip of a real peak dominates the output's range, so weaker skirts suffice to retain it.
    is_dominant = 2 * residuals[removed] > _compute_robust_range(np.delete(values, removed))
    is_extreme = np.isin(removed, [values.real.argmin(), values.real.argmax()])
    max_ratios = np.where(is_dominant & is_extreme, GLOBAL_SKIRT_RATIO / 2, GLOBAL_SKIRT_RATIO)
    return bool(np.all(skirts < max_ratios * np.median(retained_scores)))


@dataclass(frozen=True)
class _GaussianProcesses:
    """One process on the same rows for each pair of a length scale and a nugget.

    The mean and the variance are unknown. Up to a constant, -2 log(restricted likelihood) of n
    values y is `log_determinants` + (n - 1) log(y' P y).
    """

    precision: Array
    """(processes, rows, rows)"""
    log_determinants: Array

    @classmethod
    def build(cls, points: Array) -> Self:
        """Use a squared-exponential kernel."""
        from scipy.spatial.distance import cdist

        squares = cdist(points, points, "sqeuclidean")
        squares *= 4 / max(squares.max(), 1e-20)
        inverses, log_determinants = [], []
        for length in GLOBAL_LENGTHS:
            eigenvalues, vectors = np.linalg.eigh(np.exp(-squares / (2 * length**2)))
            for nugget in GLOBAL_NUGGETS:
                inverse = (vectors / (eigenvalues + nugget)) @ vectors.T
                sums = inverse.sum(axis=1)
                inverses.append(inverse - np.outer(sums, sums) / sums.sum())
                log_determinants.append(np.log(eigenvalues + nugget).sum() + np.log(sums.sum()))
        return cls(np.array(inverses), np.array(log_determinants))

    def select_next_row(self, values: Array, removed: list[int]) -> int:
        """Return the row whose removal, after `removed`, maximizes the likelihood of the rest."""
        products, diagonal, squares, log_determinants = self._remove_rows(values, removed)
        remainders = np.maximum(squares[:, None] - products**2 / diagonal, 1e-300)
        costs = (len(values) - len(removed) - 2) * np.log(remainders) + np.log(diagonal)
        costs += log_determinants[:, None]
        costs[:, removed] = np.inf
        return int(costs.min(axis=0).argmin())

    def cross_validate(self, values: Array, removed: list[int]) -> tuple[Array, Array]:
        """Return each row's absolute residual and score, predicted from the other retained rows."""
        products, diagonal, squares, log_determinants = self._remove_rows(values, removed)
        costs = (len(values) - len(removed) - 1) * np.log(squares) + log_determinants
        best = costs.argmin()
        return products[best] / diagonal[best], products[best] / np.sqrt(diagonal[best])

    def _remove_rows(self, values: Array, removed: list[int]) -> tuple[Array, Array, Array, Array]:
        """Return |P y|, diag(P), y' P y and the log determinant of each process without `removed`.

        For a removed row, the first two are those that it would have if it alone were restored.
        """
        centered = values - values.mean()
        parts = np.c_[centered.real, centered.imag]
        products = self.precision @ parts
        columns = self.precision[:, :, removed]
        covariance = np.linalg.inv(columns[:, removed])
        errors = covariance @ products[:, removed]
        products -= columns @ errors
        products[:, removed] = 0
        squares = np.sum(parts * products, axis=(1, 2))
        reductions = np.sum((columns @ covariance) * columns, axis=2)
        diagonal = np.diagonal(self.precision, axis1=1, axis2=2) - reductions
        variances = np.diagonal(covariance, axis1=1, axis2=2)
        diagonal[:, removed] = 1 / variances
        products[:, removed] = errors / variances[:, :, None]
        log_determinants = self.log_determinants - np.linalg.slogdet(covariance)[1]
        magnitudes = np.linalg.norm(products, axis=2)
        return magnitudes, diagonal, np.maximum(squares, 1e-300), log_determinants
