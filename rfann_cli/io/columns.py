"""Building a table from labeled columns: column names, SI units, and non-finite values."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rfann_cli.data.column_names import FREQUENCY, ColumnName, has_complex_parts, is_network_column
from rfann_cli.data.options import is_text
from rfann_cli.data.table import Array, Table
from rfann_cli.io.derived_outputs import add_cartesian_columns
from rfann_cli.io.labels import Label, LabeledColumn, make_column_names
from rfann_cli.io.networks import check_hybrid_port_count, renormalize_table, select_matrix
from rfann_cli.io.polar_forms import infer_forms
from rfann_cli.io.source_file import SourceFile
from rfann_cli.io.text_columns import drop_free_text
from rfann_cli.io.value_parsing import parse_unit, scale_values
from rfann_cli.rf import conversions, ports

_SCPI_SENTINELS = (9.91e37, 9.9e37, -9.9e37)
"""The values that SCPI instruments write for NaN and the infinities."""
_PORT_IMPEDANCE = re.compile(r"(?i)portz[(\[](\d{1,6})[)\]]")
_FORM_UNITS = {"db": "dB", "deg": "deg"}


def build_network_table(
    source: SourceFile, header_line: int, columns: Sequence[LabeledColumn], line_numbers: Array
) -> Table:
    """Return the table of an MDIF, MDM or CITI block, with one matrix converted to S-parameters.

    `line_numbers` has the line of each row, for error messages.
    """
    port_impedances = {
        int(match[1]): values
        for label, values in columns
        if (match := _PORT_IMPEDANCE.fullmatch(label.stem))
    }
    columns = [
        (label, values) for label, values in columns if not label.stem.lower().startswith("portz")
    ]
    resolved_labels = infer_forms(source, columns)
    columns = [(resolved_labels.get(label, label), values) for label, values in columns]
    kinds = {label.stem: label.kind for label, _ in columns if label.kind}
    matrix_name = select_matrix(source, header_line, kinds)
    columns = [
        (label, values) for label, values in columns if not label.kind or label.stem == matrix_name
    ]
    table = _build_table(source, header_line, columns)
    kind = kinds.get(matrix_name, "S")
    if kind == "S":
        table = renormalize_table(source, header_line, table, port_impedances)
    elif conversions.is_full_matrix(table.columns, kind):
        matrices = ports.to_matrices(table, kind)
        check_hybrid_port_count(source, header_line, kind, matrices.shape[-1])
        table = table.select(name for name in table.columns if not is_network_column(name))
        s = conversions.convert_parameters(matrices, kind, "S", source.options.reference)
        table = table.assign(ports.from_matrices(s))
    return apply_non_finite_policy(source, table, line_numbers)


def build_report_table(
    source: SourceFile, header_line: int, columns: Sequence[LabeledColumn], line_numbers: Array
) -> Table:
    """Return the table of a text report, which may hold any entries of several kinds of matrix.

    Unlike in `build_network_table`, Y, Z, H and G entries are not converted.
    """
    kinds = {label.stem: "S" for label, _ in columns if label.kind == "S"}
    matrix_name = select_matrix(source, header_line, kinds)
    columns = [
        (label, values)
        for label, values in columns
        if label.kind != "S" or label.stem == matrix_name
    ]
    table = renormalize_table(source, header_line, _build_table(source, header_line, columns), {})
    return apply_non_finite_policy(source, table, line_numbers)


def _build_table(source: SourceFile, header_line: int, columns: Sequence[LabeledColumn]) -> Table:
    """Return `columns` in SI units, with polar matrix entries as real and imaginary parts."""
    labels = [label for label, _ in columns]
    names = make_column_names(labels)
    check_unique_names(source, header_line, names)
    si_columns: dict[str, Array] = {}
    units: dict[str, str] = {}
    for name, (label, values) in zip(names, columns, strict=True):
        if label.kind and label.entry:
            source.check_port_count(header_line, max(label.entry) + 1)
        if is_text(values):
            si_columns[name] = values
            continue
        si_columns[name], unit = convert_column_to_si(
            source, name, label, _replace_sentinels(values)
        )
        if unit:
            units[name] = unit
    table = Table({}, reference=source.options.reference).assign(si_columns, units)
    table = add_cartesian_columns(drop_free_text(source, table))
    # A polar column whose heading is already rfann's name for it may be an input or an output.
    redundant_names = {
        name
        for name, label in zip(names, labels, strict=True)
        if label.kind and name != label.text and label.form not in ("", "re", "im")
        if has_complex_parts(table, ColumnName.parse(name).quantity)
    }
    table = table.select(name for name in table.columns if name not in redundant_names)
    return replace(table, swept=(FREQUENCY,) if FREQUENCY in table else ())


def check_unique_names(source: SourceFile, header_line: int, names: Sequence[str]) -> None:
    if "" in names:
        raise source.make_error(header_line, "a column has no name")
    if duplicates := [name for name, count in Counter(names).items() if count > 1]:
        raise source.make_error(header_line, f"two columns are named {duplicates[0]}; rename one")


def _replace_sentinels(values: Array) -> Array:
    is_sentinel = np.isin(values, _SCPI_SENTINELS)
    return np.where(is_sentinel, np.nan, values) if is_sentinel.any() else values


def convert_column_to_si(
    source: SourceFile, name: str, label: Label, values: Array
) -> tuple[Array, str]:
    """Return the `values` of the column `name` in SI units, and that unit. Phases are in degrees.

    The `units` option applies where `label` has no unit.
    """
    if label.form and np.iscomplexobj(values):
        raise source.make_error(
            None, f"{label.text} names one part of a number, but has complex cells"
        )
    selected_unit = source.select_unit(name, label)
    if label.form == "rad" or (label.form_word and selected_unit == "rad"):
        return np.degrees(values), "deg"
    if form_unit := _FORM_UNITS.get(label.form):
        check_unit(source, name, form_unit)
        return values, form_unit
    is_complex_quantity = label.form or np.iscomplexobj(values)
    matrix_unit = conversions.UNITS.get(label.kind, "") if is_complex_quantity else ""
    unit = selected_unit or ("Hz" if name == FREQUENCY else matrix_unit)
    conversion = parse_unit(unit)
    if conversion is None:
        source.add_warning(f"the unit '{unit}' of {name} is not known, so its values are unscaled")
        return values, unit
    factor, si_unit = conversion
    if name == FREQUENCY and si_unit != "Hz":
        raise source.make_error(None, f"{name} is in {unit}, which is not a unit of frequency")
    check_unit(source, name, si_unit)
    return scale_values(values, factor), si_unit


def check_unit(source: SourceFile, name: str, si_unit: str) -> None:
    """Raise if the `units` option gives `name` a unit of another quantity than `si_unit`."""
    user_unit = source.get_unit(name)
    if user_unit and si_unit and (parse_unit(user_unit) or (1, ""))[1] != si_unit:
        raise source.make_error(
            None, f"{name} is in {si_unit} here, but its unit was given as {user_unit}"
        )


def apply_non_finite_policy(source: SourceFile, table: Table, line_numbers: Array) -> Table:
    """Refuse, drop or keep the rows with non-finite values, according to the `non_finite` option.

    Only used columns are checked. In the result, every non-finite value is NaN.
    """
    policy = source.options.non_finite
    is_retained = np.ones(len(table), bool)
    replacements = {}
    for name, values in table.columns.items():
        is_finite = np.isfinite(values)
        if is_finite.all():
            continue
        replacements[name] = np.where(is_finite, values, np.nan)
        if not source.is_column_used(name):
            continue
        errors = source.find_cell_errors(quantity := ColumnName.parse(name).quantity)
        if not errors and source.sparse_names & {name, quantity}:
            continue
        if policy == "drop":
            is_retained &= is_finite
        elif errors:
            raise source.make_error(*min(errors))
        elif policy == "refuse":
            raise source.make_error(
                line_numbers[is_finite.argmin()],
                f"column {name} is empty or not finite ({(~is_finite).sum()} non-finite in all); "
                "correct the file, or set non_finite to drop or keep such rows",
            )
    source.dropped_lines += line_numbers[~is_retained].tolist()
    table = table.assign(replacements) if replacements else table
    return table if is_retained.all() else table.take(is_retained)
