"""Computing quantities on the rows of a table."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from rfann_cli.data import waveforms
from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Array, Table
from rfann_cli.formula.array_functions import apply_function
from rfann_cli.formula.tree import Call, Expression, Name, Number
from rfann_cli.rf import conversions
from rfann_cli.rf.figures.quantity import Quantity
from rfann_cli.rf.figures.sweeps import SWEEP_FUNCTIONS, Sweeps

MAX_BLOCK_VALUES = 4_000_000  # rows times columns, of one block of predicted sweeps
DELAY_STEP = 1e-6  # half the step of a model's group delay, as a fraction of its highest frequency


class Evaluator:
    """Computes quantities on `table`, whose own rows are the sweeps. Costly terms are cached."""

    def __init__(self, table: Table, design_columns: Sequence[str] = ()) -> None:
        """`design_columns` identify a sweep; only a quantity that `needs_sweep` reads them."""
        self.table, self.design_columns = table, design_columns
        # The node is kept beside its value, so that its id is not reused.
        self._costly_values: dict[int, tuple[Expression, Any]] = {}
        self._values: dict[int, tuple[Expression, Any]] = {}

    def evaluate(self, quantity: Quantity) -> Array:
        """Return the value of `quantity` in each row; NaN where it is not defined."""
        with np.errstate(all="ignore"):
            value = self._evaluate_node(quantity.tree)
        self._values.clear()  # on many ports, they would be many copies of the table
        return np.broadcast_to(np.asarray(value, np.result_type(value, float)), len(self.table))

    def _evaluate_node(self, node: Expression) -> Any:
        is_costly = isinstance(node, Call) and (
            node.function in SWEEP_FUNCTIONS or "_to_" in node.function
        )
        cache = self._costly_values if is_costly else self._values
        if id(node) not in cache:
            cache[id(node)] = node, self._compute_node(node)
        return cache[id(node)][1]

    def _compute_node(self, node: Expression) -> Any:
        match node:
            case Name(name):
                return self.table[name]
            case Call(function) if function in SWEEP_FUNCTIONS:
                return self._apply_sweep_function(node)
            case Call("entry", (matrices, Number(row), Number(column))):
                return self._evaluate_node(matrices)[:, int(row.real), int(column.real)]
            case Call(function, arguments):
                values = [self._evaluate_node(argument) for argument in arguments]
                source, is_conversion, target = function.partition("_to_")
                if is_conversion:
                    return _convert_matrices(source, target, values)
                return apply_function(function, values)
        return node.value

    def _apply_sweep_function(self, call: Call) -> Array:
        arguments = map(self._evaluate_node, call.arguments)
        function = SWEEP_FUNCTIONS[call.function]
        sweeps = self._waveforms if function.is_over_samples else self._sweeps
        return sweeps.apply_function(function, *arguments)

    @cached_property
    def _waveforms(self) -> Sweeps:
        is_start = waveforms.find_starts(self.table, waveforms.find_time_column(self.table.columns))
        return Sweeps(np.cumsum(is_start), np.arange(len(self.table)))

    @cached_property
    def _sweeps(self) -> Sweeps:
        return Sweeps(self.table.label_groups(self.design_columns), self.table[FREQUENCY])


class PredictingEvaluator(Evaluator):
    """Computes quantities on a model's predictions, and predicts the sweeps that they need.

    A row's peak Q or group delay is then independent of the frequencies that `table` has.
    """

    def __init__(
        self,
        table: Table,
        design_columns: Sequence[str],
        predict: Callable[[Table], Table],
        freq: Array,
    ) -> None:
        """`predict` adds the outputs to rows of inputs, and `freq` is the sweep for reductions."""
        super().__init__(table, design_columns)
        self.predict, self.freq = predict, freq

    def _apply_sweep_function(self, call: Call) -> Array:
        if not SWEEP_FUNCTIONS[call.function].is_reduction:
            return self._differentiate_phase(call)
        labels = self.table.label_groups(self.design_columns)
        first_rows = np.unique(labels, return_index=True)[1]
        value_count = len(first_rows) * len(self.freq) * len(self.table.columns)
        block_count = min(len(first_rows), math.ceil(value_count / MAX_BLOCK_VALUES))
        blocks = []
        for rows in np.array_split(first_rows, block_count):
            sweeps = self._predict_rows(rows.repeat(len(self.freq)), np.tile(self.freq, len(rows)))
            values = Evaluator(sweeps, self.design_columns).evaluate(Quantity(call))
            blocks.append(values[:: len(self.freq)])
        results: Array = np.concatenate(blocks)[labels]
        return results

    def _differentiate_phase(self, call: Call) -> Array:
        """Apply `delay` to a sweep of two close frequencies around each row."""
        step = DELAY_STEP * self.freq[-1]
        freq = np.maximum(self.table[FREQUENCY], step)[:, None] + [-step, step]
        sweeps = self._predict_rows(np.arange(len(self.table)).repeat(2), freq.ravel())
        evaluator = PredictingEvaluator(sweeps, self.design_columns, self.predict, self.freq)
        z = evaluator.evaluate(Quantity(call.arguments[0])).reshape(freq.shape)
        return SWEEP_FUNCTIONS[call.function].compute(freq, z)[:, 0]

    def _predict_rows(self, rows: Array, freq: Array) -> Table:
        designs = {name: self.table[name][rows] for name in self.design_columns}
        return self.predict(replace(self.table, columns=designs | {FREQUENCY: freq}, subsets=None))


def _convert_matrices(source: str, target: str, arguments: Sequence[Any]) -> Array:
    """Convert the entries in `arguments`, which follow the ports' reference impedances."""
    port_count = math.isqrt(len(arguments))  # of n + n^2
    references = np.array(arguments[:port_count])
    entries = np.stack(np.broadcast_arrays(*arguments[port_count:]), axis=-1)
    matrices = entries.reshape(-1, port_count, port_count)
    return conversions.state_to_matrices(
        conversions.matrices_to_state(matrices, source, references), target, references
    )
