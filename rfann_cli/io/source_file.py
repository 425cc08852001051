"""The state of one file while it is read: its options, parameters and diagnostics."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from rfann_cli.data.column_names import ColumnName, is_network_column
from rfann_cli.data.table import Table
from rfann_cli.io.labels import Label, normalize_heading
from rfann_cli.io.read_options import ReadOptions
from rfann_cli.io.value_parsing import (
    AmbiguousValueError,
    Quantity,
    parse_unit,
    parse_value,
    resolve_k_suffix,
)
from rfann_cli.utils.errors import RfannError

MAX_PORTS = 200
MAX_COLUMNS = 100_000
MAX_TOTAL_BYTES = 4_000_000_000
Parameter = Quantity | str
"""The value of a parameter: a number, or a text option such as M5."""


@dataclass
class SourceFile:
    """A file that is being read. Dictionaries with None as values serve as ordered sets."""

    path: Path
    options: ReadOptions = field(default_factory=ReadOptions)
    used_columns: Collection[str] = ()
    """The columns that the caller needs; empty for all."""
    parameters: dict[str, Parameter] = field(default_factory=dict)
    """Values that apply to the whole file, from its comments or header."""
    candidate_parameters: dict[str, str] = field(default_factory=dict)
    """Assignments in free comments, which become parameters only if they differ between files."""
    metadata_names: set[str] = field(default_factory=set)
    """The parameters that are as likely to be pin or wafer numbers as dimensions."""
    declared_inputs: dict[str, None] = field(default_factory=dict)
    """The names that the file declares as independent variables."""
    notes: dict[str, None] = field(default_factory=dict)
    """Informational messages on what was assumed or skipped."""
    warnings: dict[str, None] = field(default_factory=dict)
    cell_errors: dict[str, tuple[int, str]] = field(default_factory=dict)
    """By column, the line number and error message of the first cell that is not a number."""
    inferred_forms: dict[str, tuple[str, str]] = field(default_factory=dict)
    """By `Label.form_word`, the form that was inferred from the values, and one such heading."""
    matched_unit_keys: set[str] = field(default_factory=set)
    """The keys of `options.units` that name a column or parameter of this file."""
    sparse_names: set[str] = field(default_factory=set)
    """The columns in which the format itself leaves cells empty, where a row has no such value."""
    row_noun: str = "line"
    """The word before a line number in a message, such as `sheet Data, row`."""
    row_count: int = 0
    """The number of rows that were read."""
    dropped_lines: list[int] = field(default_factory=list)
    """The line number of each row that `non_finite: drop` removed."""

    def make_error(self, line_number: int | None, message: str) -> RfannError:
        """Return an error whose `message` is prefixed with the path and any `line_number`."""
        location = f"{self.path}, {self.row_noun} {line_number}" if line_number else self.path
        return RfannError(f"{location}: {message}")

    def add_note(self, message: str) -> None:
        self.notes[message] = None

    def add_warning(self, message: str) -> None:
        self.warnings[message] = None

    def set_file_reference(self, impedance: float) -> None:
        """Record the reference impedance that the file states, which overrides the option."""
        self.options = self.options.model_copy(update={"file_reference": impedance})

    def declare_inputs(self, *names: str) -> None:
        self.declared_inputs.update(dict.fromkeys(names))

    def get_unit(self, *names: str) -> str | None:
        """Return the unit that the `units` option gives for the first of `names` that it has."""
        key = next((self._unit_keys[name] for name in names if name in self._unit_keys), None)
        if key is None:
            return None
        self.matched_unit_keys.add(key)
        return self.options.units[key]

    def select_unit(self, name: str, label: Label) -> str | None:
        """Return the unit of `label`, or the user's if that is absent, unknown or ambiguous."""
        quantity = [ColumnName.parse(name).quantity] if label.form in ("re", "im", "mag") else []
        user_unit = self.get_unit(label.text, name, *quantity)
        if not label.unit or user_unit is None:
            return label.unit or user_unit
        user_conversion = parse_unit(user_unit)
        if parse_unit(label.unit) is None or user_conversion is None:
            return user_unit
        _, user_si_unit = user_conversion
        if label.unit == "C" and user_si_unit == "degC":
            return user_unit
        if label.unit in ("K", "k", "M", "G") and user_si_unit not in ("", "K", "degC"):
            return label.unit.replace("K", "k") + user_si_unit
        return label.unit

    def parse_parameter(self, name: str, text: str, is_spice: bool = False) -> Quantity | None:
        """Return the value `text` of the parameter `name`, or None if it is not a number."""
        if parse_value(text) is None:
            return None
        try:
            return parse_value(resolve_k_suffix(text, name, self.get_unit(name), is_spice))
        except AmbiguousValueError as error:
            raise self.make_error(None, f"{name} = {text.strip()} {error}") from None

    def is_column_used(self, name: str) -> bool:
        """Return whether an invalid value in the column `name` could reach the caller."""
        if not self.used_columns or is_network_column(name):
            return True
        aliases = name.lower(), ColumnName.parse(name.lower()).quantity
        return not self._lowercase_used_names.isdisjoint(aliases)

    def find_cell_errors(self, quantity: str) -> list[tuple[int, str]]:
        """Return the `cell_errors` of the columns that hold any form of `quantity`."""
        return [
            error
            for name, error in self.cell_errors.items()
            if ColumnName.parse(name).quantity == quantity
        ]

    def check_port_count(self, line_number: int | None, port_count: int) -> None:
        if not 1 <= port_count <= MAX_PORTS:
            raise self.make_error(
                line_number, f"{port_count} ports; rfann reads networks of 1 to {MAX_PORTS} ports"
            )

    @cached_property
    def _unit_keys(self) -> dict[str, str]:
        """The keys of `options.units` by column name. A key may be a heading, such as `f_khz`."""
        keys = self.options.units
        return {normalize_heading(key): key for key in keys} | {key: key for key in keys}

    @cached_property
    def _lowercase_used_names(self) -> set[str]:
        names = self.used_columns
        return {name.lower() for name in (*names, *map(normalize_heading, names))}


class DataBlock(NamedTuple):
    """The rows that a file holds for one combination of its outer variables."""

    table: Table
    variables: Mapping[str, Parameter]


class ParsedFile(NamedTuple):
    source: SourceFile
    blocks: list[DataBlock]
