"""Options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
FILE = click.Path(dir_okay=False)


def combine_decorators(*decorators: Decorator) -> Decorator:
    """Return one decorator that is equivalent to `decorators`, written from top to bottom."""

    def apply_decorators(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply_decorators


def create_data_option(required: bool) -> Decorator:
    return click.option(
        "--data",
        multiple=True,
        required=required,
        metavar="FILE",
        help="A data file, a directory or a quoted glob; may be repeated.",
    )


threads_option = click.option(
    "--threads", type=click.IntRange(1), metavar="N", help="Use at most N cores."
)
run_options = combine_decorators(
    click.option(
        "--dir",
        "folder",
        type=click.Path(file_okay=False),
        help="The run directory.  [default: runs/<config name>]",
    ),
    click.option(
        "--set",
        "overrides",
        multiple=True,
        metavar="KEY=VALUE",
        help="Override a key of the config, as in train.max_seconds=5.",
    ),
    threads_option,
)
config_argument = click.argument("config", type=FILE)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
at_option = click.option(
    "--at",
    multiple=True,
    metavar="NAME=VALUES",
    help="An input's value (w=1.2mm), values (vds=1,2,5) or sweep (freq=1GHz:10GHz:91).",
)
