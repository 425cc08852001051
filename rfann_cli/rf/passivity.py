"""Passivity and reciprocity of network parameters.

With a real reference impedance, a network is passive if no singular value of S exceeds 1. It is
reciprocal if S, and therefore Y and Z, equals its transpose.
"""

from collections.abc import Collection

import numpy as np

from rfann_cli.data.arrays import subsample_randomly
from rfann_cli.data.column_names import list_part_names
from rfann_cli.data.table import Array, Table
from rfann_cli.rf import ports

MAX_PASSIVITY_VIOLATION = 0.03  # RMS change in S; a solver's error explains no more than this
MAX_SAMPLED_ROWS = 20_000
MAX_RMS_ASYMMETRY = 1e-4  # of S - S^T, in a reciprocal network
MAX_RELATIVE_ASYMMETRY = 1e-3  # |Xij - Xji| / |Xji|, both RMS, of entries that count as equal


def compute_max_singular_values(table: Table) -> Array:
    """Return the largest singular value of S in each row of `table`, as (rows,).

    A missing Sij is taken from Sji. Where both are missing, the result is the largest column norm
    of S, which is a lower bound.
    """
    matrices = ports.to_matrices(table, reciprocal=True)
    zero_filled = np.nan_to_num(matrices)
    largest: Array = np.linalg.norm(zero_filled, axis=1).max(axis=1)
    is_complete = ~np.isnan(matrices).any(axis=(1, 2))
    largest[is_complete] = np.linalg.norm(zero_filled[is_complete], 2, axis=(1, 2))
    return largest


def compute_passivity_violation(table: Table, outputs: list[str]) -> float:
    """Return the RMS change in S that would make `outputs` passive and reciprocal.

    If Sij is among `outputs`, Sji counts too wherever `table` has it.
    """
    port_pairs = [set(indices) for indices in ports.find_entries(outputs).values()]
    entries = ports.find_entries(table.columns)
    rows = table.select(list_part_names(n for n in entries if set(entries[n]) in port_pairs))
    sample = rows.take(subsample_randomly(len(rows), MAX_SAMPLED_ROWS))
    matrices = ports.to_matrices(sample, reciprocal=True)
    zero_filled = np.nan_to_num(matrices)
    symmetric = (zero_filled + zero_filled.mT) / 2
    if np.isnan(matrices).any():
        gains = np.linalg.norm(symmetric, axis=1)  # missing entries can only increase these
    else:
        gains = np.linalg.svd(symmetric, compute_uv=False)
    excess_gain = compute_rms(np.maximum(gains - 1, 0)) / np.sqrt(matrices.shape[1])
    return float(np.hypot(excess_gain, compute_rms(zero_filled - symmetric)))


def compute_max_asymmetry(table: Table) -> float | None:
    """Return the largest |Sij - Sji| in `table`, or None if it has no such pair with i != j."""
    pairs = _find_transposed_pairs(table.columns, "S").items()
    asymmetries = [abs(table.get_complex(a) - table.get_complex(b)) for a, b in pairs]
    return float(np.max(asymmetries)) if asymmetries else None


def is_reciprocal(matrices: Array) -> bool:
    """Return whether S, as (rows, ports, ports), has Sji for every Sij, and equal to it.

    NaN marks a missing entry.
    """
    is_paired = np.array_equal(np.isnan(matrices[0]), np.isnan(matrices[0].T))
    return is_paired and compute_rms(np.nan_to_num(matrices - matrices.mT)) <= MAX_RMS_ASYMMETRY


def find_reciprocal_entries(table: Table, names: Collection[str]) -> dict[str, str]:
    """Map each entry above the diagonal of S, Y or Z to its transpose, if the two are equal.

    Only the columns `names` of `table` are compared. An example is `{"S12": "S21"}`.
    """
    reciprocal_entries = {}
    for letter in "SYZ":
        for upper, lower in _find_transposed_pairs(names, letter).items():
            a, b = table.get_complex(upper), table.get_complex(lower)
            if np.nansum(abs(a - b) ** 2) <= MAX_RELATIVE_ASYMMETRY**2 * np.nansum(abs(b) ** 2):
                reciprocal_entries[upper] = lower
    return reciprocal_entries


def _find_transposed_pairs(names: Collection[str], letter: str) -> dict[str, str]:
    """Map each entry above the diagonal to its transpose, where `names` has both."""
    by_indices = {indices: name for name, indices in ports.find_entries(names, letter).items()}
    return {
        name: by_indices[column, row]
        for (row, column), name in by_indices.items()
        if row < column and (column, row) in by_indices
    }


def compute_rms(values: Array) -> float:
    """Return sqrt(mean(|values|^2)) over all axes."""
    return float(np.sqrt(np.mean(np.abs(values) ** 2)))
