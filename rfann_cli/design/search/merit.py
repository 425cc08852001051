"""One cost for a design, from its scaled margins, which are (designs, rows)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rfann_cli.data.table import Array

_PENALTY = 10.0  # the objective, in its scale, that is worth a unit of violation


@dataclass(frozen=True, eq=False)
class Merit:
    is_limit: Array
    """For each goal, True if it has limits and False if it is an objective."""
    row_goals: Array
    """The index of each row's goal, in ascending order."""

    @property
    def has_objectives(self) -> bool:
        return not self.is_limit.all()

    @cached_property
    def is_limit_row(self) -> Array:
        return self.is_limit[self.row_goals]

    @cached_property
    def row_weights(self) -> Array:
        """Factors that turn a goal's sum of squares into their mean."""
        return np.asarray(np.bincount(self.row_goals)[self.row_goals] ** -0.5)

    def find_worst_margins(self, margins: Array) -> Array:
        """Return the smallest margin of each goal, as (designs, goals)."""
        starts = np.searchsorted(self.row_goals, np.arange(len(self.is_limit)))
        return np.asarray(np.minimum.reduceat(margins, starts, axis=1))

    def compute_variations(self, margins: Array) -> Array:
        """Return each goal's RMS deviation between the designs, or 1 if its margins are all 0."""
        variances = margins.var(axis=0) + 1e-12 * np.mean(margins**2, axis=0)
        deviations = np.sqrt(np.bincount(self.row_goals, variances * self.row_weights**2))
        return np.where(deviations, deviations, 1)

    def compute_violations(self, margins: Array) -> Array:
        """Return the norm of the goals' RMS violations. Unlike the worst, it has few minima."""
        weights = self.row_weights * self.is_limit_row
        return np.asarray(np.linalg.norm(np.minimum(margins, 0) * weights, axis=1))

    def compute_costs(self, margins: Array) -> Array:
        """Return the violations, less the objectives as in an exact penalty function."""
        objectives = self.find_worst_margins(margins)[:, ~self.is_limit].sum(axis=1)
        return np.asarray(self.compute_violations(margins) - objectives / _PENALTY)

    @staticmethod
    def convert_gain(gain: float) -> float:
        """Return the decrease in cost that a `gain` in the scaled objectives is worth."""
        return gain / _PENALTY
