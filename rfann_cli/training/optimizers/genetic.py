"""A real-coded genetic algorithm.

Parents are chosen by binary tournament. A child lies on the line through its parents (crossover),
and some of its weights are perturbed (mutation). The best of the parents and children survive. The
mutation scale grows while more than a fifth of the children survive, and shrinks otherwise.
"""

from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from rfann_cli.data.table import Array
from rfann_cli.training.objective import Objective
from rfann_cli.training.optimizers.base import Optimizer, Step, draw_perturbations
from rfann_cli.utils.settings import Fraction

MAX_MUTATION_SCALE, MIN_MUTATION_SCALE = 0.2, 1e-9
TARGET_SURVIVAL_RATE = 0.2
SCALE_GROWTH, SCALE_SHRINKAGE = 1.1, 0.85


class Genetic(Optimizer):
    method: Literal["genetic"] = "genetic"
    population: Annotated[int, Field(ge=2, le=10_000)] = 40
    """The number of weight vectors in each generation."""
    mutation: Annotated[Fraction, Field(gt=0, le=1)] = 0.1
    """The fraction of a child's weights that mutate; on average, at least one does."""

    def generate_steps(
        self, objective: Objective, weights: Array, rng: np.random.Generator
    ) -> Iterator[Step]:
        size, mutation_scale = self.population, MAX_MUTATION_SCALE
        shape, mutation_rate = (size, len(weights)), max(self.mutation, 1 / len(weights))
        population, losses = weights[None], np.array([objective.compute_loss(weights)])
        children = weights + draw_perturbations(np.full(shape, mutation_scale), rng)
        while mutation_scale > MIN_MUTATION_SCALE:
            losses = np.append([objective.compute_loss(child) for child in children], losses)
            survivors = np.argsort(losses, kind="stable")[:size]
            population, losses = np.vstack([children, population])[survivors], losses[survivors]
            yield Step(population[0].copy(), float(losses[0]), size / 2)
            survival_rate = np.mean(survivors < size)  # the children have the lower indices
            factor = SCALE_GROWTH if survival_rate > TARGET_SURVIVAL_RATE else SCALE_SHRINKAGE
            mutation_scale = min(mutation_scale * factor, MAX_MUTATION_SCALE)
            # The population is sorted by loss, so the lower index wins a tournament.
            first, second = population[rng.integers(size, size=(2, 2, size)).min(axis=0)]
            children = first + rng.uniform(-0.5, 1.5, (size, 1)) * (second - first)
            is_mutated = rng.random(shape) < mutation_rate
            children += draw_perturbations(mutation_scale * is_mutated, rng)
