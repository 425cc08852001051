"""An ensemble together with the fold of the data that it was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from rfann_cli.estimators.ensemble import ripple
from rfann_cli.estimators.ensemble.aggregation import aggregate_networks
from rfann_cli.graph import Graph
from rfann_cli.models.base import Model
from rfann_cli.training.problem import Problem


@dataclass(frozen=True)
class FoldEnsemble:
    networks: Sequence[Graph]
    problem: Problem
    """No network was trained on its validation rows."""
    distance_scale: float = 0.0
    """The distance between two members at which their aggregation weight halves."""
    ripple_rank: int | None = None
    """One of `ripple.RANKS`, or None for no ripple correction."""

    @cached_property
    def network(self) -> Graph:
        """The whole ensemble, from scaled inputs to scaled outputs."""
        network = aggregate_networks(self.networks, self.distance_scale)
        if self.ripple_rank is None:
            return network
        return ripple.add_correction(network, self.problem, self.ripple_rank)

    @cached_property
    def model(self) -> Model:
        return self.problem.build_model(self.network)

    @cached_property
    def validation_loss(self) -> float:
        objective = self.problem.build_objective(self.network, self.problem.validation)
        return objective.compute_loss(self.network.weights)
