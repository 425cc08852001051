"""A model as a circuit element for export: branches between nets, with values from a graph."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Self

from rfann_cli.graph import Graph, Node, concat, create_input
from rfann_cli.models.scaling import Column

Net = str | int | None
"""A pin's name, an internal net's index, or None for ground, which is never `plus`."""
Pair = tuple[Net, Net]
TEMPERATURE: Pair = ("$temperature", None)
"""The probe of the circuit's temperature above 27 degC."""
BranchKind = Literal[
    "current",
    "charge",
    "voltage",
    "resistance",
    "inductance",
    "delay",
    "thermal noise",
    "white noise",
    "flicker noise",
]


class Branch(NamedTuple):
    """A current, or a charge's rate of change, flows from `plus` through the branch to `minus`.

    A delay sets the voltage of `plus` to that of `minus`, both to ground, `value` seconds earlier.
    A resistance has thermal noise. A noise branch is a current whose density is `value` squared
    times 4 k T, times that at 27 degC, or times 1 / f. Every other kind is noiseless.
    """

    kind: BranchKind
    plus: Net
    minus: Net
    value: Node


class Component(NamedTuple):
    pins: Sequence[str]
    parameters: Sequence[Column]
    probes: Sequence[Pair]
    """The voltages that the branches depend on."""
    branches: Sequence[Branch]
    graph: Graph
    """Maps the parameters, followed by the probed voltages, to the value of each branch."""
    notes: Sequence[str]
    """Sentences for the header of the exported file."""

    @classmethod
    def trace(
        cls,
        pins: Sequence[str],
        parameters: Sequence[Column],
        probes: Sequence[Pair],
        connect: Callable[[Node, Node], Sequence[Branch]],
        notes: Sequence[str] = (),
    ) -> Self:
        """Build a component whose branches are `connect(parameters, probed_voltages)`."""
        x = create_input(len(parameters) + len(probes))
        branches = connect(x[: len(parameters)], x[len(parameters) :])
        graph = Graph(x, concat([branch.value for branch in branches]))
        return cls(pins, parameters, probes, branches, graph, notes)
