"""Adding outputs to a table by name: matrices, entries in any form, figures and formulas."""

from collections.abc import Iterable, Sequence

from rfann_cli.data.column_names import FREQUENCY, ColumnName, has_complex_parts, is_network_column
from rfann_cli.data.table import Array, Table
from rfann_cli.io.labels import normalize_heading
from rfann_cli.rf import conversions
from rfann_cli.rf.figures import Definitions, Evaluator, Quantity, Resolver
from rfann_cli.rf.figures.definitions import NO_DEFINITIONS
from rfann_cli.utils.errors import SettingError


def derive_outputs(
    table: Table,
    names: Sequence[str],
    definitions: Definitions = NO_DEFINITIONS,
    inputs: Sequence[str] | None = None,
) -> tuple[Table, list[str]]:
    """Return `table` with the real columns that the output `names` denote, and their names.

    For example, `S21` denotes `S21_re` and `S21_im`, and `S_db` denotes every entry in dB. Rows
    that differ only in frequency among `inputs`, by default all but the network parameters, are one
    sweep.
    """
    quantities = resolve_outputs(create_resolver(table, definitions), names)
    if inputs is None:
        inputs = [name for name in table.columns if not is_network_column(name)]
    evaluator = Evaluator(table, [name for name in inputs if name != FREQUENCY])
    new = {name: quantity for name, quantity in quantities.items() if name not in table}
    return assign_quantities(evaluator, new), list(quantities)


def check_definitions(table: Table, definitions: Definitions) -> None:
    """Raise SettingError unless the `pairs` and every formula can be applied to `table`."""
    resolver = create_resolver(table, definitions)
    if definitions.pairs:
        try:
            resolver.network.require_pairs("pairs")
        except ValueError as error:
            raise SettingError("pairs", str(error)) from error
    for name in definitions.derive:
        if name in table or has_complex_parts(table, name):
            raise SettingError(f"derive.{name}", "is a column of the data; choose another name")
        resolve_outputs(resolver, [name], f"derive.{name}")


def create_resolver(table: Table, definitions: Definitions = NO_DEFINITIONS) -> Resolver:
    """Return a resolver for the columns of `table`."""
    units = {name: table.get_unit(name) for name in table.columns}
    return Resolver(units, table.reference, definitions, table.options)


def resolve_outputs(
    resolver: Resolver, names: Iterable[str], key: str = "outputs"
) -> dict[str, Quantity]:
    """Return the quantities of `names`, which may be headings such as `dB(S21)`.

    Raises SettingError for the setting `key`.
    """
    quantities: dict[str, Quantity] = {}
    for name in names:
        try:
            quantities |= resolver.resolve(name)
        except ValueError as error:
            try:
                quantities |= resolver.resolve(normalize_heading(name))
            except ValueError:
                raise SettingError(key, str(error)) from error
    return quantities


def assign_quantities(evaluator: Evaluator, quantities: dict[str, Quantity]) -> Table:
    """Return the table of `evaluator` with a column for each of `quantities`."""
    columns = {name: evaluator.evaluate(quantity).copy() for name, quantity in quantities.items()}
    units = {name: quantity.unit for name, quantity in quantities.items() if quantity.unit}
    return evaluator.table.assign(columns, units)


def add_cartesian_columns(table: Table) -> Table:
    """Add the real and imaginary parts of each network entry that has a magnitude and a phase."""
    entries: dict[str, Array] = {}
    units: dict[str, str] = {}
    for name in filter(is_network_column, table.columns):
        entry, form = column_name = ColumnName.parse(name)
        real_name, phase_name = (str(ColumnName(entry, each)) for each in ("re", "deg"))
        if column_name.is_magnitude and phase_name in table and real_name not in table:
            entries[entry] = conversions.pair_to_complex(table[name], table[phase_name], form)
            if name[0] in "YZ":
                units[entry] = conversions.UNITS[name[0]]
    return table.assign(entries, units) if entries else table
