"""`Comparison`: predictions beside the data of the same rows, and the errors of any quantity."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Array, Table
from rfann_cli.rf.figures import Evaluator, Quantity
from rfann_cli.rf.phase import wrap_phase


@dataclass(frozen=True, eq=False)
class Comparison:
    predicted: Table
    measured: Table
    input_names: Sequence[str]
    group_columns: Sequence[str]
    """The columns of `measured` whose values identify a design."""

    def __len__(self) -> int:
        return len(self.measured)

    def take(self, rows: Array) -> Self:
        return replace(self, predicted=self.predicted.take(rows), measured=self.measured.take(rows))

    @property
    def shared_units(self) -> dict[str, str]:
        """The unit of each column that both tables have, such as a device's figures."""
        names = (name for name in self.predicted.columns if name in self.measured)
        return {name: self.measured.get_unit(name) for name in names}

    @cached_property
    def sweep_columns(self) -> list[str]:
        """The columns whose values identify a frequency sweep, or a waveform."""
        names = dict.fromkeys([*self.group_columns, *self.input_names])
        return [name for name in names if name != FREQUENCY]

    @cached_property
    def data_evaluator(self) -> Evaluator:
        return Evaluator(self.measured, self.sweep_columns)

    @cached_property
    def model_evaluator(self) -> Evaluator:
        """It reduces the model's values at the data's frequencies, so that their step cancels."""
        columns = {**self.measured.columns, **self.predicted.columns}
        return Evaluator(replace(self.measured, columns=columns), self.sweep_columns)

    def compute_errors(self, quantity: Quantity, floor: float | None = None) -> Array:
        """Return |predicted - measured| for each row; NaN where the data has no finite value.

        Where the data is below `floor`, the error is the model's excess over `floor`. Where only
        the model has no finite value, it is the whole measured value.
        """
        measured = self.data_evaluator.evaluate(quantity)
        predicted = self.model_evaluator.evaluate(quantity)
        with np.errstate(all="ignore"):
            difference = np.where(np.isfinite(predicted), predicted, 0) - measured
            if floor is not None:
                difference = np.where(measured < floor, np.fmax(predicted - floor, 0), difference)
            errors = abs(wrap_phase(difference) if quantity.unit == "deg" else difference)
        return np.where(np.isfinite(measured), errors, np.nan)

    def describe_row(self, row: int, names: Sequence[str] | None = None) -> str:
        """Return the values of `names`, by default the inputs, as in "w = 2 mm, freq = 5 GHz"."""
        table = self.measured
        names = self.input_names if names is None else names
        return ", ".join(f"{name} = {table.format_value(name, table[name][row])}" for name in names)


def find_worst_row(errors: Sequence[Array]) -> int:
    """Return the row of the largest of `errors`, which are (rows,) arrays with NaN for none."""
    return int(np.nan_to_num(np.fmax.reduce(errors), nan=-1).argmax())
