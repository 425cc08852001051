"""Conditions between inputs, such as `2 * turns * w < d`, outside which no design exists."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator

from rfann_cli.data.options import Options
from rfann_cli.data.table import Array
from rfann_cli.formula import Formula
from rfann_cli.formula.tree import Call, Expression, Name, Number
from rfann_cli.io.plain_numbers import check_compared_numbers


class Constraint(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    text: str
    input_names: tuple[str, ...]
    """The inputs that it depends on."""
    options: dict[str, Options] = {}
    """The options of the text inputs that it names."""
    constants: dict[str, float] = {}
    """The values of the fixed inputs that it names."""

    @classmethod
    def parse(
        cls,
        text: str,
        units: Mapping[str, str],
        options: Mapping[str, Options],
        constants: Mapping[str, float],
        ranges: Mapping[str, tuple[float, float]] | None = None,
    ) -> Self:
        """Return the constraint `text` on the inputs that are the keys of `units`.

        A plain number that is compared with an input must suit that input's entry in `ranges`.
        Raises ValueError with a message for the user.
        """
        formula = Formula.parse_condition(text)
        options = {name: options[name] for name in formula.names if name in options}
        formula = formula.encode_text(options)
        formula.check_names(units)
        formula.check_units(units)
        check_compared_numbers(formula, units, ranges or {})
        names = tuple(name for name in formula.names if name in units and name not in constants)
        if not names:
            raise ValueError(f"'{text}' depends on no input that varies")
        constants = {name: constants[name] for name in formula.names if name in constants}
        return cls(text=text, input_names=names, options=options, constants=constants)

    @model_validator(mode="after")
    def _check_formula(self) -> Self:
        self.formula.evaluate(dict.fromkeys(self.input_names, 1.0))
        return self

    @cached_property
    def formula(self) -> Formula:
        """The condition on `input_names`, of which a text input is its code."""
        tree = Formula.parse_condition(self.text).encode_text(self.options).tree
        return Formula(self.text, _substitute_constants(tree, self.constants))

    def recode_options(self, options: Mapping[str, Options]) -> Self:
        """Return the same constraint on text inputs whose codes are those of `options`."""
        recoded = {name: options.get(name, each) for name, each in self.options.items()}
        return self.model_validate(self.model_dump() | {"options": recoded})


def satisfies_constraints(constraints: Iterable[Constraint], inputs: Mapping[str, Any]) -> Array:
    """Return where all `constraints` hold. One that needs more than `inputs` is not checked."""
    holds = np.ones(np.broadcast_shapes(*map(np.shape, inputs.values())), bool)
    for constraint in constraints:
        if all(name in inputs for name in constraint.input_names):
            holds &= constraint.formula.evaluate({n: inputs[n] for n in constraint.input_names})
    return holds


def _substitute_constants(tree: Expression, constants: Mapping[str, float]) -> Expression:
    match tree:
        case Name(name) if name in constants:
            return Number(constants[name])
        case Call(function, arguments):
            return Call(function, tuple(_substitute_constants(a, constants) for a in arguments))
    return tree
