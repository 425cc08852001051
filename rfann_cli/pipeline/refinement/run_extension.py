"""Adding designs to an open run, and simulating single designs for it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from rfann_cli.data.table import Array, Table, concatenate
from rfann_cli.io import artifacts
from rfann_cli.io.formats.csv_stream import write_csv
from rfann_cli.pipeline import added_designs, generation, stages
from rfann_cli.pipeline.runs import Job, Run
from rfann_cli.pipeline.simulation import simulate_samples
from rfann_cli.sampling import Input, expand_sweeps, select_design_inputs
from rfann_cli.sampling.history import drop_duplicates
from rfann_cli.sources.simulator import merge_failures
from rfann_cli.utils.errors import RfannError
from rfann_cli.utils.outputs import back_up_modified_output, is_modified_output
from rfann_cli.utils.progress import log

PROPOSAL_FILE = "next-designs.csv"


def simulate_designs(run: Run, designs: Array, is_coarse: bool = False) -> Table:
    """Simulate the sweeps of `designs`, (designs, design inputs), reusing cached results.

    A design that fails has no rows.
    """
    config = run.config
    samples = expand_sweeps(config.ranges, designs, constraints=config.build_constraints())
    return simulate_samples(config, run.directory, samples, is_coarse)


def record_batch(
    run: Run, inputs: Mapping[str, Input], designs: Array, chosen_with: str = ""
) -> None:
    """Record `designs`, (designs, inputs), as a batch that the model `chosen_with` selected."""
    batch = added_designs.Batch.from_matrix(inputs, designs, chosen_with)
    if batch not in (batches := added_designs.read_batches(run.directory)):
        added_designs.write_records(run.directory / added_designs.BATCHES_FILE, [*batches, batch])


def record_new_designs(run: Run, designs: Array) -> None:
    """Record those of `designs`, (designs, design inputs), that no batch has yet."""
    inputs = select_design_inputs(run.config.ranges)
    options = {name: each.options for name, each in inputs.items()}
    recorded = [batch.to_matrix(options) for batch in added_designs.read_batches(run.directory)]
    if inputs and len(designs := drop_duplicates(designs, np.vstack([designs[:0], *recorded]))):
        record_batch(run, inputs, designs)


def compute_model_digest(run: Run) -> str:
    return artifacts.compute_file_digest(run.update_stage(stages.TRAIN))


def write_proposal(run: Run, inputs: Mapping[str, Input], designs: Array) -> Path:
    """Write `designs`, (designs, inputs), for the user to simulate, and return the file's path."""
    path = run.directory / PROPOSAL_FILE
    options = {name: each.options for name, each in inputs.items() if each.options}
    write_csv(path, [Table(dict(zip(inputs, designs.T, strict=True)), options=options)])
    log.info("Wrote %s. Add these designs' results to the files under `data`, and run again.", path)
    return path


def remove_proposal(run: Run) -> None:
    back_up_modified_output(run.directory / PROPOSAL_FILE)
    (run.directory / PROPOSAL_FILE).unlink(missing_ok=True)


def refuse_edited_proposal(run: Run) -> None:
    """Users may type their results into the proposal, which each round replaces."""
    if is_modified_output(path := run.directory / PROPOSAL_FILE):
        raise RfannError(
            f"{path} has been edited, and this round would replace it; "
            "move it out of the run directory, and list it under `data` if it holds results"
        )


def add_designs(run: Run, designs: Array) -> None:
    """Simulate `designs` and append them to the run's data, which invalidates the later stages."""
    data = artifacts.read_table(run.update_stage(generation.GENERATE))
    samples_path = run.update_stage(generation.SAMPLE)
    record_batch(run, select_design_inputs(run.config.ranges), designs, compute_model_digest(run))

    # `generate` would compute the same table, but would retry all earlier failures.
    def extend_data(job: Job) -> artifacts.Tree:
        table = merge_failures(concatenate([data, simulate_designs(run, designs)]))
        table = added_designs.label_rounds(table, job.config, job.run_directory)
        return artifacts.table_to_tree(table)

    stage = replace(generation.GENERATE, compute=extend_data)
    run.current_artifacts.clear()
    run.current_artifacts[stage.kind] = run.execute_stage(stage, [samples_path], None)
