"""The additions to every trained model before it is saved, whichever estimator fitted it."""

import time

import numpy as np

from rfann_cli.data.splitting import MIN_TEST_DESIGNS
from rfann_cli.estimators.intervals import calibrate_constant_interval
from rfann_cli.graph import Graph
from rfann_cli.models.base import Model
from rfann_cli.pipeline.config import Config
from rfann_cli.pipeline.fitting.domain import fit_excluded_regions
from rfann_cli.training.problem import Problem
from rfann_cli.training.warm_start import compute_design_digests


def finalize_model(model: Model, problem: Problem) -> Model:
    """Add the domain and the error interval, so that the saved model needs no other file."""
    regions = fit_excluded_regions(model, problem.table, problem.group_columns)
    half_width = model.spread or _estimate_interval_half_width(model, problem)
    return model.replace(
        excluded_regions=regions,
        spread=half_width,
        definitions=problem.definitions,
        constraints=problem.constraints,
    )


def record_training_info(
    model: Model, problem: Problem, config: Config, start_time: float
) -> Model:
    """Add the training time, the estimator's settings and the designs that `model` has seen."""
    info = model.training_info.update(
        seconds=time.time() - start_time,
        estimator_settings=config.model.model_dump_json(),
        group_columns=list(problem.group_columns),
        design_digests=compute_design_digests(problem),
    )
    return model.model_copy(update={"training_info": info})


def _estimate_interval_half_width(model: Model, problem: Problem) -> Graph | None:
    """Calibrate on the validation rows; None if they were fitted, or hold too few designs."""
    if model.has_memory or model.training_info.is_fitted_on_validation:
        return None
    rows = problem.validation
    if not len(rows) or rows.count_groups(problem.group_columns) < MIN_TEST_DESIGNS:
        return None
    unmeasured_outputs = [name for name in model.output_names if name not in rows]
    return calibrate_constant_interval(
        model, rows.assign(dict.fromkeys(unmeasured_outputs, np.full(len(rows), np.nan)))
    )
