"""`Table`: named columns in SI units, as readers, samplers and simulators produce them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from rfann_cli.data.column_names import FREQUENCY, format_part_names
from rfann_cli.data.options import Options, decode_text, encode_text, is_text, recode, sort_options
from rfann_cli.utils.errors import RfannError
from rfann_cli.utils.units import format_quantity

Array = NDArray[Any]


class Subset(IntEnum):
    TRAINING = 0
    VALIDATION = 1
    TEST = 2


@dataclass(frozen=True, eq=False)
class Exclusion:
    """Rows that were removed from a table. Every later stage carries and reports them."""

    reason: Literal[
        "failed_simulation",
        "non_finite",
        "no_outputs",
        "other_kind",
        "gross_error",
        "seen_in_training",
    ]
    row_count: int
    message: str
    """A sentence that says which rows were removed, and why."""
    points: Mapping[str, Array] = field(default_factory=dict)
    """The input values of the removed rows or designs, by column, where they are known."""


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length. A complex quantity is two columns, `S21_re` and `S21_im`.

    NaN marks a value that a row does not have, as when DC rows join S-parameter rows.
    """

    columns: Mapping[str, Array]
    units: Mapping[str, str] = field(default_factory=dict)
    swept: tuple[str, ...] = ()
    """The columns known to vary within one design, such as `freq`."""
    reference: float = 50.0
    """The impedance that S-parameters refer to, in ohm."""
    subsets: Array | None = None
    """Each row's `Subset`; None if all rows are for training."""
    exclusions: tuple[Exclusion, ...] = ()
    options: Mapping[str, Options] = field(default_factory=dict)
    """The sorted options of each text column, whose values are indices into them."""
    file_ends: tuple[tuple[str, int], ...] = ()
    """Each file's name, and the number of its last row in the table as it was first read."""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def __contains__(self, name: object) -> bool:
        return name in self.columns

    def get_unit(self, name: str) -> str:
        return self.units.get(name, "Hz" if name == FREQUENCY else "")

    def get_subsets(self) -> Array:
        return np.zeros(len(self), np.int8) if self.subsets is None else self.subsets

    def get_complex(self, name: str) -> Array:
        """Return the complex quantity `name` from the columns of its two parts."""
        real_name, imaginary_name = format_part_names(name)
        return self[real_name] + 1j * self[imaginary_name]

    def get_text(self, name: str) -> Array:
        """Return the strings of the text column `name`."""
        return decode_text(self[name], self.options[name])

    def format_value(self, name: str, value: float, digits: int = 4) -> str:
        """Return a `value` of the column `name` for a message: its option, or with its unit."""
        if name in self.options:
            return str(decode_text(value, self.options[name]))
        return format_quantity(value, self.get_unit(name), digits)

    def recode_options(self, options: Mapping[str, Options]) -> Self:
        """Return the table in which each column in `options` has those, such as a model's."""
        columns, all_options = dict(self.columns), dict(self.options)
        for name in options.keys() & self.options.keys() & columns.keys():
            try:
                columns[name] = recode(self[name], self.options[name], options[name])
            except ValueError as error:
                raise RfannError(f"{name}: {error}") from None
            all_options[name] = options[name]
        return replace(self, columns=columns, options=all_options)

    def drop_unused_options(self) -> Self:
        """Return the table with only the options that occur in its rows."""
        return self.recode_options(
            {
                name: sort_options(decode_text(np.unique(self[name]), options))
                for name, options in self.options.items()
            }
        )

    def to_matrix(self, names: Iterable[str]) -> Array:
        """Return the columns `names` as a (columns, rows) array."""
        columns = [self[name] for name in names]
        return np.array(columns, float).reshape(len(columns), len(self))

    def take(self, rows: Array | slice) -> Self:
        """Return the `rows`, which are indices, a mask or a slice."""
        columns = {name: values[rows] for name, values in self.columns.items()}
        return replace(self, columns=columns, subsets=self.get_subsets()[rows])

    def select_subsets(self, *subsets: Subset) -> Self:
        """Return the rows in `subsets`, as a view if that is all of them."""
        mask = np.isin(self.get_subsets(), subsets)
        return self.take(slice(None) if mask.all() else mask)

    def select(self, names: Iterable[str]) -> Self:
        columns = {name: self[name] for name in names}
        swept = tuple(name for name in self.swept if name in columns)
        options = {name: each for name, each in self.options.items() if name in columns}
        return replace(self, columns=columns, swept=swept, options=options)

    def assign(self, columns: Mapping[str, Array], units: Mapping[str, str] | None = None) -> Self:
        """Add or replace columns; a complex one becomes its two parts, and text becomes codes."""
        all_columns, all_units, options = dict(self.columns), dict(self.units), dict(self.options)
        for name, values in columns.items():
            if is_text(np.asarray(values)):
                values, options[name] = encode_text(values)
            parts = {name: values}
            if np.iscomplexobj(values):
                parts = dict(zip(format_part_names(name), (values.real, values.imag), strict=True))
            for part_name, part in parts.items():
                all_columns[part_name] = np.asarray(part, float)
                if units and name in units:
                    all_units[part_name] = units[name]
        return replace(self, columns=all_columns, units=all_units, options=options)

    def add_exclusion(self, exclusion: Exclusion) -> Self:
        return replace(self, exclusions=(*self.exclusions, exclusion))

    def count_groups(self, names: Iterable[str]) -> int:
        """Return the number of distinct combinations of values in the columns `names`."""
        return int(self.label_groups(names).max()) + 1

    def label_groups(self, names: Iterable[str]) -> Array:
        """Return a label from 0 for each row, in lexicographic order of the columns `names`."""
        group = np.zeros(len(self), np.int64)
        for name in names:
            if varies_within_groups(self[name], group):
                rank = _compute_dense_ranks(self[name])
                group = (
                    _compute_dense_ranks(group * (rank.max() + 1) + rank) if group.any() else rank
                )
        return group


def varies_within_groups(values: Array, group: Array) -> bool:
    """Return whether `values` differ between any two rows that have the same label in `group`."""
    representatives = np.empty(group.max(initial=0) + 1, values.dtype)
    representatives[group] = values
    return bool((values != representatives[group]).any())


def _compute_dense_ranks(values: Array) -> Array:
    """Return each value's index in `unique(values)`. For speed, a run is sorted as one value."""
    starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
    ranks = np.unique(values[starts], return_inverse=True)[1]
    return ranks.repeat(np.diff(starts, append=len(values)))


def concatenate(tables: Sequence[Table]) -> Table:
    """Stack tables that agree on units and reference. A column that one lacks is NaN there."""
    names = dict.fromkeys(name for table in tables for name in table.columns)
    options = {
        name: sort_options(option for table in tables for option in table.options.get(name, ()))
        for name in names
        if any(name in table.options for table in tables)
    }
    tables = [table.recode_options(options) for table in tables]
    return Table(
        {
            name: np.concatenate(
                [t[name] if name in t else np.full(len(t), np.nan) for t in tables]
            )
            for name in names
        },
        {name: unit for table in tables for name, unit in table.units.items()},
        tuple(dict.fromkeys(name for table in tables for name in table.swept)),
        tables[0].reference,
        np.concatenate([table.get_subsets() for table in tables]),
        tuple(dict.fromkeys(exclusion for table in tables for exclusion in table.exclusions)),
        options,
    )


def split_rows_by_group(group: Array) -> list[Array]:
    """Return the row indices of each label in `group`, in ascending order of label."""
    order = np.argsort(group, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(group[order])) + 1)
