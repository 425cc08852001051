"""De-embedding a table with the dummy structures that the options `open` and `short` name."""

from pathlib import Path

import numpy as np

from rfann_cli.data.column_names import FREQUENCY, is_network_column
from rfann_cli.data.table import Array, Table
from rfann_cli.io.dispatch import read_file
from rfann_cli.io.read_options import ReadOptions
from rfann_cli.rf import conversions, ports
from rfann_cli.rf.deembedding import deembed_open_short
from rfann_cli.utils.errors import RfannError
from rfann_cli.utils.progress import log


def deembed_table(
    table: Table, open_path: Path | None, short_path: Path | None, options: ReadOptions
) -> Table:
    """Return `table` with de-embedded S-parameters, and without its other network columns."""
    s = ports.to_matrices(table)
    has_matrix = np.isfinite(s).all(axis=(1, 2))
    if not s.size or not has_matrix.any() or FREQUENCY not in table:
        raise RfannError("de-embedding needs a freq column and the whole S matrix")
    options = options.model_copy(update={"network": None})
    frequencies = table[FREQUENCY][has_matrix]
    s_open, s_short = (
        _read_dummy(path, options, frequencies, s.shape[-1]) if path else None
        for path in (open_path, short_path)
    )
    s[has_matrix] = deembed_open_short(s[has_matrix], s_open, s_short, table.reference)
    if not np.isfinite(s[has_matrix]).all():
        raise RfannError("de-embedding has no finite result; check the open and the short")
    deembedded = Table({}).assign(ports.from_matrices(s))
    stale_names = [n for n in table.columns if is_network_column(n) and n not in deembedded]
    if stale_names:
        log.warning("dropped %s, which cannot be de-embedded", ", ".join(stale_names))
    table = table.select(name for name in table.columns if name not in stale_names)
    return table.assign(deembedded.columns)


def _read_dummy(path: Path, options: ReadOptions, frequencies: Array, port_count: int) -> Array:
    """Return the (frequencies, ports, ports) S-parameters in `path`, interpolated linearly."""
    dummy = read_file(path, options)
    if FREQUENCY not in dummy or conversions.count_ports(dummy.columns) != port_count:
        raise RfannError(f"{path}: a dummy structure needs the S-parameters of {port_count} ports")
    grid, order = np.unique(dummy[FREQUENCY], return_index=True)
    if len(grid) < len(dummy):
        raise RfannError(f"{path}: a dummy structure must hold a single frequency sweep")
    if frequencies.min() < grid[0] or frequencies.max() > grid[-1]:
        raise RfannError(f"{path}: covers {grid[0]:g} to {grid[-1]:g} Hz, less than the data")
    if not np.isin(frequencies, grid).all():
        log.info("%s: interpolated to the frequencies of the data", path)
    entries = ports.to_matrices(dummy)[order].reshape(len(grid), -1).T
    interpolated = np.array([np.interp(frequencies, grid, entry) for entry in entries])
    return interpolated.T.reshape(-1, port_count, port_count)
