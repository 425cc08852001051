"""Input features of ensemble members: transforms that make common RF responses nearly linear."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.graph import Node, concat, dense
from rfann_cli.models.scaling import MIN_RELATIVE_MAGNITUDE, Column, Scale, scale_node, unscale_node
from rfann_cli.training.problem import Problem

# Ratios of an input's maximum to its minimum.
NARROW_RANGE_RATIO = 3  # below this, its logarithm replaces it instead of being added
WIDE_RANGE_RATIO = 30  # from this, both feature sets have its logarithm
# Few designs can only resolve a slow dependence on the design inputs. A gain below 1 on their
# features initializes the network that way, and strengthens the regularization of that dependence.
MIN_DESIGN_GAIN, MAX_DESIGN_GAIN, FULL_GAIN_DESIGN_COUNT = 0.2, 0.5, 100
LOG_FREQUENCY_GAIN, MAX_LOG_FREQUENCY_FACTOR = 0.5, 20
MAX_INITIAL_EXPONENT = 0.06


@dataclass(frozen=True)
class InputFeatures:
    problem: Problem
    power_laws: bool
    """Whether to add features for responses that are power laws of the design inputs."""

    def build_features(self, x: Node, rng: np.random.Generator) -> Node:
        """Return the features of the scaled inputs `x`: those of design inputs, then the others."""
        scaled = {column: x[index] for index, column in enumerate(self.problem.inputs)}

        def list_features(columns: list[Column]) -> list[Node]:
            return [node for c in columns for node in self._build_column_features(c, scaled[c])]

        features = []
        if self._design_inputs:
            design_features = concat(list_features(self._design_inputs))
            features.append(design_features * self._design_gain)
            if frequency := self.scaled_frequency:
                value = unscale_node([frequency], scaled[frequency])
                factor = _build_frequency_factor(frequency, design_features, rng)
                scaled[frequency] = scale_node([frequency], value * factor)
        sweep_inputs = [c for c in self.problem.inputs if c not in self._design_inputs]
        return concat(features + list_features(sweep_inputs))

    @cached_property
    def log_inputs(self) -> list[Column]:
        """The linearly scaled inputs whose logarithms are features."""
        return [
            column
            for column in self._linear_inputs
            if column.low > 0
            and column.unit != "V"
            and column.name not in self.problem.fixed_scales
            and (
                column.high >= WIDE_RANGE_RATIO * column.low
                or (self.power_laws and column in self._design_inputs)
            )
        ]

    @cached_property
    def scaled_frequency(self) -> Column | None:
        """The frequency input, if it is multiplied by a trainable function of the design inputs.

        On a log scale that factor is an offset, which the first layer already provides.
        """
        if not (self.power_laws and self._design_inputs):
            return None
        return next((column for column in self._linear_inputs if column.name == FREQUENCY), None)

    @property
    def _linear_inputs(self) -> list[Column]:
        """The inputs that are linearly scaled and not constant."""
        return [c for c in self.problem.inputs if c.transform == "linear" and c.gain]

    @property
    def _design_inputs(self) -> list[Column]:
        names = set(self.problem.group_columns) - {FREQUENCY}
        return [column for column in self.problem.inputs if column.name in names]

    @property
    def _design_gain(self) -> float:
        if all(column.name in self.problem.group_columns for column in self.problem.inputs):
            return 1.0
        fraction = min(self.problem.design_count / FULL_GAIN_DESIGN_COUNT, 1)
        return max(MAX_DESIGN_GAIN * fraction, MIN_DESIGN_GAIN)

    def _build_column_features(self, column: Column, scaled: Node) -> list[Node]:
        """Return the one or two features of the input `column`, whose scaled value is `scaled`."""
        value, is_design_input = unscale_node([column], scaled), column in self._design_inputs
        if column.transform == "log" and is_design_input:
            return [scaled, 2 * column.low / value - 1]  # edge effects scale as 1/W and 1/L
        if column not in self.log_inputs:
            return [scaled]
        # Below the spacing of the designs, a logarithm would be steep where there is no data.
        spacing = column.high / self.problem.design_count if is_design_input else 0
        logarithm = _build_logarithm(column, value, spacing)
        is_narrow = column.high < NARROW_RANGE_RATIO * column.low
        return [logarithm] if is_narrow else [scaled, logarithm]


def _build_logarithm(column: Column, value: Node, min_floor: float) -> Node:
    """Return the scaled asinh(value / floor), which unlike log is finite at zero and below."""
    floor = max(min_floor, column.low / 20, MIN_RELATIVE_MAGNITUDE * column.high)
    bounds = np.array([column.low, column.high])
    asinh_column = Column.fit(column.name, column.unit, bounds, Scale(kind="asinh", floor=floor))
    return scale_node([asinh_column], value)


def _build_frequency_factor(
    frequency: Column, design_features: Node, rng: np.random.Generator
) -> Node:
    """Return exp(a trainable linear function of `design_features`), with a bounded exponent.

    As a factor on the frequency, it can align the resonances and delays of different designs.
    """
    width = design_features.width
    exponents = rng.uniform(-MAX_INITIAL_EXPONENT, MAX_INITIAL_EXPONENT, (1, width + 1))
    # Without this factor, a small training step would shift the frequency across a narrow band.
    relative_bandwidth = (frequency.high - frequency.low) / max(frequency.high, -frequency.low)
    gain = relative_bandwidth * LOG_FREQUENCY_GAIN / MAX_LOG_FREQUENCY_FACTOR
    exponent = dense(design_features, exponents / np.sqrt(width)) * gain
    return (exponent.apply("tanh") * MAX_LOG_FREQUENCY_FACTOR).apply("exp")
