"""Knowledge-based networks, which combine a coarse model c(x) with a small network.

Each is initialized to equal the coarse model, so training fits only the data's difference from it.
"""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from rfann_cli.data.table import Array
from rfann_cli.estimators.base import NetworkEstimator
from rfann_cli.estimators.knowledge.coarse_model import CoarseModelSettings
from rfann_cli.estimators.mlp import LayerSizes, build_skip_features, build_zero_layer
from rfann_cli.graph import Graph, Node, affine, concat, dense, parameters
from rfann_cli.training.budget import get_active_budget
from rfann_cli.training.problem import Problem
from rfann_cli.training.trainer import Trainer
from rfann_cli.utils.errors import RfannError, SettingError
from rfann_cli.utils.progress import log
from rfann_cli.utils.settings import KeyedError
from rfann_cli.utils.units import format_quantity

CALIBRATION_EPOCHS, MAX_CALIBRATION_ROWS = 300, 5000  # for the fit of `parameters` alone
MAX_COARSE_OUTPUT = 1e30  # in scaled units; a formula gives a large finite value for 1 / sqrt(0)
CoarseBuilder = Callable[[Node], Node]
"""Maps scaled inputs to the coarse model's scaled outputs. Each call creates its own parameters."""


class KnowledgeBased(CoarseModelSettings, NetworkEstimator):
    hidden: LayerSizes = (6,)
    """The number of neurons in each hidden layer. A linear skip connection bypasses them."""

    @abstractmethod
    def build_outputs(self, x: Node, build_coarse: CoarseBuilder, rng: np.random.Generator) -> Node:
        """Return the scaled outputs at the scaled inputs `x`."""

    def build_network(self, problem: Problem, rng: np.random.Generator) -> Graph:
        trained_model, input_count = self.load_coarse_model(), len(problem.inputs)
        values = np.array(list(self.parameters.values()))
        scales = np.where(values, values, 1)

        def build_coarse(initial_values: Array, x: Node) -> Node:
            # A parameter's weight is its relative change, so it does not depend on the unit.
            parameter_values = parameters(x, np.zeros(len(scales))) * scales + initial_values
            return self.build_coarse_outputs(problem, x, parameter_values, trained_model)

        coarse_graph = Graph.trace(partial(build_coarse, values), input_count)
        _check_finite(coarse_graph, problem)
        if self.parameters:
            values = values + _calibrate_parameters(coarse_graph, problem, rng) * scales
            fitted = (
                f"{n} = {value:.5g}" for n, value in zip(self.parameters, values, strict=True)
            )
            log.info("The formula alone fits best with %s.", ", ".join(fitted))
        build_calibrated = partial(build_coarse, values)
        return Graph.trace(lambda x: self.build_outputs(x, build_calibrated, rng), input_count)


class Difference(KnowledgeBased):
    """c(x) + net(x)"""

    kind: Literal["difference"] = "difference"

    def build_outputs(self, x: Node, build_coarse: CoarseBuilder, rng: np.random.Generator) -> Node:
        coarse = build_coarse(x)
        return coarse + build_zero_layer(build_skip_features(x, self.hidden, rng), coarse.width)


class PriorInput(KnowledgeBased):
    """net(x, c(x))"""

    kind: Literal["prior-input"] = "prior-input"

    def build_outputs(self, x: Node, build_coarse: CoarseBuilder, rng: np.random.Generator) -> Node:
        coarse = build_coarse(x)
        features = build_skip_features(concat([x, coarse]), self.hidden, rng)
        return coarse + build_zero_layer(features, coarse.width)


class SpaceMapping(KnowledgeBased):
    """c(net(x))"""

    kind: Literal["space-mapping"] = "space-mapping"

    @model_validator(mode="after")
    def _reject_columns(self) -> Self:
        if self.columns:
            raise KeyedError("columns", "space mapping needs coarse results at any input")
        return self

    def build_outputs(self, x: Node, build_coarse: CoarseBuilder, rng: np.random.Generator) -> Node:
        return build_coarse(x + build_zero_layer(build_skip_features(x, self.hidden, rng), x.width))


class KnowledgeNeurons(KnowledgeBased):
    """A mixture of experts: copies of the formulas with separate parameters, and a trained gate."""

    kind: Literal["knowledge"] = "knowledge"
    regions: int = Field(default=3, ge=1, le=32)
    """The number of copies, each of which covers one region of the inputs."""
    hidden: LayerSizes = ()
    """The hidden layers of the gate. With none, the boundaries between regions are linear."""

    def build_outputs(self, x: Node, build_coarse: CoarseBuilder, rng: np.random.Generator) -> Node:
        features = build_skip_features(x, self.hidden, rng)
        gate_weights = rng.uniform(-0.5, 0.5, (self.regions, features.width + 1))
        gates = dense(features, gate_weights).apply("softplus")
        fractions = gates / affine(gates, np.ones(self.regions))
        experts = [build_coarse(x) for _ in range(self.regions)]
        terms = [
            (expert + build_zero_layer(expert, expert.width)) * fractions[index]
            for index, expert in enumerate(experts)
        ]
        return sum(terms[1:], terms[0])


AnyKnowledgeBased = Difference | PriorInput | SpaceMapping | KnowledgeNeurons


def _calibrate_parameters(coarse_graph: Graph, problem: Problem, rng: np.random.Generator) -> Array:
    """Return the weights that fit `coarse_graph` alone to the data, within the active budget."""
    if not coarse_graph.parameter_count:
        raise SettingError("model.parameters", "no output depends on them; remove them")
    objective = problem.build_objective(coarse_graph, problem.training)
    objective = objective.sample(MAX_CALIBRATION_ROWS, rng)
    if (budget := get_active_budget()).is_expired:
        return coarse_graph.weights
    trainer = Trainer(budget=budget, progress_label=None)
    trainer = trainer.with_settings(max_epochs=CALIBRATION_EPOCHS)
    return trainer.fit(objective, coarse_graph.weights).weights


def _check_finite(coarse_graph: Graph, problem: Problem) -> None:
    """Raise RfannError, naming the output and the row, if a scaled coarse output is not finite."""
    with np.errstate(all="ignore"):
        outputs = coarse_graph.evaluate(problem.scale_columns(problem.inputs, problem.table))
    is_valid = np.abs(outputs) < MAX_COARSE_OUTPUT
    if is_valid.all():
        return
    output_index, row = np.argwhere(~is_valid)[0]
    output = problem.outputs[output_index]
    location = ", ".join(
        f"{column.name}={format_quantity(problem.table[column.name][row], column.unit)}"
        for column in problem.inputs
    )
    expected = "positive, as its log scaling requires," if output.transform == "log" else "finite"
    raise RfannError(
        f"the coarse {output.name} is not {expected} at {location}; formulas use SI units"
    )
