"""Testing a transistor or diode on its S-parameters and derivatives, besides its currents."""

import numpy as np

from rfann_cli.data.column_names import (
    FREQUENCY,
    NOISE_COLUMNS,
    ColumnName,
    format_derivative_name,
    list_part_names,
)
from rfann_cli.data.table import Array, Subset, Table
from rfann_cli.evaluation.device_figures import add_figure_columns
from rfann_cli.evaluation.metrics import Metrics, summarize_errors
from rfann_cli.models.base import Model
from rfann_cli.models.device import DeviceModel
from rfann_cli.models.device_figures import SPOT_FREQUENCY
from rfann_cli.models.device_settings import Device
from rfann_cli.models.scaling import Column, Scale
from rfann_cli.rf import ports


class _MeasurableDeviceModel(Model):
    """A view of a device whose outputs are those in the data, with S-parameters and noise."""

    device_model: DeviceModel

    def predict_table(self, rows: Table) -> Table:
        table = self.device_model.predict_table(rows)
        if ports.find_entries(self.output_names):
            s = self.device_model.predict_s_parameters(rows.columns, np.nan_to_num(rows[FREQUENCY]))
            table = table.assign({FREQUENCY: rows[FREQUENCY], **ports.from_matrices(s)})
        if NOISE_COLUMNS[0] in self.output_names:
            freq = np.where(rows[FREQUENCY] > 0, rows[FREQUENCY], SPOT_FREQUENCY)
            table = table.assign(self.device_model.predict_noise(rows.columns, freq))
        return add_figure_columns(self.device_model, table, rows)


def to_measurable_model(model: Model, table: Table) -> Model:
    """Return a view of `model` whose outputs can be compared with `table`.

    A device's charges cannot be measured, so they are tested through the S-parameters that they
    give. Any other model is returned unchanged.
    """
    if not isinstance(model, DeviceModel):
        return model
    device = model.device
    outputs = [
        column
        for column in model.outputs
        if column.name in table and np.isfinite(table[column.name]).any()
    ]
    # Data that is given only for testing has no training rows, so it supplies the ranges itself.
    training_rows = table.select_subsets(Subset(table.get_subsets().min()))
    entries = [
        entry
        for entry in ports.find_entries(table.columns)
        if np.isfinite(training_rows[str(ColumnName(entry, "re"))]).any()
    ]
    if device.charges and len(entries) == len(device.ports) ** 2 and FREQUENCY in table:
        names = list_part_names(entries)
        if model.noise_graph and all(name in table for name in NOISE_COLUMNS):
            names += [name for name in NOISE_COLUMNS if np.isfinite(training_rows[name]).any()]
        outputs += [
            Column.fit(name, table.get_unit(name), training_rows[name], Scale()) for name in names
        ]
    return _MeasurableDeviceModel(
        inputs=model.inputs,
        outputs=tuple(outputs),
        graph=model.graph,
        reference=model.reference,
        device_model=model,
    )


def compute_derivative_metrics(
    model: Model, device: Device, predicted: Table, measured: Table
) -> dict[str, Metrics]:
    """Return the errors of each derivative, relative to its largest measured magnitude."""
    metrics = {}
    derivatives = _collect_derivatives(model, device, predicted, measured)
    for name, (estimates, targets) in derivatives.items():
        if len(targets) and (max_magnitude := abs(targets).max()):
            metrics[name] = summarize_errors([(estimates - targets) / max_magnitude])
    return metrics


def _collect_derivatives(
    model: Model, device: Device, predicted: Table, measured: Table
) -> dict[str, tuple[Array, Array]]:
    """Return the predicted and the measured values of each derivative, by name.

    These are the data's derivative columns and, where it has none for gm or gds, finite
    differences of the I-V curves.
    """
    derivatives = {}
    derivative_columns = device.find_derivative_columns(measured)
    for name, pair in device.conductances.items():
        if format_derivative_name(*pair) not in derivative_columns:
            derivatives[name] = _compute_finite_differences(model, predicted, measured, *pair)
    aliases = {
        pair: name
        for name, pair in (device.slopes | device.conductances).items()
        if name not in derivative_columns
    }
    if not (derivative_columns and isinstance(model, DeviceModel)):
        return derivatives
    estimates = model.compute_derivatives_at(measured.to_matrix(model.input_names), np.inf)
    for name, pair in derivative_columns.items():
        has_value = np.isfinite(measured[name])
        derivatives[aliases.get(pair, name)] = (
            estimates[pair].real[has_value],
            measured[name][has_value],
        )
    return derivatives


def _compute_finite_differences(
    model: Model, predicted: Table, measured: Table, output_name: str, input_name: str
) -> tuple[Array, Array]:
    """Return the predicted and the measured difference quotients between adjacent sweep points.

    Both use the same points, so the step size causes no error.
    """
    curve_labels = measured.label_groups(name for name in model.input_names if name != input_name)
    order = np.lexsort([measured[input_name], curve_labels])
    has_value: Array = np.isfinite(measured[output_name])
    order = order[has_value[order]]
    steps = np.diff(measured[input_name][order])
    is_usable = (np.diff(curve_labels[order]) == 0) & (steps > 0)
    if is_usable.any():  # where two sweeps cross, a very small step would amplify the noise
        is_usable &= steps > np.median(steps[is_usable]) / 2
    estimates, targets = (
        np.diff(table[output_name][order])[is_usable] / steps[is_usable]
        for table in (predicted, measured)
    )
    return estimates, targets
