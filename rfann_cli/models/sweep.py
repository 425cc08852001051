"""The base of the models that compute S for a whole frequency sweep from one design."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from rfann_cli.data.column_names import FREQUENCY, ColumnName
from rfann_cli.data.table import Array, Table
from rfann_cli.graph import Graph, differentiate
from rfann_cli.models.base import Model
from rfann_cli.rf import ports
from rfann_cli.utils import concurrency

BLOCK_ROWS = 4096
BLOCK_DESIGNS = 256
SweepFunction = Callable[[Array, Array, Array], Array]
"""Maps designs (inputs, designs), their coefficients (designs, coefficients) and s (designs,
frequencies) to (..., designs, frequencies)."""


class SweepModel(Model):
    """A model whose `graph` maps the design inputs to the coefficients of a linear network."""

    frequency_unit: float
    """The frequency, in Hz, at which the network's s is j."""
    dc_known: bool = False
    """Whether the model was trained at DC, from rows or from `model.dc`."""

    @cached_property
    def design_names(self) -> list[str]:
        return [name for name in self.input_names if name != FREQUENCY]

    @cached_property
    def _coefficient_derivatives(self) -> dict[str, Graph]:
        return {
            name: Graph(self.graph.input, differentiate(self.graph, index))
            for index, name in enumerate(self.design_names)
        }

    def _map_sweeps(self, function: SweepFunction, x: Array, shape: tuple[int, ...]) -> Array:
        """Apply `function` to blocks of the sweeps in `x`, and return (*shape, rows)."""
        freq, results = x[self.input_names.index(FREQUENCY)], np.empty((*shape, x.shape[1]))
        design_indices = [self.input_names.index(name) for name in self.design_names]

        def compute_block(rows: Array) -> None:
            designs = x[:, rows[:, 0]][design_indices]
            coefficients = self.graph.evaluate(designs).T
            # LAPACK rejects a whole block if one design is not finite.
            is_finite = np.isfinite(coefficients).all(axis=1, keepdims=True)
            s = np.where(is_finite, 1j * freq[rows] / self.frequency_unit, np.nan)
            results[..., rows] = function(designs, np.where(is_finite, coefficients, 0), s)

        blocks = list(_split_into_blocks([x[index] for index in design_indices], x.shape[1]))
        with concurrency.single_threaded_blas:
            list(concurrency.parallel_map(compute_block, blocks))
        return results

    @cached_property
    def _output_indices(self) -> tuple[Array, Array, Array]:
        """Each output's row and column in S, and 0 for the real or 1 for the imaginary part."""
        entries = ports.find_entries(self.output_names)
        names = [ColumnName.parse(name) for name in self.output_names]
        rows, columns = np.array([entries[name.quantity] for name in names]).T
        return rows, columns, np.array([name.form == "im" for name in names], int)

    def _select_outputs(self, response: Array) -> Array:
        """Map complex (designs, ports, ports, frequencies) to (outputs, designs, frequencies)."""
        parts = response.real, response.imag
        indices = zip(*self._output_indices, strict=True)
        return np.array([parts[part][:, row, column] for row, column, part in indices])


def _split_into_blocks(design_columns: list[Array], row_count: int) -> Iterator[Array]:
    """Yield row indices as (designs, frequencies) blocks of designs with equally long sweeps."""
    is_run_start = np.arange(row_count) == 0
    for values in design_columns:
        is_run_start[1:] |= values[1:] != values[:-1]
    # The rows of a sweep are usually consecutive, so only the first of each run needs sorting.
    run_starts = np.flatnonzero(is_run_start)
    runs = Table({str(index): values[run_starts] for index, values in enumerate(design_columns)})
    labels = runs.label_groups(runs.columns) if design_columns else np.zeros(len(run_starts), int)
    groups = np.repeat(labels, np.diff(run_starts, append=row_count))
    order, lengths = np.argsort(groups, kind="stable"), np.bincount(groups)
    group_starts = np.cumsum(lengths) - lengths
    for length in np.unique(lengths):
        starts = group_starts[lengths == length]
        design_count = np.clip(BLOCK_ROWS // length, 1, BLOCK_DESIGNS)
        for first in range(0, len(starts), design_count):
            for offsets in np.array_split(np.arange(length), math.ceil(length / BLOCK_ROWS)):
                yield order[starts[first : first + design_count, None] + offsets]
