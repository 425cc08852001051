"""The dynamic network, in continuous time: dx/dt = rates (net(u, x) - x), and y = net(u, x).

It is initialized as a bank of low-pass filters, whose time constants range from the sampling
interval to the waveforms' duration.
"""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from rfann_cli.data.waveforms import compute_time_steps
from rfann_cli.estimators.base import Estimator
from rfann_cli.estimators.mlp import LayerSizes, build_skip_features, build_zero_layer
from rfann_cli.estimators.waveform.problem import WaveformProblem
from rfann_cli.graph import Graph, Node, concat, dense, parameters
from rfann_cli.models.trajectory import build_trapezoidal_rule
from rfann_cli.models.waveform import DynamicModel
from rfann_cli.training.problem import Problem
from rfann_cli.training.trainer import Trainer
from rfann_cli.utils.errors import SettingError


class Dynamic(Estimator):
    kind: Literal["dynamic"] = "dynamic"
    states: int = Field(default=3, ge=1, le=32)
    """The order of the system: about the number of significant capacitors and inductors."""
    hidden: LayerSizes = (10,)
    """The number of neurons in each hidden layer. A linear skip connection bypasses them."""

    is_waveform_estimator: ClassVar[bool] = True

    def fit(self, problem: Problem, trainer: Trainer) -> DynamicModel:
        waveforms, rng = WaveformProblem(problem), trainer.create_rng()
        if not waveforms.time_name:
            raise SettingError("model.kind", "a dynamic network needs a column named time")
        times, signal_count = problem.table[waveforms.time_name], len(waveforms.signal_columns)
        time_steps = compute_time_steps(times, waveforms.is_start)
        time_unit = float(np.median(time_steps))
        mean_duration = time_steps.sum() / waveforms.is_start.sum() / time_unit
        time_constants = np.geomspace(2, max(4, mean_duration / 10), self.states)

        def build_step(x: Node) -> Node:
            """Map the signals and the states to the outputs and the states' time derivatives."""
            features = build_skip_features(x, self.hidden, rng)
            weights = np.zeros((self.states, features.width + 1))
            signal_weights = rng.uniform(0.5, 1.5, (self.states, signal_count))
            weights[:, :signal_count] = signal_weights / signal_count
            rates = parameters(x, -np.log(time_constants)).apply("exp")
            derivatives = rates * (dense(features, weights) - x[signal_count:])
            return concat([build_zero_layer(features, len(problem.outputs)), derivatives])

        network = Graph.trace(build_step, signal_count + self.states)
        rule = build_trapezoidal_rule(waveforms.is_start, times / time_unit)
        fields = waveforms.fit_step_graph([network], [0], rule, trainer, update_scale=1 / time_unit)
        return DynamicModel(**fields)
