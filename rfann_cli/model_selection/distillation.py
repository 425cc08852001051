"""Distillation: one small network is trained on a large model's predictions at many points.

The predictions are free of noise and as many as needed, so the network cannot overfit. It comes
close to the large model's accuracy, which a network of its size does not reach on the data itself.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Array, Subset, Table
from rfann_cli.estimators.ensemble.architecture import Architecture
from rfann_cli.estimators.intervals import calibrate_constant_interval
from rfann_cli.graph import Graph, Node
from rfann_cli.model_selection import cost
from rfann_cli.models.base import Model
from rfann_cli.models.encoding import add_encoding, build_encoder, remove_encoding
from rfann_cli.models.scaling import unscale_node
from rfann_cli.models.training_info import EnsembleInfo
from rfann_cli.training.objective import loss_to_rms_error
from rfann_cli.training.problem import Problem
from rfann_cli.training.trainer import Trainer
from rfann_cli.utils.errors import SettingError, UsageError

POINT_COUNT, CANDIDATES_PER_POINT, VALIDATION_STRIDE = 20_000, 10, 10
MAX_DEPTH, MAX_WIDTH, MIN_DEEP_WIDTH = 3, 24, 6
SIMULATOR_MAX_WEIGHTS, MAX_ERROR_RATIO = 1000, 1.1
TRAINING_RATIO = 1.5  # times the usual number of gradient evaluations


class Distillation(NamedTuple):
    model: Model
    deviation: float
    """The RMS difference from the large model at new points, as a fraction of the range."""

    def describe(self, teacher: Model) -> str:
        """Return a sentence on the size of the network, and on what it costs in error."""
        before, after = teacher.training_info, self.model.training_info
        sentence = (
            f"Distilled from {count_weights(teacher):,} to {after.parameter_count:,} weights, "
            f"with an RMS deviation of {self.deviation:.3%} of the range"
        )
        if before.held_out_error and after.held_out_error:
            sentence += (
                f", which raises the expected error from {before.held_out_error:.3%} "
                f"to {after.held_out_error:.3%}"
            )
        return f"{sentence}."


def count_weights(model: Model) -> int:
    return model.training_info.parameter_count or model.graph.parameter_count


def distill_for_export(model: Model, max_weights: int | None) -> Distillation | None:
    """Return a smaller form of a large static `model`, or None if it should be exported whole.

    Without `max_weights`, the export is for a simulator, and the smaller form must
    be almost as accurate as `model`.
    """
    limit, error = max_weights or SIMULATOR_MAX_WEIGHTS, model.training_info.held_out_error
    if count_weights(model) <= limit:
        return None
    if model.form != "static":
        if max_weights:
            raise UsageError("--max-weights cannot shrink this kind of model; train a smaller one")
        return None
    # Without a summary, the user chose this network. With frequency as an input, it is no circuit.
    is_automatic = model.training_info.selection_summary and FREQUENCY not in model.input_names
    if not (max_weights or (error and is_automatic)):
        return None
    trainer = Trainer()
    points = sample_domain(model, trainer.create_rng())
    if model.encoded_inputs:  # the network keeps the encoding, and so has no seam in a phase
        points = build_encoder(model.inputs).evaluate(points)
    result = distill_model(remove_encoding(model), points, limit, trainer)
    if model.encoded_inputs:
        result = result._replace(model=add_encoding(result.model, model.inputs))
    is_accurate = error and np.hypot(error, result.deviation) <= MAX_ERROR_RATIO * error
    return result if max_weights or is_accurate else None


def distill_model(
    teacher: Model, points: Array, max_weights: int, trainer: Trainer, max_cost: float = np.inf
) -> Distillation:
    """Return a network of at most `max_weights` that follows `teacher` at `points` (inputs, rows).

    Its held-out error and its intervals are the teacher's, widened by the deviation.
    """
    problem, stored = _build_problem(teacher, points), teacher.training_info.ensemble
    preferred = Architecture((1,), stored.head if stored else "linear")
    architecture = _select_architecture(problem, preferred, max_weights)
    network = architecture.build_network(problem, trainer.create_rng())
    weight_count = network.parameter_count
    row_count = cost.estimate_required_rows(weight_count)
    gradient_count = min(
        TRAINING_RATIO * cost.estimate_gradient_evaluations(weight_count),
        max_cost / cost.estimate_gradient_cost(weight_count, row_count),
    )
    trainer = replace(trainer, progress_label=trainer.progress_label and "Distilling")
    # The optimizer samples rows itself, and its count is of evaluations on all of them.
    result = trainer.with_gradient_count(gradient_count * row_count / len(problem.training)).fit(
        problem.build_objective(network, problem.training).precompute_features(),
        network.weights,
        problem.build_objective(network, problem.validation),
    )
    network, deviation = network.with_weights(result.weights), loss_to_rms_error(result.loss)
    error = teacher.training_info.held_out_error
    info = teacher.training_info.update(
        held_out_error=None if error is None else float(np.hypot(error, deviation)),
        parameter_count=weight_count,
        ensemble=EnsembleInfo(
            hidden=list(architecture.hidden),
            head=architecture.head,
            networks={"0": network.to_tree()},
        ),
    )
    student = teacher.replace(graph=problem.build_model(network).graph, training_info=info)
    return Distillation(_widen_intervals(student, problem.validation), deviation)


def interpolate_designs(problem: Problem, rng: np.random.Generator) -> Array:
    """Return POINT_COUNT points between pairs of rows, which stay where there is data."""
    x = problem.table.to_matrix(column.name for column in problem.inputs)
    first, second = x[:, rng.integers(x.shape[1], size=(2, POINT_COUNT))].transpose(1, 0, 2)
    # Most points lie near a row, so that they do not crowd towards the center of the data.
    points = first + rng.uniform(0, 1, POINT_COUNT) ** 2 * (second - first)
    is_discrete = [
        column.is_discrete or len(np.unique(row)) <= 2
        for column, row in zip(problem.inputs, x, strict=True)
    ]
    return np.where(np.array(is_discrete)[:, None], first, points)


def sample_domain(model: Model, rng: np.random.Generator) -> Array:
    """Return up to POINT_COUNT random points of the domain, uniform on each input's scale."""
    inputs = model.inputs
    low, high = np.array([c.scale(np.array([c.low, c.high])) for c in inputs]).T[:, :, None]
    scaled = rng.uniform(low, high, (len(inputs), CANDIDATES_PER_POINT * POINT_COUNT))
    x = Graph.trace(lambda z: unscale_node(inputs, z), len(inputs)).evaluate(scaled)
    x = np.array([column.round_to_allowed(row) for column, row in zip(inputs, x, strict=True)])
    return x[:, model.is_in_domain(dict(zip(model.input_names, x, strict=True)))][:, :POINT_COUNT]


def _build_problem(teacher: Model, points: Array) -> Problem:
    names = teacher.input_names + teacher.output_names
    columns = dict(zip(names, [*points, *teacher.evaluate(points)], strict=True))
    is_validation = np.arange(points.shape[1]) % VALIDATION_STRIDE == 0
    table = Table(columns, subsets=np.where(is_validation, Subset.VALIDATION, Subset.TRAINING))
    group_columns = tuple(name for name in teacher.input_names if name not in teacher.swept)
    return Problem(table, teacher.inputs, teacher.outputs, group_columns)


def _select_architecture(
    problem: Problem, preferred: Architecture, max_weights: int
) -> Architecture:
    """Return the deepest and then widest network within `max_weights`; plainer ones if needed."""
    sizes = [
        (width,) * depth
        for depth in range(MAX_DEPTH, 0, -1)
        for width in range(MAX_WIDTH, MIN_DEEP_WIDTH - 1 if depth > 1 else 0, -1)
    ]
    rng, weight_count = np.random.default_rng(0), 0
    for template in (preferred, Architecture((1,), power_laws=False)):
        for hidden in sizes:
            architecture = replace(template, hidden=hidden)
            weight_count = architecture.build_network(problem, rng).parameter_count
            if weight_count <= max_weights:
                return architecture
    raise SettingError("model.max_weights", f"this model needs at least {weight_count} weights")


def _widen_intervals(student: Model, teacher_rows: Table) -> Model:
    """Add the deviation from `teacher_rows` to the teacher's half-widths, in quadrature."""
    if not (teacher_spread := student.spread):
        return student
    deviation = calibrate_constant_interval(student, teacher_rows)

    def compute_half_widths(x: Node) -> Node:
        a, b = teacher_spread(x), deviation(x)
        return (a * a + b * b).apply("sqrt")

    return student.replace(spread=Graph.trace(compute_half_widths, len(student.inputs)))
