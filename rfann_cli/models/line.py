"""A model of S-parameters: a graph gives the coefficients of lines between lumped elements."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Array
from rfann_cli.models.arguments import NO_INPUTS, Inputs, merge_inputs
from rfann_cli.models.domain import Violation
from rfann_cli.models.line_network import LineNetwork
from rfann_cli.models.sweep import SweepModel
from rfann_cli.utils.units import format_quantity

MAX_BLOCK_VALUES = 2_000_000  # of the system matrices that are solved at once
GRID_TOLERANCE = 1e-3  # of a step


class Grid(NamedTuple):
    """The values origin + n step of the input `name`."""

    name: str
    origin: float
    step: float

    def contains(self, values: Array) -> Array:
        steps = (values - self.origin) / self.step
        return np.asarray(abs(steps - np.round(steps)) <= GRID_TOLERANCE)


class LineModel(SweepModel):
    """A model whose `graph` maps the design inputs to the coefficients of its `network`."""

    form: str = "line"
    network: LineNetwork
    section_count: int
    """The number of multiconductor lines in cascade; 0 if each port has a feed line instead."""
    pattern_indices: tuple[tuple[int, ...], ...] = ()
    """For a cascade, the elements that weight each conductor's voltage in each mode."""
    length_name: str | None = None
    """The input to which the delay is proportional, if there is one."""
    grids: tuple[Grid, ...] = ()
    """The regular grids of training designs, between whose steps the phase is ambiguous."""

    @property
    def is_passive(self) -> bool:
        return True

    @property
    def has_full_matrix(self) -> bool:
        """Whether every entry of S was trained, directly or through reciprocity."""
        is_trained = np.zeros((self.network.port_count,) * 2, bool)
        is_trained[*self._output_indices[:2]] = True
        return bool((is_trained | is_trained.T).all())

    @property
    def output_indices(self) -> tuple[Array, Array, Array]:
        return self._output_indices

    def describe_network(self) -> list[str]:
        """Return sentences on the network and its guarantees."""
        count = self.network.line_count
        if self.section_count:
            modes = count // self.section_count
            line = "line" if modes == 1 else f"coupled line of {modes} modes"
            layout = (
                f"one {line}"
                if self.section_count == 1
                else f"a {line} in {self.section_count} sections"
            )
        else:
            layout = f"a lumped core behind {count} feed {'line' if count == 1 else 'lines'}"
        return [
            f"The network is {layout}, with {len(self.network.is_squared)} lumped elements.",
            "It is causal, passive and reciprocal at every frequency and design, by construction.",
            *(f"It is not valid {self._describe_grid(grid)}." for grid in self.grids),
        ]

    def describe_domain(self) -> list[str]:
        return [*super().describe_domain(), *self.describe_network()[2:]]

    def find_violations(
        self, inputs: Inputs = NO_INPUTS, /, **keywords: ArrayLike
    ) -> list[Violation]:
        violations = super().find_violations(inputs, **keywords)
        inputs = merge_inputs(self.input_names, inputs, keywords)
        shape = np.broadcast_shapes(*(np.shape(inputs[n]) for n in self.input_names if n in inputs))
        for grid in (grid for grid in self.grids if grid.name in inputs):
            if (mask := ~grid.contains(np.broadcast_to(inputs[grid.name], shape))).any():
                violations.append(
                    Violation(self._describe_grid(grid), tuple(self.output_names), mask)
                )
        return violations

    def evaluate(self, x: Array) -> Array:
        return self._map_sweeps(
            lambda _, coefficients, s: self.compute_outputs(coefficients, s),
            x,
            (len(self.outputs),),
        )

    def compute_outputs(self, coefficients: Array, s: Array) -> Array:
        """Map (designs, coefficients) and s (designs, frequencies) to (outputs, *s.shape)."""
        identity = np.eye(self.network.port_count)
        responses = [
            self.network.compute_response(coefficients, part, identity) for part in self._split(s)
        ]
        return self._select_outputs(np.moveaxis(np.hstack(responses), 1, -1))

    def compute_jacobian(self, x: Array) -> Array:
        network = self.network

        def compute_derivatives(designs: Array, coefficients: Array, s: Array) -> Array:
            directions = [
                (np.zeros_like(coefficients), 1j / self.frequency_unit)
                if name == FREQUENCY
                else (self._coefficient_derivatives[name].evaluate(designs).T, 0j)
                for name in self.input_names
            ]
            blocks = []
            for part in self._split(s):
                fields = network.solve_fields(coefficients, part, np.eye(network.port_count))
                tangents = (
                    network.compute_tangent(coefficients, part, fields, *each)
                    for each in directions
                )
                blocks.append([self._select_outputs(np.moveaxis(each, 1, -1)) for each in tangents])
            return np.concatenate(blocks, axis=-1)

        return self._map_sweeps(compute_derivatives, x, (len(self.inputs), len(self.outputs)))

    def _describe_grid(self, grid: Grid) -> str:
        unit = self.inputs[self.input_names.index(grid.name)].unit
        return (
            f"between the steps of {format_quantity(grid.step, unit)} in {grid.name}, where the "
            "training designs do not determine the phase"
        )

    def _split(self, s: Array) -> list[Array]:
        """Split the frequencies of `s` into parts whose system matrices fit in memory."""
        count = 1 + s.size * self.network.dimension**2 // MAX_BLOCK_VALUES
        return np.array_split(s, min(count, s.shape[1]), axis=1)
