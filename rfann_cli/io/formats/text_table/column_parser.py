"""Parsing the cells of one column as numbers, which may have prefixes or units."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Array
from rfann_cli.io.formats.text_table.cells import (
    NumberFormat,
    detect_number_format,
    is_empty,
    parse_cell,
    resembles_number,
)
from rfann_cli.io.labels import Label, LabeledColumn, make_column_names
from rfann_cli.io.source_file import SourceFile
from rfann_cli.io.value_parsing import AmbiguousValueError, parse_unit, resolve_k_suffix

_BARE_PREFIX = re.compile(r"\d[fpnumkMGT]\s*$")
_SAMPLE_SIZE = 50


def parse_column(
    source: SourceFile,
    label: Label,
    cells: Sequence[str],
    line_numbers: Iterable[int],
    is_spice: bool = False,
) -> LabeledColumn:
    """Return a whole column as numbers or, if most of its cells are not numbers, as text."""
    name = make_column_names([label])[0]
    if name not in source.options.text:
        if not source.options.decimal and (values := _parse_plain_numbers(cells)) is not None:
            return label, values
        sample = [c for c in cells[:: 1 + len(cells) // _SAMPLE_SIZE] if not is_empty(c)]
        if 2 * sum(map(resembles_number, sample)) >= len(sample):
            number_format = detect_number_format(sample, source.options.decimal)
            parser = ColumnParser(source, name, label, number_format, is_spice)
            values = parser.parse_cells(cells, line_numbers)
            return parser.get_label(), values
    return Label(label.text, name), np.array(cells, object)


def _parse_plain_numbers(cells: Sequence[str]) -> Array | None:
    text = "".join(cells)
    # NumPy would also accept 1_000.
    if text.isascii() and "_" not in text:
        with suppress(ValueError):
            return np.array(cells, float)
    return None


class ColumnParser:
    """Parses the column `name`, whose cells may come in several chunks."""

    def __init__(
        self,
        source: SourceFile,
        name: str,
        label: Label,
        number_format: NumberFormat,
        is_spice: bool = False,
    ) -> None:
        self.source, self.name, self.label, self.number_format = source, name, label, number_format
        self._is_spice = is_spice
        """Whether the file has cells such as `2M`, beside which K is a prefix too."""
        self._column_unit = source.select_unit(name, label)
        self._cell_units: list[str | None] = []
        """The unit in the first cell that shows one or none, if the column has no unit."""
        self._has_bare_prefix = False

    @property
    def cell_unit(self) -> str | None:
        return next(iter(self._cell_units), None)

    def get_label(self) -> Label:
        """Return the label, with the unit of the cells if it has none. `4k` implies Hz."""
        default_unit = "Hz" if self._has_bare_prefix and self.name == FREQUENCY else None
        return self.label._replace(unit=self.label.unit or self.cell_unit or default_unit)

    def parse_cells(self, cells: Sequence[str], line_numbers: Iterable[int]) -> Array:
        is_plain = self.number_format.decimal_mark == "." and not self.cell_unit
        if is_plain and (values := _parse_plain_numbers(cells)) is not None:
            return values
        if "K" in "".join(cells) and any(map(_BARE_PREFIX.search, cells)):
            self._is_spice = True
        # The values of a sweep repeat, so each distinct cell is parsed once.
        known: dict[str, float | complex] = {}
        for line_number, cell in zip(line_numbers, cells, strict=True):
            if cell not in known:
                known[cell] = self._parse_cell_or_nan(line_number, cell)
        return np.array([known[cell] for cell in cells])

    def _parse_cell_or_nan(self, line_number: int, cell: str) -> float | complex:
        """Return the value of `cell`, or NaN after recording its error in `source.cell_errors`."""
        try:
            return self._parse_cell(cell)
        except ValueError as error:
            is_ambiguous = isinstance(error, AmbiguousValueError)
            reason = error if is_ambiguous else "is not a number"
            message = f"{cell.strip()[:40]!r} in column {self.name} {reason}"
            if is_ambiguous and self.source.is_column_used(self.name):
                raise self.source.make_error(line_number, message) from None
            self.source.cell_errors.setdefault(self.name, (int(line_number), message))
            return np.nan

    def _parse_cell(self, cell: str) -> float | complex:
        """Return the value of `cell` in the unit of the column, or in SI if that has none."""
        column_unit = self._column_unit
        cell = resolve_k_suffix(cell, self.name, column_unit, self._is_spice)
        value, unit = parse_cell(cell, self.number_format)
        if column_unit and unit is not None:
            factor, expected_unit = parse_unit(column_unit) or (1, column_unit)
            if unit not in ("", expected_unit):
                raise AmbiguousValueError(
                    f"is not in {expected_unit or 'plain numbers'}, as its column is"
                )
            return value / factor
        if not column_unit and value and not is_empty(cell):
            if re.search(r"\d m$", cell.strip()):
                raise AmbiguousValueError("may be in metres or thousandths; give the column a unit")
            # A bare prefix, as in 1.5n, is compatible with any unit; 2m beside 5 mm may be metres.
            if unit == "" and not cell.strip().endswith(("m", "%")):
                self._has_bare_prefix = True
                return value
            self._cell_units = self._cell_units or [unit or None]
            if self.cell_unit != (unit or None):
                raise AmbiguousValueError("has another unit than the cells above it")
        return value
