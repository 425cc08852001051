"""The quantities that the page can plot, and their expressions as one list of nodes."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from rfann_cli.data.column_names import find_complex_quantities, is_network_column
from rfann_cli.formula.tree import Call, Expression, Name, Number
from rfann_cli.models.base import Model
from rfann_cli.models.figures import create_model_resolver
from rfann_cli.rf.figures import Quantity
from rfann_cli.rf.figures.figure import Figure
from rfann_cli.rf.figures.quantity import list_nodes
from rfann_cli.rf.figures.registry import FIGURES
from rfann_cli.utils.errors import UsageError

MAX_CONVERTED_PORTS = 8  # above it, only the stored matrix is offered, in dB and degrees


class Entry(NamedTuple):
    quantity: Quantity
    node_index: int
    group: str
    """Its heading in the page's list."""


class Catalog:
    """Named quantities of `model`. Equal subexpressions share one node."""

    def __init__(self, model: Model, own_figures: Sequence[Figure] = ()) -> None:
        self.model, self.resolver = model, create_model_resolver(model)
        self.entries: dict[str, Entry] = {}
        self.nodes: dict[tuple[Any, ...], int] = {}
        """The index of each node: a function, followed by the indices of its arguments."""
        self._names: dict[int, str] = {}
        self._column_indices = {n: i for i, n in enumerate(model.input_names + model.output_names)}
        # The tree is kept beside its index, so that its id is not reused.
        self._added_trees: dict[int, tuple[Expression, int]] = {}
        for figure in own_figures:
            with suppress(ValueError):  # a column's name is not valid in a formula
                quantity = self.resolver.resolve_formula(figure.formula)
                self.add_quantity(
                    figure.name, replace(quantity, unit=figure.unit, title=figure.title)
                )
        for group, name in self._list_names():
            with suppress(ValueError):  # the model lacks what this figure needs
                for each, quantity in self.resolver.resolve(name).items():
                    if each not in model.input_names:
                        self.add_quantity(each, quantity, group)

    def add_quantity(self, name: str, quantity: Quantity, group: str = "Figures") -> str:
        """Add `quantity` unless it has a name already, and return its name."""
        index = self.add_tree(quantity.tree)
        if index not in self._names:
            while name in self.entries:
                name += "'"
            self._names[index], self.entries[name] = name, Entry(quantity, index, group)
        return self._names[index]

    def add_complex(self, name: str) -> str:
        """Add the complex quantity `name`, such as S11, and return its name."""
        return self.add_quantity(name, self.resolver.resolve_formula(name), "Complex")

    def add_tree(self, tree: Expression) -> int:
        """Add the nodes of `tree`, and return the index of its root."""
        if id(tree) not in self._added_trees:
            key: tuple[Any, ...]
            match tree:
                case Name(name) if name in self._column_indices:
                    key = "column", self._column_indices[name]
                case Name(name) if name in self.entries:  # a goal on a device's figure
                    return self.entries[name].node_index
                case Name(name):
                    raise UsageError(f"the explorer cannot compute {name}; remove its goal")
                case Number(complex() as value):
                    key = "number", value.real, value.imag
                case Number(value):
                    key = "number", value
                case Call(function, arguments):
                    key = function, *map(self.add_tree, arguments)
            self._added_trees[id(tree)] = tree, self.nodes.setdefault(key, len(self.nodes))
        return self._added_trees[id(tree)][1]

    def list_complex_names(self) -> list[str]:
        """Return the dimensionless complex quantities, which a Smith chart can show."""
        names = (name for name, entry in self.entries.items() if not entry.quantity.unit)
        return [name for name in find_complex_quantities(names) if name.isidentifier()]

    def serialize_quantities(self) -> list[dict[str, Any]]:
        outputs = {column.name: column for column in self.model.outputs}
        return [
            {
                "name": name,
                "node": node_index,
                "group": group,
                "title": quantity.title,
                "unit": quantity.unit,
                "isComplex": quantity.is_complex,
                "isLog": name in outputs and outputs[name].transform == "log",
                "isPerDesign": quantity.is_per_design,
                "needsSweep": quantity.needs_sweep,
                "hasReduction": any(each.is_reduction for each in quantity.sweep_functions),
                "hasPoles": bool(quantity.title) and _has_division(quantity),
            }
            for name, (quantity, node_index, group) in self.entries.items()
        ]

    def _list_names(self) -> Iterator[tuple[str, str]]:
        """Yield the group and the name of everything that may exist, the simplest name first."""
        model, network = self.model, self.resolver.network
        yield from (("Outputs", n) for n in model.output_names if not is_network_column(n))
        yield from (("Outputs", name) for name in model.definitions.derive)
        is_small = network.port_count <= MAX_CONVERTED_PORTS
        for figure in sorted(FIGURES, key=lambda each: "{m}" in each.name) if is_small else ():
            yield "Figures", figure.example_name
        matrices = ["S", "Sdd", "Scd", "Sdc", "Scc"] if model.definitions.pairs else ["S"]
        matrices += ["Y", "Z"] * is_small + ["H"] * (network.port_count == 2)
        others = find_complex_quantities(n for n in model.output_names if not is_network_column(n))
        for name in [*(matrices if network.letter else ()), *others]:
            for form in ("db", "deg", "mag", "re", "im"):
                if is_small or form != "mag":
                    group = f"{name}-parameters" if name in matrices else "Outputs"
                    yield group, f"{name}_{form}"
        for name in network.list_entries("S") if is_small else ():
            yield "S-parameters", f"{name}_delay"
        yield from (("Outputs", name) for name in model.output_names)


def _has_division(quantity: Quantity) -> bool:
    calls = (node for node in list_nodes([quantity.tree]) if isinstance(node, Call))
    return quantity.unit != "dB" and any(call.function in ("/", "entry") for call in calls)
