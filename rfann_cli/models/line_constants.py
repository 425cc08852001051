"""The RLGC matrices per unit length, and the modal impedances, of a uniform line's model."""

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Array, Table
from rfann_cli.models.base import Model
from rfann_cli.models.line import LineModel
from rfann_cli.rf import ports
from rfann_cli.utils.errors import RfannError

LENGTH_STEP = 0.01  # relative
MIN_FREQUENCY = 1e-7  # relative to the highest; at DC, L and C are their limits


def add_line_constants(model: Model, rows: Table) -> Table:
    """Return `rows`, which hold the inputs of `model`, with `R11`, `L21` ... and `Zmode1` ...

    The matrices are symmetric, so only their lower triangles are added. C and G are Maxwell's
    matrices, whose mutual terms are negative. A mode's impedance is that of one conductor.
    """
    if not (isinstance(model, LineModel) and model.section_count == 1):
        raise RfannError(
            "RLGC needs a model that is one uniform line, and this one is not; train "
            "`model: {kind: line}` on the line alone"
        )
    if not model.length_name:
        raise RfannError(
            "RLGC is per unit length, and the delay of this model is proportional to none of its "
            "inputs; train it with the line's length among the `inputs`"
        )
    if model.grids:
        raise RfannError(
            "RLGC needs the phase per unit length, which the regular steps of the training designs "
            f"leave ambiguous; add a design between two steps of {model.grids[0].name}"
        )
    network, count = model.network, model.network.line_count
    frequencies = np.maximum(rows[FREQUENCY] / model.frequency_unit, MIN_FREQUENCY)

    def compute_modes(designs: Table) -> tuple[Array, Array, Array]:
        coefficients = model.graph.evaluate(designs.to_matrix(model.design_names)).T
        lines, elements = network.split_coefficients(coefficients)
        return *network.modes.compute_propagation(lines, 1j * frequencies[:, None, None]), elements

    gamma, impedance, elements = compute_modes(rows)
    if network.modes.has_shifter:  # the phase is known up to whole turns, and is 0 at no length
        longer = rows.assign({model.length_name: rows[model.length_name] * (1 + LENGTH_STEP)})
        intercepts = (gamma - (compute_modes(longer)[0] - gamma) / LENGTH_STEP).imag
        gamma -= 2j * np.pi * np.round(intercepts / (2 * np.pi))
    patterns = elements[:, np.array(model.pattern_indices)]  # (rows, modes, conductors)
    inverse, lengths = np.linalg.inv(patterns), rows[model.length_name][:, None, None]
    z = inverse @ (gamma * impedance * inverse.mT) * model.reference / lengths
    y = patterns.mT @ (gamma / impedance * patterns) / model.reference / lengths
    omega = 2 * np.pi * model.frequency_unit * frequencies[:, None, None]
    matrices = [
        ("R", "ohm", z.real),
        ("L", "H", z.imag / omega),
        ("G", "S", y.real),
        ("C", "F", y.imag / omega),
    ]
    length_unit = next(c.unit for c in model.inputs if c.name == model.length_name) or "m"
    columns, units = {}, {}
    for letter, unit, matrix in matrices:
        for row, column in np.argwhere(np.tri(count)).tolist():
            name = ports.format_entry_name(letter, row, column, count)
            columns[name], units[name] = matrix[:, row, column], f"{unit}/{length_unit}"
    modal = model.reference * impedance[..., 0].real / np.sum(patterns**2, axis=-1)
    for mode, values in enumerate(modal.T, 1):
        columns[f"Zmode{mode}"], units[f"Zmode{mode}"] = values, "ohm"
    return rows.assign(columns, units)
