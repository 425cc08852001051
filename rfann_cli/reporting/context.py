"""The inputs of the report, and the derived arrays that several figures share."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Array, Table, varies_within_groups
from rfann_cli.evaluation.evaluate import select_test_rows
from rfann_cli.evaluation.limits import DEFAULT_FLOOR_DB
from rfann_cli.evaluation.parts import Part, recognize_part
from rfann_cli.evaluation.result import TestResult
from rfann_cli.models.base import Model
from rfann_cli.models.residuals import compute_max_errors
from rfann_cli.models.scaling import Column

_MAX_SCANNED_ROWS = 100_000  # for counting the distinct values of a swept input
_OUTPUT_VOLTAGE = re.compile("v_?[dc]", re.IGNORECASE)  # of a drain or a collector


class Provenance(NamedTuple):
    """The contents of the report's last section."""

    facts: Mapping[str, str]
    """Text by heading."""
    file_digests: Sequence[tuple[str, str]]
    config_text: str


@dataclass(frozen=True, eq=False)
class ReportContext:
    """A tested model with its data."""

    model: Model
    table: Table
    """The rows of all subsets."""
    group_columns: Sequence[str]
    """The columns whose values identify a design."""
    is_added: Array | bool
    """For each row of `table`, whether its design was added after the initial sample."""
    result: TestResult
    adaptive_rounds: Sequence[tuple[int, float]] = ()
    """For each round of adaptive sampling, the design count and the error on its new designs."""

    @cached_property
    def measured(self) -> Table:
        """The test rows that have a value of some output."""
        rows = select_test_rows(self.table)[1]
        names = [name for name in self.model.output_names if name in rows]
        return rows.take(np.any([np.isfinite(rows[name]) for name in names], axis=0))

    @cached_property
    def predicted(self) -> Table:
        """The predictions for `measured`."""
        if self.model.has_memory:  # a waveform's test block continues its training block
            return select_test_rows(self.model.predict_table(self.table))[1]
        return self.model.predict_table(self.measured)

    @cached_property
    def measured_outputs(self) -> list[Column]:
        """The outputs that `measured` has values of. A device's charges may not be among them."""
        return [
            column
            for column in self.model.outputs
            if column.name in self.measured and np.isfinite(self.measured[column.name]).any()
        ]

    @cached_property
    def row_errors(self) -> Array:
        """The largest relative error of any output, for each row of `measured`."""
        return compute_row_errors(self.measured_outputs, self.predicted, self.measured)

    @cached_property
    def swept_inputs(self) -> list[str]:
        """The inputs that vary within a design, in order of preference as an x axis.

        Frequency is first, then a drain or collector voltage, then those with the most points.
        """
        point_counts = {
            name: len(np.unique(self.measured[name][:_MAX_SCANNED_ROWS]))
            for name in self.model.input_names
            if name not in self.group_columns
        }
        return sorted(
            (name for name, count in point_counts.items() if count > 1),
            key=lambda name: (
                name != FREQUENCY,
                not _OUTPUT_VOLTAGE.match(name),
                -point_counts[name],
            ),
        )

    @cached_property
    def swept_outputs(self) -> list[str]:
        """The measured outputs that vary within a design. A bias point's current does not."""
        labels, names = self.measured.label_groups(self.group_columns), []
        for column in self.measured_outputs:
            values = self.measured[column.name]
            has_value = np.isfinite(values)
            if varies_within_groups(values[has_value], labels[has_value]):
                names.append(column.name)
        return names

    @cached_property
    def part(self) -> Part | None:
        """The kind of part that the test rows show, if the result has its figures."""
        if not self.result.part:
            return None
        names = [name for name in self.model.input_names if name != FREQUENCY]
        return recognize_part(self.model, self.measured, names, DEFAULT_FLOOR_DB)

    @property
    def design_inputs(self) -> list[str]:
        """The inputs that vary between designs."""
        return [
            column.name
            for column in self.model.inputs
            if column.name in self.group_columns and column.low < column.high
        ]

    def select_example_designs(self) -> dict[str, Array]:
        """Return the row indices in `measured` of the best, median and worst design, by title."""
        design_labels = self.measured.label_groups(self.group_columns)
        design_errors = compute_group_maxima(self.row_errors, design_labels)
        ranking = np.argsort(design_errors)
        count = len(ranking)
        # With two designs, the median's rank is that of the worst, which replaces it.
        title_by_rank = {0: "Best", count // 2: "Median", count - 1: "Worst"}
        examples = {}
        for rank, title in title_by_rank.items() if count > 1 else [(0, "Tested")]:
            design = ranking[rank]
            heading = f"{title}: errors up to {100 * design_errors[design]:.3g}%"
            examples[heading] = np.flatnonzero(design_labels == design)
        return examples

    def get_input(self, name: str) -> Column:
        return self.model.inputs[self.model.input_names.index(name)]


def compute_row_errors(outputs: Sequence[Column], predicted: Table, measured: Table) -> Array:
    """Return the largest error of `outputs` in each row, as a fraction of the output's range."""
    names = [column.name for column in outputs]
    return compute_max_errors(outputs, predicted.to_matrix(names), measured.to_matrix(names))


def compute_group_maxima(values: Array, group_labels: Array) -> Array:
    """Return the maximum of the non-negative `values` in each group, indexed by label."""
    maxima = np.zeros(group_labels.max() + 1)
    np.maximum.at(maxima, group_labels, values)
    return maxima
