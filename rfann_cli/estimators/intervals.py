"""Calibrating prediction intervals on residuals of held-out designs.

Each `calibrate_` function returns a graph from the physical inputs to the half-width of each
output's 95% interval, in scaled units. A model stores it as `spread`.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rfann_cli.data.arrays import subsample_randomly
from rfann_cli.data.table import Array, Table
from rfann_cli.estimators.ensemble.aggregation import average_nodes
from rfann_cli.estimators.ensemble.fold_ensemble import FoldEnsemble
from rfann_cli.graph import Graph, Node, affine, dense
from rfann_cli.models.base import Model
from rfann_cli.models.scaling import Column, scale_node

COVERAGE = 0.95
NOISE_COVERAGE = 0.68  # one standard deviation of Gaussian noise
MAX_COVERAGE = 0.98  # on training rows, or for few designs; a higher quantile is one outlier
# A pair of members has larger errors than the whole ensemble, and a variance estimate so noisy
# that the standardized residuals have heavy tails. So a lower quantile of them is enough.
PAIR_COVERAGE = 0.63
MAX_NOISE_ROWS = 3000
MIN_HALF_WIDTH = 1e-9
LEVERAGE_RIDGE = 1e-3  # neurons can be almost linear, and so almost collinear with other features


def calibrate_constant_interval(model: Model, held_out_rows: Table) -> Graph:
    """Return one half-width for each output: the COVERAGE quantile of its absolute residuals."""
    half_widths = _compute_output_quantiles(_compute_residuals(model, held_out_rows), COVERAGE)
    zeros = np.zeros((len(half_widths), len(model.inputs)))
    return Graph.trace(lambda x: affine(x, zeros, half_widths), len(model.inputs))


def calibrate_ensemble_interval(
    final: FoldEnsemble, folds: Sequence[FoldEnsemble], has_fixed_l2: bool
) -> Graph:
    """Return factor * sqrt(noise^2 + the variance of the members of `final`).

    The factor is a quantile of the held-out residuals of `folds`, divided by that same expression.
    `has_fixed_l2` says whether the members have a fixed L2 strength.
    """
    if len(final.networks) == 1:
        return calibrate_constant_interval(folds[0].model, folds[0].problem.validation)
    noise, is_varying = _estimate_noise(final), [bool(c.gain) for c in final.problem.outputs]

    def standardize_residuals(ensemble: FoldEnsemble, rows: Table, noise: Array) -> Array:
        x = rows.to_matrix(ensemble.model.input_names)
        deviations = _build_deviation(ensemble, noise).evaluate(x)
        return np.abs(_compute_residuals(ensemble.model, rows) / deviations)[is_varying].ravel()

    if has_fixed_l2:
        # A pair is then about as accurate as the final ensemble, so this is conformal prediction.
        # The rows of a design are correlated, so the finite-sample correction counts designs.
        scores = [standardize_residuals(f, f.problem.validation, _estimate_noise(f)) for f in folds]
        coverage = min(COVERAGE * (1 + 1 / final.problem.design_count), MAX_COVERAGE)
        factor = compute_quantile(np.concatenate(scores), coverage)
    else:
        scores = [standardize_residuals(f, f.problem.validation, noise) for f in folds]
        coverage = PAIR_COVERAGE + (COVERAGE - PAIR_COVERAGE) * 2 / len(final.networks)
        training_scores = standardize_residuals(final, final.problem.training, noise)
        factor = max(
            compute_quantile(np.concatenate(scores), coverage),
            compute_quantile(training_scores, MAX_COVERAGE),
        )
    deviation = _build_deviation(final, noise)
    return Graph(deviation.input, deviation.output * factor)


def calibrate_leverage_interval(
    feature_graph: Graph,
    training_features: Array,
    validation_features: Array,
    residuals: Array,
    design_indices: Array,
    outputs: Sequence[Column],
) -> Graph:
    """Return factor * sqrt(1 + leverage), as in linear regression, for complex outputs.

    A design's leverage is f' (F'F)^-1 f, for its features f and the `training_features` F, and
    grows with its distance from the training designs. Each output's factor is the least that covers
    COVERAGE of the real and imaginary parts of its held-out `residuals`.

    The feature arrays are (designs, features) with a constant 1 first; `feature_graph` computes the
    other features from the physical inputs. `residuals` is complex (outputs, rows) in physical
    units, and `design_indices` gives each row's design in `validation_features`.
    """
    identity = np.eye(training_features.shape[1])
    gram = training_features.T @ training_features + LEVERAGE_RIDGE * identity
    whitening = np.linalg.inv(np.linalg.cholesky(gram)).T
    leverages = np.sum((validation_features @ whitening) ** 2, axis=1)
    standardized = residuals / np.sqrt(1 + leverages)[design_indices]
    factors = np.quantile(abs(np.hstack([standardized.real, standardized.imag])), COVERAGE, axis=1)
    gains = np.array([column.gain for column in outputs])
    whitened = dense(feature_graph.output, np.roll(whitening, -1, axis=0).T)  # the bias goes last
    deviation = affine(whitened * whitened, np.ones(whitened.width), 1.0).apply("sqrt")
    return Graph(feature_graph.input, deviation * (factors * gains))


def _estimate_noise(ensemble: FoldEnsemble) -> Array:
    """Return each output's standard deviation about the ensemble on its training rows."""
    training = ensemble.problem.training
    rows = training.take(subsample_randomly(len(training), MAX_NOISE_ROWS))
    # Ripple belongs to one calibration, so it counts as noise for another measurement.
    residuals = _compute_residuals(replace(ensemble, ripple_rank=None).model, rows)
    return _compute_output_quantiles(residuals, NOISE_COVERAGE)


def _build_deviation(ensemble: FoldEnsemble, noise: Array) -> Graph:
    """Return the graph of sqrt(noise^2 + the members' sample variance), in scaled units."""
    models = [ensemble.problem.build_model(network) for network in ensemble.networks]

    def compute_deviation(x: Node) -> Node:
        outputs = [scale_node(model.outputs, model.graph(x)) for model in models]
        mean = average_nodes(outputs)
        squares = [(difference := output - mean) * difference for output in outputs]
        variance = average_nodes(squares) * (len(outputs) / (len(outputs) - 1))
        return (variance + noise**2).apply("sqrt")

    return Graph.trace(compute_deviation, len(models[0].inputs))


def _compute_output_quantiles(residuals: Array, fraction: float) -> Array:
    quantiles = [compute_quantile(np.abs(row), fraction) for row in residuals]
    return np.array(quantiles) + MIN_HALF_WIDTH


def compute_quantile(values: Array, fraction: float) -> float:
    """Return the bound that a new value stays below with probability `fraction` (Weibull rule)."""
    finite = values[np.isfinite(values)]
    return float(np.quantile(finite, fraction, method="weibull")) if len(finite) else 0.0


def _compute_residuals(model: Model, rows: Table) -> Array:
    """Return predicted minus measured values in scaled units, as (outputs, rows)."""
    predicted = model.predict_table(rows)
    return np.array([c.scale(predicted[c.name]) - c.scale(rows[c.name]) for c in model.outputs])
