"""`generate.coarse`: a cheap approximation of the simulator."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Self

from pydantic import Field, PrivateAttr, ValidationError

from rfann_cli.utils.settings import ConfigPath, Fraction, KeyedError, Settings

DEFAULT_COST = 0.1


class Coarse(Settings):
    """A cheaper solver, or an earlier model of a similar part.

    For a solver, give its `command`, `function` or `component`, and any other key of `generate`
    that differs from the fine solver's.
    """

    model: ConfigPath | None = None
    """The file of an earlier model, in place of a solver."""
    cost: Annotated[Fraction, Field(le=1)] = DEFAULT_COST
    """The time of one coarse run, as a fraction of that of a fine run."""

    _source: Any = PrivateAttr(None)

    @property
    def source(self) -> Any:
        """The coarse solver, as a `Source`; None if there is a `model`."""
        return self._source

    @property
    def relative_cost(self) -> float:
        return 0.0 if self.model else self.cost

    def with_source(self, source: Any) -> Self:
        copy = self.model_copy()
        copy._source = source
        return copy


def validate_with_coarse(
    section: Any, validate: Callable[[Any], Any], source_classes: Mapping[str, type[Settings]]
) -> Any:
    """Return the source that `validate` makes of `section`, with the solver under its `coarse`.

    `source_classes` has the class that each of the keys `command`, `function` ... selects.
    """
    if not (isinstance(section, dict) and isinstance(entries := section.get("coarse"), dict)):
        return validate(section)
    settings = {key: value for key, value in entries.items() if key in Coarse.model_fields}
    fine = validate(section | {"coarse": settings})
    overrides = {key: value for key, value in entries.items() if key not in settings}
    kinds = [key for key in source_classes if key in overrides]
    if fine.coarse.model and not overrides:
        return fine
    if fine.coarse.model or not overrides or len(kinds) > 1:
        keys = ", ".join(source_classes)
        raise KeyedError("coarse", f"give either `model` alone, or a solver with one of {keys}")
    source_class = source_classes[kinds[0]] if kinds else type(fine)
    inherited_keys = source_class.model_fields.keys() - {"coarse"}
    inherited = {key: value for key, value in section.items() if key in inherited_keys}
    try:
        source = validate(inherited | overrides)
    except ValidationError as error:
        details = error.errors()[0]
        cause = details.get("ctx", {}).get("error")
        path = [cause.key] if isinstance(cause, KeyedError) else details["loc"][1:]
        raise KeyedError("coarse", ": ".join(map(str, [*path, cause or details["msg"]]))) from None
    return fine.model_copy(update={"coarse": fine.coarse.with_source(source)})
