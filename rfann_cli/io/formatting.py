"""Formatting counts, lists and ranges for messages."""

from collections.abc import Iterable

import numpy as np

from rfann_cli.data.table import Table


def format_count(count: int, noun: str) -> str:
    """Return `count` with `noun` in the singular or plural: `1 row`, `1,200 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(items: Iterable[object], max_count: int = 8) -> str:
    """Return the first `max_count` of `items`, comma-separated, and the number of the others."""
    items = list(items)
    text = ", ".join(map(str, items[:max_count]))
    return f"{text} and {len(items) - max_count:,} more" if len(items) > max_count else text


def format_range(table: Table, name: str) -> str:
    """Return the range of the column `name`, and the number of rows where it is NaN."""
    values = table[name]
    bounds = dict.fromkeys([np.fmin.reduce(values), np.fmax.reduce(values)])
    text = " to ".join(table.format_value(name, float(bound)) for bound in bounds)
    if name in table.options:
        text = format_list(table.options[name])
    if nan_count := int(np.count_nonzero(np.isnan(values))):
        text += f" (absent from {format_count(nan_count, 'row')})"
    return text
