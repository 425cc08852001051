"""The recurrent (NARX) network: y[k] = net(u[k], u[k-1], ..., y[k-1], y[k-2], ...)."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from rfann_cli.data.table import Subset
from rfann_cli.estimators.base import Estimator
from rfann_cli.estimators.mlp import LayerSizes, build_skip_features, build_zero_layer
from rfann_cli.estimators.waveform.problem import WaveformProblem, select_optimizer
from rfann_cli.graph import Graph, Node, concat
from rfann_cli.models.trajectory import build_recurrence_rule
from rfann_cli.models.waveform import RecurrentModel
from rfann_cli.training.graph_objective import GraphObjective
from rfann_cli.training.problem import Problem
from rfann_cli.training.trainer import Trainer

TEACHER_FORCING_EPOCHS = 30


class Recurrent(Estimator):
    kind: Literal["recurrent"] = "recurrent"
    input_delays: int = Field(default=3, ge=0, le=256)
    """The number of past samples of each input that the network takes, besides the present one."""
    output_delays: int = Field(default=2, ge=0, le=16)
    """The number of past samples of each output that are fed back."""
    hidden: LayerSizes = (12,)
    """The number of neurons in each hidden layer. A linear skip connection bypasses them."""

    is_waveform_estimator: ClassVar[bool] = True

    def fit(self, problem: Problem, trainer: Trainer) -> RecurrentModel:
        waveforms, delays = WaveformProblem(problem), range(self.input_delays + 1)
        time_step, output_count = waveforms.compute_time_step(), len(problem.outputs)
        tap_count = len(delays) * len(waveforms.signal_columns)
        state_count = self.output_delays * output_count

        def build_step(x: Node) -> Node:
            """Map the input taps and the past outputs to the outputs and the shifted states."""
            features = build_skip_features(x, self.hidden, trainer.create_rng())
            y = build_zero_layer(features, output_count)
            return concat([y, concat([y, x[tap_count:]])[:state_count]])

        networks = [Graph.trace(build_step, tap_count + state_count)]
        if state_count:
            networks.append(self._fit_with_teacher_forcing(networks[0], waveforms, trainer))
        rule = build_recurrence_rule(waveforms.is_start)
        fields = waveforms.fit_step_graph(networks, delays, rule, trainer)
        return RecurrentModel(**fields, step=time_step)

    def _fit_with_teacher_forcing(
        self, network: Graph, waveforms: WaveformProblem, trainer: Trainer
    ) -> Graph:
        """Fit `network` briefly on the data's past outputs. It may be unstable when run freely."""
        outputs = waveforms.problem.outputs
        is_training = waveforms.problem.table.get_subsets() == Subset.TRAINING
        input_taps = waveforms.stack_delays(waveforms.signal_columns, range(self.input_delays + 1))
        output_taps = waveforms.stack_delays(outputs, range(self.output_delays + 1))
        targets, past_outputs = np.split(output_taps, [len(outputs)])
        inputs = np.vstack([input_taps, past_outputs])
        graph = Graph(network.input, network.output[: len(outputs)])
        objective = GraphObjective(graph, inputs[:, is_training], targets[:, is_training])
        trainer = trainer.with_settings(
            stages=(select_optimizer(network),), max_epochs=TEACHER_FORCING_EPOCHS
        )
        return network.with_weights(trainer.fit(objective, graph.weights).weights)
