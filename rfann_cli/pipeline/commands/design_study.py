"""Applying a spec to a model file or a config: optimization and yield analysis."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rfann_cli import models
from rfann_cli.design import pareto
from rfann_cli.design.centering import center_design
from rfann_cli.design.goals import parse_goal
from rfann_cli.design.monte_carlo import MonteCarloYield
from rfann_cli.design.optimizer import optimize_design, optimize_study
from rfann_cli.design.spec import Spec
from rfann_cli.design.study import Study
from rfann_cli.io import artifacts
from rfann_cli.pipeline import stages
from rfann_cli.pipeline.config import Config
from rfann_cli.pipeline.config_loader import Document, Overrides
from rfann_cli.pipeline.refinement.simulator_search import needs_search, optimize_with_simulator
from rfann_cli.pipeline.runs import ConfigSource, Run, RunOptions, is_config, open_run
from rfann_cli.sampling import Input
from rfann_cli.utils import concurrency
from rfann_cli.utils.errors import RfannError, SettingError, UsageError
from rfann_cli.utils.files import write_text
from rfann_cli.utils.progress import log

RESULTS_FILE = "optimum.json"
MAX_RANKING_TRIALS = 5000  # for ranking the tolerances by their effect on the yield


@contextmanager
def open_spec(
    model_source: ConfigSource, spec_source: ConfigSource, options: RunOptions
) -> Iterator[tuple[Spec, Run | Path]]:
    """Read a spec. Yield it with the path of the model file or, for a config, its open run."""
    document = _read_spec(spec_source)
    config_sections = Config.model_fields if is_config(model_source) else ()
    config_overrides, spec_overrides = _split_overrides(
        options.get("overrides", ()), config_sections
    )
    document.apply_overrides(spec_overrides)
    spec, thread_count = document.validate(Spec), options.get("threads")
    with np.errstate(all="ignore"):
        if isinstance(model_source, str | Path) and not is_config(model_source):
            with concurrency.parallel_config(thread_count), _locate_spec_errors(document):
                yield spec, Path(model_source)
            return
        with (
            open_run(model_source, options.get("folder"), config_overrides, thread_count) as run,
            _locate_spec_errors(document),
        ):
            yield spec, run


def load_study(spec: Spec, source: Run | Path) -> Study:
    """Return the study of the model in the file `source`, or of that run's up-to-date model."""
    if isinstance(source, Path):
        return Study(spec, models.load(source), _read_input_ranges(source))
    return Study(spec, models.load(source.update_stage(stages.TRAIN)), source.config.ranges)


def run_optimization(spec: Spec, source: Run | Path, is_pareto: bool) -> dict[str, Any]:
    """Return the results of `rfann optimize`. A run also stores them, for its report."""
    if is_pareto:
        pareto.require_objectives([parse_goal(text).direction for text in spec.goals])
    if isinstance(source, Run) and needs_search(source, spec):
        results = optimize_with_simulator(source, spec, is_pareto)
    else:
        study = load_study(spec, source)
        results = pareto.trace_model_front(study) if is_pareto else optimize_study(study)
    if isinstance(source, Run):
        write_text(source.directory / RESULTS_FILE, json.dumps(results))
    return results


def read_search_results(run: Run) -> dict[str, Any]:
    """Return the results of the run's last optimization; empty if there has been none."""
    path = run.directory / RESULTS_FILE
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except (ValueError, TypeError) as error:
        raise RfannError(f"{path} is damaged; run `rfann optimize` again") from error


def is_search_only(run: Run) -> bool:
    """Return whether the run has searched from nothing, so that a model would need a new sample."""
    has_model = run.get_artifact_path(stages.TRAIN).exists()
    has_sample = "sample" in run.config.model_fields_set
    return not (has_model or has_sample) and bool(read_search_results(run).get("history"))


def run_yield_analysis(study: Study, center: bool) -> dict[str, Any]:
    """Return the results of `rfann yield`; with `center`, after design centering."""
    spec, tolerances, response = study.spec, study.build_tolerances(), study.build_response()
    constraints = replace(
        response, targets=[target for target in response.targets if target.goal.limits]
    )
    if not constraints.targets:
        raise SettingError("goals", "a yield needs a goal with a limit, as in 'Q above 20'")
    space, input_names = study.build_space(), study.model.input_names
    unset_variables = [
        variable for variable in space.variables if input_names[variable.index] not in spec.design
    ]
    nominal = optimize_design(
        response, replace(space, variables=unset_variables), spec.starts, spec.seed
    )
    constraints.require_in_domain(nominal)

    monte_carlo = MonteCarloYield(constraints, nominal, tolerances, spec.seed)
    results: dict[str, Any] = _estimate_yield(study, monte_carlo)
    if center:
        if not space.variables:
            space = study.build_space(tuple(spec.tolerances))
        space = replace(space, base=nominal)
        nominal = center_design(constraints, space, tolerances, spec.starts, spec.seed)
        monte_carlo = replace(monte_carlo, nominal=nominal)
        results = _estimate_yield(study, monte_carlo) | {"before": results}
    if results["outside"]:
        log.warning(
            "%.3g%% of the trials lie outside the model's domain, and count as undecided",
            100 * results["outside"],
        )
    gains = monte_carlo.compute_tolerance_gains(min(spec.trials, MAX_RANKING_TRIALS))
    ranking = sorted(zip(spec.tolerances, gains, strict=True), key=lambda item: -item[1])
    if spec.corners:
        results["corners"] = {}
    for name, design in study.build_corners(nominal).items():
        if constraints.find_excluded(design[:, None]).any():
            raise SettingError(f"corners.{name}", "is outside the model's domain")
        results["corners"][name] = _evaluate_corner(study, replace(monte_carlo, nominal=design))
    return results | {"gain_without": dict(ranking)}


def _estimate_yield(study: Study, monte_carlo: MonteCarloYield) -> dict[str, Any]:
    """Return the yield estimate, with the nominal design and each goal's outcome and yield."""
    estimate = monte_carlo.estimate_yield(study.spec.trials)
    results = study.describe_optimum(monte_carlo.response, monte_carlo.nominal)
    for goal, goal_yield in zip(results["goals"], estimate.pop("goal_yields"), strict=True):
        goal["yield"] = goal_yield
    return estimate | results


def _evaluate_corner(study: Study, monte_carlo: MonteCarloYield) -> dict[str, Any]:
    """Return the results for the tolerances about a corner, and whether it meets the limits."""
    results = _estimate_yield(study, monte_carlo)
    return {"met": all(goal["met"] for goal in results["goals"])} | results


@contextmanager
def _locate_spec_errors(document: Document) -> Iterator[None]:
    """Add the spec's file and line to the errors in its keys. The config locates the others."""
    try:
        yield
    except SettingError as error:
        if error.key.partition(".")[0] not in Spec.model_fields:
            raise
        with document.locate_errors():
            raise


def _split_overrides(
    overrides: Overrides, config_sections: Collection[str]
) -> tuple[Overrides, Overrides]:
    """Return the overrides whose top-level key is in `config_sections`, and the others."""
    config_keys = [key for key in overrides if re.split("[.=]", key)[0].strip() in config_sections]
    spec_keys = [key for key in overrides if key not in config_keys]
    if not isinstance(overrides, Mapping):
        return config_keys, spec_keys
    return {key: overrides[key] for key in config_keys}, {key: overrides[key] for key in spec_keys}


def _read_input_ranges(model_path: Path) -> dict[str, Input]:
    """Return the `inputs` of the config that made a model, if that gave them ranges."""
    inputs = json.loads(artifacts.read_header(model_path).get("config", "{}")).get("inputs")
    if not isinstance(inputs, dict):
        return {}
    return {name: Input.model_validate(settings) for name, settings in inputs.items()}


def _read_spec(source: ConfigSource) -> Document:
    try:
        return Document.read(source)
    except UsageError as error:
        # YAML reads the | of an unquoted goal such as |S11| as the start of a block scalar.
        if "block scalar" in str(error):
            raise UsageError(f"{error}; put a goal that starts with | in quotes") from error
        raise
