"""A problem's rows as waveforms, and the free-running fit that the waveform estimators share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rfann_cli.data import waveforms
from rfann_cli.data.table import Array, Subset
from rfann_cli.estimators.waveform.objective import WaveformObjective
from rfann_cli.graph import Graph, Node, concat
from rfann_cli.models.scaling import Column, scale_node, unscale_node
from rfann_cli.training.graph_objective import GraphObjective
from rfann_cli.training.objective import Objective
from rfann_cli.training.optimizers.auto import Auto
from rfann_cli.training.optimizers.base import Optimizer
from rfann_cli.training.optimizers.levenberg_marquardt import LevenbergMarquardt
from rfann_cli.training.problem import Problem
from rfann_cli.training.trainer import Trainer
from rfann_cli.utils.errors import RfannError, SettingError

MAX_LEVENBERG_MARQUARDT_WEIGHTS = 2000


def select_optimizer(network: Graph) -> Optimizer:
    """Prefer Levenberg-Marquardt: feedback makes the loss too ill-conditioned for first order."""
    is_small = network.parameter_count <= MAX_LEVENBERG_MARQUARDT_WEIGHTS
    return LevenbergMarquardt() if is_small else Auto()


@dataclass(frozen=True)
class WaveformProblem:
    problem: Problem

    def __post_init__(self) -> None:
        if self.problem.group_columns != (waveforms.INDEX_COLUMN,):
            raise RfannError("the data was not split as waveforms; split it with this config")
        if not self.signal_columns:
            raise SettingError("inputs", "name at least one input signal other than time")

    @cached_property
    def time_name(self) -> str | None:
        return waveforms.find_time_column(column.name for column in self.problem.inputs)

    @cached_property
    def signal_columns(self) -> tuple[Column, ...]:
        """The inputs other than time."""
        return tuple(column for column in self.problem.inputs if column.name != self.time_name)

    @cached_property
    def is_start(self) -> Array:
        """For each row, whether it is the first sample of a waveform."""
        return waveforms.find_starts(self.problem.table, self.time_name)

    @property
    def common_fields(self) -> dict[str, Any]:
        """The fields that every model of these waveforms has."""
        problem = self.problem
        return {"inputs": problem.inputs, "outputs": problem.outputs, "time": self.time_name}

    def compute_time_step(self) -> float | None:
        """Return the sampling interval, which must be uniform; None without a time column."""
        if not self.time_name:
            return None
        times = self.problem.table[self.time_name]
        time_step = float(np.median(waveforms.compute_time_steps(times, self.is_start)))
        waveforms.check_time_step(times, self.is_start, time_step)
        return time_step

    def stack_delays(self, columns: tuple[Column, ...], delays: Sequence[int]) -> Array:
        """Return the scaled `columns` at each of `delays`, as (delays * columns, rows)."""
        scaled = self.problem.scale_columns(columns, self.problem.table)
        return waveforms.stack_delays(scaled, self.is_start, delays)

    def fit_step_graph(
        self,
        initial_networks: Sequence[Graph],
        delays: Sequence[int],
        rule: Array,
        trainer: Trainer,
        update_scale: float = 1.0,
    ) -> dict[str, Any]:
        """Train a network for one time step, and return the fields of its model.

        A network maps the scaled signals at `delays` and the states to the scaled outputs and the
        states' update, which `rule` integrates (see `models.trajectory`). `initial_networks` differ
        only in their weights, and training starts from the one with the lowest loss. In the model's
        graph, the update is multiplied by `update_scale`.
        """
        network, outputs = initial_networks[0], self.problem.outputs
        inputs = self.stack_delays(self.signal_columns, delays)
        targets = self.stack_delays(outputs, [0])
        subsets, waveform_labels = self.problem.table.get_subsets(), np.cumsum(self.is_start)
        state_count = network.input.width - len(inputs)

        def build_objective(subset: Subset) -> Objective:
            is_scored = subsets == subset
            if not state_count:
                return GraphObjective(network, inputs[:, is_scored], targets[:, is_scored])
            # A validation block is reached by simulating the training rows that precede it.
            rows = np.isin(waveform_labels, waveform_labels[is_scored]) & (subsets <= subset)
            return WaveformObjective(
                network, inputs[:, rows], rule[:, rows], targets[:, rows], is_scored[rows]
            )

        if state_count and trainer.settings.stages == (Auto(),):
            trainer = trainer.with_settings(stages=(select_optimizer(network),))
        training = build_objective(Subset.TRAINING)
        validation = build_objective(Subset.VALIDATION) if Subset.VALIDATION in subsets else None
        initial_weights = min(
            (candidate.weights for candidate in initial_networks),
            key=lambda w: training.compute_loss(w) + (validation or training).compute_loss(w),
        )
        result = trainer.fit(training, initial_weights, validation)

        def build_physical_step(x: Node) -> Node:
            signals = scale_node(self.signal_columns * len(delays), x[: len(inputs)])
            y = network.with_weights(result.weights)(concat([signals, x[len(inputs) :]]))
            scaled_outputs, update = y[: len(outputs)], y[len(outputs) :]
            return concat([unscale_node(outputs, scaled_outputs), update * update_scale])

        return self.common_fields | {
            "graph": Graph.trace(build_physical_step, network.input.width),
            "delays": delays,
            "states": state_count,
            "training_info": result.to_training_info(),
        }
