"""The constraints between a model's inputs, as regions that an optimizer must stay out of."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.models.base import Model
from rfann_cli.models.constraints import Constraint

_SCALE_SAMPLE_COUNT = 256
_DISCRETE_SLACK = 0.01  # exceeds the optimizers' guard bands, which `turns <= 3` must not need


@dataclass(frozen=True)
class ConstraintRegion:
    """Where `constraint` fails. It has the interface of an `ExcludedRegion`."""

    constraint: Constraint
    scale: float
    """The variation of the constraint's margin over the model's ranges."""
    is_discrete: bool
    """Whether it depends on discrete inputs alone."""

    @property
    def input_names(self) -> set[str]:
        return set(self.constraint.input_names)

    @property
    def description(self) -> str:
        return f"against the constraint {self.constraint.text}"

    def contains(self, inputs: Mapping[str, Array]) -> Array:
        return ~self.constraint.formula.evaluate(inputs)

    def evaluate(self, inputs: Mapping[str, Array]) -> Array:
        """Return the violation as (1, rows). It is positive exactly where the constraint fails."""
        violations = np.nan_to_num(-self.constraint.formula.compute_margin(inputs) / self.scale)
        outside = np.minimum(violations, -_DISCRETE_SLACK * self.is_discrete)
        return np.where(self.contains(inputs), np.maximum(violations, 1e-9), outside)[None]


def list_constraint_regions(model: Model) -> list[ConstraintRegion]:
    rng, regions = np.random.default_rng(0), []
    for constraint in model.constraints:
        columns = [column for column in model.inputs if column.name in constraint.input_names]
        inputs = {
            each.name: rng.uniform(each.low, each.high, _SCALE_SAMPLE_COUNT) for each in columns
        }
        margins = constraint.formula.compute_margin(inputs)
        scale = float(np.ptp(margins[np.isfinite(margins)] if np.isfinite(margins).any() else [0]))
        is_discrete = all(column.is_discrete for column in columns)
        regions.append(ConstraintRegion(constraint, scale or 1.0, is_discrete))
    return regions
