"""The MDIF syntax: for each design, `VAR` lines with its inputs and then blocks of rows."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from rfann_cli.data.column_names import FREQUENCY, NOISE_COLUMNS
from rfann_cli.data.table import Array, Table
from rfann_cli.exporters.formatting import format_comment, make_identifiers
from rfann_cli.rf import ports


def format_mdif(
    sweeps: Iterable[Table], input_names: Sequence[str], header: Iterable[str]
) -> Iterator[str]:
    """Yield the file's lines. Each of `sweeps` is one design, along the last of `input_names`."""
    *design_inputs, sweep_input = input_names
    yield from format_comment("!", header)
    for table in sweeps:
        identifiers = dict(zip(table.columns, make_identifiers(list(table.columns)), strict=True))
        s = ports.to_matrices(table)
        is_network = sweep_input == FREQUENCY and s.size and not np.isnan(s).any()
        type_suffix = "" if is_network else "(real)"  # only a generic block's variables are typed
        for name in design_inputs:
            if name in table.options:
                option = re.sub(r'[^ -~]|"', "_", table.get_text(name)[0])  # MDIF has no escapes
                yield f'VAR {identifiers[name]}{"" if is_network else "(string)"} = "{option}"'
            else:
                yield f"VAR {identifiers[name]}{type_suffix} = {float(table[name][0])!r}"
        if is_network:
            yield from _format_s_parameter_block(table, s)
            if s.shape[-1] == 2 and all(name in table for name in NOISE_COLUMNS):
                yield from _format_noise_block(table)
        else:
            names = [sweep_input, *(name for name in table.columns if name not in input_names)]
            yield from _format_block("DATA", {f"{identifiers[n]}(real)": table[n] for n in names})


def _format_s_parameter_block(table: Table, s: Array) -> Iterator[str]:
    """Yield the ACDATA block of `s`, which is (frequencies, ports, ports)."""
    port_count = s.shape[-1]
    entries = list(np.ndindex(port_count, port_count))
    if port_count == 2:  # a two-port is in column-major order, as in Touchstone
        entries = [(row, column) for column, row in entries]
    columns = {"F": table[FREQUENCY]}
    for row, column in entries:
        name, values = ports.format_entry_name("n", row, column, port_count), s[:, row, column]
        columns |= {f"{name}x": values.real, f"{name}y": values.imag}
    yield from _format_block("ACDATA", columns, f"# Hz S RI R {table.reference!r}")


def _format_noise_block(table: Table) -> Iterator[str]:
    """Yield the NDATA block, without the rows that are NaN because they are outside its domain."""
    gamma_opt = table.get_complex("gamma_opt")
    columns = {
        "F": table[FREQUENCY],
        "nfmin": table["nfmin_db"],
        "n11x": abs(gamma_opt),
        "n11y": np.angle(gamma_opt, deg=True),
        "rn": table["rn"] / table.reference,
    }
    is_finite = np.isfinite(np.array(list(columns.values()))).all(axis=0)
    if is_finite.any():
        columns = {heading: values[is_finite] for heading, values in columns.items()}
        yield from _format_block("NDATA", columns, f"# Hz S MA R {table.reference!r}")


def _format_block(name: str, columns: Mapping[str, Array], *option_lines: str) -> Iterator[str]:
    yield from [f"BEGIN {name}", *option_lines, f"% {' '.join(columns)}"]
    yield from (" ".join(map(repr, row)) for row in np.transpose(list(columns.values())).tolist())
    yield "END"
