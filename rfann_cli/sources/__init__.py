"""Sources of simulated data: a built-in component, a Python function or an external command.

A function and a command are both a `Simulator`, which runs a `campaign` of designs and stores the
results in a `cache`.
"""

from typing import Annotated, Any

from pydantic import BeforeValidator, Discriminator, Tag, WrapValidator

from rfann_cli.sources.base import Source
from rfann_cli.sources.coarse import validate_with_coarse
from rfann_cli.sources.command import Command
from rfann_cli.sources.components import COMPONENTS, BuiltInComponent
from rfann_cli.sources.function import Function
from rfann_cli.sources.simulator import Simulator
from rfann_cli.utils.errors import format_suggestion
from rfann_cli.utils.settings import KeyedError

__all__ = ["COMPONENTS", "AnySource", "Simulator", "Source"]

_SOURCES: dict[str, type[Source]] = {
    "component": BuiltInComponent,
    "function": Function,
    "command": Command,
}
_SOURCE_KEYS = tuple(_SOURCES)


def _require_one_source_key(section: Any) -> Any:
    """Return the `generate:` section unchanged if it has exactly one of `_SOURCE_KEYS`."""
    keys = list(dict(section)) if isinstance(section, Source | dict) else []
    if sum(key in keys for key in _SOURCE_KEYS) == 1:
        return section
    for key in keys:
        if not any(key in source.model_fields for source in (BuiltInComponent, Function, Command)):
            raise KeyedError(str(key), f"unknown key; {format_suggestion(str(key), _SOURCE_KEYS)}")
    raise ValueError(f"give exactly one of the keys {', '.join(_SOURCE_KEYS)}")


def _get_source_tag(section: Any) -> str:
    return next(f"({key})" for key in _SOURCE_KEYS if key in dict(section))


AnySource = Annotated[
    Annotated[BuiltInComponent, Tag("(component)")]
    | Annotated[Function, Tag("(function)")]
    | Annotated[Command, Tag("(command)")],
    Discriminator(_get_source_tag),
    BeforeValidator(_require_one_source_key),
    WrapValidator(lambda section, validate: validate_with_coarse(section, validate, _SOURCES)),
]
