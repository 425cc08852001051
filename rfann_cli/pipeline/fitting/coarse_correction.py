"""Training with `generate.coarse`: a model of the coarse source, corrected by the fine results.

The candidates are the default model without the coarse source, the same fitted to the difference
from it, and small networks for space mapping and prior input. Held-out error selects one.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from rfann_cli.data.table import Table
from rfann_cli.estimators.base import Estimator
from rfann_cli.estimators.knowledge.estimators import KnowledgeBased, PriorInput, SpaceMapping
from rfann_cli.estimators.state_space.estimator import SELECTION_MARGIN
from rfann_cli.graph import Graph, Node
from rfann_cli.model_selection.auto import Automatic
from rfann_cli.models.base import Model
from rfann_cli.models.scaling import Column, Scale, scale_node, unscale_node
from rfann_cli.models.training_info import TrainingInfo
from rfann_cli.pipeline.config import Config
from rfann_cli.pipeline.fitting.input_encoding import fit_on_encoded_inputs
from rfann_cli.pipeline.simulation import simulate_samples
from rfann_cli.pipeline.tasks import create_task
from rfann_cli.rf.phase import unwrap_phases
from rfann_cli.sampling import Sobol, draw_samples
from rfann_cli.sources.coarse import Coarse
from rfann_cli.training.loss import Loss
from rfann_cli.training.problem import Problem
from rfann_cli.training.trainer import Trainer
from rfann_cli.utils.errors import SettingError
from rfann_cli.utils.progress import log

COARSE_COST_FRACTION = 0.4  # of the cost of the fine designs
MIN_COARSE_RATIO, MAX_COARSE_RATIO, MAX_COARSE_COUNT = 2, 8, 1000
MAPPING_EPOCH_COUNT = 300
MAPPING_MARGIN = 1.5  # since a mapping's error is measured on one fold alone


def get_coarse_source(config: Config) -> Coarse | None:
    """Return `generate.coarse`, if training is to use it. A chosen kind of model prevails."""
    model = config.model
    is_free = isinstance(model, Automatic) and not (
        model.passive or model.dc is not None or model.max_weights
    )
    if not (config.generate and is_free) or config.device or config.train.start_from:
        return None
    return config.generate.coarse


def list_coarse_settings(config: Config) -> list[object]:
    """Return the settings of the coarse source on which the trained model depends."""
    return [coarse, coarse.source] if (coarse := get_coarse_source(config)) else []


def list_coarse_files(config: Config) -> list[Path]:
    if not (coarse := get_coarse_source(config)):
        return []
    return [coarse.model] if coarse.model else coarse.source.list_files()


def fit_with_coarse_source(
    config: Config, run_directory: Path, problem: Problem, trainer: Trainer
) -> Model:
    """Return the candidate with the lowest held-out error."""
    # A correction embeds the graph of the outputs, and a circuit's graph gives its coefficients.
    estimator = config.model.model_copy(update={"state_space": False, "lines": False})
    coarse_problem = _build_coarse_problem(config, run_directory, problem)
    coarse_model = fit_on_encoded_inputs(
        estimator, coarse_problem, _split_trainer(trainer, "coarse", 4)
    )
    fine_model = fit_on_encoded_inputs(config.model, problem, _split_trainer(trainer, "fine", 3))
    candidates = {
        "no coarse source": (fine_model, 1 / SELECTION_MARGIN if fine_model.is_passive else 1.0)
    }
    if problem.loss == Loss():  # its weights refer to the outputs, not to their differences
        difference_trainer = _split_trainer(trainer, "difference", 2)
        candidates["difference"] = (
            _fit_difference(estimator, coarse_model, problem, difference_trainer),
            1.0,
        )
    for mapping in (SpaceMapping, PriorInput) if len(problem.validation) else ():
        for hidden in (), (6,):
            name = f"{'linear ' * (not hidden)}{mapping.model_fields['kind'].default}"
            mapper = mapping.model_construct(hidden=hidden).with_coarse_model(coarse_model)
            candidates[name] = (
                _fit_mapping(mapper, problem, _split_trainer(trainer, name, 2)),
                MAPPING_MARGIN,
            )
    errors = {name: _get_error(model, problem) for name, (model, _) in candidates.items()}
    best = min(
        candidates, key=lambda name: np.nan_to_num(errors[name] * candidates[name][1], nan=np.inf)
    )
    listing = ", ".join(f"{name} {error:.3%}" for name, error in errors.items())
    summary = f"# Correction of the coarse source: {best}. Held-out errors: {listing}."
    log.info("%s", summary.removeprefix("# "))
    model, info = candidates[best][0], candidates[best][0].training_info
    lines = filter(None, [info.selection_summary if model is fine_model else "", summary])
    return model.replace(training_info=info.update(selection_summary="\n".join(lines)))


def _split_trainer(trainer: Trainer, name: str, remaining_count: int) -> Trainer:
    """Return the trainer of one of the `remaining_count` fits, with its share of the time."""
    budget = trainer.budget.limit_seconds(trainer.budget.seconds_left / remaining_count)
    directory = trainer.checkpoint_directory and trainer.checkpoint_directory / name
    return replace(trainer, budget=budget, checkpoint_directory=directory)


def _build_coarse_problem(config: Config, run_directory: Path, problem: Problem) -> Problem:
    """Simulate the coarse source at more designs than the fine one, as far as its cost allows."""
    coarse = get_coarse_source(config)
    assert coarse
    ratio = np.clip(
        COARSE_COST_FRACTION / (coarse.relative_cost + 1e-9), MIN_COARSE_RATIO, MAX_COARSE_RATIO
    )
    method = Sobol(count=min(round(ratio * problem.design_count), MAX_COARSE_COUNT), test_count=0)
    samples = draw_samples(config.ranges, method, config.seed, None, config.build_constraints())
    if not len(table := simulate_samples(config, run_directory, samples, is_coarse=True)):
        raise SettingError("generate.coarse", "every design failed; correct it, or remove it")
    try:
        table, inputs, outputs = create_task(config).select_data(table)
    except SettingError as error:
        raise SettingError("generate.coarse", f"in its results, {error.problem}") from error
    table = unwrap_phases(table, inputs, outputs, problem.group_columns)
    return replace(problem, table=table, loss=Loss())


def _fit_difference(
    estimator: Estimator, coarse_model: Model, problem: Problem, trainer: Trainer
) -> Model:
    """Return the coarse model plus a model of the data's difference from it, in scaled units."""
    outputs, names = problem.outputs, [column.name for column in problem.outputs]
    coarse_rows = coarse_model.predict_table(problem.table)
    differences = problem.scale_columns(outputs, problem.table) - problem.scale_columns(
        outputs, coarse_rows
    )
    # With one scale for all, the held-out error converts to that of the outputs.
    peak = float(np.nanmax(np.abs(differences), initial=1e-12))
    columns = tuple(Column.fit(name, "", np.array([-peak, peak]), Scale()) for name in names)
    table: Table = problem.table.assign(dict(zip(names, differences, strict=True)))
    difference_problem = replace(
        problem, table=table, outputs=columns, fixed_scales=problem.fixed_scales | set(names)
    )
    model = fit_on_encoded_inputs(estimator, difference_problem, trainer)

    def predict(x: Node) -> Node:
        return unscale_node(outputs, scale_node(outputs, coarse_model.graph(x)) + model.graph(x))

    error, spread = model.training_info.held_out_error, model.spread
    info = TrainingInfo(
        stop_reason=model.training_info.stop_reason,
        is_fitted_on_validation=model.training_info.is_fitted_on_validation,
        held_out_error=error and error * peak,
    )
    return model.replace(
        outputs=outputs,
        graph=Graph.trace(predict, len(problem.inputs)),
        spread=spread and Graph.trace(lambda x: spread(x) * peak, len(problem.inputs)),
        training_info=info,
    )


def _fit_mapping(mapper: KnowledgeBased, problem: Problem, trainer: Trainer) -> Model:
    return mapper.fit(problem, trainer.with_settings(max_epochs=MAPPING_EPOCH_COUNT))


def _get_error(model: Model, problem: Problem) -> float:
    """Return the RMS error on held-out designs, as a fraction of the outputs' ranges."""
    if model.training_info.is_fitted_on_validation:
        return model.training_info.held_out_error or np.inf
    rows = problem.validation
    predicted, actual = (
        problem.scale_columns(problem.outputs, each) for each in (model.predict_table(rows), rows)
    )
    return problem.compute_rms_error(predicted - actual) if len(rows) else np.inf
