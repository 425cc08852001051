"""Writing one design's S-parameters as a Touchstone file."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from rfann_cli.data.column_names import FREQUENCY, NOISE_COLUMNS
from rfann_cli.data.table import Array, Table
from rfann_cli.io.derived_outputs import add_cartesian_columns, derive_outputs
from rfann_cli.rf import ports
from rfann_cli.utils.errors import RfannError, UsageError
from rfann_cli.utils.outputs import write_output


def write_touchstone(path: Path, table: Table, comments: Iterable[str] = ()) -> None:
    """Write `table` as version 1 for a `path` such as `a.s2p`, or as version 2 for `a.ts`."""
    import skrf

    if FREQUENCY not in table:
        raise RfannError("a Touchstone file needs a freq column; write .csv or .h5 instead")
    table = table.take(np.argsort(table[FREQUENCY], kind="stable"))
    if (np.diff(table[FREQUENCY]) == 0).any():
        raise RfannError("a Touchstone file holds one design, but a frequency occurs twice")
    s = _extract_s_matrices(table)
    port_count, is_version_2 = s.shape[-1], path.suffix.lower() == ".ts"
    if not is_version_2 and path.suffix.lower() != f".s{port_count}p":
        raise UsageError(f"{path}: name the file of a {port_count}-port .s{port_count}p or .ts")
    is_finite = np.isfinite(s).all(axis=(1, 2))
    noise_lines = _format_noise_lines(table, not is_version_2) if port_count == 2 else []
    # Rows without S-parameters are valid only as frequencies of the noise data.
    if not is_finite.any() or not (is_finite.all() or noise_lines):
        raise RfannError(f"{path}: some S-parameters are not finite")
    frequency = skrf.Frequency.from_f(table[FREQUENCY][is_finite], unit="Hz")
    network = skrf.Network(frequency=frequency, s=s[is_finite], z0=table.reference, name="network")
    version = {"version": "2.0"} if is_version_2 else {}
    body = network.write_touchstone(return_string=True, skrf_comment=False, form="ri", **version)
    assert body is not None
    if noise_lines and is_version_2:
        keywords = f"[Number of Noise Frequencies] {len(noise_lines)}\n[Network Data]"
        body = body.replace("[Network Data]", keywords).replace("[End]", "[Noise Data]").rstrip()
        body = "\n".join([body, *noise_lines, "[End]\n"])
    elif noise_lines:
        body += "\n".join(["! Noise parameters", *noise_lines, ""])
    header = "".join(f"! {line}\n" for comment in comments for line in comment.splitlines())
    write_output(path, header + body)


def _extract_s_matrices(table: Table) -> Array:
    """Return (rows, ports, ports) S-parameters from a complete matrix of any kind and form."""
    table = add_cartesian_columns(table)
    if any(ports.find_entries(table.columns, kind) for kind in "YZHG"):
        table, _ = derive_outputs(table, ["S"])
    entries = ports.find_entries(table.columns)
    for name in table.columns:
        if (match := re.fullmatch(r"(S[\d_]+)_(db|mag)", name)) and match[1] not in entries:
            raise RfannError(f"{match[1]} has no phase, which Touchstone needs; write .csv instead")
    if not entries:
        raise RfannError("there are no S-parameters for a Touchstone file; write .csv instead")
    s = ports.to_matrices(table)
    if missing := [name for name in ports.from_matrices(s) if name not in entries]:
        raise RfannError(f"Touchstone needs the whole S matrix; missing: {', '.join(missing)}")
    return s


def _format_noise_lines(table: Table, normalize_rn: bool) -> list[str]:
    """Return a line of frequency, NFmin, |gamma_opt|, its angle and Rn for each finite row."""
    if not all(name in table for name in NOISE_COLUMNS):
        return []
    gamma_opt = table.get_complex("gamma_opt")
    rn = table["rn"] / (table.reference if normalize_rn else 1)
    magnitude, angle = np.abs(gamma_opt), np.angle(gamma_opt, deg=True)
    rows = np.c_[table[FREQUENCY], table["nfmin_db"], magnitude, angle, rn]
    return [" ".join(map(repr, row)) for row in rows[np.isfinite(rows).all(axis=1)].tolist()]
