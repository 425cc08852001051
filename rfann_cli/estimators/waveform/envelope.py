"""The complex envelope of an amplifier, whose output phase follows its input phase.

Each delayed sample is rotated by minus the present sample's phase, and the result is rotated back,
so the network need not fit that symmetry. A long linear FIR filter is in parallel with it.
"""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from rfann_cli.data.table import Array, Subset
from rfann_cli.data.waveforms import stack_delays
from rfann_cli.estimators.base import Estimator
from rfann_cli.estimators.mlp import LayerSizes, build_hidden_layers, build_zero_layer, solve_ridge
from rfann_cli.estimators.waveform.problem import WaveformProblem
from rfann_cli.graph import Graph, Node, concat, dense
from rfann_cli.models.scaling import Column, scale_node
from rfann_cli.models.waveform import RecurrentModel
from rfann_cli.training.graph_objective import GraphObjective
from rfann_cli.training.problem import Problem
from rfann_cli.training.regularization import BayesianRegularization
from rfann_cli.training.trainer import Trainer
from rfann_cli.utils import concurrency
from rfann_cli.utils.errors import SettingError

MIN_MAGNITUDE = 1e-6  # relative to the RMS input; a zero sample has no phase
FILTER_L2_STRENGTH = 1e-4  # limits the filter's gain at frequencies where the signal has no power
NETWORK_L2_STRENGTH = 0.3  # large weights would cause ringing where a capture starts in mid-signal
IMPAIRMENT_FEATURE_COUNT = 4


class Envelope(Estimator):
    kind: Literal["envelope"] = "envelope"
    memory: int = Field(default=32, ge=0, le=512)
    """The number of past samples in the linear filter."""
    ahead: int = Field(default=0, ge=0, le=512)
    """The number of future samples in the filter, for data whose delay has been removed."""
    taps: int = Field(default=10, ge=0, le=64)
    """How many of the filter's samples the network takes: the nearest, then at growing spacing."""
    hidden: LayerSizes = Field(default=(20, 16), min_length=1)
    """The number of neurons in each hidden layer."""

    is_waveform_estimator: ClassVar[bool] = True

    def fit(self, problem: Problem, trainer: Trainer) -> RecurrentModel:
        waveforms, table = WaveformProblem(problem), problem.table
        signals = waveforms.signal_columns
        if len(signals) < 2 or len(problem.outputs) != 2:
            raise SettingError(
                "model.kind", "`envelope` needs I and Q as the first two inputs, and as the outputs"
            )
        time_step, delays = waveforms.compute_time_step(), range(-self.ahead, self.memory + 1)
        x = table.to_matrix(column.name for column in signals)
        y = table.to_matrix(column.name for column in problem.outputs)
        is_training = table.get_subsets() == Subset.TRAINING
        input_rms, output_rms = _compute_rms(x[:2, is_training]), _compute_rms(y[:, is_training])
        feature_graph = Graph.trace(
            lambda taps: self._build_features(taps, signals, input_rms), len(delays) * len(signals)
        )
        values = feature_graph.evaluate(stack_delays(x, waveforms.is_start, delays))
        cos, sin, features = values[0], values[1], values[2:]
        rotated = (y[0] + 1j * y[1]) * (cos - 1j * sin) / output_rms
        targets = np.array([rotated.real, rotated.imag])
        network = self._initialize_network(
            features[:, is_training], targets[:, is_training], trainer.create_rng()
        )
        training, validation = (
            GraphObjective(network, features.compress(mask, axis=1), targets.compress(mask, axis=1))
            for mask in (is_training, ~is_training)
        )
        result = trainer.fit(
            BayesianRegularization(training, NETWORK_L2_STRENGTH, network.weights),
            network.weights,
            validation if validation.sample_count else None,
        )

        def build_output(taps: Node) -> Node:
            nodes = feature_graph(taps)
            output = network.with_weights(result.weights)(nodes[2:]) * output_rms
            return _rotate(output[0], output[1], cos=nodes[0], sin=nodes[1])

        return RecurrentModel(
            **waveforms.common_fields,
            graph=Graph.trace(build_output, feature_graph.input.width),
            delays=tuple(delays),
            step=time_step,
            training_info=result.to_training_info(),
        )

    def _build_features(self, taps: Node, signals: tuple[Column, ...], input_rms: float) -> Node:
        """Return the present phase's cosine and sine, the filter's inputs, and the network's.

        `taps` holds the physical `signals` at each delay, from -`ahead` to `memory`.
        """
        signal_count, present = len(signals), self.ahead
        i, q = taps[::signal_count] / input_rms, taps[1::signal_count] / input_rms
        magnitudes = (i * i + q * q + MIN_MAGNITUDE**2).apply("sqrt")
        cos, sin = i[present] / magnitudes[present], q[present] / magnitudes[present]
        rotated = _rotate(i, q, cos, -sin)
        # A modulator's image and carrier leakage do not follow the input's phase.
        impairments = [_rotate(i[present], -q[present], cos, -sin), cos, -sin]
        indices = present + self._select_network_delays()
        network_inputs = [
            rotated[indices],
            rotated[indices + i.width],
            magnitudes[[present, *indices]] - 1.0,
        ]
        if other_signals := signals[2:]:
            present_values = taps[present * signal_count + 2 :][: len(other_signals)]
            network_inputs.append(scale_node(other_signals, present_values))
        return concat([cos, sin, rotated, *impairments, *network_inputs])

    def _select_network_delays(self) -> Array:
        """Return `taps` delays, divided between future and past as `ahead` is to `memory`."""
        future_count = round(self.taps * self.ahead / (self.ahead + self.memory or 1))
        future = -_generate_delays(future_count, self.ahead)
        return np.r_[future, _generate_delays(self.taps - future_count, self.memory)]

    @concurrency.single_threaded_blas
    def _initialize_network(
        self, features: Array, targets: Array, rng: np.random.Generator
    ) -> Graph:
        """Return the least-squares linear filter, plus hidden layers whose output is still zero."""
        filter_width = 2 * (self.ahead + self.memory + 1) + IMPAIRMENT_FEATURE_COUNT
        coefficients = solve_ridge(features[:filter_width], targets, FILTER_L2_STRENGTH)
        filter_weights = np.column_stack([coefficients, np.zeros(2)])

        def build_output(x: Node) -> Node:
            hidden = build_hidden_layers(x[filter_width:], self.hidden, rng)
            return dense(x[:filter_width], filter_weights) + build_zero_layer(hidden, 2)

        return Graph.trace(build_output, len(features))


def _compute_rms(iq: Array) -> float:
    """Return the RMS magnitude of (2, samples) I and Q values; 1 if they are all zero."""
    return float(np.sqrt(2 * np.mean(iq**2))) or 1.0


def _generate_delays(count: int, max_delay: int) -> Array:
    """Return up to `count` delays from 1 to about 2/3 of `max_delay`, with growing spacing."""
    count = min(count, max_delay)
    offsets = max(0, 2 * max_delay / 3 - count) * np.linspace(0, 1, count) ** 2
    return np.arange(1, count + 1) + offsets.round().astype(int)


def _rotate(real: Node, imag: Node, cos: Node, sin: Node) -> Node:
    """Return (real + j imag) (cos + j sin), as its real parts followed by its imaginary parts."""
    return concat([real * cos - imag * sin, real * sin + imag * cos])
