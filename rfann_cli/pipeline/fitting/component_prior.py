"""A built-in component as the coarse model of a knowledge-based estimator.

An MLP is first fitted to the component, so that the final model consists of graphs alone.
"""

import numpy as np

from rfann_cli.data.arrays import generate_points
from rfann_cli.data.table import Table
from rfann_cli.estimators.base import Estimator
from rfann_cli.estimators.knowledge.estimators import KnowledgeBased
from rfann_cli.estimators.mlp import Mlp
from rfann_cli.io.derived_outputs import derive_outputs
from rfann_cli.sources import COMPONENTS
from rfann_cli.training.problem import Problem
from rfann_cli.training.trainer import Trainer
from rfann_cli.utils.errors import SettingError, format_suggestion

SAMPLE_COUNT = 4096
RANGE_MARGIN = 0.15  # beyond each end of an input's range, as a fraction of that range
HIDDEN_LAYERS = (16, 16, 16)
MAX_EPOCHS = 3000
BUDGET_FRACTION = 0.5


def attach_component_prior(estimator: Estimator, problem: Problem, trainer: Trainer) -> Estimator:
    """Return `estimator` with a surrogate of its `component`, if it has one, as coarse model."""
    if not (isinstance(estimator, KnowledgeBased) and estimator.component):
        return estimator
    component_problem = _build_component_problem(estimator.component, problem, trainer.create_rng())
    component_trainer = Trainer(
        seed=trainer.seed,
        budget=trainer.budget.split(BUDGET_FRACTION),
        progress_label="Fitting the component",
    ).with_settings(max_epochs=MAX_EPOCHS)
    surrogate = Mlp(hidden=HIDDEN_LAYERS).fit(component_problem, component_trainer)
    return estimator.with_coarse_model(surrogate)


def _build_component_problem(name: str, problem: Problem, rng: np.random.Generator) -> Problem:
    """Sample the component `name` on a Latin hypercube around the inputs of `problem`."""
    if name not in COMPONENTS:
        raise SettingError(
            "model.component", f"no such component; {format_suggestion(name, COMPONENTS)}"
        )
    component = COMPONENTS[name]
    inputs = tuple(column for column in problem.inputs if column.name in component.inputs)
    if not inputs:
        raise SettingError(
            "model.component",
            f"no input of the model is one of {name}; use its names: {', '.join(component.inputs)}",
        )
    samples = {}
    for column in inputs:
        margin = RANGE_MARGIN * (column.high - column.low)
        low = max(column.low - margin, component.inputs[column.name].minimum)
        if column.low > 0:
            low = max(low, column.low / 2)
        levels = generate_points(low, column.high + margin, SAMPLE_COUNT, column.transform == "log")
        samples[column.name] = rng.permutation(levels)
    table = Table(samples).assign(component(**samples), component.units)
    try:
        output_names = [column.name for column in problem.outputs]
        table, _ = derive_outputs(table, output_names, problem.definitions, list(samples))
    except SettingError as error:
        raise SettingError("model.component", f"{name} lacks an output: {error.problem}") from error
    return Problem(table, inputs, problem.outputs, tuple(samples))
