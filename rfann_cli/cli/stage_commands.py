"""`run`, and the command of each stage."""

import sys
from typing import Any

import click

import rfann_cli as rfann
from rfann_cli.cli.options import (
    FILE,
    combine_decorators,
    config_argument,
    json_option,
    run_options,
)
from rfann_cli.utils.errors import MissedLimitError

_stage_command = combine_decorators(
    click.command,  # not called: a shared instance would reuse the first stage's help
    config_argument,
    click.option(
        "-i",
        "--input",
        "inputs",
        type=click.Path(),
        multiple=True,
        help="Read this artifact; run no other stage.",
    ),
    click.option("-o", "--output", type=FILE, help="Write this artifact; run no other stage."),
    click.option("--force", is_flag=True, help="Run this stage even if it is up to date."),
    run_options,
)
_full_option = click.option(
    "--full", "is_full", is_flag=True, help="Print the errors of every output, not a summary."
)


@click.command()
@config_argument
@json_option
@_full_option
@run_options
def run(as_json: bool, is_full: bool, **options: Any) -> None:
    """Run every stage that is not up to date, and test the model."""
    _report_test_result(rfann.run(**options), as_json, is_full)


@_stage_command
def sample(**options: Any) -> None:
    """Choose the designs to simulate."""
    rfann.sample(**options)


@_stage_command
@click.option(
    "--shard", metavar="I/N", help="Simulate shard I of N; a later `generate` collects all shards."
)
@click.option(
    "--resimulate", is_flag=True, help="Simulate every design again; keep the old results."
)
def generate(shard: str | None, **options: Any) -> None:
    """Simulate the samples, or read the files under `data:`."""
    if shard is None:
        rfann.generate(**options)
        return
    index, _, count = shard.partition("/")
    stage_options = [options.pop(name) for name in ("inputs", "output", "force", "resimulate")]
    if not (index.isdecimal() and count.isdecimal()) or any(stage_options):
        raise click.UsageError(
            "write --shard as I/N, such as 2/8, and without -i, -o, --force or --resimulate"
        )
    rfann.generate_shard(index=int(index), count=int(count), **options)


@_stage_command
def split(**options: Any) -> None:
    """Divide the designs into training, validation and test sets."""
    rfann.split(**options)


@_stage_command
def scale(**options: Any) -> None:
    """Fit each column's scaling on the training rows."""
    rfann.scale(**options)


@_stage_command
def train(**options: Any) -> None:
    """Train the model."""
    rfann.train(**options)


@_stage_command
@json_option
@_full_option
def test(as_json: bool, is_full: bool, **options: Any) -> None:
    """Measure the model's errors; exit with 3 if it misses a limit.

    To name the input files, give -i for the model and -i for the data: an artifact, or any files
    that `import` reads, all of whose new designs are then tested.
    """
    _report_test_result(rfann.test(**options), as_json, is_full)


def _report_test_result(results: dict[str, Any], as_json: bool, is_full: bool) -> None:
    """Print `results`, and exit with status 3 if a limit is missed."""
    from rfann_cli.cli import console, model_output

    if as_json:
        console.print_json(results)
    else:
        model_output.print_test_result(results, is_full)
    if not results["passed"]:
        sys.exit(MissedLimitError.exit_status)


COMMANDS: list[Any] = [run, sample, generate, split, scale, train, test]
