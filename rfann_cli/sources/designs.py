"""A design: the rows of the samples that one simulation covers."""

from dataclasses import dataclass, replace

import numpy as np

from rfann_cli.data.table import Array, Table, split_rows_by_group
from rfann_cli.utils.errors import SettingError

# Relative. Simulators print about seven digits, so an end point may fall just outside the sweep.
SWEEP_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Design:
    rows: Table
    """The inputs, with one row per sweep point."""

    @property
    def parameters(self) -> dict[str, float]:
        """The values of the inputs that are not swept."""
        rows = self.rows
        return {name: float(rows[name][0]) for name in rows.columns if name not in rows.swept}

    def __str__(self) -> str:
        assignments = [
            f"{name}={self.rows.format_value(name, value, digits=6)}"
            for name, value in self.parameters.items()
        ]
        return ", ".join(assignments) or "the only design"

    def join_result(self, result: Table, uses_sweep: bool) -> Table:
        """Return the rows of `result` within the sweep, with this design's inputs and subset.

        `uses_sweep` says whether the simulator received the sweep points. Only then can a result
        without a column for each swept input be matched to them by row order.
        """
        rows = self.rows
        for name in rows.columns.keys() & result.columns.keys():
            self._check_constant_unless_swept(name, result)
        if any(name not in result for name in rows.swept):
            self._check_row_alignment(result, uses_sweep)
            outputs = {name: values for name, values in result.columns.items() if name not in rows}
            return replace(
                rows.assign(outputs),
                units={**result.units, **rows.units},
                reference=result.reference,
                options={**result.options, **rows.options},
            )
        for name in rows.swept:
            result = self._crop_to_sweep(name, result)
        inputs = {name: np.full(len(result), value) for name, value in self.parameters.items()}
        result_sweeps = [name for name in result.swept if name not in inputs]
        return Table(
            # The empty columns are all overwritten; they put the inputs first, in their order.
            {**dict.fromkeys(rows.columns, np.empty(0)), **result.columns, **inputs},
            {**result.units, **rows.units},
            tuple(dict.fromkeys([*rows.swept, *result_sweeps])),
            result.reference,
            np.full(len(result), rows.get_subsets()[0]),
            options={**{n: o for n, o in result.options.items() if n not in rows}, **rows.options},
        )

    def _check_constant_unless_swept(self, name: str, result: Table) -> None:
        if name not in self.rows.swept and np.ptp(result[name]) > 0:
            raise SettingError(
                f"inputs.{name}",
                f"the simulator returns several values of {name} for one design; add sweep: to "
                "this input",
            )

    def _check_row_alignment(self, result: Table, uses_sweep: bool) -> None:
        """Raise unless `result` has one row per sweep point, in the same order."""
        rows = self.rows
        is_aligned = len(result) == len(rows) and all(
            np.allclose(
                result[name],
                rows[name],
                rtol=SWEEP_TOLERANCE,
                atol=SWEEP_TOLERANCE * np.ptp(rows[name]),
            )
            for name in rows.swept
            if name in result
        )
        if not (uses_sweep and is_aligned):
            missing_name = next(name for name in rows.swept if name not in result)
            raise SettingError(
                f"inputs.{missing_name}",
                f"is swept, but the result has no column {missing_name}, nor one row per "
                "sweep point; write that column, or remove sweep: to make each value a design",
            )

    def _crop_to_sweep(self, name: str, result: Table) -> Table:
        """Return the rows of `result` whose column `name` lies within this design's sweep."""
        low, high, values = self.rows[name].min(), self.rows[name].max(), result[name]
        tolerance = SWEEP_TOLERANCE * max(abs(low), abs(high))
        is_inside = (values >= low - tolerance) & (values <= high + tolerance)
        if not is_inside.any():
            raise SettingError(
                f"inputs.{name}",
                f"the result covers {values.min():g} to {values.max():g}, outside this sweep of "
                f"{low:g} to {high:g}; check the range, and generate.units",
            )
        return result if is_inside.all() else result.take(is_inside)


def group_rows_by_design(samples: Table) -> list[Array]:
    """Return the row indices of each design, in order of first appearance in `samples`."""
    labels = samples.label_groups(name for name in samples.columns if name not in samples.swept)
    return sorted(split_rows_by_group(labels), key=np.min)


def split_designs(samples: Table) -> list[Design]:
    """Return the designs in `samples`, in order of first appearance."""
    samples = replace(samples, subsets=samples.get_subsets())
    return [Design(samples.take(indices)) for indices in group_rows_by_design(samples)]
