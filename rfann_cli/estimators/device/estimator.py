"""The default model of a device: one small network, since a simulator evaluates every weight."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from rfann_cli.data.table import Subset
from rfann_cli.estimators.device.problem import DeviceProblem
from rfann_cli.estimators.ensemble.aggregation import average_nodes
from rfann_cli.estimators.intervals import calibrate_constant_interval
from rfann_cli.estimators.mlp import build_skip_features, build_zero_layer
from rfann_cli.graph import Graph, Node, concat
from rfann_cli.models.base import Model
from rfann_cli.models.scaling import unscale_node
from rfann_cli.training.regularization import Regularization
from rfann_cli.training.rounds import ObjectiveSchedule, fit_in_rounds
from rfann_cli.training.trainer import Trainer, TrainingResult
from rfann_cli.training.warm_start import load_warm_start_weights
from rfann_cli.utils.errors import SettingError

BASE_WIDTH, WIDTH_PER_INPUT, CHARGE_WIDTH = 4, 1.5, 3  # neurons in each of the two hidden layers
GRADIENT_COUNT, MIN_GRADIENT_COUNT = 3000, 600  # at an effort of 1, and at the least effort
REGULARIZATIONS: tuple[Regularization, ...] = (1e-6, 1e-7, 1e-8, "bayesian")
MAX_LOSS_RATIO = 1.05  # the validation loss with a weaker one, over the least so far
VALIDATED_FRACTION = 0.5  # of the budget; the rest continues on the validation rows too
MIN_SAMPLED_ROWS, ROWS_PER_WEIGHT = 1500, 5
PRIOR_ROW_COUNTS = 2400, 300  # without derivatives in the data, and with them
PARAMETER_GAIN = 0.2  # few sizes can only resolve a slow dependence on them


@dataclass(frozen=True)
class DeviceEstimator:
    """The fields are those of `kind: auto`."""

    effort: float = 1.0
    hidden: tuple[int, ...] | None = None
    members: int | None = None
    max_weights: int | None = None

    def fit(self, problem: DeviceProblem, trainer: Trainer) -> tuple[Model, list[str]]:
        """Return the model, which is fitted on the validation rows too, and its config lines."""
        problem = replace(problem, min_prior_row_count=PRIOR_ROW_COUNTS[bool(problem.derivatives)])
        hidden, rng = self._select_hidden_sizes(problem), trainer.create_rng()
        network = self._build_network(problem, hidden, rng)
        if problem.warm_start:
            network = load_warm_start_weights(network, problem)
        gradient_count = max(GRADIENT_COUNT * self.effort, MIN_GRADIENT_COUNT)
        trainer = replace(trainer, early_stopping=bool(trainer.settings.patience))
        trainer = trainer.with_gradient_count(gradient_count)
        fit = _Fit(
            network,
            TrainingResult(network.weights, np.inf),
            problem.loss.regularisation or "bayesian",
        )
        half_width, held_out_error = None, None
        if len(held_out_rows := problem.validation):
            fit = _select_regularization(problem, fit, trainer.split_budget(VALIDATED_FRACTION))
            held_out_error = _compute_held_out_error(
                problem, model := problem.build_model(fit.network)
            )
            half_width = calibrate_constant_interval(model, held_out_rows)
            subsets = np.full(len(problem.table), Subset.TRAINING)
            problem = replace(problem, table=replace(problem.table, subsets=subsets))
            trainer = trainer.with_gradient_count((1 - VALIDATED_FRACTION) * gradient_count)
        final = fit.train(problem, trainer)
        info = final.result.to_training_info().update(
            is_fitted_on_validation=True,
            held_out_error=held_out_error,
            parameter_count=network.parameter_count,
            history=np.array(fit.result.history or final.result.history),
        )
        model = problem.build_model(final.network, info)
        summary = [
            f"model: {{kind: auto, hidden: {list(hidden)}, members: {self.members or 1}}}",
            f"loss: {{regularisation: {fit.regularization}}}",
        ]
        return model.model_copy(update={"spread": half_width}), summary

    def _select_hidden_sizes(self, problem: DeviceProblem) -> tuple[int, ...]:
        """Return `hidden`, or else two layers that widen with the inputs, within `max_weights`."""
        width = BASE_WIDTH + WIDTH_PER_INPUT * len(problem.inputs)
        width = (width + CHARGE_WIDTH * bool(problem.device.charges)) * max(self.effort, 1) ** 0.25
        candidates = [self.hidden] if self.hidden else [(n, n) for n in range(round(width), 0, -1)]
        for hidden in candidates:
            count = self._build_network(problem, hidden, np.random.default_rng(0)).parameter_count
            if count <= (self.max_weights or np.inf):
                return hidden
        raise SettingError("model.max_weights", f"this model needs at least {count} weights")

    def _build_network(
        self, problem: DeviceProblem, hidden: tuple[int, ...], rng: np.random.Generator
    ) -> Graph:
        """Return a network whose outputs start at zero, so that the model is its baseline."""

        def build_corrections(x: Node) -> Node:
            features = _build_features(problem, x)
            members = [
                build_zero_layer(build_skip_features(features, hidden, rng), problem.network_width)
                for _ in range(self.members or 1)
            ]
            return average_nodes(members)

        return Graph.trace(build_corrections, len(problem.inputs))


def _compute_held_out_error(problem: DeviceProblem, model: Model) -> float | None:
    """Return the scaled RMS error of the currents; None if it would omit that of charges."""
    if problem.device.charges:
        return None
    rows = problem.validation
    residuals = problem.scale_columns(problem.outputs, model.predict_table(rows))
    return problem.compute_rms_error(residuals - problem.scale_columns(problem.outputs, rows))


def _build_features(problem: DeviceProblem, x: Node) -> Node:
    """Return the scaled inputs `x`, and the reciprocals of sizes, with which edge effects scale."""
    features = []
    for index, column in enumerate(problem.inputs):
        is_voltage = column.name in problem.device.voltages
        features.append(x[index] if is_voltage else x[index] * PARAMETER_GAIN)
        if column.transform == "log":
            features.append(
                (2 * column.low / unscale_node([column], x[index]) - 1) * PARAMETER_GAIN
            )
    return concat(features)


class _Fit(NamedTuple):
    network: Graph
    result: TrainingResult
    regularization: Regularization

    def train(self, problem: DeviceProblem, trainer: Trainer) -> Self:
        """Return this fit after further training."""
        network, held_out_rows = self.network, problem.validation
        schedule = ObjectiveSchedule(
            problem.build_objective(network, problem.training),
            self.regularization,
            problem.target_count,
            max(MIN_SAMPLED_ROWS, ROWS_PER_WEIGHT * network.parameter_count),
            trainer.create_rng(),
        )
        validation = problem.build_objective(network, held_out_rows) if len(held_out_rows) else None
        prior_count = self.result.gradient_count + GRADIENT_COUNT * bool(problem.warm_start)
        result = fit_in_rounds(trainer, schedule, network.weights, validation, prior_count)
        return self._replace(
            network=network.with_weights(result.weights), result=self.result.extend(result)
        )


def _select_regularization(problem: DeviceProblem, fit: _Fit, trainer: Trainer) -> _Fit:
    """Train with ever weaker L2 strengths, until the validation error clearly rises.

    Bayesian regularization alone would fit the variation from one measured device to the next.
    """
    if problem.loss.regularisation:
        return fit.train(problem, trainer)
    min_loss, gradient_count = np.inf, trainer.budget.gradient_count / len(REGULARIZATIONS)
    for index, regularization in enumerate(REGULARIZATIONS):
        phase = trainer.split_budget(1 / (len(REGULARIZATIONS) - index))
        phase = phase.with_gradient_count(gradient_count * (1 if index else 2))
        candidate = fit._replace(regularization=regularization).train(problem, phase)
        if candidate.result.loss > MAX_LOSS_RATIO * min_loss:
            break
        fit, min_loss = candidate, min(min_loss, candidate.result.loss)
    return fit
