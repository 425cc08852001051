"""Substituting placeholders such as `{w}`, `{w:mm}` and `{freq.start}` in commands and templates.

Only the names of inputs and variables are substituted, so a netlist's own braces are preserved.
"""

import re
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from rfann_cli.data.table import Array, Table
from rfann_cli.utils.errors import format_suggestion
from rfann_cli.utils.units import to_si

_NAME, _UNIT = r"[^\W\d]\w*", r"[^\s{}:]+"
_PLACEHOLDER = re.compile(
    rf"\{{(?P<escaped>\{{(?P<escaped_name>{_NAME})(?:\.\w+)?(?::{_UNIT})?\}})\}}"
    rf"|(?<!\$)\{{(?P<name>{_NAME})(?:\.(?P<attribute>\w+))?(?::(?P<unit>{_UNIT}))?\}}"
)
_SWEEP_ATTRIBUTES = ("start", "stop", "step", "count")
Quote = Callable[[str, str], str]
"""Returns its second argument as literal text in a script that starts with the first."""


def find_placeholder_names(text: str) -> Iterator[str]:
    """Yield the name in each unescaped placeholder of `text`, whether it is defined or not."""
    return (match["name"] for match in _PLACEHOLDER.finditer(text) if match["name"])


def substitute_placeholders(
    text: str,
    inputs: Table,
    variables: Mapping[str, str],
    unescape_all: bool = False,
    quote: Quote | None = None,
) -> str:
    """Return `text` with the `inputs` of one design, and `variables`, in place of their names.

    `{{name}}` becomes `{name}` if `name` is an input, or with `unescape_all`. If a shell will
    parse the text, `quote` is applied to all text. An invalid placeholder raises ValueError.
    """

    def get_replacement(match: re.Match[str]) -> str:
        name = match["name"]
        if name in inputs.options:
            if match["attribute"] or match["unit"]:
                raise ValueError(f"{match[0]}: {name} is text; write {{{name}}}")
            option = str(inputs.get_text(name)[0])
            return quote(text[: match.start()], option) if quote else option
        if name in inputs:
            try:
                return " ".join(_format_input(inputs, name, match["attribute"], match["unit"]))
            except ValueError as error:
                raise ValueError(f"{match[0]}: {error}") from None
        if match["escaped"] and (unescape_all or match["escaped_name"] in inputs):
            return match["escaped"]
        if quote and name in variables:
            return quote(text[: match.start()], variables[name])
        return variables.get(name, match[0])

    return _PLACEHOLDER.sub(get_replacement, text)


def expand_argument(
    argument: str, inputs: Table, variables: Mapping[str, str], quote: Quote | None = None
) -> list[str]:
    """Substitute in one argument of a command. A sweep alone expands to one argument per point."""
    match = _PLACEHOLDER.fullmatch(argument)
    text = substitute_placeholders(argument, inputs, variables, unescape_all=True, quote=quote)
    return text.split() if match and match["name"] in inputs.swept else [text]


def _format_input(inputs: Table, name: str, attribute: str | None, unit: str | None) -> list[str]:
    """Return the distinct values of the input `name`, or its sweep's `attribute`, in `unit`."""
    factor, si_unit = to_si(unit or "")
    if si_unit and si_unit != inputs.get_unit(name):
        raise ValueError(
            f"{name} is in {inputs.get_unit(name) or 'no unit'}, so it cannot be in {unit}"
        )
    points = np.unique(inputs[name])
    if attribute and name not in inputs.swept:
        raise ValueError(f"{name} is not swept")
    if attribute == "count":
        return [str(len(points))]
    values = [_compute_sweep_attribute(points, attribute)] if attribute else points.tolist()
    if factor != 1:
        values = [float(f"{value / factor:.15g}") for value in values]
    return [repr(float(value)).removesuffix(".0") for value in values]


def _compute_sweep_attribute(points: Array, attribute: str) -> float:
    """Return the start, stop or step of the sorted `points`."""
    match attribute:
        case "start":
            return float(points[0])
        case "stop":
            return float(points[-1])
        case "step":
            step = np.ptp(points) / max(1, len(points) - 1)
            if not np.allclose(np.diff(points), step, atol=0):
                raise ValueError("the sweep's points are not evenly spaced")
            return float(f"{step:.15g}")
    raise ValueError(format_suggestion(attribute, _SWEEP_ATTRIBUTES))
