"""What a config adds to the built-in figures: the keys `pairs` and `derive`."""

import json
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, TypeAdapter

from rfann_cli.formula import Formula
from rfann_cli.rf.figures.sweeps import SWEEP_FUNCTIONS
from rfann_cli.utils.settings import KeyedError

GROUND = 0
"""The second port of a winding that has only one."""
MAX_FORMULAS = 100


@cache
def parse_figure_formula(text: str) -> Formula:
    """Parse a formula that may call the sweep functions."""
    return Formula.parse(text, {name: f.argument_count for name, f in SWEEP_FUNCTIONS.items()})


def _wrap_single_pair(value: Any) -> Any:
    """Read `[1, 2]` as `[[1, 2]]`."""
    is_flat = isinstance(value, list | tuple) and value and isinstance(value[0], int)
    return [value] if is_flat else value


def _check_pairs(pairs: tuple[tuple[int, ...], ...]) -> tuple[tuple[int, ...], ...]:
    for pair in pairs:
        if len(pair) != 2 or pair[0] < 1 or pair[1] < GROUND:
            raise ValueError(
                f"{list(pair)} is not a pair of ports; write [[1, 2], [3, 4]], counting from 1, "
                "or [1, 0] for a winding from port 1 to ground"
            )
    ports = [port for pair in pairs for port in pair if port != GROUND]
    if repeated := [port for port in ports if ports.count(port) > 1]:
        raise ValueError(f"port {repeated[0]} occurs twice; a port belongs to one pair")
    return pairs


def _check_formulas(formulas: dict[str, str]) -> dict[str, str]:
    for name, text in formulas.items():
        if not name.isidentifier():
            raise KeyedError(name, "a name has letters, digits and _, and starts with a letter")
        try:
            parse_figure_formula(text)
        except ValueError as error:
            raise KeyedError(name, str(error)) from error
    return formulas


FormulaText = Annotated[str, BeforeValidator(lambda v: str(v) if type(v) in (int, float) else v)]
Pairs = Annotated[
    tuple[tuple[int, ...], ...], BeforeValidator(_wrap_single_pair), AfterValidator(_check_pairs)
]
Formulas = Annotated[
    dict[str, FormulaText], Field(max_length=MAX_FORMULAS), AfterValidator(_check_formulas)
]


@dataclass(frozen=True)
class Definitions:
    pairs: Pairs = ()
    """The positive and the negative port of each differential pair or winding, counted from 1."""
    derive: Formulas = field(default_factory=dict)


def _read_definitions(value: Any) -> Any:
    return TypeAdapter(Definitions).validate_json(value) if isinstance(value, str) else value


def _write_definitions(definitions: Definitions) -> str:
    return json.dumps(vars(definitions))


NO_DEFINITIONS = Definitions()
StoredDefinitions = Annotated[
    Definitions, BeforeValidator(_read_definitions), PlainSerializer(_write_definitions)
]
"""As JSON text in a model's file."""
