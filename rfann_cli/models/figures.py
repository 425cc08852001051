"""The figures of a model: resolving names against its columns, and computing them."""

import json
import re
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from rfann_cli.data.arrays import generate_points
from rfann_cli.data.column_names import FREQUENCY, format_derivative_name
from rfann_cli.data.table import Array, Table
from rfann_cli.io.derived_outputs import assign_quantities, resolve_outputs
from rfann_cli.models.base import Model
from rfann_cli.rf.figures import Evaluator, PredictingEvaluator, Quantity, Resolver
from rfann_cli.rf.residuals import compute_residuals
from rfann_cli.utils.errors import SettingError

SWEEP_POINT_COUNT = 801  # over a model's band, for a figure such as a self-resonance
DIFFERENCE_STEP = 1e-6  # as a fraction of an input's range


def create_model_resolver(model: Model, extra_units: Mapping[str, str] | None = None) -> Resolver:
    """Return a resolver for the inputs and outputs of `model`, with its `pairs` and `derive`.

    `extra_units` are those of further columns, such as a device's frequency and figures.
    """
    units = {column.name: column.unit for column in model.inputs + model.outputs}
    units = {**(extra_units or {}), **units}
    return Resolver(
        units,
        model.reference,
        model.definitions,
        model.options,
        model.has_full_matrix,
        _find_signals(model),
    )


def _find_signals(model: Model) -> list[str]:
    """Return the input I and Q and the output I and Q of an amplifier's model, if it is one."""
    inputs = [name for name in model.input_names if name != model.time_input]
    names = [*inputs[:2], *model.output_names[:2]]
    if not model.has_memory or len(names) < 4:
        return []
    kind = json.loads(model.training_info.estimator_settings or "{}").get("kind")
    is_named_iq = all(is_quadrature_pair(*pair) for pair in (names[:2], names[2:]))
    return names if kind == "envelope" or is_named_iq else []


def is_quadrature_pair(first: str, second: str) -> bool:
    """Return whether two columns are named as I and Q are: `i_in` and `q_in`, or `x_re`, `x_im`."""
    substitutions = {"_re$": "_im", "^i|i$": "q", "^I|I$": "Q"}
    return first != second and any(re.sub(*each, first) == second for each in substitutions.items())


def resolve_figures(model: Model, names: Iterable[str], key: str = "derive") -> dict[str, Quantity]:
    """Return the quantities that `names` denote, or raise SettingError for the setting `key`."""
    return resolve_model_outputs(create_model_resolver(model), names, key)


def resolve_model_outputs(
    resolver: Resolver, names: Iterable[str], key: str
) -> dict[str, Quantity]:
    """As `resolve_outputs`, with errors that speak of the model instead of the data."""
    try:
        return resolve_outputs(resolver, names, key)
    except SettingError as error:
        raise SettingError(key, error.problem.replace("the data", "the model")) from error


def create_model_evaluator(
    model: Model,
    predicted: Table,
    predict: Callable[[Table], Table] | None = None,
    sweep_point_count: int = SWEEP_POINT_COUNT,
) -> Evaluator:
    """Return an evaluator for `predicted`, which has the inputs and the outputs of `model`.

    Sweep figures cover the model's whole band. They call `predict`, by default `predict_table`.
    """
    column = next((column for column in model.inputs if column.name == FREQUENCY), None)
    if column is None or model.has_memory:
        return Evaluator(predicted)
    freq = generate_points(column.low, column.high, sweep_point_count, column.transform == "log")
    design_columns = [name for name in model.input_names if name != FREQUENCY]
    return PredictingEvaluator(predicted, design_columns, predict or model.predict_table, freq)


def add_figures(model: Model, predicted: Table, quantities: dict[str, Quantity]) -> Table:
    """Return the predictions of `model` with a column for each quantity; NaN if not finite."""
    table = assign_quantities(create_model_evaluator(model, predicted), quantities)
    return table.assign({n: np.where(np.isinf(table[n]), np.nan, table[n]) for n in quantities})


def differentiate_figures(
    model: Model, rows: Table, quantities: dict[str, Quantity]
) -> dict[str, Array]:
    """Return each quantity's derivative by each input at `rows`, by central differences."""
    derivatives = {}
    for column in (column for column in model.inputs if not column.options):
        step = DIFFERENCE_STEP * (column.high - column.low or abs(column.high) or 1.0)
        with np.errstate(all="ignore"):
            above, below = (
                add_figures(
                    model, model.predict_table(rows.assign({column.name: values})), quantities
                )
                for values in (rows[column.name] + step, rows[column.name] - step)
            )
            for name in quantities:
                change = compute_residuals(name, above[name], below[name])
                derivatives[format_derivative_name(name, column.name)] = change / (2 * step)
    return derivatives
