"""Tables whose rows are time samples: waveform boundaries, delays and time steps."""

from collections.abc import Iterable, Sequence

import numpy as np

from rfann_cli.data.table import Array, Table
from rfann_cli.utils.errors import RfannError
from rfann_cli.utils.units import format_quantity

INDEX_COLUMN = "waveform"
"""The column in which `split` numbers the waveforms."""
STEP_TOLERANCE = 0.02  # relative; times are often written with few digits


def find_time_column(names: Iterable[str]) -> str | None:
    names = list(names)
    return next((n for n in names if n.lower() == "time"), "t" if "t" in names else None)


def find_starts(rows: Table, time: str | None, by: Iterable[str] = (INDEX_COLUMN,)) -> Array:
    """Return a mask of the first rows of waveforms: `time` decreases, or a `by` column changes."""
    is_start = np.arange(len(rows)) == 0
    if time:
        is_start[1:] |= np.diff(rows[time]) < 0
    for name in (name for name in by if name in rows):
        is_start[1:] |= np.diff(rows[name]) != 0
    return is_start


def get_extents(is_start: Array) -> tuple[Array, Array]:
    """Return, for each row, the indices of the first and last rows of its waveform."""
    edges, ordinals = np.flatnonzero(np.append(is_start, True)), np.cumsum(is_start)
    return edges[ordinals - 1], edges[ordinals] - 1


def stack_delays(signals: Array, is_start: Array, delays: Sequence[int]) -> Array:
    """Map (signals, rows) to (delays * signals, rows), padding each waveform with its ends."""
    (first, last), row = get_extents(is_start), np.arange(len(is_start))
    return np.vstack([signals.take(np.clip(row - delay, first, last), 1) for delay in delays])


def compute_time_steps(times: Array, is_start: Array) -> Array:
    """Return the time from each row to the next in the same waveform."""
    steps: Array = np.diff(times)[~is_start[1:]]
    return steps


def check_time_step(times: Array, is_start: Array, step: float) -> None:
    """Raise RfannError unless every time step is within STEP_TOLERANCE of `step`."""
    steps = compute_time_steps(times, is_start)
    if len(uneven := steps[np.abs(steps - step) > STEP_TOLERANCE * step]):
        raise RfannError(
            f"this model takes a sample every {format_quantity(step, 's')}, but there is a step "
            f"of {format_quantity(uneven[0], 's')}; resample the waveform (in ngspice, with "
            "`linearize`), or use `model.kind: dynamic`, which takes any steps"
        )
