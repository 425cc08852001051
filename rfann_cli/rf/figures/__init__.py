"""Figures such as L, Q or a bandwidth, each defined once as a formula.

`Resolver` turns a name into an expression over a table's columns, and `Evaluator` computes it.
"""

from rfann_cli.rf.figures.definitions import Definitions
from rfann_cli.rf.figures.evaluator import Evaluator, PredictingEvaluator
from rfann_cli.rf.figures.quantity import Quantity
from rfann_cli.rf.figures.resolver import Resolver

__all__ = ["Definitions", "Evaluator", "PredictingEvaluator", "Quantity", "Resolver"]
