"""Combining kriging with the network ensemble, with one weight for each output.

The weight minimizes the squared residual of the blend on the folds that both held out (stacking).
"""

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.graph import Graph, Node, concat
from rfann_cli.training.cross_validation import ValidatedModel
from rfann_cli.training.problem import Problem

BLEND_LOSS_RATIO = 0.95  # of the better model's loss; a smaller gain is not worth storing both


def compute_blend_weight(first: Array, second: Array) -> float:
    """Return the w in 0..1 that minimizes |w first + (1 - w) second|^2, over the common rows."""
    is_common = np.isfinite(first) & np.isfinite(second)
    first, second = first[is_common], second[is_common]
    difference = second - first
    if not difference.any():
        return 0.0

    def compute_loss(weight: float) -> float:
        return float(np.sum((second - weight * difference) ** 2))

    optimum = float(np.clip(second @ difference / (difference @ difference), 0, 1))
    best_single = min(0.0, 1.0, key=compute_loss)
    is_better = compute_loss(optimum) < BLEND_LOSS_RATIO * compute_loss(best_single)
    return optimum if is_better else best_single


def blend_models(
    problem: Problem, kriging: ValidatedModel, networks: ValidatedModel
) -> tuple[ValidatedModel, Array]:
    """Return the blend, and the weight of kriging in each output."""
    weights = np.array(
        list(map(compute_blend_weight, kriging.residuals, networks.residuals, strict=True))
    )
    if not weights.any():
        return networks, weights
    pairs = list(zip(weights, kriging.residuals, networks.residuals, strict=True))
    residuals = np.array(
        [k if w == 1 else n if w == 0 else w * k + (1 - w) * n for w, k, n in pairs]
    )
    first, second = kriging.model, networks.model
    assert first.spread
    assert second.spread
    counts = [model.training_info.parameter_count or 0 for model in (first, second)]
    info = second.training_info.update(
        held_out_error=problem.compute_rms_error(residuals),
        parameter_count=round(counts[0] * np.mean(weights > 0) + counts[1] * (weights < 1).any()),
    )
    # The half-widths add linearly, as for errors that are fully correlated.
    graph = _blend_graphs(first.graph, second.graph, weights)
    spread = _blend_graphs(first.spread, second.spread, weights)
    return ValidatedModel(problem.build_physical_model(graph, info, spread), residuals), weights


def _blend_graphs(first: Graph, second: Graph, weights: Array) -> Graph:
    """Return the weighted sum. `first` is a concatenation, whose unused parts are dropped."""

    def blend(x: Node) -> Node:
        a, b = first(x), second(x)
        parts = a.args if len(weights) > 1 else (a,)
        outputs = []
        for index, (weight, part) in enumerate(zip(weights.tolist(), parts, strict=True)):
            if weight in (0, 1):
                outputs.append(part if weight else b[index])
            else:
                outputs.append(part * weight + b[index] * (1 - weight))
        return concat(outputs)

    return Graph.trace(blend, first.input.width)
