"""The options that add figures to a table."""

import click

from rfann_cli.cli.options import combine_decorators

figure_options = combine_decorators(
    click.option(
        "--derive",
        multiple=True,
        metavar="NAME",
        help="Add columns such as Y, S21_db, Q or gmax_db, or define one as NAME=FORMULA.",
    ),
    click.option(
        "--pairs",
        multiple=True,
        metavar="P,N",
        help="The ports of a differential pair or a winding; give it once for each.",
    ),
)
