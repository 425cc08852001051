"""Simulated annealing, with a geometric cooling schedule and adaptive step sizes.

A move from loss L to L' is accepted with probability min(1, (L / L')^(1 / temperature)). That is
the Metropolis criterion on log L, so one temperature suits losses of any magnitude. Each weight has
its own step size, which grows when a move of it is accepted and shrinks when one is rejected.
"""

from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from rfann_cli.data.table import Array
from rfann_cli.training.objective import Objective
from rfann_cli.training.optimizers.base import Optimizer, PositiveNumber, Step, draw_perturbations
from rfann_cli.utils.settings import Number

MOVES_PER_STEP = 50  # at one temperature; each costs half a gradient evaluation
WEIGHTS_PER_MOVE = 2
MIN_TEMPERATURE_RATIO = 1e-9  # of the initial temperature
INITIAL_STEP_SIZE = 0.2
MAX_STEP_SIZE = 1.0  # with larger steps, neurons that do not yet affect the loss saturate
STEP_GROWTH, STEP_SHRINKAGE = 1.5, 0.8


class Annealing(Optimizer):
    method: Literal["annealing"] = "annealing"
    temperature: PositiveNumber = 0.01
    """Initially, a move that raises the loss by this fraction is accepted one time in three."""
    cooling: Annotated[Number, Field(gt=0, lt=1)] = 0.98
    """The factor on the temperature after each step of 50 moves."""

    def generate_steps(
        self, objective: Objective, weights: Array, rng: np.random.Generator
    ) -> Iterator[Step]:
        loss, temperature = objective.compute_loss(weights), self.temperature
        best = Step(weights, loss, MOVES_PER_STEP / 2)
        step_sizes = np.full(len(weights), INITIAL_STEP_SIZE)
        while temperature > MIN_TEMPERATURE_RATIO * self.temperature:
            for indices in rng.integers(len(weights), size=(MOVES_PER_STEP, WEIGHTS_PER_MOVE)):
                proposal = weights.copy()
                proposal[indices] += draw_perturbations(step_sizes[indices], rng)
                proposal_loss = objective.compute_loss(proposal)
                is_accepted = proposal_loss < loss * np.exp(temperature * rng.exponential())
                if is_accepted:
                    weights, loss = proposal, proposal_loss
                factor = STEP_GROWTH if is_accepted else STEP_SHRINKAGE
                step_sizes[indices] = np.minimum(step_sizes[indices] * factor, MAX_STEP_SIZE)
                if loss < best.loss:
                    best = best._replace(weights=weights, loss=loss)
            temperature *= self.cooling
            yield best
