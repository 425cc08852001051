"""Running every stage of a config, in its run directory or in a temporary one."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rfann_cli.evaluation.result import read_test_result
from rfann_cli.pipeline import generation, stages
from rfann_cli.pipeline.commands.prediction import PredictionRequest, predict_with_run
from rfann_cli.pipeline.config_loader import Overrides
from rfann_cli.pipeline.refinement.adaptive_sampling import run_adaptive_sampling
from rfann_cli.pipeline.runs import ConfigSource, Run, open_run
from rfann_cli.sources import Simulator
from rfann_cli.utils.progress import log

MAX_DISCARDED_SIMULATION_SECONDS = 60


def complete_run(run: Run) -> dict[str, Any]:
    """Run every stage that is not up to date, and return the test results."""
    settings = run.config.adapt
    adaptive = {"adaptive": run_adaptive_sampling(run, settings)} if settings else {}
    result = read_test_result(run.update_stage(stages.TEST))
    if run.config.predict.input:
        predict_with_run(run, PredictionRequest())
    return result.to_dict() | adaptive


@contextmanager
def open_temporary_run(
    config: ConfigSource, overrides: Overrides, threads: int | None
) -> Iterator[Run]:
    """Yield a run whose directory is then deleted, unless that would lose slow simulations."""
    directory, run = Path(tempfile.mkdtemp(prefix="rfann-")), None
    try:
        with open_run(config, directory, overrides, threads, is_temporary=True) as run:
            yield run
    finally:
        if run and _has_slow_simulations(run):
            log.warning(
                "the simulations were slow, so they are not deleted; to reuse them, pass folder=%r",
                str(directory),
            )
        else:
            shutil.rmtree(directory, ignore_errors=True)


def _has_slow_simulations(run: Run) -> bool:
    simulator = run.config.generate
    return (
        isinstance(simulator, Simulator)
        and simulator.has_results(run.directory)
        and run.seconds_by_stage[generation.GENERATE.name] > MAX_DISCARDED_SIMULATION_SECONDS
    )
