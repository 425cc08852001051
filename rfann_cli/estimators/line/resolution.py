"""Refusing data that is too coarse, in frequency or among designs, to determine a delay."""

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.estimators.line import ambiguity, arrivals
from rfann_cli.estimators.line.candidates import Layout
from rfann_cli.estimators.line.data import LineData
from rfann_cli.models.line import Grid
from rfann_cli.utils.errors import RfannError
from rfann_cli.utils.units import format_quantity

MIN_COHERENCE = 0.3  # below it, an arrival is no measurement of a delay
MIN_EVIDENCE = 4.0
MAX_GRID_DIVISOR = 4  # the closest two values of a sparse grid are at most this many steps apart
MAX_TURNS_PER_STEP = 0.85
TURN_DEVIATIONS = (0.3, 3.0)  # of the prior on turns per frequency step, for each scaled input


class ResolutionError(RfannError):
    """The data is too coarse to determine a delay."""


def check_frequency_step(layout: Layout) -> None:
    """Raise ResolutionError if the phase turns almost once per step, or more, in some design.

    One design cannot show that, since its delay aliases to a shorter one. But the delays of the
    designs are then a smooth function that has been wrapped.
    """
    data, (delays, _, coherence) = layout.data, layout.arrivals
    line = np.argmax(np.median(coherence, axis=0))
    if np.median(coherence[:, line]) < MIN_COHERENCE:
        return
    step = float(
        np.median(
            [arrivals.get_frequency_step(data.get_frequencies(i)) for i in range(data.design_count)]
        )
    )
    turns = delays[:, line] * layout.pass_count * step / (2 * np.pi)
    if np.ptp(turns) > 0.5:
        shapes = ambiguity.list_shapes(data.scaled_designs, 0.1)
        priors = [2 * np.pi * deviation * shapes for deviation in TURN_DEVIATIONS]
        result = ambiguity.unwrap_phases(2 * np.pi * turns, 2 * np.pi, priors)
        if result.evidence > MIN_EVIDENCE:
            turns = result.phases / (2 * np.pi)
            turns -= np.floor(turns.min() + arrivals.PRECURSOR_FRACTION)
    if turns.max() > MAX_TURNS_PER_STEP:
        step_hz = step * data.frequency_unit
        raise ResolutionError(
            f"the frequency step of {format_quantity(step_hz, 'Hz', 3)} is too coarse for a delay "
            f"of {format_quantity(turns.max() / step_hz, 's', 3)} or more, which it aliases; use a "
            f"step of at most {format_quantity(step_hz / (2 * turns.max()), 'Hz', 2)}"
        )


def find_aliasing_grids(data: LineData, phases: Array) -> tuple[Grid, ...]:
    """Return the regular grids of design inputs on which `phases` change by over pi per step."""
    grids = []
    for column, change in zip(data.design_columns, _compute_changes(data, phases), strict=True):
        levels = np.unique(data.designs[column.name])
        for divisor in range(1, MAX_GRID_DIVISOR + 1) if len(levels) > 1 else ():
            step_count = round(divisor * np.ptp(levels) / np.diff(levels).min())
            grid = Grid(column.name, float(levels[0]), float(np.ptp(levels)) / step_count)
            if change / step_count > np.pi and grid.contains(levels).all():
                grids.append(grid)
                break
    return tuple(grids)


def _compute_changes(data: LineData, phases: Array) -> Array:
    """Return the linear change in `phases` over the range of each design input."""
    x = data.designs.to_matrix(column.name for column in data.design_columns).T
    spans: Array = np.ptp(x, axis=0)
    spans[spans == 0] = 1
    changes: Array = np.linalg.lstsq((x - x.mean(axis=0)) / spans, phases - phases.mean())[0]
    return abs(changes)


def create_design_step_error(data: LineData, phases: Array, cause: str) -> ResolutionError:
    """Return an error that names the input on which `phases` depend most, and its step."""
    columns, changes = data.design_columns, _compute_changes(data, phases)
    index = int(np.argmax(changes))
    step = format_quantity(
        np.ptp(data.designs[columns[index].name]) * np.pi / max(changes[index], np.pi),
        columns[index].unit,
        2,
    )
    return ResolutionError(
        f"the {data.design_count} designs are too far apart to determine the delay between them: "
        f"{cause}. The phase turns {changes[index] / (2 * np.pi):.3g} times over the range of "
        f"{columns[index].name}; add designs, some of them less than {step} apart in "
        f"{columns[index].name}, or narrow the ranges"
    )
