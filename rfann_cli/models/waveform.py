"""Models with memory. Rows are time samples, and each waveform starts in steady state."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from rfann_cli.data import waveforms
from rfann_cli.data.column_names import format_derivative_name
from rfann_cli.data.table import Array, Table, concatenate
from rfann_cli.graph import Graph, Node, concat, constant, differentiate
from rfann_cli.models import trajectory
from rfann_cli.models.arguments import NO_INPUTS, Inputs
from rfann_cli.models.base import Model
from rfann_cli.models.scaling import Column
from rfann_cli.utils.errors import RfannError

MAX_BLOCK_ROWS = 16_384


class WaveformModel(Model):
    """A model whose `graph` is one time step: [delayed signals; states] to [outputs; update].

    Signals and outputs are in SI units, and states are of order 1.
    """

    time: str | None = None
    """The input that is time. The others are the signals."""
    delays: tuple[int, ...] = (0,)
    """In samples; a negative one looks ahead."""
    states: int = 0
    """The number of state variables."""

    @cached_property
    def signal_names(self) -> list[str]:
        return [name for name in self.input_names if name != self.time]

    @property
    def has_memory(self) -> bool:
        return True

    @property
    def time_input(self) -> str | None:
        return self.time

    @property
    def lookahead_sample_count(self) -> int:
        return -min(0, *self.delays)

    def build_rule(self, rows: Table, is_start: Array) -> Array:
        """Return the (4, rows) multistep coefficients that `trajectory` defines."""
        raise NotImplementedError

    def predict(self, inputs: Inputs = NO_INPUTS, /, **keywords: ArrayLike) -> dict[str, Array]:
        """Return each output by name. Time runs along the last axis; a decrease restarts it."""
        x, shape = self._stack_inputs(inputs, keywords)
        if not x.size:
            return {name: np.empty(shape) for name in self.output_names}
        if not (is_finite := np.isfinite(x).all(axis=1)).all():
            name = self.input_names[np.argmin(is_finite)]
            raise RfannError(f"{name} is not finite in some samples, and later ones depend on them")
        rows = Table(dict(zip(self.input_names, x, strict=True)))
        indices = np.arange(len(rows)) // (shape[-1] if shape else 1)
        predicted = self.predict_table(rows.assign({waveforms.INDEX_COLUMN: indices}))
        return {name: predicted[name].reshape(shape) for name in self.output_names}

    def derivatives(self, inputs: Inputs = NO_INPUTS, /, **keywords: ArrayLike) -> dict[str, Array]:
        """Return each output's derivative with respect to a constant offset of each signal."""
        outputs = self._sensitivity_model.predict(inputs, **keywords)
        return dict(list(outputs.items())[len(self.outputs) :])

    def evaluate(self, x: Array) -> Array:
        """Raise RfannError, since independent rows must not be treated as a waveform."""
        raise RfannError("this needs a static model, but this one's outputs depend on the past")

    def compute_jacobian(self, x: Array) -> Array:
        return self.evaluate(x)

    @property
    def bounded_inputs(self) -> tuple[Column, ...]:
        return tuple(column for column in self.inputs if column.name != self.time)

    def predict_table(self, rows: Table) -> Table:
        return concatenate(list(self.predict_blocks([rows])))

    def predict_blocks(self, blocks: Iterable[Table], derivatives: bool = False) -> Iterator[Table]:
        """Predict a stream of blocks, each of which continues from the state of the last."""
        if derivatives:
            yield from self._sensitivity_model.predict_blocks(blocks)
            return
        history_count = 1 + max(0, *self.delays)
        buffered: list[Table] = []  # rows still needed; those before `start` have been yielded
        start, state = 0, np.zeros((self.states, 1))
        for block in chain(_split_blocks(blocks), [None]):
            if block is not None:
                buffered.append(block)
            if not buffered:
                return
            rows = concatenate(buffered)
            end = len(rows) - (0 if block is None else self.lookahead_sample_count)
            if end > start:
                predicted, state = self._predict_rows(rows, start, end, state)
                yield predicted
                buffered = [rows.take(slice(max(0, end - history_count), None))]
                start = min(end, history_count)

    def _predict_rows(self, rows: Table, start: int, end: int, state: Array) -> tuple[Table, Array]:
        """Return the prediction of rows[start:end] and its last state, from the prior `state`."""
        is_start, fixed_count = waveforms.find_starts(rows, self.time), min(start, 1)
        span = np.s_[:, start - fixed_count : end]
        signals = rows.to_matrix(self.signal_names)
        drive = waveforms.stack_delays(signals, is_start, self.delays)[span]
        rule, x = self.build_rule(rows, is_start)[span], np.repeat(state, drive.shape[1], axis=1)
        if self.states:
            rule[:, :fixed_count] = 1  # not a steady state, so the row keeps its `state`
            try:
                x = trajectory.solve_states(
                    self.graph, self.graph.get_node_data(self.graph.weights), drive, rule, x
                )
            except trajectory.ConvergenceError as error:
                raise RfannError(
                    "the model is unstable on this waveform; is it in the training range?"
                ) from error
        y = self.graph.evaluate(np.vstack([drive, x]))[: len(self.outputs), fixed_count:]
        outputs = dict(zip(self.output_names, y, strict=True))
        return self._build_table(rows.take(slice(start, end)), outputs), x[:, -1:]

    @cached_property
    def _sensitivity_model(self) -> Self:
        """This model with its forward sensitivities as additional states and outputs."""
        width, output_count = self.graph.input.width, len(self.outputs)
        signal_count = len(self.signal_names)
        # The derivative of graph(z + t dz) with respect to t is the Jacobian-vector product.
        perturbed = Graph.trace(
            lambda z: self.graph(z[:width] + z[width:-1] * z[-1]), 2 * width + 1
        )
        jvp = Graph(perturbed.input, differentiate(perturbed, 2 * width))

        def build_step(z: Node) -> Node:
            parts = [self.graph(z[:width])]
            for index, direction in enumerate(np.eye(signal_count)):
                offset = constant(np.tile(direction, len(self.delays)))
                tangent = z[width + index * self.states :][: self.states]
                parts.append(jvp(concat([z[:width], offset, tangent, constant(0)])))
            return concat(
                [part[:output_count] for part in parts] + [part[output_count:] for part in parts]
            )

        names = [format_derivative_name(y, x) for x in self.signal_names for y in self.output_names]
        changes = {
            "graph": Graph.trace(build_step, width + signal_count * self.states),
            "outputs": (*self.outputs, *(Column(name=name, low=0, high=0) for name in names)),
            "states": (1 + signal_count) * self.states,
        }
        return self.model_validate({n: getattr(self, n) for n in type(self).model_fields} | changes)


class RecurrentModel(WaveformModel):
    """A discrete-time model, whose update is the states of the next sample."""

    form: str = "recurrent"
    step: float | None = None
    """The time between samples, if the data had a time."""

    def build_rule(self, rows: Table, is_start: Array) -> Array:
        if self.time and self.step:
            waveforms.check_time_step(rows[self.time], is_start, self.step)
        return trajectory.build_recurrence_rule(is_start)


class DynamicModel(WaveformModel):
    """A continuous-time model without delays, whose update is d(states)/dt in 1/s."""

    form: str = "dynamic"
    time: str

    def build_rule(self, rows: Table, is_start: Array) -> Array:
        return trajectory.build_trapezoidal_rule(is_start, rows[self.time])


def _split_blocks(blocks: Iterable[Table]) -> Iterator[Table]:
    for block in blocks:
        for start in range(0, len(block), MAX_BLOCK_ROWS):
            yield block.take(slice(start, start + MAX_BLOCK_ROWS))
