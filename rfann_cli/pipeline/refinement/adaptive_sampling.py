"""Adaptive sampling as a loop over a run: train, select a batch, simulate it, and train again.

Each batch is first predicted by the model that selected it. That error, on new designs selected
for their high expected error, decides when to stop, so the test designs have no influence.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rfann_cli import models
from rfann_cli.data.table import Array, Subset, Table
from rfann_cli.io import artifacts
from rfann_cli.models.base import Model
from rfann_cli.models.residuals import compute_max_errors
from rfann_cli.pipeline import added_designs, generation, stages
from rfann_cli.pipeline.dataset import Dataset
from rfann_cli.pipeline.refinement import run_extension
from rfann_cli.pipeline.runs import Run
from rfann_cli.pipeline.tasks import create_task
from rfann_cli.sampling import Input, select_design_inputs
from rfann_cli.sampling.adaptive import MIN_BATCH_SIZE, Adaptation, AdaptiveSampler
from rfann_cli.utils.errors import SettingError
from rfann_cli.utils.progress import log

SAFETY_FACTOR = 2.0  # a batch holds only some of the designs with the largest errors


@dataclass(frozen=True)
class Round:
    """The outcome of one batch. The field names are the keys in `added_designs.ROUNDS_FILE`."""

    designs: int
    """The number of training and validation designs, including this round's."""
    new: int
    """The number of designs that this round added."""
    error: float
    """The largest error on this round's designs, of the model that had not seen them."""
    data: str
    """The fingerprint of the split artifact that holds them."""


def read_rounds(run_directory: Path) -> list[Round]:
    """Return the rounds that the run has completed."""
    return added_designs.read_records(run_directory / added_designs.ROUNDS_FILE, Round)


def run_adaptive_sampling(run: Run, settings: Adaptation) -> dict[str, object]:
    """Add designs until the target or the budget is reached, and return a summary.

    Without a simulator, write the next batch to a file and stop.
    """
    if not create_task(run.config).has_independent_rows:
        raise SettingError("adapt", "chooses designs for static models, not waveforms; remove it")
    run_extension.refuse_edited_proposal(run)
    while True:
        dataset = Dataset.read(run.update_stage(stages.SPLIT), run.config)
        rows = dataset.table.select_subsets(Subset.TRAINING, Subset.VALIDATION)
        inputs = _get_design_inputs(run, dataset)
        names = list(inputs)

        # This needs the previous model, so it comes before the training that replaces that.
        error = _estimate_unseen_error(run, rows, names)
        model = models.load(run.update_stage(stages.TRAIN))
        if error is not None:
            training_error = _compute_max_error(model, rows)
            if training_error > max(error, settings.target_error):
                log.warning(
                    "the model misses its own designs by %.3g%%, more than it missed the new ones, "
                    "so further designs will not help; raise model.effort, or the model's size",
                    100 * training_error,
                )
            error = max(SAFETY_FACTOR * error, training_error)

        attempted, is_test = _read_attempted_designs(run, names)
        count = int(np.sum(~is_test))
        summary = {"simulations": count, "estimated_error": error, "target": settings.target_error}
        run_extension.remove_proposal(run)
        if error is not None and error <= settings.target_error:
            log.info("Reached the target with %d designs: error below %.3g%%.", count, 100 * error)
            return summary | {"stop": "target"}

        failed = _find_failed_designs(attempted[~is_test], dataset, names)
        rng = np.random.default_rng([run.config.seed, count])
        sampler = AdaptiveSampler(model, inputs, rows, failed)
        designs = sampler.propose_designs(attempted, settings.get_batch_size(count), rng)
        if not len(designs):
            log.warning("adapt.target_error is not reached within the budget of %d designs", count)
            return summary | {"stop": "budget"}
        error_text = "" if error is None else f", error below about {100 * error:.3g}%"
        log.info("%d designs so far%s; %d more are chosen.", count, error_text, len(designs))
        if run.config.data:
            run_extension.record_batch(
                run, inputs, designs, run_extension.compute_model_digest(run)
            )
            proposal_path = run_extension.write_proposal(run, inputs, designs)
            return summary | {"stop": "proposed", "proposal": str(proposal_path)}
        run_extension.add_designs(run, designs)


def _get_design_inputs(run: Run, dataset: Dataset) -> dict[str, Input]:
    """Return the inputs to select values for, with the config's range or else the data's."""
    config = run.config
    if config.generate:
        names = list(select_design_inputs(config.ranges))
    elif config.split.by:
        names = list(config.split.by)
    else:
        # An inferred grouping may be coarser than the designs, so it does not limit the inputs.
        sweep_inputs = create_task(config).select_sweep_inputs(dataset.table, dataset.inputs)
        names = [
            name
            for name in dataset.inputs
            if name in dataset.group_columns or name not in sweep_inputs
        ]
    if not names:
        raise SettingError("adapt", "every input is swept, so there is no design to choose")
    for name in names:
        if name not in dataset.inputs:
            raise SettingError("split.by", f"adaptive sampling cannot choose {name}, not an input")
    return {name: config.ranges.get(name) or _infer_range(dataset.table, name) for name in names}


def _infer_range(table: Table, name: str) -> Input:
    values = table[name]
    if name in table.options:
        return Input.model_validate({"values": table.options[name]})
    if not np.ptp(values):
        return Input.model_validate({"values": [values[0]]})
    is_integer = not (table.get_unit(name) or (values % 1).any())
    return Input.model_validate({"range": [values.min(), values.max()], "integer": is_integer})


def _read_attempted_designs(run: Run, names: list[str]) -> tuple[Array, Array]:
    """Return all designs, failed ones too, as (designs, names), and a separate test set's mask."""
    if run.config.generate:
        samples = artifacts.read_table(run.update_stage(generation.SAMPLE))
        table = added_designs.append_to_samples(samples, run.config, run.directory)
    else:
        table = artifacts.read_table(run.update_stage(generation.GENERATE))
    designs, first_rows, _ = added_designs.find_unique_designs(table, names)
    is_finite = np.isfinite(designs).all(axis=1)
    return designs[is_finite], table.get_subsets()[first_rows][is_finite] == Subset.TEST


def _find_failed_designs(attempted: Array, dataset: Dataset, names: list[str]) -> Array:
    """Return the rows of `attempted` for which `dataset` has no result."""
    designs = added_designs.find_unique_designs(dataset.table, names).values
    succeeded = set(map(tuple, designs.tolist()))
    return attempted[[tuple(design) not in succeeded for design in attempted.tolist()]]


def _estimate_unseen_error(run: Run, rows: Table, names: list[str]) -> float | None:
    """Record the last round, and return the largest error of the latest rounds.

    These hold at least `MIN_BATCH_SIZE` designs, so that the target is not met by chance.
    """
    fingerprint = artifacts.read_header(run.update_stage(stages.SPLIT))["fingerprint"]
    history = read_rounds(run.directory)
    if not history or history[-1].data != fingerprint:
        if not (measurement := _measure_last_batch(run, rows, names)):
            return None
        history.append(Round(rows.count_groups(names), *measurement, fingerprint))
        added_designs.write_records(run.directory / added_designs.ROUNDS_FILE, history)
    for round_count in range(1, len(history) + 1):
        latest_rounds = history[-round_count:]
        if sum(record.new for record in latest_rounds) >= MIN_BATCH_SIZE:
            return max(record.error for record in latest_rounds)
    return None


def _measure_last_batch(run: Run, rows: Table, names: list[str]) -> tuple[int, float] | None:
    """Return its design count and largest error; None if the model that selected it is gone."""
    batches, model_path = (
        added_designs.read_batches(run.directory),
        run.get_artifact_path(stages.TRAIN),
    )
    if not (batches and model_path.exists() and added_designs.is_added(rows).any()):
        return None
    batch_rows = rows.take(rows[added_designs.ROUND_COLUMN] == len(batches))
    if not len(batch_rows) or artifacts.compute_file_digest(model_path) != batches[-1].chosen_with:
        return None
    model = models.load(model_path)
    if not {*model.input_names, model.output_names[0]} <= set(batch_rows.columns):
        return None
    return batch_rows.count_groups(names), _compute_max_error(model, batch_rows)


def _compute_max_error(model: Model, rows: Table) -> float:
    """Return the largest relative error of `model` over the outputs that `rows` holds."""
    columns = [column for column in model.outputs if column.name in rows]
    names = [column.name for column in columns]
    predicted = model.predict_table(rows).to_matrix(names)
    return float(compute_max_errors(columns, predicted, rows.to_matrix(names)).max())
