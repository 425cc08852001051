"""The step that the readers of reports share: from labeled columns to blocks in SI units."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.options import is_text
from rfann_cli.data.table import Array
from rfann_cli.io.columns import build_report_table
from rfann_cli.io.formats.comments import parse_parameters
from rfann_cli.io.labels import Label, LabeledColumn, make_column_names
from rfann_cli.io.polar_forms import infer_forms
from rfann_cli.io.source_file import MAX_TOTAL_BYTES, DataBlock, Parameter, SourceFile

_MIN_UNITLESS_FREQUENCY = 1e6
"""A network sweep that ends below this number is more likely in GHz or MHz than in Hz."""
_MIN_UNITLESS_SCALAR_FREQUENCY = 1e5
"""The same for other tables, which include low-frequency noise and impedance sweeps."""
_LTSPICE_FREQUENCY_HEADING = "Freq."
"""LTspice always writes it in Hz."""


class RawBlock(NamedTuple):
    """Rows that share a header and `variables`, before their columns are named and scaled."""

    header_line: int
    columns: list[LabeledColumn]
    line_numbers: Array
    variables: Mapping[str, Parameter]
    input_count: int = 0
    """The number of leading columns that the file declares as independent variables."""
    is_sweep: bool = True
    """Whether the last of those varies within a design."""

    def prepend_input(self, column: LabeledColumn) -> RawBlock:
        return self._replace(columns=[column, *self.columns], input_count=self.input_count + 1)

    def replace_labels(self, replacements: Mapping[Label, Label]) -> RawBlock:
        columns = [(replacements.get(label, label), values) for label, values in self.columns]
        return self._replace(columns=columns)


def build_blocks(source: SourceFile, blocks: Sequence[RawBlock]) -> list[DataBlock]:
    """Return `blocks` in SI units. All of them are evidence for units that the file omits."""
    columns = [column for block in blocks for column in block.columns]
    _check_frequency_unit(source, columns)
    resolved_labels = infer_forms(source, columns)
    return [
        variation
        for block in blocks
        for variation in _split_variations(source, block.replace_labels(resolved_labels))
    ]


def merge_curves(blocks: Iterable[RawBlock]) -> list[RawBlock]:
    """Merge blocks that have equal variables and first columns, and no other column in common."""
    merged_blocks: list[RawBlock] = []
    latest_by_design: dict[object, tuple[RawBlock, set[Label]]] = {}
    for block in blocks:
        (axis, abscissa), *curves = block.columns
        design = frozenset(block.variables.items()), axis.stem, axis.unit, abscissa.tobytes()
        # The text of a heading may hold the number of a run.
        labels = {label._replace(text="") for label, _ in curves}
        previous, previous_labels = latest_by_design.get(design, (None, labels))
        if previous and previous_labels.isdisjoint(labels):
            previous.columns.extend(curves)
            previous_labels |= labels
        else:
            merged_blocks.append(block._replace(columns=list(block.columns)))
            latest_by_design[design] = merged_blocks[-1], labels
    return merged_blocks


def check_cell_count(source: SourceFile, cell_count: int) -> None:
    """Raise before a table is expanded to `cell_count` cells, if that is past the size limit."""
    if cell_count > (limit := MAX_TOTAL_BYTES // 8):
        raise source.make_error(
            None, f"expands to {cell_count:,} cells, past the limit of {limit:,}; save fewer points"
        )


def _check_frequency_unit(source: SourceFile, columns: list[LabeledColumn]) -> None:
    """Refuse frequencies that state no unit and are low enough to be in GHz or MHz."""
    unitless_maxima = [
        (label, np.fmax.reduce(np.abs(values)))
        for label, values in columns
        if label.stem == FREQUENCY
        and not is_text(values)
        and not source.select_unit(FREQUENCY, label)
    ]
    maximum = max((value for _, value in unitless_maxima), default=0)
    if not 0 < maximum < _MIN_UNITLESS_FREQUENCY:
        return
    heading = unitless_maxima[0][0].text
    is_ambiguous = (
        maximum < _MIN_UNITLESS_SCALAR_FREQUENCY
        and heading != _LTSPICE_FREQUENCY_HEADING
        and source.is_column_used(FREQUENCY)
    )
    # Capacitances, inductances and exported circuits depend on a network's absolute frequency.
    if is_ambiguous or any(label.kind for label, _ in columns):
        raise source.make_error(
            None,
            f"the frequency column {heading} has no unit and ends at "
            f"{maximum:g}, so it may be in GHz, MHz, kHz or Hz; give its unit, as in "
            "--unit freq=GHz or freq=Hz (in a config, under units)",
        )
    source.add_note("read the frequency column, which has no unit, as Hz")


def _split_variations(source: SourceFile, block: RawBlock) -> Iterator[DataBlock]:
    """Yield `block` as a table or, in wide format, one table for each `Label.variation`."""
    columns_by_variation = defaultdict[frozenset[tuple[str, str]], list[LabeledColumn]](list)
    for label, values in block.columns:
        columns_by_variation[frozenset(label.variation)].append((label, values))
    shared_columns = columns_by_variation.pop(frozenset(), [])
    if not columns_by_variation:
        yield _build_block(
            source, block, slice(None), (), block.input_count or int(bool(block.variables))
        )
        return
    if source.cell_errors:
        raise source.make_error(*min(source.cell_errors.values()))
    for columns in columns_by_variation.values():
        # A variation has empty cells at the points where only other variations were solved.
        has_values = np.any([~np.isnan(values) for _, values in columns], axis=0)
        variation = columns[0][0].variation
        variation_block = block._replace(columns=shared_columns + columns)
        yield _build_block(source, variation_block, has_values, variation, len(shared_columns))


def _build_block(
    source: SourceFile,
    block: RawBlock,
    rows: Array | slice,
    variation: Iterable[tuple[str, str]],
    input_count: int,
) -> DataBlock:
    """Return the `rows` of `block`, whose first `input_count` columns are declared as inputs."""
    columns = [(label, values[rows]) for label, values in block.columns]
    table = build_report_table(source, block.header_line, columns, block.line_numbers[rows])
    variables = {**block.variables, **parse_parameters(source, variation)}
    labels = [label for label, _ in columns[:input_count]]
    input_names = tuple(name for name in make_column_names(labels) if name in table)
    source.declare_inputs(*variables, *input_names)
    if block.is_sweep and (block.input_count or not table.swept):
        table = replace(table, swept=tuple(dict.fromkeys([*table.swept, *input_names[-1:]])))
    return DataBlock(table, variables)
