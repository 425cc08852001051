"""The commands that read data files without a config: `init` and `import`."""

from typing import Any

import click

import rfann_cli as rfann
from rfann_cli.cli.model_options import figure_options
from rfann_cli.cli.options import FILE, combine_decorators


def parse_units(
    _context: click.Context, _parameter: click.Parameter, assignments: tuple[str, ...]
) -> dict[str, str]:
    if not all("=" in text for text in assignments):
        raise click.BadParameter("write NAME=UNIT, as in w=um")
    return {name: unit for name, _, unit in (text.rpartition("=") for text in assignments)}


data_options = combine_decorators(
    click.option("--pattern", help="Take parameters from file names, as in 'w{w}_l{l}.s2p'."),
    click.option("--manifest", type=FILE, help="A table of file names and their parameters."),
    click.option(
        "--exclude", multiple=True, metavar="GLOB", help="Leave out files, as in '*_old*'."
    ),
    click.option(
        "--where",
        multiple=True,
        metavar="CONDITION",
        help="Select rows, as in 'freq <= 40 GHz'.",
    ),
    click.option(
        "--text",
        multiple=True,
        metavar="NAME",
        help="Read this field or column as text, though it looks like a number.",
    ),
    click.option(
        "--unit",
        "units",
        multiple=True,
        callback=parse_units,
        metavar="NAME=UNIT",
        help="The unit of a column or parameter whose file states none.",
    ),
    click.option(
        "--network", metavar="NAME", help="The set of S-parameters to use, if a file has several."
    ),
    click.option(
        "--table", metavar="NAME", help="The sheet, plot or test to read, if a file has several."
    ),
    click.option(
        "--wide", metavar="NAME", help="The quantity in columns whose headings are frequencies."
    ),
    click.option("--open", type=FILE, help="De-embed this open dummy structure."),
    click.option("--short", type=FILE, help="De-embed this shorted dummy structure."),
    click.option(
        "--reference",
        metavar="OHM",
        help="Renormalize S-parameters to this impedance.  [default: 50]",
    ),
    click.option(
        "--file-reference", metavar="OHM", help="The reference impedance of files that state none."
    ),
    click.option(
        "--waves",
        type=click.Choice(["travelling", "power", "pseudo"]),
        help="The wave definition of files with complex port impedances.",
    ),
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="NAME",
        help="Name the next column of a table that has no header.",
    ),
    click.option(
        "--decimal",
        type=click.Choice(["point", "comma"]),
        help="The decimal mark, if numbers such as 1,234 are ambiguous.",
    ),
    click.option(
        "--non-finite",
        type=click.Choice(["refuse", "drop", "keep"]),
        help="What to do with rows that have empty, NaN or infinite cells.  [default: refuse]",
    ),
)


@click.command("import")
@click.argument("files", nargs=-1, metavar="FILE...")
@click.option("-o", "--output", type=FILE, help="The .h5 or .csv file to write.")
@figure_options
@data_options
def import_(**options: Any) -> None:
    """Read data files as one table in SI units.

    FILE is Touchstone, MDM, MDIF, CITI, CSV, Excel, MATLAB, NumPy, SPICE raw or
    another format of the manual, or a directory or a glob.
    Without -o, only show what the files hold.
    """
    rfann.import_files(**options)


@click.command()
@click.argument("example_or_files", nargs=-1, metavar="[EXAMPLE or FILE...]")
@click.option("-o", "--output", type=FILE, help="The config to write.")
@data_options
def init(**options: Any) -> None:
    """Write a config: an example, or one for your data files.

    Without an argument, write the example `fet` and list the others.
    """
    rfann.init(**options)


COMMANDS = [init, import_]
