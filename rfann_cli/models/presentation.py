"""A model in a Python session: its short description, and its response as a scikit-rf Network."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Array
from rfann_cli.io.formatting import format_list
from rfann_cli.models.arguments import Inputs
from rfann_cli.models.column_units import format_range
from rfann_cli.models.domain import Violation
from rfann_cli.models.scaling import Column
from rfann_cli.utils.errors import RfannError
from rfann_cli.utils.progress import log

if TYPE_CHECKING:
    import skrf

MAX_LISTED_COLUMNS = 6


def format_model(
    form: str,
    inputs: Sequence[Column],
    outputs: Sequence[Column],
    test_results: Mapping[str, Any] | None,
) -> str:
    """Return the `repr` of a model: its inputs' ranges, its outputs and its verdict."""
    ranges = (f"{column.name} ({format_range(column)})" for column in inputs)
    names = (column.name for column in outputs)
    parts = [
        f"inputs {format_list(ranges, MAX_LISTED_COLUMNS)}",
        f"outputs {format_list(names, MAX_LISTED_COLUMNS)}",
    ]
    match test_results:
        case {"verdict": verdict, "rms_error": float(error), "tested_on": subset_name}:
            parts.append(f"verdict {verdict}, RMS error {100 * error:.3g}% on {subset_name} rows")
    return f"<{form} model: {'; '.join(parts)}>"


def to_network(
    inputs: Inputs,
    predict_s_parameters: Callable[[Inputs, Array], Array],
    find_violations: Callable[[Inputs], list[Violation]],
    reference: float,
) -> skrf.Network:
    """Return the Network of the design in `inputs`, which becomes its `params`."""
    import skrf

    design = {name: np.asarray(value) for name, value in inputs.items() if name != FREQUENCY}
    for name, values in design.items():
        if values.size != 1:
            raise RfannError(f"a Network is one design, but {name} has {values.size} values")
    freq = np.atleast_1d(inputs.get(FREQUENCY, ()))
    is_sweep = freq.ndim == 1 and freq.size and freq.dtype.kind in "iuf"
    if not (is_sweep and (freq[1:] > freq[:-1]).all()):
        raise RfannError(f"a Network needs {FREQUENCY}: increasing frequencies in Hz")
    parameters = {name: values.item() for name, values in design.items()}
    s = predict_s_parameters(parameters, freq)
    if not s.size:
        raise RfannError("this model has no complex S-parameters; add S to its outputs")
    if len(s) != len(freq):
        raise RfannError(f"this model does not depend on frequency; add {FREQUENCY} to its inputs")
    # Unlike the rows that `rfann predict` writes, a Network cannot mark them.
    for violation in find_violations({**parameters, FREQUENCY: freq}):
        log.warning("this Network is extrapolated: it is %s", violation.description)
    return skrf.Network(f=freq, s=s, z0=reference, params=parameters)
