"""The data, scaling and loss settings that an estimator is fitted to."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from rfann_cli.data.table import Array, Subset, Table
from rfann_cli.graph import Graph
from rfann_cli.io.derived_outputs import create_resolver
from rfann_cli.models.base import Model
from rfann_cli.models.constraints import Constraint
from rfann_cli.models.scaling import Column, scale_node, unscale_node
from rfann_cli.models.training_info import TrainingInfo
from rfann_cli.rf.figures import Definitions, Resolver
from rfann_cli.rf.figures.definitions import NO_DEFINITIONS
from rfann_cli.training.figure_loss import (
    add_figure_targets,
    compute_diagonal_weight,
    scale_gradients,
)
from rfann_cli.training.graph_objective import GraphObjective
from rfann_cli.training.loss import Loss


@dataclass(frozen=True, eq=False)
class Problem:
    """A regression problem, without test rows.

    A *network* is a graph from scaled inputs to scaled outputs. The problem builds its objective,
    and wraps it in a model in physical units.
    """

    table: Table
    """The training and validation rows in physical units, including unused columns."""
    inputs: tuple[Column, ...]
    outputs: tuple[Column, ...]
    group_columns: tuple[str, ...]
    """The columns whose values identify a design."""
    fixed_scales: frozenset[str] = field(default_factory=frozenset)
    """The columns whose scaling the user set."""
    loss: Loss = field(default_factory=Loss)
    warm_start: Model | None = None
    """The `train.start_from` model. The columns then have its scaling."""
    sweep_inputs: tuple[str, ...] = ()
    """The inputs that are operating conditions, independently of `group_columns`."""
    definitions: Definitions = NO_DEFINITIONS
    """The config's `pairs` and `derive`."""
    constraints: tuple[Constraint, ...] = ()
    """The conditions between inputs that limit the model's domain."""
    has_plain_targets: ClassVar[bool] = True
    """Whether the targets are just the outputs' columns, so that any regression can fit them."""

    @property
    def training(self) -> Table:
        return self.table.select_subsets(Subset.TRAINING)

    @property
    def validation(self) -> Table:
        return self.table.select_subsets(Subset.VALIDATION)

    @property
    def network_width(self) -> int:
        """The number of outputs that a network may have."""
        return len(self.outputs)

    @property
    def target_count(self) -> int:
        """Rows times outputs."""
        return len(self.table) * len(self.outputs)

    @cached_property
    def design_count(self) -> int:
        return self.table.count_groups(self.group_columns)

    def scale_columns(self, columns: tuple[Column, ...], rows: Table) -> Array:
        """Return the scaled values of `columns` in `rows`, as (columns, rows)."""
        return np.array([column.scale(rows[column.name]) for column in columns])

    def build_objective(self, network: Graph, rows: Table) -> GraphObjective:
        """Return the loss of `network` on `rows`. Missing targets (NaN) get zero weight."""
        inputs, targets = (
            self.scale_columns(self.inputs, rows),
            self.scale_columns(self.outputs, rows),
        )
        huber = self.loss.huber and 2 * self.loss.huber  # the scaled range is 2
        sample_weight, is_known = self._compute_output_weight(rows), ~np.isnan(targets)
        if not is_known.all():
            targets = np.nan_to_num(targets)
            sample_weight = is_known * (1.0 if sample_weight is None else sample_weight)
        objective = GraphObjective(network, inputs, targets, sample_weight, huber=huber)
        if not self.loss.weights:
            return objective
        gradients = scale_gradients(self.linearize_figures(rows), self.outputs, rows)
        return add_figure_targets(objective, gradients)

    def compute_sample_weight(self, rows: Table) -> Array | None:
        """Return the weight of each squared residual, as (outputs, rows); None if all are 1.

        This is for a loss that cannot combine outputs, so a figure only raises their weights.
        """
        if (weight := self._compute_output_weight(rows)) is None:
            return None
        return weight + compute_diagonal_weight(self.linearize_figures(rows), self.outputs, rows)

    def _compute_output_weight(self, rows: Table) -> Array | None:
        # A residual counts as a fraction of its output's range, whatever the scaled interval is.
        range_weight = (2 / np.array([[column.scaled_range] for column in self.outputs])) ** 2
        if np.allclose(range_weight, 1) and not self.loss.weights:
            return None
        output_names = [column.name for column in self.outputs]
        return range_weight * self.loss.compute_sample_weight(output_names, rows)

    def create_resolver(self) -> Resolver:
        """Return a resolver of figures for the inputs and the outputs."""
        names = [column.name for column in self.outputs]
        names += [name for name in self.table.columns if name in self.group_columns]
        names += [column.name for column in self.inputs]
        return create_resolver(
            self.table.select(n for n in names if n in self.table), self.definitions
        )

    def linearize_figures(self, rows: Table) -> Array:
        """Return the figures of `loss.weights` as (figures, outputs, rows); see `Loss`."""
        output_names = [column.name for column in self.outputs]
        return self.loss.linearize_figures(output_names, rows, self.create_resolver())

    def extend_input_ranges(self) -> Self:
        """Return the problem for a model that is fitted on the validation rows too."""
        inputs = tuple(column.extend_range(self.table[column.name]) for column in self.inputs)
        return replace(self, inputs=inputs)

    def compute_rms_error(self, residuals: Array) -> float:
        """Return the RMS of scaled `residuals` (outputs, rows) over the ranges, without NaN."""
        ranges = np.array([[column.scaled_range] for column in self.outputs])
        return float(np.sqrt(np.nanmean((residuals / ranges) ** 2)))

    def build_model(self, network: Graph, info: TrainingInfo | None = None) -> Model:
        """Return the model of `network`, with the scaling of the columns as part of its graph."""
        graph = Graph.trace(
            lambda x: unscale_node(self.outputs, network(scale_node(self.inputs, x))),
            len(self.inputs),
        )
        return self.build_physical_model(graph, info or TrainingInfo())

    def build_physical_model(
        self, graph: Graph, info: TrainingInfo, spread: Graph | None = None
    ) -> Model:
        """Return the model of a `graph` from physical inputs to physical outputs."""
        return Model(
            inputs=self.inputs,
            outputs=self.outputs,
            graph=graph,
            spread=spread,
            reference=self.table.reference,
            swept=self.sweep_inputs,
            training_info=info,
        )
