"""The command `compare`."""

from typing import Any

import click

import rfann_cli as rfann
from rfann_cli.cli.data_commands import data_options
from rfann_cli.cli.options import FILE, create_data_option, json_option, threads_option


@click.command()
@click.argument("models", type=FILE, nargs=-1, required=True, metavar="MODEL...")
@create_data_option(required=True)
@click.option("-o", "--output", type=FILE, help="Also write an HTML page, with plots.")
@json_option
@threads_option
@data_options
def compare(models: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Show several models' errors side by side, on the same rows.

    MODEL is a model.h5 or a config. Designs that any of the models was trained on are left out.
    """
    from rfann_cli.cli import console
    from rfann_cli.evaluation import side_by_side

    comparison = rfann.compare(*models, **options)
    if as_json:
        console.print_json(comparison)
        return
    click.echo(f"{side_by_side.format_comparison_heading(comparison)}\n")
    console.print_table(*side_by_side.format_comparison_table(comparison))
    for note in side_by_side.format_comparison_notes(comparison):
        click.echo(note)
