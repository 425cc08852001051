"""Reading a table that rfann stored in HDF5 as a data file."""

from dataclasses import replace

import numpy as np

from rfann_cli.io.columns import convert_column_to_si
from rfann_cli.io.labels import Label
from rfann_cli.io.networks import renormalize_table
from rfann_cli.io.source_file import DataBlock, SourceFile


def read_hdf5(source: SourceFile) -> list[DataBlock]:
    """Return the stored table as one block, with the `units` and `reference` options applied."""
    from rfann_cli.io.artifacts import read_table

    table = read_table(source.path)
    source.set_file_reference(table.reference)
    columns, units = {}, {}
    for name, values in table.columns.items():
        label = Label(name, name, unit=table.get_unit(name) or None)
        columns[name], units[name] = convert_column_to_si(source, name, label, values)
        is_infinite = np.isinf(values)
        if is_infinite.any() and source.is_column_used(name):
            row_number = is_infinite.argmax() + 1
            raise source.make_error(None, f"column {name} is not finite in row {row_number}")
    table = renormalize_table(source, None, table.assign(columns, units), {})
    return [DataBlock(replace(table, reference=source.options.reference), {})]
