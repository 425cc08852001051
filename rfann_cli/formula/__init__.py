"""The formula language of configs. Text is parsed into a tree, and never executed."""

from rfann_cli.formula.complex_nodes import ComplexNode
from rfann_cli.formula.formula import Formula

__all__ = ["ComplexNode", "Formula"]
