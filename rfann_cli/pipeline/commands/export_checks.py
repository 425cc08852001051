"""The checks before an export: that the output path is safe, and how the model tested."""

import logging
from pathlib import Path

from rfann_cli.evaluation.formatting import format_error_summary, format_limit_check, format_verdict
from rfann_cli.evaluation.result import read_test_result
from rfann_cli.evaluation.verdict import Verdict
from rfann_cli.io.overwriting import refuse_overwriting
from rfann_cli.pipeline import generation, stages
from rfann_cli.pipeline.model_files import find_test_result
from rfann_cli.pipeline.runs import ConfigSource, RunOptions, open_run
from rfann_cli.utils.errors import MissedLimitError, UsageError
from rfann_cli.utils.outputs import refuse_modified_output
from rfann_cli.utils.progress import log


def check_output_path(output: Path, source: ConfigSource) -> None:
    """Raise an error if writing `output` could destroy `source` or another file of the user's."""
    refuse_overwriting(output, [Path(source)] if isinstance(source, Path | str) else [])
    refuse_modified_output(output)
    if output.suffix.lower() in (".h5", ".yaml", ".yml"):
        raise UsageError(f"{output} is named like an artifact or a config; give another name")


def require_passing_model(config: ConfigSource, output: Path, options: RunOptions) -> Path:
    """Update a config's run, and return its model's path if the model meets its test limits.

    `output` is the path to be exported to, which must not be a file that the config reads.
    """
    with open_run(config, **options) as run:
        for stage in (generation.GENERATE, stages.TRAIN):
            refuse_overwriting(output, stage.list_user_files(run.config))
        model_path, test_path = run.update_stage(stages.TRAIN), run.update_stage(stages.TEST)
    if not read_test_result(test_path).passed:
        name = config if isinstance(config, Path | str) else "CONFIG"
        raise MissedLimitError(
            f"the model misses its test limits; `rfann test {name}` shows how. "
            f"To export it all the same, name {model_path}"
        )
    return model_path


def report_accuracy(model_path: Path) -> list[str]:
    """Log the model's verdict and test errors, and return them as sentences for a file header."""
    result = find_test_result(model_path)
    if result is None:
        log.warning("this model is untested; run `rfann test`, or export the config")
        return ["Verdict: untested. Its test error is unknown: no test.h5 of it was found."]
    outcome = [format_verdict(result)]
    outcome += [format_limit_check(check) for check in result.limit_checks if not check.is_met]
    is_good = result.passed and result.verdict == Verdict.GOOD
    log.log(logging.INFO if is_good else logging.WARNING, "%s", " ".join(outcome))
    error_summary = format_error_summary(result)
    log.info("%s", error_summary)
    return [*outcome, error_summary]
