"""The commands that design with a model: `optimize` and `yield`."""

import sys
from typing import Any

import click

import rfann_cli as rfann
from rfann_cli.cli.options import FILE, combine_decorators, json_option, run_options
from rfann_cli.utils.errors import MissedLimitError

_design_options = combine_decorators(
    click.argument("model", type=FILE), click.argument("spec", type=FILE), json_option, run_options
)


@click.command()
@click.option("--pareto", is_flag=True, help="Find the trade-off between the objectives.")
@click.option("--plot", type=FILE, help="Save the front, or the runs' history, as png, svg or pdf.")
@_design_options
def optimize(as_json: bool, **options: Any) -> None:
    """Find a design that meets the goals in SPEC, or exit with 3.

    MODEL is a model.h5 or a config. A config without `sample:` starts from nothing, and searches
    with as few solver runs as it can. With one, its model's best design is simulated first.
    --set also takes the keys of SPEC.
    """
    from rfann_cli.cli import console, design_output

    results = rfann.optimize(**options)
    if as_json:
        console.print_json(results)
    else:
        design_output.print_optimum(results)
    if not results["met"]:
        sys.exit(MissedLimitError.exit_status)


@click.command("yield")
@click.option("--center", "--centre", is_flag=True, help="Move the design to raise its yield.")
@_design_options
def estimate_yield(as_json: bool, **options: Any) -> None:
    """Estimate the yield under the goals and tolerances in SPEC.

    MODEL is a model.h5 or a config. --set also takes the keys of SPEC.
    """
    from rfann_cli.cli import console, design_output

    results = rfann.estimate_yield(**options)
    if as_json:
        console.print_json(results)
    else:
        design_output.print_yield(results)


COMMANDS = [optimize, estimate_yield]
