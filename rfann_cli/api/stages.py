"""The stage commands and `rfann run`. A stage returns its artifact's path; `test`, its results."""

from pathlib import Path
from typing import Any, Unpack

from rfann_cli.evaluation.result import read_test_result
from rfann_cli.io.formatting import format_count
from rfann_cli.pipeline import generation, stages
from rfann_cli.pipeline.commands.single_stage import StageOptions, run_stage
from rfann_cli.pipeline.commands.whole_run import complete_run
from rfann_cli.pipeline.runs import ConfigSource, RunOptions, open_run
from rfann_cli.utils.errors import SettingError
from rfann_cli.utils.progress import log


def sample(config: ConfigSource, **options: Unpack[StageOptions]) -> Path:
    """Choose the designs to simulate."""
    return run_stage(generation.SAMPLE, config, **options)


def generate(
    config: ConfigSource, *, resimulate: bool = False, **options: Unpack[StageOptions]
) -> Path:
    """Simulate the samples, or read the files under `data:`. Failed designs are retried.

    With `resimulate`, every design is simulated again, and the earlier results stay on disk.
    """
    return run_stage(generation.GENERATE, config, resimulate=resimulate, **options)


def generate_shard(
    config: ConfigSource, index: int, count: int, **options: Unpack[RunOptions]
) -> int:
    """Simulate shard `index` of `count`, for a later `generate` to collect.

    Returns the number of results.
    """
    # Shards run concurrently, and each is a cluster job already.
    with open_run(config, lock=False, cluster=False, **options) as current_run:
        simulator = current_run.config.generate
        if not simulator:
            raise SettingError("generate", "--shard needs a command or a function to run")
        samples = generation.draw_run_samples(current_run.config, current_run.directory)
        result_count = simulator.simulate_shard(samples, current_run.directory, index, count)
    log.info("Shard %d/%d is done, with %s.", index, count, format_count(result_count, "result"))
    return result_count


def split(config: ConfigSource, **options: Unpack[StageOptions]) -> Path:
    """Divide the designs into training, validation and test sets."""
    return run_stage(stages.SPLIT, config, **options)


def scale(config: ConfigSource, **options: Unpack[StageOptions]) -> Path:
    """Fit each column's scaling on the training rows."""
    return run_stage(stages.SCALE, config, **options)


def train(config: ConfigSource, **options: Unpack[StageOptions]) -> Path:
    """Train the model."""
    return run_stage(stages.TRAIN, config, **options)


def test(config: ConfigSource, **options: Unpack[StageOptions]) -> dict[str, Any]:
    """Measure the model's errors on the test designs; `passed` says if it met its limits."""
    return read_test_result(run_stage(stages.TEST, config, **options)).to_dict()


def run(config: ConfigSource, **options: Unpack[RunOptions]) -> dict[str, Any]:
    """Run every stage that is not up to date, and return the same results as `test`."""
    with open_run(config, **options) as current_run:
        return complete_run(current_run)
