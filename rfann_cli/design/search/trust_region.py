"""The trust region: a box of normalized coordinates about the best design since a restart."""

from dataclasses import dataclass

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.design.search.trials import Purpose

INITIAL_RADIUS, MIN_RADIUS = 0.25, 1e-4  # as fractions of each range


@dataclass
class TrustRegion:
    center: Array
    cost: float = np.inf
    radius: float = INITIAL_RADIUS
    failure_count: int = 0
    """The number of consecutive steps without an improvement."""
    stall_count: int = 0
    """The number of trials since the last significant improvement, which was to `stall_cost`."""
    stall_cost: float = np.inf

    @property
    def bounds(self) -> tuple[Array, Array]:
        return (self.center - self.radius).clip(0), (self.center + self.radius).clip(max=1)

    def update(self, point: Array, cost: float, purpose: Purpose, is_significant: bool) -> None:
        """Account for the trial at `point`. A failed one has an infinite `cost`."""
        is_better, step = cost < self.cost, np.abs(point - self.center).max(initial=0)
        if purpose == Purpose.STEP:
            half = self.radius / 2
            radius = max(2 * step, half) if is_better else np.clip(step, half, self.radius) / 2
            self.radius = float(np.clip(radius, MIN_RADIUS, 1))
        elif purpose == Purpose.INITIAL:
            self.radius = INITIAL_RADIUS
        is_failure = purpose == Purpose.STEP and not is_better
        self.failure_count = self.failure_count + 1 if is_failure else 0
        if is_better:
            self.center, self.cost = point, cost
        if is_significant or purpose == Purpose.INITIAL:
            self.stall_count, self.stall_cost = 0, self.cost
        else:
            self.stall_count += 1
