"""The names and network parameters of ngspice's vectors, in whichever file they are written."""

import re

import numpy as np

from rfann_cli.io.labels import Label, LabeledColumn, parse_complex_label, parse_label
from rfann_cli.io.networks import renormalize_matrices
from rfann_cli.io.source_file import SourceFile

_NETWORK_VECTOR = re.compile(r"(?i)(?:\w+\.)?(?:v\()?([syz]_\d+_\d+)\)?")
"""An entry of the `sp` analysis. Raw files write `v(s_2_1)`, and Qucs-S adds the prefix `ac.`."""


def parse_vector_label(name: str, is_complex: bool) -> Label:
    """Return the label of the vector `name`, with `v(s_2_1)` as an entry of the S matrix."""
    if not is_complex:
        return parse_label(name)
    match = _NETWORK_VECTOR.fullmatch(name)
    return parse_complex_label(match[1] if match else name)


def apply_port_impedances(source: SourceFile, columns: list[LabeledColumn]) -> list[LabeledColumn]:
    """Return `columns` with S at the `reference` option, if they also have the whole Z matrix.

    ngspice does not write its ports' impedances z, but Z_ii = z_i ((1 - S)^-1 (1 + S))_ii.
    """
    s_entries, z_entries = (
        {label.entry: values for label, values in columns if label.kind == kind and not label.form}
        for kind in "SZ"
    )
    port_count = round(len(s_entries) ** 0.5)
    entries = list(np.ndindex(port_count, port_count))
    if not entries or not set(entries) == s_entries.keys() == z_entries.keys():
        return columns
    s, z = (
        np.stack([each[entry] for entry in entries], -1).reshape(-1, port_count, port_count)
        for each in (s_entries, z_entries)
    )
    identity = np.eye(port_count)
    normalized_z = np.linalg.pinv(identity - np.nan_to_num(s, posinf=0, neginf=0)) @ (identity + s)
    estimates = (z / normalized_z).diagonal(axis1=1, axis2=2)
    impedances = np.array([float(f"{each:.6g}") for each in np.median(estimates.real, axis=0)])
    # Z does not exist for every network, such as a series element.
    if not ((impedances > 0) & (np.median(abs(estimates / impedances - 1), axis=0) < 1e-4)).all():
        if not source.options.file_reference:
            source.add_warning(
                "took the ports as 50 ohm, which the Z-parameters do not confirm; "
                "set file_reference to their z0"
            )
        return columns
    s = renormalize_matrices(source, s, impedances, "power")
    source.set_file_reference(source.options.reference)
    return [
        (
            label,
            s[:, *label.entry] if label.entry and values is s_entries.get(label.entry) else values,
        )
        for label, values in columns
    ]
