"""The states of a model with memory, solved for many time steps at once.

A graph maps the drive u and the states x to the outputs y and the state update g. Row k obeys the
linear multistep formula

    a0[k] x[k] - a1[k] x[k-1] = b0[k] g[k] + b1[k] g[k-1]

whose coefficients, as a (4, rows) array, are called a rule. It covers a recurrence, the trapezoidal
rule, and the steady state in which a waveform starts. Newton's method on a window of rows needs one
graph pass and one banded triangular solve per iteration; time stepping would need a pass per row.
"""

from functools import cached_property
from typing import Any

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.graph import Graph
from rfann_cli.utils import concurrency

WINDOW_ROWS = 1024
TOLERANCE = 1e-6  # on Newton's last step, whose square is the remaining error
MAX_STALLED_ITERATIONS = 50  # in which no further row converges
UNDAMPED_ITERATIONS = 10  # stalled iterations after which steps are halved


class ConvergenceError(ArithmeticError):
    """Newton's method did not converge on the states."""


def build_recurrence_rule(is_start: Array) -> Array:
    """Return the rule for x[k] = g[k-1], with x = g in the rows where `is_start`."""
    return np.where(is_start, [[1.0], [0.0], [1.0], [0.0]], [[1.0], [0.0], [0.0], [1.0]])


def build_trapezoidal_rule(is_start: Array, times: Array) -> Array:
    """Return the rule for dx/dt = g, with g = 0 in the rows where `is_start`."""
    half_steps, ones = np.diff(times, prepend=times[:1]) / 2, np.ones(len(times))
    return np.where(is_start, [[0.0], [0.0], [1.0], [0.0]], [ones, ones, half_steps, half_steps])


def find_rest_rows(rule: Array) -> Array:
    """Return the indices of the steady-state rows, which do not depend on the previous row."""
    return np.flatnonzero((rule[1] == 0) & (rule[3] == 0))


class Linearization:
    """The formula linearized at the states `x`: dx[k] = transition[k] dx[k-1] + forcing[k].

    `drive` is (signals, rows) and `x` is (states, rows). The matrices have the rows first.
    """

    def __init__(self, graph: Graph, data: list[Any], drive: Array, rule: Array, x: Array) -> None:
        self.graph, self.data, self.x = graph, data, x.T[:, :, None]
        self.values = graph.forward(data, np.vstack([drive, x]))
        self.a0, self.a1 = rule[:2, :, None, None]
        self.b0 = rule[2, :, None, None]
        self.b1 = rule[3, :, None, None]
        width = graph.output.width
        seed = np.broadcast_to(np.eye(width)[:, :, None], (width, width, x.shape[1]))
        self.node_jacobians = graph.backward(data, self.values, seed)
        """d(y, g)/d(node), as (outputs + states, node width, rows), by node index."""
        jacobian = np.ascontiguousarray(self.node_jacobians[0][:, len(drive) :].transpose(2, 0, 1))
        self.output_count = width - len(x)
        self.readout = jacobian[:, : self.output_count]
        """dy/dx, as (rows, outputs, states)."""
        update_jacobian = jacobian[:, self.output_count :]
        identity, is_implicit = np.eye(len(x)), rule[2] != 0
        self.inverse = self.a0 * identity - self.b0 * update_jacobian
        """(a0 - b0 dg/dx)^-1, as (rows, states, states). In explicit rows it is the identity."""
        self.inverse[is_implicit] = np.linalg.inv(self.inverse[is_implicit])
        self.transition = self.inverse @ (
            self.a1 * identity + self.b1 * _delay_rows(update_jacobian)
        )

    def compute_forcing(self, update: Array) -> Array:
        """Return b0[k] update[k] + b1[k] update[k-1], for `update` as (rows, states, ...)."""
        forcing: Array = self.b0 * update + self.b1 * _delay_rows(update)
        return forcing

    def compute_residual(self) -> Array:
        """Return the formula's right side minus its left side, as (rows, states, 1)."""
        update = self.values[-1][self.output_count :].T[:, :, None]
        residual: Array = (
            self.compute_forcing(update) - self.a0 * self.x + self.a1 * _delay_rows(self.x)
        )
        return residual

    def solve(self, forcing: Array, backwards: bool = False) -> Array:
        """Return dx for `forcing`, both (rows, states, 1). `backwards` solves the adjoint."""
        from scipy.linalg.blas import dtbsv

        band, flat = self._band_matrix, forcing.ravel()
        solution: Array = dtbsv(len(band) - 1, band, flat, lower=1, trans=backwards, diag=1)
        return solution.reshape(forcing.shape)

    @cached_property
    def _band_matrix(self) -> Array:
        """The unit lower triangular system of all rows, in BLAS band storage."""
        row_count, state_count, _ = self.transition.shape
        band = np.zeros((row_count, state_count, 2 * state_count))
        for j in range(state_count):
            band[:-1, j, state_count - j : 2 * state_count - j] = -self.transition[1:, :, j]
        return band.reshape(-1, 2 * state_count).T


def _delay_rows(rows: Array) -> Array:
    return np.roll(rows, 1, axis=0)


@concurrency.single_threaded_blas
@np.errstate(all="ignore")
def solve_states(
    graph: Graph,
    data: list[Any],
    drive: Array,
    rule: Array,
    guess: Array,
    iterations_per_window: float = np.inf,
) -> Array:
    """Return the states, as (states, rows), or raise ConvergenceError.

    A first row that is not in steady state keeps the states that it has in `guess`.
    """
    x, rest = guess.copy(), find_rest_rows(rule)
    # A steady state is always solved from zero, so that `guess` cannot select among several.
    zeros = np.zeros((len(x), len(rest)))
    x[:, rest] = _run_newton(
        graph, data, drive[:, rest], rule[:, rest], zeros, 0, iterations_per_window
    )
    return _run_newton(graph, data, drive, rule, x, 1, iterations_per_window)


def _run_newton(
    graph: Graph,
    data: list[Any],
    drive: Array,
    rule: Array,
    x: Array,
    start: int,
    iterations_per_window: float,
) -> Array:
    """Solve for `x[:, start:]` in place, in a window that advances as its first rows converge."""
    remaining_iterations, stall_count = iterations_per_window * (1 + x.shape[1] / WINDOW_ROWS), 0
    while start < x.shape[1]:
        fixed_count = min(start, 1)  # the last converged row is the window's initial condition
        window = np.s_[:, start - fixed_count : start + WINDOW_ROWS]
        try:
            linearization = Linearization(graph, data, drive[window], rule[window], x[window])
        except np.linalg.LinAlgError as error:
            raise ConvergenceError from error
        forcing = linearization.inverse @ linearization.compute_residual()
        forcing[:fixed_count] = 0
        step, max_step = linearization.solve(forcing)[:, :, 0].T, 1 + np.abs(x[window])
        damping = 1 if stall_count < UNDAMPED_ITERATIONS else 0.5
        x[window] += np.clip(np.nan_to_num(step), -max_step, max_step) * damping
        is_converged = (np.abs(step) <= TOLERANCE * max_step).all(axis=0)
        converged_count = int(np.argmin(np.append(is_converged, False))) - fixed_count
        start += converged_count
        stall_count = 0 if converged_count else stall_count + 1
        remaining_iterations -= 1
        if stall_count > MAX_STALLED_ITERATIONS or remaining_iterations < 0:
            raise ConvergenceError
    return x
