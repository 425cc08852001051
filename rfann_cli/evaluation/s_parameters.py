"""Physical checks on any model of S-parameters: passivity, reciprocity and resonances."""

from collections.abc import Sequence

import numpy as np

from rfann_cli.data.column_names import FREQUENCY, list_part_names
from rfann_cli.data.table import Array, Table, split_rows_by_group
from rfann_cli.evaluation.result import Passivity, Reciprocity, Resonances
from rfann_cli.models.base import Model
from rfann_cli.rf import ports
from rfann_cli.rf.passivity import compute_max_asymmetry, compute_max_singular_values

PASSIVITY_TOLERANCE = 1e-9  # rounding error of a singular value
MAX_DATA_ERROR = 0.1  # in S; a solver or instrument does not cause more gain or asymmetry
MIN_DIP_PROMINENCE = 0.1  # depth of a dip in |Sij|^2, as a fraction of the largest |Sij|^2
MAX_RESONANCE_SWEEPS = 4000  # designs times entries of S


def check_s_parameters(
    model: Model, predicted: Table, measured: Table
) -> tuple[Passivity | None, Reciprocity | None, Resonances | None]:
    """Run each check that applies to the outputs of `model`."""
    entries = ports.find_entries(model.output_names)
    names = list_part_names(entries)
    # Rows of noise parameters have no S-parameters.
    rows = np.flatnonzero(np.isfinite(measured.to_matrix(names)).all(axis=0))
    if not entries or not len(rows):
        return None, None, None
    predicted = predicted.select(model.input_names + names).take(rows)
    measured = measured.select(model.input_names + names).take(rows)
    resonances = None
    if FREQUENCY in model.input_names:
        group_columns = [name for name in model.input_names if name != FREQUENCY]
        resonances = compare_resonances(predicted, measured, group_columns)
    return (
        check_passivity(predicted, measured, model.is_passive),
        check_reciprocity(predicted, measured),
        resonances,
    )


def check_passivity(predicted: Table, measured: Table, is_guaranteed: bool) -> Passivity:
    """Compare each row's largest singular value of S with 1."""
    singular_values = compute_max_singular_values(predicted)
    return Passivity(
        max_singular_value=float(singular_values.max()),
        active_fraction=float(np.mean(singular_values > 1 + PASSIVITY_TOLERANCE)),
        data_max_singular_value=float(compute_max_singular_values(measured).max()),
        is_guaranteed=is_guaranteed,
    )


def check_reciprocity(predicted: Table, measured: Table) -> Reciprocity | None:
    """Return the largest |Sij - Sji|; None unless the tables have both entries of some pair."""
    max_asymmetry, data_max_asymmetry = map(compute_max_asymmetry, (predicted, measured))
    if max_asymmetry is None or data_max_asymmetry is None:
        return None
    return Reciprocity(max_asymmetry=max_asymmetry, data_max_asymmetry=data_max_asymmetry)


def compare_resonances(
    predicted: Table, measured: Table, group_columns: Sequence[str]
) -> Resonances | None:
    """Match each dip in the measured |Sij| with a predicted one; None if the data has no dip.

    A dip is missed unless the model has one that is nearer to it than to any other measured dip.
    """
    errors: list[float] = []
    dip_count = 0
    designs = split_rows_by_group(measured.label_groups(group_columns))
    powers = [
        [abs(table.get_complex(entry)) ** 2 for table in (predicted, measured)]
        for entry in ports.find_entries(measured.columns)
    ]
    for design_rows in designs[:: 1 + len(designs) * len(powers) // MAX_RESONANCE_SWEEPS]:
        freq, first_indices = np.unique(measured[FREQUENCY][design_rows], return_index=True)
        rows = design_rows[first_indices]
        for predicted_power, measured_power in powers:
            measured_dips = _find_dips(freq, measured_power[rows], MIN_DIP_PROMINENCE)
            if len(measured_dips):
                predicted_dips = _find_dips(freq, predicted_power[rows], MIN_DIP_PROMINENCE / 4)
                dip_count += len(measured_dips)
                errors += _compute_frequency_errors(predicted_dips, measured_dips)
    if not dip_count:
        return None
    return Resonances(
        count=dip_count,
        missed_count=dip_count - len(errors),
        average_error=float(np.mean(errors)) if errors else None,
        worst_error=float(max(errors)) if errors else None,
    )


def _find_dips(freq: Array, power: Array, relative_prominence: float) -> Array:
    """Return the frequency of each prominent minimum, from a parabola through three points."""
    from scipy.signal import find_peaks

    prominence = max(relative_prominence * power.max(), relative_prominence**4)
    right = find_peaks(-power, prominence=prominence)[0]  # the interval after each minimum
    left = right - 1
    # A parabola's derivative is linear, so its zero is interpolated between the two midpoints.
    midpoints, derivatives = (freq[1:] + freq[:-1]) / 2, np.diff(power) / np.diff(freq)
    increase = np.maximum(derivatives[right] - derivatives[left], np.finfo(float).tiny)
    spacing = midpoints[right] - midpoints[left]
    dips: Array = midpoints[left] - derivatives[left] / increase * spacing
    return dips


def _compute_frequency_errors(predicted_dips: Array, measured_dips: Array) -> list[float]:
    """Return |f_predicted - f_measured| / f_measured for each pair of mutually nearest dips."""
    if not len(predicted_dips):
        return []
    distances = abs(predicted_dips - measured_dips[:, None])
    is_mutual = distances.argmin(axis=0)[distances.argmin(axis=1)] == np.arange(len(measured_dips))
    return list((distances.min(axis=1) / measured_dips)[is_mutual])
