"""The free-running error of a model with states: its own past is fed back, not the data's."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.graph import Graph
from rfann_cli.models.trajectory import (
    ConvergenceError,
    Linearization,
    find_rest_rows,
    solve_states,
)
from rfann_cli.training.budget import check_deadline
from rfann_cli.training.objective import Objective

BLOCK_ROWS = 256
MAX_NEWTON_ITERATIONS = 25  # per window; weights whose states need more are treated as unstable
MAX_CACHED_LOSS_RATIO = 10  # states with a much higher loss are a poor initial guess


class _Simulation(NamedTuple):
    weights: Array
    states: Array
    """(states, rows)"""
    residuals: Array
    """(outputs, rows); zero in the rows that are not scored."""
    loss: float


@dataclass
class _Cache:
    simulation: _Simulation | None = None
    """Its states are the initial guess of the next simulation."""
    linearizations: dict[bytes, Linearization] = field(default_factory=dict)
    """The latest one, by its weights, since several chord steps share one base."""


@dataclass(frozen=True, eq=False)
class WaveformObjective(Objective):
    """A sample is one waveform. The loss is infinite where the states do not converge."""

    graph: Graph
    """One time step; see `models.trajectory`."""
    inputs: Array
    """(input taps, rows)"""
    rule: Array
    """(4, rows): the coefficients of the integration rule."""
    targets: Array
    """(outputs, rows)"""
    is_scored: Array
    """For each row, whether its residual enters the loss. The others only advance the states."""
    _cache: _Cache = field(default_factory=_Cache, init=False)

    @property
    def sample_count(self) -> int:
        return len(find_rest_rows(self.rule))

    def take(self, rows: Array) -> Self:
        first_rows = find_rest_rows(self.rule)
        waveform_indices = np.searchsorted(first_rows, np.arange(len(self.is_scored)), "right") - 1
        mask = np.isin(waveform_indices, rows)
        return replace(
            self,
            inputs=self.inputs[:, mask],
            rule=self.rule[:, mask],
            targets=self.targets[:, mask],
            is_scored=self.is_scored[mask],
        )

    def compute_loss(self, weights: Array) -> float:
        simulation = self._simulate(weights)
        return simulation.loss if simulation else np.inf

    def compute_gradient(self, weights: Array) -> tuple[float, Array]:
        return self.compute_chord_gradient(weights, weights)

    def compute_chord_gradient(self, base: Array, weights: Array) -> tuple[float, Array]:
        """Solve the adjoint equations at `base`, which propagate residuals backward in time."""
        linear = self._linearize(base)
        simulation, gradient = self._simulate(weights), np.zeros(len(weights))
        if simulation is None:
            return np.inf, gradient
        if linear is None:
            return simulation.loss, gradient
        state_gradients = linear.readout.mT @ simulation.residuals.T[:, :, None]
        adjoint = linear.inverse.mT @ linear.solve(state_gradients, backwards=True)
        update_gradients = linear.b0 * adjoint + np.roll(linear.b1 * adjoint, -1, axis=0)
        output_gradients = np.vstack([simulation.residuals, update_gradients[:, :, 0].T])
        for layer, weight_slice in self.graph.weight_slices.items():
            delta = np.einsum("kn,kin->in", output_gradients, linear.node_jacobians[layer])
            gradient[weight_slice] += (delta @ _get_layer_input(linear, layer).T).ravel()
        return simulation.loss, gradient / self._residual_count

    def compute_normal_equations(self, weights: Array) -> tuple[float, Array, Array]:
        """Propagate the sensitivities d(states)/d(weights) forward in time, a block at a time."""
        simulation, node_data = self._simulate(weights), self.graph.get_node_data(weights)
        gradient, matrix = np.zeros(len(weights)), np.zeros((len(weights),) * 2)
        if simulation is None:
            return np.inf, gradient, matrix
        # The sensitivity of the previous block's last row, which each later block repeats first.
        overlap = np.zeros((0, len(simulation.states), len(weights)))
        for start in range(0, len(self.is_scored), BLOCK_ROWS):
            check_deadline()
            block = slice(start, start + BLOCK_ROWS)
            window = np.s_[:, start - len(overlap) : block.stop]
            linear = Linearization(
                self.graph,
                node_data,
                self.inputs[window],
                self.rule[window],
                simulation.states[window],
            )
            output_partials, update_partials = np.split(
                _compute_weight_partials(linear), [len(self.targets)], axis=1
            )
            sensitivities = linear.inverse @ linear.compute_forcing(update_partials)
            sensitivities[: len(overlap)] = overlap
            for transition, previous, current in zip(
                linear.transition[1:], sensitivities, sensitivities[1:], strict=False
            ):
                current += transition.dot(previous)
            jacobian = (output_partials + linear.readout @ sensitivities)[len(overlap) :]
            jacobian = jacobian[self.is_scored[block]].reshape(-1, len(weights))
            gradient += simulation.residuals.T[block][self.is_scored[block]].ravel() @ jacobian
            matrix += jacobian.T @ jacobian
            overlap = sensitivities[-1:]
        return simulation.loss, gradient / self._residual_count, matrix / self._residual_count

    @property
    def _residual_count(self) -> int:
        return len(self.targets) * int(self.is_scored.sum())

    def _linearize(self, weights: Array) -> Linearization | None:
        """Return the state equations linearized at `weights`; None if they do not converge."""
        cached, key = self._cache.linearizations, weights.tobytes()
        if key not in cached:
            cached.clear()
            if simulation := self._simulate(weights):
                node_data = self.graph.get_node_data(weights.copy())
                cached[key] = Linearization(
                    self.graph, node_data, self.inputs, self.rule, simulation.states
                )
        return cached.get(key)

    def _simulate(self, weights: Array) -> _Simulation | None:
        """Solve for the states and the residuals at `weights`; None if they do not converge."""
        cached, node_data = self._cache.simulation, self.graph.get_node_data(weights)
        if cached and np.array_equal(cached.weights, weights):
            return cached
        state_count = self.graph.input.width - len(self.inputs)
        guess = cached.states if cached else np.zeros((state_count, len(self.is_scored)))
        try:
            states = solve_states(
                self.graph, node_data, self.inputs, self.rule, guess, MAX_NEWTON_ITERATIONS
            )
        except ConvergenceError:
            return None
        outputs = self.graph.forward(node_data, np.vstack([self.inputs, states]))[-1]
        residuals = (outputs[: len(self.targets)] - self.targets) * self.is_scored
        loss = float(np.vdot(residuals, residuals)) / 2 / self._residual_count
        simulation = _Simulation(weights.copy(), states, residuals, loss)
        if loss < MAX_CACHED_LOSS_RATIO * (cached.loss if cached else np.inf):
            self._cache.simulation = simulation
        return simulation


def _get_layer_input(linear: Linearization, layer: int) -> Array:
    """Return the input of the node `layer` with a row of ones for the bias: (inputs + 1, rows)."""
    x = linear.values[linear.graph.argument_indices[layer][0]]
    return np.vstack([x, np.ones(x.shape[1])])


def _compute_weight_partials(linear: Linearization) -> Array:
    """Return d(graph outputs)/d(weights) at constant states, as (rows, outputs, weights)."""
    graph = linear.graph
    partials = np.zeros((len(linear.x), graph.output.width, graph.parameter_count))
    for layer, weight_slice in graph.weight_slices.items():
        delta, x = (
            linear.node_jacobians[layer].transpose(2, 0, 1),
            _get_layer_input(linear, layer).T,
        )
        products = np.einsum("nki,nj->nkij", delta, x, order="C")
        partials[:, :, weight_slice] += products.reshape(*partials.shape[:2], -1)
    return partials
