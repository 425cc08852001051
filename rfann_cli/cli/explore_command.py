"""The command `explore`."""

from typing import Any

import click

import rfann_cli as rfann
from rfann_cli.cli.data_commands import parse_units
from rfann_cli.cli.options import FILE, run_options


@click.command()
@click.argument("model", type=FILE)
@click.option("-o", "--output", type=FILE, required=True, help="The HTML file to write.")
@click.option("--spec", type=FILE, help="Draw this spec's masks, and show pass or fail.")
@click.option(
    "--unit",
    "units",
    multiple=True,
    callback=parse_units,
    metavar="NAME=UNIT",
    help="Show an input in this unit, as in w=mil.",
)
@run_options
def explore(**options: Any) -> None:
    """Write a web page with a slider for each input, which needs no server or installation.

    MODEL is a model.h5 or a config. The page holds the whole model and, for a config, its data.
    """
    rfann.explore(**options)
