"""Rows that have the same inputs: exact duplicates, and measurements that conflict."""

from collections.abc import Sequence

import numpy as np

from rfann_cli.data.table import Array, Table
from rfann_cli.io.formatting import format_count
from rfann_cli.models.scaling import fit_columns
from rfann_cli.pipeline.preprocessing.selection import ROW_NUMBER, format_values
from rfann_cli.utils.progress import log

MAX_LISTED_CONFLICTS = 3


def warn_of_duplicates(table: Table, inputs: Sequence[str], outputs: Sequence[str]) -> None:
    """Warn of identical rows, and list the equal inputs whose outputs differ most."""
    has_output = np.isfinite(table[outputs[0]])
    points = table.label_groups(inputs)[has_output]
    if np.bincount(points).max() == 1:
        return
    table = table.take(has_output)
    unique_rows = np.unique(table.label_groups([*inputs, *outputs]), return_index=True)[1]
    if duplicate_count := len(table) - len(unique_rows):
        log.warning("the data has %s", format_count(duplicate_count, "exact duplicate row"))
    spreads, output_indices = _compute_spreads(table, outputs, points)
    if not (conflict_count := np.count_nonzero(spreads)):
        return
    lines = []
    for point in np.argsort(-spreads, stable=True)[: min(conflict_count, MAX_LISTED_CONFLICTS)]:
        rows, name = np.flatnonzero(points == point), outputs[output_indices[point]]
        extremes = rows[[np.nanargmin(table[name][rows]), np.nanargmax(table[name][rows])]]
        low, high = (_describe_reading(table, name, row) for row in extremes)
        point_text = format_values(table, int(rows[0]), inputs)
        lines.append(f"at {point_text} conflicting outputs: {name} is {low}, and {high}")
    log.warning(
        "the outputs conflict at %s; unless that is noise, an input (such as die or temperature) "
        "is missing. Largest first:\n  %s",
        format_count(int(conflict_count), "point"),
        "\n  ".join(lines),
    )


def _compute_spreads(table: Table, outputs: Sequence[str], points: Array) -> tuple[Array, Array]:
    """Return each point's largest range of a scaled output, and the index of that output.

    An output that spans decades has a logarithmic scale, so its differences count as ratios.
    """
    spreads, output_indices = np.zeros(points.max() + 1), np.zeros(points.max() + 1, int)
    for index, name in enumerate(outputs):
        if not np.isfinite(table[name]).any():
            continue
        (column,) = fit_columns(table, [], [name], {})
        scaled, (lows, highs) = column.scale(table[name]), np.full((2, len(spreads)), np.nan)
        np.fmin.at(lows, points, scaled)
        np.fmax.at(highs, points, scaled)
        output_indices[highs - lows > spreads] = index
        spreads = np.fmax(spreads, highs - lows)
    return spreads, output_indices


def _describe_reading(table: Table, name: str, index: int) -> str:
    """Return the value in row `index`, with its number in the data and its file, if known."""
    number = int(table[ROW_NUMBER][index])
    file_name = next((name for name, end in table.file_ends if number <= end), None)
    location = f"{file_name} (row {number} of the data)" if file_name else f"row {number}"
    return f"{table.format_value(name, table[name][index])} in {location}"
