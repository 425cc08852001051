"""The architecture of an ensemble member: input features, an MLP and an output head."""

from dataclasses import dataclass

import numpy as np

from rfann_cli.data.column_names import list_part_names
from rfann_cli.estimators.ensemble.features import InputFeatures
from rfann_cli.estimators.ensemble.heads import HEADS, HeadName
from rfann_cli.estimators.mlp import Mlp
from rfann_cli.graph import Graph, Node, concat
from rfann_cli.models.scaling import Column
from rfann_cli.rf.passivity import find_reciprocal_entries
from rfann_cli.training.problem import Problem


@dataclass(frozen=True)
class Architecture:
    hidden: tuple[int, ...]
    """The number of neurons in each hidden layer."""
    head: HeadName = "linear"
    power_laws: bool = True
    """Whether to use the power-law feature set; see `InputFeatures`."""

    def __str__(self) -> str:
        return f"hidden: {list(self.hidden)}, head: {self.head}"

    def build_network(self, problem: Problem, rng: np.random.Generator) -> Graph:
        """Return an untrained graph from the scaled inputs of `problem` to its scaled outputs."""
        reciprocal_outputs, head = find_reciprocal_outputs(problem), HEADS[self.head]
        independent_outputs = [c for c in problem.outputs if c.name not in reciprocal_outputs]
        head_outputs = head.select_outputs(independent_outputs)
        linear_outputs = [column for column in independent_outputs if column not in head_outputs]
        head_width = head.count_neurons(len(head_outputs))

        def compute_outputs(x: Node) -> Node:
            features = InputFeatures(problem, self.power_laws).build_features(x, rng)
            width = head_width + len(linear_outputs)
            last_layer = Mlp(hidden=self.hidden).build_layers(features, width, rng)
            if linear_outputs:
                head_values = head.build_outputs(last_layer[:head_width], head_outputs)
                y = concat([head_values, last_layer[head_width:]])
            else:
                y = head.build_outputs(last_layer, head_outputs)
            columns = head_outputs + linear_outputs
            return _gather_outputs(y, columns, problem.outputs, reciprocal_outputs)

        return Graph.trace(compute_outputs, len(problem.inputs))


def find_reciprocal_outputs(problem: Problem) -> dict[str, str]:
    """Map each output that equals its transposed entry in the data to it: S12_re to S21_re."""
    linear_names = [c.name for c in problem.outputs if c.transform == "linear" and c.gain]
    entries = find_reciprocal_entries(problem.table, linear_names)
    return dict(zip(list_part_names(entries), list_part_names(entries.values()), strict=True))


def _gather_outputs(
    y: Node, columns: list[Column], outputs: tuple[Column, ...], reciprocal_outputs: dict[str, str]
) -> Node:
    """Return the scaled `outputs` from `y`, which holds the scaled `columns`.

    A reciprocal output is a copy of its transposed entry, converted to its own scaling.
    """
    if columns == list(outputs):
        return y
    index_by_name = {column.name: index for index, column in enumerate(columns)}
    indices = [index_by_name[reciprocal_outputs.get(c.name, c.name)] for c in outputs]
    sources = [columns[index] for index in indices]
    gains = np.array(
        [c.gain / s.gain if s.gain else 1 for c, s in zip(outputs, sources, strict=True)]
    )
    offsets = np.array([c.offset for c in outputs]) - gains * [s.offset for s in sources]
    return y[indices] * gains + offsets
