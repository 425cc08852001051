"""Concatenating the blocks of many files into one table, and checking that they are consistent."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.options import Options, recode, sort_options
from rfann_cli.data.table import Array, Exclusion, Table
from rfann_cli.io.columns import check_unit
from rfann_cli.io.formatting import format_count, format_list
from rfann_cli.io.polar_forms import check_consistent_forms
from rfann_cli.io.source_file import DataBlock, ParsedFile, SourceFile
from rfann_cli.io.value_parsing import Quantity, parse_unit, scale_values
from rfann_cli.rf.conversions import count_ports
from rfann_cli.utils.errors import RfannError

_MAX_EMPTY_CELLS = 250_000_000
_MIN_DEVICE_COUNT = 5
"""The number of devices from which each device, not each bias point, counts as a design."""

_Segment = tuple[slice, Array | float]
"""A range of rows, and a column's values or constant value there."""


def join_files(files: Sequence[ParsedFile]) -> Table:
    """Return the rows of all blocks, with each parameter as a column. Absent values are NaN."""
    _check_port_counts(files)
    check_consistent_forms([file.source for file in files])
    _check_duplicate_sweeps(files)
    builder = _ColumnBuilder(_collect_options(files))
    names_by_file = [
        {name for block in blocks for name in builder.append_block(source, block)}
        for source, blocks in files
    ]
    for (source, _), names in zip(files, names_by_file, strict=True):
        missing_names = [n for n in builder.segments if n not in names and source.is_column_used(n)]
        if missing_names:
            source.add_warning(f"has no {format_list(missing_names)}, which other files have")
    columns = builder.build_columns()
    tables = [block.table for file in files for block in file.blocks]
    return Table(
        columns,
        {name: unit for name, (unit, _) in builder.units.items() if unit},
        tuple(name for name in _find_swept_columns(files) if name in columns),
        tables[0].reference,
        np.concatenate([table.get_subsets() for table in tables]),
        _collect_exclusions(files),
        {name: builder.options[name.lower()] for name in columns if name in builder.text_names},
    )


def _collect_options(files: Sequence[ParsedFile]) -> dict[str, Options]:
    """Return the options of each text column or parameter in any file, by its lowercase name."""
    texts = defaultdict[str, set[str]](set)
    for source, blocks in files:
        for table, variables in blocks:
            for name, value in {**source.parameters, **variables}.items():
                if isinstance(value, str):
                    texts[name.lower()].add(value)
            for name, options in table.options.items():
                texts[name.lower()].update(options)
    return {name: sort_options(options) for name, options in texts.items()}


class _ColumnBuilder:
    """Accumulates blocks, whose columns may differ, as segments of the joined columns."""

    def __init__(self, options: dict[str, Options]) -> None:
        self.options = options
        self.text_names: set[str] = set()
        self.row_count = 0
        self.segments: dict[str, list[_Segment]] = {}
        self.units: dict[str, tuple[str, SourceFile]] = {}
        """Each column's unit, and the first file that has it."""
        self.first_spellings: dict[str, str] = {}
        """By lowercase name, the spelling that occurred first."""

    def append_block(self, source: SourceFile, block: DataBlock) -> set[str]:
        """Append the rows of `block`, and return the names of the columns that received them."""
        table = block.table
        columns: dict[str, tuple[Array | float, str]] = {}
        text_names = set(table.options)
        for name, value in {**source.parameters, **block.variables}.items():
            if isinstance(value, str):
                columns[name] = float(self.options[name.lower()].index(value)), ""
                text_names.add(name)
            else:
                columns[name] = _convert_parameter_to_si(source, name, value)
        columns |= {name: (table[name], table.get_unit(name)) for name in table.columns}
        for name, options in table.options.items():
            columns[name] = recode(table[name], options, self.options[name.lower()]), ""
        rows = slice(self.row_count, self.row_count + len(table))
        self.row_count = rows.stop
        joined_names: set[str] = set()
        for name, (values, unit) in columns.items():
            # Vg in one file is vg in another, unless a file has both.
            spelling = self.first_spellings.setdefault(name.lower(), name)
            is_distinct = spelling in columns or spelling in joined_names or name in self.segments
            joined_name = name if is_distinct else spelling
            joined_names.add(joined_name)
            if joined_name not in self.segments and name in text_names:
                self.text_names.add(joined_name)
            elif (joined_name in self.text_names) != (name in text_names):
                if source.is_column_used(name) and source.used_columns:
                    raise source.make_error(
                        None,
                        f"{name} is text in some files and a number in others; correct it, or "
                        f"read it as text with `text: [{name}]` under data",
                    )
                source.add_warning(f"skipped {name}, which is text in only some files")
                continue
            self.segments.setdefault(joined_name, []).append((rows, values))
            expected = self.units.get(joined_name)
            # Zeros without a unit are compatible with any unit.
            if (expected is None or unit != expected[0]) and (unit or np.any(values)):
                expected = self.units.setdefault(joined_name, (unit, source))
                _check_same_unit(source, name, unit, *expected)
        return joined_names

    def build_columns(self) -> dict[str, Array]:
        # If each block has its own column names, memory grows with the square of the block count.
        filled_count = sum(map(_count_rows, self.segments.values()))
        empty_count = self.row_count * len(self.segments) - filled_count
        if empty_count > _MAX_EMPTY_CELLS:
            raise RfannError(
                f"the files' columns differ so much that joining them leaves {empty_count:,} empty "
                f"cells, past the limit of {_MAX_EMPTY_CELLS:,}; give each quantity a single name"
            )
        return {name: self._build_column(segments) for name, segments in self.segments.items()}

    def _build_column(self, segments: list[_Segment]) -> Array:
        first_values = segments[0][1]
        is_complete = _count_rows(segments) == self.row_count
        if is_complete and isinstance(first_values, np.ndarray) and len(segments) == 1:
            return first_values
        # Solvers list dozens of constant parameters; a broadcast view of one takes no memory.
        if is_complete and all(isinstance(v, float) and v == first_values for _, v in segments):
            return np.broadcast_to(first_values, self.row_count)
        column = np.empty(self.row_count) if is_complete else np.full(self.row_count, np.nan)
        for rows, values in segments:
            column[rows] = values
        return column


def _count_rows(segments: list[_Segment]) -> int:
    return sum(rows.stop - rows.start for rows, _ in segments)


def _convert_parameter_to_si(
    source: SourceFile, name: str, quantity: Quantity
) -> tuple[float, str]:
    """Return the SI value and unit. The `units` option scales only a number without a prefix."""
    user_unit = source.get_unit(name) or ("Hz" if name == FREQUENCY else "")
    factor, si_unit = parse_unit(user_unit) or (1, "")
    if quantity.unit is None:
        return float(scale_values(np.array(quantity.value), factor)), si_unit
    check_unit(source, name, quantity.unit)
    return quantity.value, quantity.unit or si_unit


def _check_same_unit(
    source: SourceFile, name: str, unit: str, expected_unit: str, first_source: SourceFile
) -> None:
    if unit == expected_unit:
        return
    actual, expected = (f"is in {u}" if u else "has no unit" for u in (unit, expected_unit))
    message = f"{name} {actual}, but in {first_source.path} it {expected}"
    if not unit or not expected_unit:
        message += f"; give the missing unit under units or --unit {name}="
    raise source.make_error(None, message)


def _check_port_counts(files: Sequence[ParsedFile]) -> None:
    """Raise unless all blocks with S-parameters have the same number of ports."""
    networks = [
        (source, port_count)
        for source, blocks in files
        for names in {tuple(block.table.columns) for block in blocks}
        if (port_count := count_ports(names))
    ]
    for source, port_count in networks:
        first_source, expected_count = networks[0]
        if port_count != expected_count:
            raise source.make_error(
                None,
                f"wrong port count: {port_count} ports, "
                f"but {first_source.path} has {expected_count}",
            )


def _check_duplicate_sweeps(files: Sequence[ParsedFile]) -> None:
    """Check for different results of the same sweep of the same design.

    Within a file that is an error. Across files it is a warning, as it may be a repeat measurement.
    """
    latest_by_sweep: dict[object, tuple[SourceFile, Table]] = {}
    for source, blocks in files:
        for table, variables in blocks:
            if not table.swept:
                continue
            # In a plain table, the columns before the sweep are its parameters.
            names = list(table.columns)
            inputs = table.to_matrix(names[: names.index(table.swept[-1]) + 1])
            parameters = {**source.parameters, **variables}
            key = (
                frozenset((parameters | dict(table.options)).items()),
                *names,
                hash(inputs.tobytes()),
            )
            previous_source, previous_table = latest_by_sweep.get(key, (source, table))
            latest_by_sweep[key] = source, table
            if previous_table is table or all(
                np.array_equal(table[name], previous_table[name], equal_nan=True) for name in names
            ):
                continue
            if previous_source is source:
                design = format_list(
                    f"{name} = {each if isinstance(each, str) else format(each.value, 'g')}"
                    for name, each in variables.items()
                )
                raise source.make_error(
                    None,
                    f"two blocks give different results for {design or 'the same sweep'}; "
                    "keep one, or add the parameter that distinguishes them",
                )
            source.add_warning(
                "has the parameters and sweep of another file, but other results; "
                "if the designs differ, distinguish them with a pattern or a manifest"
            )


def _find_swept_columns(files: Sequence[ParsedFile]) -> list[str]:
    """Return the innermost sweeps and, with enough devices, every input swept within a file."""
    names = [name for file in files for block in file.blocks for name in block.table.swept]
    device_count = len({frozenset(file.source.parameters.items()) for file in files})
    if device_count >= _MIN_DEVICE_COUNT:
        for source, blocks in files:
            for name in source.declared_inputs:
                values = {block.variables.get(name) for block in blocks}
                if len(values) > 1 or any(name in block.table for block in blocks):
                    names.append(name)
    return list(dict.fromkeys(names))


def _collect_exclusions(files: Sequence[ParsedFile]) -> tuple[Exclusion, ...]:
    """Return the exclusions of stored tables, and one for all rows dropped as non-finite."""
    exclusions = [
        exclusion for file in files for block in file.blocks for exclusion in block.table.exclusions
    ]
    if sources := [file.source for file in files if file.source.dropped_lines]:
        row_count = sum(len(source.dropped_lines) for source in sources)
        locations = (
            f"{source.path.name} line {line_number}"
            for source in sources
            for line_number in sorted(set(source.dropped_lines))
        )
        message = (
            f"Dropped {format_count(row_count, 'row')} with empty or non-finite cells: "
            f"{format_list(locations, 5)}."
        )
        exclusions.append(Exclusion("non_finite", row_count, message))
    return tuple(exclusions)
