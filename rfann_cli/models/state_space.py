"""A model of S-parameters: a graph gives a circuit's coefficients, and the circuit gives S(f)."""

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Array
from rfann_cli.graph import Node
from rfann_cli.models.circuit import Circuit, Direction, Equations
from rfann_cli.models.rlc_network import RlcNetwork
from rfann_cli.models.sweep import SweepModel


class StateSpaceModel(SweepModel):
    """A model whose `graph` maps the design inputs to the coefficients of its `circuit`."""

    form: str = "state-space"
    circuit: Circuit | RlcNetwork

    @property
    def is_passive(self) -> bool:
        """Whether the model is passive and reciprocal by construction. It is always stable."""
        return self.circuit.passive

    @property
    def has_full_matrix(self) -> bool:
        """Whether every entry of S was trained, directly or through reciprocity."""
        is_trained = np.zeros((self.circuit.ports,) * 2, bool)
        is_trained[*self._output_indices[:2]] = True
        return bool((is_trained | (is_trained.T & self.circuit.reciprocal)).all())

    def evaluate(self, x: Array) -> Array:
        def compute_outputs(designs: Array, coefficients: Array, s: Array) -> Array:
            return self._select_outputs(self.circuit.compute_response(coefficients, s))

        return self._map_sweeps(compute_outputs, x, (len(self.outputs),))

    def compute_jacobian(self, x: Array) -> Array:
        def compute_derivatives(designs: Array, coefficients: Array, s: Array) -> Array:
            directions = [
                Direction(np.zeros_like(coefficients), 1j / self.frequency_unit)
                if name == FREQUENCY
                else Direction(self._coefficient_derivatives[name].evaluate(designs).T, 0)
                for name in self.input_names
            ]
            derivatives = self.circuit.compute_derivatives(coefficients, s, directions)
            return np.array([self._select_outputs(ds) for ds in derivatives])

        return self._map_sweeps(compute_derivatives, x, (len(self.inputs), len(self.outputs)))

    def build_equations(self, design: Node) -> Equations:
        """Return real equations for a simulator, from the `design` inputs in SI units.

        Their s is d/dt over 2 pi `frequency_unit`. For a port of voltage V and inward current I,
        let v = V and i = I * reference. A passive model has u = v and y = i; any other has
        u = (v + i) / 2 and y = (v - i) / 2. Each source n has 4 k T * reference, in V^2/Hz.
        """
        return self.circuit.build_equations(self.graph(design))
