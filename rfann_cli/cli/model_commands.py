"""The commands that use a trained model: `predict`, `info`, `export` and `report`."""

import os
import sys
from typing import Any

import click

import rfann_cli as rfann
from rfann_cli.cli.data_commands import data_options
from rfann_cli.cli.model_options import figure_options
from rfann_cli.cli.options import FILE, at_option, create_data_option, json_option, run_options


@click.command()
@click.argument("model", type=FILE)
@click.argument("input", type=FILE, required=False)
@at_option
@click.option("-o", "--output", type=FILE, help="A .h5, .csv or Touchstone file to write.")
@click.option(
    "--derivatives", is_flag=True, help="Add each output's derivative with respect to each input."
)
@click.option("--uncertainty", is_flag=True, help="Add the bounds of each output's 95% interval.")
@figure_options
@click.option("--strict", is_flag=True, help="Fail on rows outside the model's domain.")
@run_options
def predict(**options: Any) -> None:
    """Predict the outputs for a file or a grid of inputs.

    MODEL is a model.h5 or a config. INPUT is CSV or HDF5, with columns matched by name.
    Plain numbers are SI values, except that a config's data.units apply to INPUT.
    For a uniform line, --derive RLGC adds its constants per unit length.
    """
    from rfann_cli.io.formats.csv_stream import write_csv
    from rfann_cli.utils import concurrency

    path_or_blocks = rfann.predict(**options)
    if not isinstance(path_or_blocks, os.PathLike):
        with concurrency.parallel_config(options["threads"]):  # the blocks are computed lazily
            write_csv(sys.stdout.buffer, path_or_blocks)


@click.command()
@click.argument("artifact", type=FILE)
@json_option
def info(artifact: str, as_json: bool) -> None:
    """Show an artifact's contents and provenance."""
    from rfann_cli.cli import console, model_output

    summary = rfann.info(artifact)
    if as_json:
        console.print_json(summary)
    else:
        model_output.print_artifact_summary(summary)


@click.command()
@click.argument("model", type=FILE)
@click.option(
    "--to",
    required=True,
    metavar="FORMAT",
    help="verilog-a, spice, c, python, javascript, onnx, touchstone or mdif.",
)
@click.option("-o", "--output", type=FILE, required=True, help="The file to write.")
@at_option
@click.option(
    "--name", help="The name of the module, subcircuit or function.  [default: the file's name]"
)
@click.option(
    "--max-weights",
    type=click.IntRange(min=1),
    help="Distil a larger static model into one network of this size.  "
    "[default: 1000 for a circuit, if that raises the error by less than a tenth]",
)
@run_options
def export(**options: Any) -> None:
    """Write a model as a file that runs without rfann.

    MODEL is a model.h5 or a config. --at gives the designs in a Touchstone or MDIF file, or the
    defaults of a circuit's instance parameters.
    """
    rfann.export(**options)


@click.command()
@click.argument("config", type=FILE, metavar="MODEL")
@create_data_option(required=False)
@click.option(
    "-o",
    "--output",
    type=FILE,
    help="The HTML file to write.  "
    "[default: report.html in the run directory; with --data, in the current one]",
)
@click.option(
    "--figures", type=click.Path(file_okay=False), help="Also save each figure in this directory."
)
@click.option(
    "--format",
    type=click.Choice(["png", "svg", "pdf"], case_sensitive=False),
    default="png",
    show_default=True,
    help="The file format of the saved figures.",
)
@run_options
@data_options
def report(**options: Any) -> None:
    """Write an HTML report on the model, its errors and its provenance.

    MODEL is a config, or a model.h5 with --data, whose new designs are then the test designs.
    """
    rfann.report(**options)


COMMANDS = [predict, info, export, report]
