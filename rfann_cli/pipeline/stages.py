"""The stages that turn data into a tested model: `split`, `scale`, `train` and `test`."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rfann_cli import models
from rfann_cli.data.table import Table
from rfann_cli.evaluation.evaluate import evaluate_model, select_test_rows
from rfann_cli.io import artifacts
from rfann_cli.io.artifacts import Tree
from rfann_cli.io.data_files import DataFiles
from rfann_cli.models.base import Model
from rfann_cli.pipeline import held_out_rows
from rfann_cli.pipeline.config import Config
from rfann_cli.pipeline.dataset import Dataset
from rfann_cli.pipeline.fitting import coarse_correction
from rfann_cli.pipeline.fitting.component_prior import attach_component_prior
from rfann_cli.pipeline.fitting.finalization import finalize_model, record_training_info
from rfann_cli.pipeline.fitting.input_encoding import fit_on_encoded_inputs
from rfann_cli.pipeline.fitting.limit_validation import validate_limits
from rfann_cli.pipeline.generation import GENERATE
from rfann_cli.pipeline.runs import Job, Stage
from rfann_cli.pipeline.tasks import create_task
from rfann_cli.rf.figures import Definitions
from rfann_cli.training.problem import Problem
from rfann_cli.training.trainer import Trainer
from rfann_cli.training.warm_start import prepare_warm_start
from rfann_cli.utils.errors import RfannError
from rfann_cli.utils.progress import log


def _split_data(job: Job) -> Tree:
    """A scaled input is split already, since its scaling was fitted on the training rows."""
    return Dataset.read(job.input_paths[0], job.config).to_tree()


def _scale_data(job: Job) -> Tree:
    return Dataset.read(job.input_paths[0], job.config).fit_scaling(job.config).to_tree()


def _train_model(job: Job) -> Tree:
    config = job.config
    if job.is_revision:
        log.info("Only `derive` has changed, so the model is not trained again.")
        return models.load(job.output_path).replace(definitions=config.definitions).model_dump()
    problem = _load_problem(job.input_paths[0], config)

    checkpoint_root = job.output_path.with_name(f".{job.output_path.stem}-checkpoints")
    seed = config.seed if config.train.seed is None else config.train.seed
    trainer = Trainer(config.train, seed, checkpoint_directory=checkpoint_root / job.digest[:16])

    if coarse_correction.get_coarse_source(config):
        model = coarse_correction.fit_with_coarse_source(
            config, job.run_directory, problem, trainer
        )
    else:
        estimator = attach_component_prior(config.model, problem, trainer)
        model = fit_on_encoded_inputs(estimator, problem, trainer)
    model = finalize_model(model, problem)
    model = record_training_info(model, problem, config, trainer.start_time)

    info = model.training_info
    log.info("Trained for %.1f s, and stopped %s.", info.seconds, info.stop_reason.message)
    shutil.rmtree(checkpoint_root, ignore_errors=True)
    return model.model_dump()


def _load_problem(path: Path, config: Config) -> Problem:
    """Return the problem in the artifact at `path`, with the config's loss and warm start."""
    dataset = Dataset.read(path, config)
    if not dataset.scaling:
        dataset = dataset.fit_scaling(config)
    validate_limits(dataset, config)
    problem = replace(dataset.build_problem(config), loss=config.loss)
    config.loss.check_weights([column.name for column in problem.outputs], problem.training)
    if config.train.start_from:
        problem = prepare_warm_start(problem, models.load(config.train.start_from))
    return problem


def _test_model(job: Job) -> Tree:
    config = job.config
    model_path, data_path = job.input_paths
    if artifacts.read_header(data_path)["kind"] == "model":  # `-i` takes them in either order
        model_path, data_path = data_path, model_path
    model, dataset = models.load(model_path), Dataset.read(data_path, config)
    names = [*model.input_names, *model.output_names]
    if missing_names := set(names) - set(dataset.table.columns):
        raise RfannError(
            f"{data_path} has no column {min(missing_names)}, which {model_path} needs; "
            "test the model on data with its inputs and outputs"
        )
    table = create_task(config).exclude_seen_test_rows(
        dataset.table.recode_options(model.options), model
    )
    return _build_test_tree(model, table, dataset.group_columns, config)


def create_file_test_stage(data: DataFiles) -> Stage:
    """Return a variant of `TEST` that reads one artifact, the model, and tests it on `data`."""

    def test_model(job: Job) -> Tree:
        model = models.load(job.input_paths[0])
        table = held_out_rows.read_test_rows(data, model)
        group_columns = held_out_rows.list_group_columns(table, model)
        return _build_test_tree(model, table, group_columns, job.config)

    return replace(
        TEST,
        compute=test_model,
        get_settings=lambda config: (data, config.pairs, config.derive, config.test),
        list_dependencies=lambda _: [TRAIN],
        list_user_files=lambda _: data.list_paths(),
    )


def _build_test_tree(
    model: Model, table: Table, group_columns: Sequence[str], config: Config
) -> Tree:
    # The limits may name figures that the config has gained since the model was trained.
    pairs, formulas = config.pairs or model.definitions.pairs, model.definitions.derive
    model = model.replace(definitions=Definitions(pairs, formulas | config.derive))
    result, predicted = evaluate_model(model, table, list(group_columns), config.test)
    names = [*model.input_names, *model.output_names]
    return {
        "results": result.to_dict(),
        **artifacts.table_to_tree(select_test_rows(table)[1].select(names)),
        "predicted": predicted.select(model.output_names).columns,
    }


def _get_split_settings(config: Config) -> object:
    layout = create_task(config).has_independent_rows, config.model.get_extra_inputs()
    columns = config.input_names, config.outputs, config.pairs, config.derive
    declared_inputs = config.declared_inputs if config.data else {}  # checked against the rows
    return *columns, declared_inputs, config.device, config.split, config.seed, layout


def _get_scale_settings(config: Config) -> object:
    return (
        _get_split_settings(config),
        config.scale,
        config.inputs,
        config.constraints,
        config.continuous_inputs,
    )


def _get_train_settings(config: Config) -> object:
    """A formula reaches training only through the data's columns, or through `loss.weights`."""
    if not config.loss.weights:
        config = config.model_copy(update={"derive": {}})
    coarse = coarse_correction.list_coarse_settings(config)
    return _get_scale_settings(config), config.model, config.loss, config.train, *coarse


def _compute_train_revision(config: Config, *_: object) -> str:
    return hashlib.sha256(json.dumps(config.derive).encode()).hexdigest() if config.derive else ""


def _get_test_settings(config: Config) -> object:
    return _get_split_settings(config), config.test


def _list_train_files(config: Config) -> list[Path]:
    start_from = config.train.start_from
    coarse_files = coarse_correction.list_coarse_files(config)
    return [*config.model.list_files(), *([start_from] if start_from else []), *coarse_files]


SPLIT = Stage("split", "split", _split_data, _get_split_settings, lambda _: [GENERATE])
SCALE = Stage("scale", "scaled", _scale_data, _get_scale_settings, lambda _: [SPLIT])
TRAIN = Stage(
    "train",
    "model",
    _train_model,
    _get_train_settings,
    lambda _: [SCALE],
    _list_train_files,
    compute_revision=_compute_train_revision,
)
TEST = Stage("test", "test", _test_model, _get_test_settings, lambda _: [TRAIN, SCALE])
