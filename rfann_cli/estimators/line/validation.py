"""The error and the intervals of a line model, from the coefficients of held-out designs."""

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Array
from rfann_cli.estimators.intervals import calibrate_leverage_interval
from rfann_cli.estimators.line.data import LineData
from rfann_cli.graph import Graph
from rfann_cli.models.line import LineModel
from rfann_cli.models.scaling import scale_node
from rfann_cli.rf.passivity import compute_rms

TOTAL_ROW_COUNT, MIN_ROW_COUNT = 10_000, 20  # of all designs times the ports, and of each design


def add_held_out_error(
    model: LineModel, data: LineData, coefficients: Array
) -> tuple[LineModel, float]:
    """Return `model` with its error and intervals, and the RMS error as a fraction of full scale.

    `coefficients` has a row for each design, from a fit without that design.
    """
    rng, residuals = np.random.default_rng(0), []
    row_count = max(TOTAL_ROW_COUNT // (data.design_count * data.port_count), MIN_ROW_COUNT)
    for design, rows in zip(coefficients, data.design_rows, strict=True):
        table = data.table.take(rng.permutation(rows)[:row_count])
        s = 1j * table[FREQUENCY] / data.frequency_unit
        predicted = model.compute_outputs(design[None], s[None])[:, 0]
        residuals.append(predicted - table.to_matrix(model.output_names))
    errors = np.hstack(residuals)
    ranges = np.array([[column.high - column.low or 2.0] for column in model.outputs])
    info = model.training_info.update(held_out_error=compute_rms(errors / ranges))
    interval = None
    if all(column.transform in ("linear", "none") for column in model.outputs):
        indices = [model.inputs.index(column) for column in data.design_columns]
        features = np.c_[np.ones(data.design_count), data.scaled_designs]
        row_counts = [each.shape[1] for each in residuals]
        interval = calibrate_leverage_interval(
            Graph.trace(lambda x: scale_node(data.design_columns, x[indices]), len(model.inputs)),
            training_features=features,
            validation_features=features,
            residuals=errors * (1 + 1j),  # each part is an output of its own here
            design_indices=np.repeat(np.arange(data.design_count), row_counts),
            outputs=model.outputs,
        )
    return model.replace(training_info=info, spread=interval), compute_rms(errors) / 2
